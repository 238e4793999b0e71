mqstore-verify(1)

# NAME

mqstore-verify - check a store, and predict what a starting broker would do to it

# SYNOPSIS

*mqstore verify* _STORE_ [_options_]

# DESCRIPTION

*verify* reads the whole CommitLog, and compares the ConsumeQueues and the key
index with it. It also checks the checkpoint, the files in config/ and the saved
positions. It changes nothing. It works on a read-only mount, and while a broker
is running.

The report begins with two independent verdicts. The first says whether a broker
would start, and how many intact messages the start would destroy. The second
says whether the store is sound (has no errors). A broker examines only its
newest segments (CommitLog files), so it may start on a damaged store and
deliver damaged data to consumers. If *verify* left out anything that a broker
loads, both verdicts say "as far as was checked", and the line *Unchecked* names
it.

The report then names the CommitLog directories that were read, and the
configuration. Pass the broker's own configuration with *-c*: without it, the
prediction assumes a configuration that fits the files.

Each finding comes with the command that corrects it. Where part of the
CommitLog is lost, that is *repair --from* with a replica or backup. If the
CommitLog is damaged, a map of its segments follows: *=* is intact, *X* is
damaged, and *!* is intact but would be destroyed by a start.

## What a CRC does not cover

A record's CRC protects only its body. Its topic, queue id, queue offset and
transaction type are checked against the ConsumeQueue entry that points to it,
and against its neighbours in the queue. Changed tags and keys show as a
difference from the queue or the index. Other fields and properties cannot be
checked, unless the broker writes property CRCs.

## The prediction

The prediction follows the loading and recovery steps of the broker's release.
It is tested against 4.9.4, 5.3.3 and 5.5.0; for other releases it follows their
source code. A store does not record its broker's version. Without
*--broker-version*, the report says that the version is assumed.

With *-c*, it also follows these settings: *checkCRCOnRecover*,
*forceVerifyPropCRC*, *duplicationEnable*, *messageIndexSafe*,
*recheckReputOffsetFromCq*, *commitLogRecoverMaxNum*,
*enableAcceleratedRecovery*, *checkCommitLogOffsetOnRecover* and
*indexFileWriteEnable*.

## Timers

The CommitLog shows which timer messages were delivered or cancelled, and which
are pending. From timerlog/, timerwheel and config/timercheck, *verify* computes
what a 5.x broker that starts now would deliver, and compares the two. For this
it reads the CommitLog a second time, from the first timer message on. While a
broker is running, it checks only the sizes of those files.

## Controller mode

A store is in this mode if the configuration has *enableControllerMode=true*, or
if it has _epochFileCheckpoint_ or _brokerIdentity_ and the configuration does
not set that key to false. The epochs are read as a broker reads them, also from
*storePathEpochFile*.

A broker dispatches only up to the confirm offset, and continues from there at
each start. So ConsumeQueues that end there are correct. The checkpoint's copy
of that offset may be old, so ConsumeQueues that go beyond it are correct too.

## DLedger

No CRC covers an entry's number and term. They are checked against the entries
on both sides, and against DLedger's index. Entries after *committedIndex* need
no ConsumeQueue entry.

## Not checked

*verify* does not check the databases _rocksdbstore/_ and _kvStore/_, the store
times in RocksDB ConsumeQueues, the contents of ext files and compacted logs,
what a store plugin loads, or where a controller makes a replica truncate its
CommitLog. While a broker is running, it also does not check the index, config/,
or records that are not yet dispatched. Each of these gives a *not-checked* note
if the store has it. docs/start-up.md lists all that a broker loads.

## Preflight

*--preflight* is a check to run before each broker start. It exits 0 if the
start would succeed and harm nothing. It reads the CommitLog only from where the
broker's recovery would start, and the last three files of each ConsumeQueue. It
reads the rest in two cases: if a queue, a saved position or a timer file
disagrees with that part; or if an older delayed or half message was overdue by
five minutes when the broker stopped.

These errors do not fail the check, and are given as warnings, because a start
does not make them worse:

- a partly written end of the CommitLog after a crash, if the broker truncates
  those bytes and nothing else;
- damage before the part that the broker reads, if it is found at all;
- a directory among the segments, such as lost+found, if the release ignores it;
- *config-damaged*, *topic-unlisted* and *queue-disorder*.

*timer-too-old* fails the check. So do *delay-repeated* and
*transaction-repeated*, except after a crash. *index-dropped* does not:
*rebuild-index* restores the keys at any time.

*--preflight* does not find damage in older segments. It also does not find a
queue that has lost only entries for those segments, unless a saved position
shows the loss. So also run a full *verify* regularly; the broker can keep
running.

If the configuration's *storePathRootDir* is another store, the check fails with
*conf-mismatch*. If there is no store at that path, it warns with
*conf-elsewhere*.

An empty directory passes with the warning *no-store*, so that a broker can
start for the first time. A store that is in use does not pass.

# OPTIONS

*--broker-version* _V_
	The broker release to predict for, such as 4.9.8. 4.9 and 5 mean the last
	release of that series. The default is the worst outcome among the releases
	that could have written the store.

*--preflight*
	Read only what a start would, and exit 0 only if that start is safe.

*--json*
	Print the report as one JSON object.

*-c*, *--broker-conf* _FILE_
	The broker's configuration. It is read as that release reads it, and compared
	with the files. See *mqstore*(1).

*-j*, *--jobs* _N_
	Threads that read the CommitLog.

*-h*, *--help*
	Print the options.

# FINDINGS

## Settings

A wrong setting is not damage, so *repair* corrects none of these.

*log-absent*
	An error. A CommitLog directory is absent or empty, although the other files
	show that it held segments. Probably a disk is not mounted. Findings that may
	result from this have no fix, and *repair* refuses without *--log-is-gone*.

	It is also reported if a missing segment is in the store's root, or in a
	directory _commitlog\*_ that the configuration does not name (in the store, or
	next to a CommitLog directory). And it is reported if segments are missing at
	regular intervals, as when the configuration leaves out one of several
	CommitLog directories.

*broken-link*
	An error. A directory of the store, or a segment, is a link whose target does
	not exist. *repair* refuses until its disk is mounted, or the link is removed.

*log-path*
	An error. A CommitLog directory overlaps the store's other files, holds only
	other files, belongs to another store, or is not where the CommitLog is. No
	command writes until it is corrected.

*conf-mismatch*
	The configuration does not fit the files. It is an error if the broker would
	exit or not find its CommitLog: other file sizes, a space after a path (before
	5.2.0), the default CommitLog path (up to 4.9.3, _~/store/commitlog_ with any
	root directory), or DLedger switched off. It is a warning for the index's
	sizes, *enableLmq*, *storeType*, a *messageDelayLevel* that lacks levels in
	which messages wait, and *timerWheelEnable=false* while timers wait.

*conf-unusable*
	An error. A broker cannot work with this configuration, whatever the store
	holds.

*config-syntax*
	An error. A table in config/ was edited in a way that only other releases
	can read: 5.4.0 changed the JSON parser. What all releases accept, such as a
	comma before a closing brace, is not reported.

*conf-ignored*
	A warning. The broker ignores a line, or reads it differently from how it
	looks.

*conf-elsewhere*
	A warning. The configuration's CommitLog path is from another host, and
	_STORE/commitlog_ was read instead.

## Errors

*log-damage*, *missing-segment*
	Part of the CommitLog cannot be read, and intact records follow.

*torn-tail*
	Partly written or old bytes follow the last intact record.

*read-error*
	The disk fails to read a file or directory, which may be intact. The message
	gives the bytes. The rest of the store is still checked. See *--output* in
	*mqstore-repair*(1).

*segment-size*, *queue-file-size*, *stray-file*
	A CommitLog or ConsumeQueue directory holds a file that a broker refuses to
	load.

*segment-misnamed*, *record-misplaced*
	Intact messages are in a segment that has the wrong name, or at the wrong place
	in the CommitLog. Those that are only in a copy give *stray-file*. The other
	findings and *messages* then describe the store as if all of them were in the
	correct place. The prediction is for the files as they are.

*segment-conflict*, *segment-far-off*
	A copy of a segment seems to have another history than the CommitLog, or two
	segments are too far apart to belong to one CommitLog. *repair* refuses until
	you resolve this.

*surplus-segment*
	An empty segment is so far beyond the end of the CommitLog that a recovery
	would leave a gap before it, or DLedger would exit.

*record-label*
	A record is proven to name the wrong topic, queue, queue offset or transaction
	type. See "Wrong headers" in *mqstore-repair*(1).

*record-format*
	The broker cannot read an intact record. *repair* does not correct this.

*queue-mismatch*
	Entries are wrong, zeroed, shifted, or left over after a queue's end.

*queue-behind*, *queue-ahead*
	Records have no entry, or entries point beyond the CommitLog.

*queue-file-empty*
	A queue's last file holds only zeros. Brokers from 5.0 to 5.3 may exit, and
	all may skip a queue offset.

*start-cuts-queues*
	After a crash, a DLedger broker from 5.2 to 5.4 drops the newest ConsumeQueue
	entries. A repair prevents that without writing the CommitLog.

*queue-database*
	The RocksDB database of ConsumeQueues is damaged, or the min offset that it has
	stored hides messages. *repair* builds a new one.

*other-database*
	_rocksdbstore/_, _kvStore/_ or a database of access rules cannot be opened.
	*repair* does not write those. It is a warning if the database never had a row.

*double-write*
	The second copy of the ConsumeQueues, in RocksDB, disagrees with the CommitLog.
	It is a warning if that copy only lacks entries, as it does after a crash, or
	when double write was switched on later. Checking it takes a second pass over
	the CommitLog.

*queue-disorder*
	The queue offsets in the CommitLog go back or jump forward. A broker writes
	such offsets after it has run on a ConsumeQueue with shifted entries. *repair*
	leaves that queue as it is.

*index-damaged*, *index-ahead*
	A hash chain is broken, or an IndexFile claims to end beyond the CommitLog.

*config-damaged*, *config-lost*
	A table cannot be read; with *config-lost*, its .bak cannot be read either.

*topic-unlisted*, *topic-type*
	topics.json lacks a topic that has queues, or gives it the wrong
	queue.type. *repair* does not correct *topic-type*.

*position-ahead*
	A consumer, delay or timer position is beyond the end of its queue. It is a
	warning if the queue is new, as after its topic was created again.

*ext-file*
	A file in consumequeue_ext/ cannot be loaded, or the newest is lost. *repair*
	moves that queue's ext files into the undo data, and gives its entries their
	tags codes.

*dledger-index*
	DLedger's index cannot be loaded, or disagrees with the CommitLog. *repair*
	rebuilds it. It is a warning if a start would do that too.

*dledger-entry*
	An entry's number or term does not fit its neighbours. *repair* corrects this
	if the neighbours or the index show the right values.

*dledger-committed*
	The CommitLog ends before *committedIndex*. A peer may have those entries.
	Without one, *repair* lowers the index.

*dledger-state*
	DLedger's checkpoint or term cannot be read. *repair* does not correct this.

*epoch-file*, *epoch-boundary*
	The list of epochs is lost, damaged or out of order; or an epoch starts inside
	a record. A replica uses that list to truncate its CommitLog, so *repair* does
	not guess a list.

*epoch-ahead*, *confirm-offset*
	An epoch starts after the end of the CommitLog, or the confirm offset is after
	that end. A replica may have the rest. Without one, *repair* drops the epoch
	and lowers the offset. *confirm-offset* is a warning if it is inside a record
	after a clean stop.

*compaction-file*
	A compacted log cannot be loaded. *repair* does not correct this.

*not-writable*
	The owner of the store's directory cannot write some of its files.

*disk-full*
	There is not enough disk space for a start. With *-c* it is also a warning, if
	the disk is so full that a broker takes no messages, or deletes segments early.

*transaction-unchecked*
	The newest copy of an open transaction is lost, or has no destination, and the
	broker has passed the older ones, so the transaction could never be committed.

*timer-file*
	A timer file has the wrong size or name, or timercheck has a time in the
	future. It is a warning if the timer log only ends too early.

*timer-lost*
	Pending timer messages would never be delivered, or be delivered at the wrong
	time. This includes those that a broker has already skipped.

*timer-repeated*
	Timer messages would be delivered again, or be delivered although they were
	cancelled. It is a note if a crash explains it: a broker saves its progress
	once a second. With *--broker-version* 5.5 it also warns of cancellations that
	5.3 has written, which 5.5 ignores unless *appendTopicForTimerDeleteKey* is
	set.

*timer-stall*
	The timer files point to something that is not a timer message, which can stop
	all timers. These four timer findings are warnings with
	*timerWheelEnable=false*, and in a store that only mqstore has written.

*repair-unfinished*
	A repair or its undo was interrupted.

## Warnings

*dispatch-pending*
	Records have no entry yet, and a broker's start would add them.

*index-partial*, *index-duplicates*
	Both are usual after a crash. With *index-partial*, a query by key can miss
	messages.

*index-dropped*
	After a crash, a start deletes IndexFiles that are newer than the checkpoint,
	and indexes only the last segments again. A repair keeps the older keys.

*index-empty-files*
	Several IndexFiles hold no key.

*delay-repeated*, *transaction-repeated*
	A saved position is older than the CommitLog, so a broker would deliver delayed
	messages again, or check finished transactions again. They are errors if the
	position is more than five minutes behind, because a crash does not explain
	that.

*timer-too-old*
	A broker looks back only seven days, and would skip timers that were due
	before that. No file is damaged, so the exit status is 0, but the first verdict
	and *--preflight* say not to start.

*queue-repeats*
	Entries repeat a neighbour, as *repair --holes repeat* leaves them.

*record-shadowed*
	A record has no ConsumeQueue entry ("set aside"), so no consumer gets it.
	Another record has its queue offset, or the position that it names is doubtful.
	*mqstore dump --at* prints it.

*store-time*
	A store time is more than a day from those of both neighbours.

*checkpoint*
	The checkpoint is missing, truncated, zeroed or ahead of the CommitLog. It is
	an error if *enableAcceleratedRecovery* needs its CommitLog offset.

*no-config*, *topic-queues*
	There is no config/ or no consumerOffset.json; or a topic lists fewer queues
	than have messages. *repair* does not change that count, because an operator
	may have shrunk the topic.

## Notes

*in-use*, *not-closed*, *not-checked*, *stand-ins*, *erased*, *topic-deleted*
and *topic-remade* describe the store. Stand-ins are placeholder records for
lost messages. A topic that was lost from both topics.json and the ConsumeQueues
looks deleted; *repair --restore-topic* restores it. A topic that was created
again, and has no new message, looks like one whose ConsumeQueues are lost. It
is reported as *queue-behind*.

*unconfirmed* gives the start of the records that are after the confirm offset
and in no ConsumeQueue. It is an error if the configuration leaves out
*enableControllerMode*, since that broker may never dispatch them.

*transaction-too-old*, given only with *-c*, says that a broker would discard an
open transaction, because it is older than *fileReservedTime*.

# OUTPUT

*ok*
	False if any finding is an error.

*messages*, *lostMessages*
	The number of intact records, without those that a repair wrote; and the number
	of queue offsets whose messages are known to be lost.

*findings*
	Each has *severity*, *code*, *file*, *offset*, *message* and *fix*. The offset
	is a queue offset in findings about queues and positions, and otherwise a
	CommitLog offset. The offset and the fix may be null.

*unchecked*
	The files and directories that were not checked, or only in part.

*readFrom*
	The CommitLog offset from which the CommitLog was read.

*restart*
	*brokerVersion*, *versionAssumed*, *starts*, and *discardsMessages*: the
	intact messages that the start would destroy, or drop from their queues.
	*harmsTimers* is true if it would lose, repeat or stop timers.

*logDirectories*, *conf*
	The directories that were read for the CommitLog; and the file given with *-c*,
	or null.

# EXIT STATUS

*0*
	No errors.

*1*
	At least one error.

*2*
	The store could not be checked.

# EXAMPLES

```
mqstore verify ~/store
mqstore verify ~/store --broker-version 5.3.3 --json
mqstore verify ~/store -c broker.conf --broker-version 5.3.3 --preflight
```

# SEE ALSO

*mqstore*(1), *mqstore-repair*(1)
