mqstore-verify(1)

# NAME

mqstore-verify - check a store, and say what a broker's start would do to it

# SYNOPSIS

*mqstore verify* _STORE_ [_options_]

# DESCRIPTION

Reads the whole log, holds the queues and the key index against it, and checks
the checkpoint, the files in config/ and the saved positions. It changes
nothing, and works on a read-only mount and beside a running broker.

The report opens with two verdicts: whether a broker would start, and how many
intact messages it would destroy in doing so; and whether the store is sound.
They are independent. A broker examines only its newest segments, so it may
start on a damaged store and hand the damage to consumers. If anything that a
broker loads was left out, both verdicts say "as far as was checked", and the
line *Unchecked* names it.

It then names the log directories that were read, and the conf. Pass the broker's
own conf with *-c*: without it, the forecast assumes a conf that fits the files.

Each finding comes with the command that mends it. Where part of the log is lost,
that is *repair --from* with a replica or backup. If the log is damaged, a map
of its segments follows: *=* is intact, *X* is damaged, and *!* is intact but
would be destroyed by a start.

## What a CRC does not cover

A record's CRC protects only its body. Its topic, queue id, queue offset and
transaction type are checked against the queue entry that leads to it, and
against its neighbours in the queue. Changed tags and keys show as a difference
from the queue or the index. Other fields and properties cannot be checked,
unless the broker writes property CRCs.

## The forecast

It follows the release's own loading and recovery. It is tested against 4.9.4,
5.3.3 and 5.5.0; for other releases it follows their source. A store does not
record its broker's version. Without *--broker-version*, the report says that
the version is assumed.

With *-c*, it also follows these settings: *checkCRCOnRecover*,
*forceVerifyPropCRC*, *duplicationEnable*, *messageIndexSafe*,
*recheckReputOffsetFromCq*, *commitLogRecoverMaxNum*,
*enableAcceleratedRecovery*, *checkCommitLogOffsetOnRecover* and
*indexFileWriteEnable*.

## Timers

The log shows which timers were delivered or cancelled, and which still wait.
From timerlog/, timerwheel and config/timercheck, *verify* works out what a 5.x
broker that starts now would fire, and compares the two. For that it reads the
log a second time, from the first timer on. Beside a running broker it checks
only the sizes of those files.

## Controller mode

A store is in this mode if the conf has *enableControllerMode=true*, or if it has
_epochFileCheckpoint_ or _brokerIdentity_ and the conf does not set that key to
false. The epochs are read as a broker reads them, also from *storePathEpochFile*.

A broker dispatches only up to the confirm offset, and goes on from there at each
start. So queues that end there are sound. The checkpoint's copy of that offset
lags, so queues that go beyond it are sound too.

## DLedger

No CRC covers an entry's number and term. They are checked against the entries on
both sides, and against DLedger's index. Entries after *committedIndex* need no
queue entry.

## Not checked

The databases _rocksdbstore/_ and _kvStore/_, the store times in RocksDB queues,
what ext files and compacted logs hold, what a store plugin loads, and where a
controller makes a replica cut its log. Beside a running
broker: the index, config/, and records that have yet to be dispatched. Each of
these gives a *not-checked* note if the store has it. docs/start-up.md lists all
that a broker loads.

## Preflight

*--preflight* is a gate to run before each start. It exits 0 if the start would
succeed and harm nothing. It reads the log only from where the broker's recovery
would, and the last three files of each queue. It reads the rest only if a queue,
a saved position or a timer file disagrees with that part, or if an older delayed
or half message was overdue by five minutes when the broker stopped.

These errors do not close the gate, and are given as warnings, because a start
does not make them worse:

- an end of the log that a crash tore, if the broker cuts only debris;
- damage before the part that the broker reads, where it is seen at all;
- a folder among the segments, such as lost+found, if the release passes over it;
- *config-damaged*, *topic-unlisted* and *queue-disorder*.

*timer-too-old* closes the gate. So do *delay-repeated* and *transaction-repeated*,
except after a crash. *index-dropped* does not: *rebuild-index* restores the keys
at any time.

It does not see damage in older segments, nor a queue that has lost only entries
of those segments, unless a saved position shows the loss. Run a full *verify*
from time to time; it works beside the broker.

If the conf's *storePathRootDir* is another store, the gate closes with
*conf-mismatch*. If there is no store at that path, it warns with *conf-elsewhere*.

An empty directory passes with the warning *no-store*, so that the first start
does. A store that is in use does not pass.

# OPTIONS

*--broker-version* _V_
	Whose start to predict, such as 4.9.8. 4.9 and 5 mean the last of that line.
	The default is the worst outcome among the releases that could have written
	the store.

*--preflight*
	Read only what a start would, and exit 0 only if that start is safe.

*--json*
	Print the report as one JSON object.

*-c*, *--broker-conf* _FILE_
	The broker's conf. It is read as the release in question reads it, and held
	against the files. See *mqstore*(1).

*-j*, *--jobs* _N_
	Threads that read the log.

*-h*, *--help*
	Print the options.

# FINDINGS

## Settings

A wrong setting is not damage, so repair mends none of these.

*log-absent*
	An error. A log directory is absent or empty, though the other files show
	that it held segments. Most likely a disk is not mounted. The findings that
	may follow from this have no fix, and repair refuses without *--log-is-gone*.
	It is also given if a segment that the log lacks lies in a folder _commitlog\*_
	that the conf does not name, in the store or beside a log directory, or in the
	store's root; or if every second, third, ... segment is missing, as when the
	conf leaves out one of several log directories.

*broken-link*
	An error. A folder of the store, or a segment, is a link that leads nowhere.
	Repair refuses until its disk is mounted, or the link is removed.

*log-path*
	An error. A log directory overlaps the store's other files, holds only other
	files, is another store's, or is not where the log lies.
	Nothing writes until it is corrected.

*conf-mismatch*
	The conf does not fit the files. It is an error if the broker would exit or
	miss its log: other file sizes, a blank after a path (before 5.2.0), the
	default log path (up to 4.9.3, _~/store/commitlog_ whatever the root), or
	DLedger switched off. It is a warning for the index's sizes, *enableLmq*,
	*storeType*, a *messageDelayLevel* that lacks levels in which messages wait, and
	*timerWheelEnable=false* while timers wait.

*conf-unusable*
	An error. A broker cannot work with this conf, whatever the store holds.

*config-syntax*
	An error. A table in config/ was edited in a way that only other releases
	can read: 5.4.0 changed the JSON parser. What all releases accept, such as a
	comma before a closing brace, is no finding.

*conf-ignored*
	A warning. The broker ignores a line, or reads it otherwise than it seems.

*conf-elsewhere*
	A warning. The conf's log path is of another host, and _STORE/commitlog_ was
	read instead.

## Errors

*log-damage*, *missing-segment*
	Part of the log cannot be read, and intact records follow.

*torn-tail*
	Half-written or stale bytes follow the last intact record.

*read-error*
	The disk fails to read a file or directory, which may be intact. The message
	gives the bytes. The rest of the store is still checked. See *--output* in
	*mqstore-repair*(1).

*segment-size*, *queue-file-size*, *stray-file*
	A log or queue directory holds a file that a broker refuses to load.

*segment-misnamed*, *record-misplaced*
	Intact messages lie in a segment that has the wrong name, or at the wrong
	place in the log. Those that lie only in a copy give *stray-file*. The other
	findings and *messages* then describe the store with all of them put back.
	The forecast is for the files as they are.

*segment-conflict*, *segment-far-off*
	A copy of a segment seems to be of another history than the log, or two
	segments lie too far apart to be of one log. Repair refuses until you settle
	this.

*surplus-segment*
	An empty segment lies so far beyond the log's end that a recovery would
	leave a gap before it, or DLedger would exit.

*record-label*
	A record is proven to name the wrong topic, queue, queue offset or transaction
	type. See "Wrong headers" in *mqstore-repair*(1).

*record-format*
	The broker cannot read a sound record. Repair does not mend this.

*queue-mismatch*
	Entries are wrong, zeroed, shifted, or left over after a queue's end.

*queue-behind*, *queue-ahead*
	Records have no entry, or entries point beyond the log.

*queue-file-empty*
	A queue's last file holds only zeros. Brokers from 5.0 to 5.3 may exit, and
	all may skip a queue offset.

*start-cuts-queues*
	After a crash, a DLedger broker from 5.2 to 5.4 drops the newest queue entries.
	A repair prevents that without writing the log.

*queue-database*
	The RocksDB database of queues is damaged, or the min offset that it has stored
	hides messages. Repair builds a new one.

*other-database*
	_rocksdbstore/_, _kvStore/_ or a database of access rules cannot be opened. Repair
	does not write those.

*double-write*
	The second copy of the queues, in RocksDB, disagrees with the log. It is a
	warning if that copy only lacks entries, as it does after a crash, or when double
	write was switched on later. Checking it takes a second pass over the log.

*queue-disorder*
	The queue offsets in the log go back or leap. A broker does this once it has
	run on a queue that had shifted. Repair leaves that queue as it is.

*index-damaged*, *index-ahead*
	A chain is broken, or a file claims to end beyond the log.

*config-damaged*, *config-lost*
	A table cannot be read; with *config-lost*, nor can its .bak.

*topic-unlisted*, *topic-type*
	topics.json lacks a topic that has queues, or gives it the wrong
	queue.type. Repair does not mend the second.

*position-ahead*
	A consumer, delay or timer position lies beyond the end of its queue. It is a
	warning if the queue is new, as after its topic was made again.

*ext-file*
	A file in consumequeue_ext/ cannot be loaded, or the newest is lost. Repair
	sets that queue's ext files aside, and gives its entries their tags codes.

*dledger-index*
	DLedger's index cannot be loaded, or disagrees with the log. Repair makes it
	again. It is a warning if a start would do that too.

*dledger-entry*
	An entry's number or term does not fit its neighbours. Repair mends this where
	the neighbours or the index show the right values.

*dledger-committed*
	The log ends before *committedIndex*. A peer may have those entries. Without
	one, repair lowers the index.

*dledger-state*
	DLedger's checkpoint or term cannot be read. Repair does not mend this.

*epoch-file*, *epoch-boundary*
	The list of epochs is lost, damaged or out of order; or an epoch starts inside
	a record. A replica cuts its log by that list, so repair does not guess one.

*epoch-ahead*, *confirm-offset*
	An epoch starts after the log's end, or the confirm offset lies there. A replica
	may have the rest. Without one, repair drops the epoch and lowers the offset.
	*confirm-offset* is a warning if it lies inside a record after a clean stop.

*compaction-file*
	A compacted log cannot be loaded. Repair does not mend this.

*not-writable*
	The owner of the store's directory cannot write some of its files.

*disk-full*
	There is no room for a start. With *-c* it is also a warning, if the disk is
	so full that a broker takes no messages, or deletes segments early.

*transaction-unchecked*
	The newest copy of an open transaction is lost, or has no destination, and the
	broker has passed the older ones, so the transaction could never be committed.

*timer-file*
	A timer file has the wrong size or name, or timercheck has a time in the
	future. It is a warning if the timer log only ends too early.

*timer-lost*
	Waiting timers would never be delivered, or at the wrong time. This includes
	those that a broker has already passed over.

*timer-repeated*
	Timers would be delivered again, or though they were cancelled. It is a note
	if a crash explains it: a broker saves its progress once a second. With
	*--broker-version* 5.5 it also warns of cancellations that 5.3 has written,
	which 5.5 ignores unless *appendTopicForTimerDeleteKey* is set.

*timer-stall*
	The timer files lead to something that is no timer, which can stop all timers.
	These four are warnings with *timerWheelEnable=false*, and in a store that only
	mqstore has written.

*repair-unfinished*
	A repair or its undo was interrupted.

## Warnings

*dispatch-pending*
	Records have no entry yet, and a broker's start would add them.

*index-partial*, *index-duplicates*
	Both are usual after a crash. The first costs look-ups by key.

*index-dropped*
	After a crash, a start deletes index files that are newer than the checkpoint,
	and indexes only the last segments again. A repair keeps the older keys.

*index-empty-files*
	Several index files hold no key.

*delay-repeated*, *transaction-repeated*
	A saved position is older than the log, so a broker would deliver delayed
	messages again, or ask about transactions that are settled. They are errors
	if that goes back more than five minutes, which no crash explains.

*timer-too-old*
	A broker looks back only seven days, and would skip timers that were due
	before that. No file is damaged, so the exit status is 0, but the first verdict
	and *--preflight* say not to start.

*queue-repeats*
	Entries repeat a neighbour, as *repair --holes repeat* leaves them.

*record-shadowed*
	A record is set aside, so no consumer gets it. Another record has its queue
	offset, or the place that it names is in doubt. *mqstore dump --at* prints it.

*store-time*
	A store time is more than a day from those of both neighbours.

*checkpoint*
	It is missing, cut, zeroed or ahead of the log. It is an error if
	*enableAcceleratedRecovery* needs its log offset.

*no-config*, *topic-queues*
	There is no config/ or no consumerOffset.json; or a topic lists fewer queues than
	have messages. Repair leaves the last, since an operator may have shrunk the topic.

## Notes

*in-use*, *not-closed*, *not-checked*, *stand-ins*, *erased*, *topic-deleted* and
*topic-remade* describe the store. A topic that was lost from both topics.json and
the queues looks deleted; *repair --restore-topic* brings it back. A topic that was made again and has had no
message since cannot be told from one whose queues are lost, and is reported as
*queue-behind*.

*unconfirmed* says where the records begin that lie after the confirm offset and
are in no queue. It is an error if the conf leaves out *enableControllerMode*,
since that broker may never dispatch them.

*transaction-too-old*, given only with *-c*, says that a broker would give up an
open transaction, because it is older than *fileReservedTime*.

# OUTPUT

*ok*
	False if any finding is an error.

*messages*, *lostMessages*
	Intact records, less those that a repair wrote; and queue offsets whose
	messages are known to be gone.

*findings*
	Each has *severity*, *code*, *file*, *offset*, *message* and *fix*. The offset
	is a queue offset in findings about queues and positions, else a log offset.
	It and the fix may be null.

*unchecked*
	The files and folders that were not checked, or only in part.

*readFrom*
	The log offset from which the log was read.

*restart*
	*brokerVersion*, *versionAssumed*, *starts*, and *discardsMessages*: the
	intact messages that the start would destroy, or drop from their queues.
	*harmsTimers* is true if it would lose, repeat or stop timers.

*logDirectories*, *conf*
	The directories that were read for the log; and the file given with *-c*, or
	null.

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
