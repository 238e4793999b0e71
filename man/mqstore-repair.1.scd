mqstore-repair(1)

# NAME

mqstore-repair - repair a damaged store, and keep every intact message

# SYNOPSIS

*mqstore repair* _STORE_ [*--from* _PATH_]... [*--execute* | *--output* _DIR_ | *--undo*] [_options_]

# DESCRIPTION

*repair* corrects the problems that *mqstore-verify*(1) finds. Without
*--execute* or *--output*, it prints the plan and changes nothing. Stop the
broker first, and do not start it during the repair: a starting broker truncates
the CommitLog before it checks the lock.

Intact records keep their CommitLog offsets and queue offsets. The store is left
as after a clean shutdown. File owners, modes and the modification times of
segments (CommitLog files) are kept. A broker uses those times to expire
segments, so after a long outage raise *fileReservedTime* before you start it.

A stand-in is a placeholder record that *repair* writes for a lost message. A
filler is a record that covers damaged bytes, and that a broker skips.

## Healing from a replica or a backup

If another copy of the CommitLog exists, try *--from* with it first. That copy
is called a source. *repair* restores ("heals") what _STORE_ has lost, byte for
byte, where it can prove that the source has the same history. This covers
damaged ranges, whole segments, the end of the CommitLog, and messages that an
earlier repair replaced with stand-ins. A store with no visible damage gets the
extra end of a longer replica.

The rest of the repair then works on the healed CommitLog, so a message is lost
only if no source has it. One *--undo* undoes both steps. Healing never removes
an intact message of _STORE_, and never shortens the CommitLog. To make a
replica follow another history, use *mqstore-resync*(1).

A source may be damaged, be behind, start later, have stand-ins, or be in use.
Several sources can fill one gap. Sources are read only in and around the gaps.
So *repair* does not look for damage that _STORE_ does not show, such as a wrong
born time. *mqstore diff* compares everything.

Each source is checked for each gap. It is not used for that gap if:

- The nearest record that both have, before or after the gap, differs.
- The store's ConsumeQueue entries, key index, DLedger index or damaged bytes
  describe other records than the source has.
- The source's CommitLog joins two histories. This happens on a slave whose
  master lost the end of its CommitLog and then wrote new messages.
- The two have no record in common, and no entry or neighbouring record confirms
  the source's records.

In controller mode, nothing is taken after the common point of the epochs. If
two sources have different histories, the evidence in the store decides, or else
a DLedger committed index. If nothing decides, neither is used where they
differ.

Flipped bits can make a correct source seem to have another history. So a
refused source still prevents the use of a different history in two cases: if
the evidence against it is before the point where the two histories separate, or
if it has the store's next record. A repair overwrites the store's evidence, so
it lists the refused records in _STORE_/mqstore/refused-records. Delete that
file to have them checked again.

Each record that is taken must pass its CRC checks. Copies may differ in a field
that no CRC covers. *repair* then chooses by the ConsumeQueues and index, the
neighbouring records, and the number of sources that agree. If these do not
decide, no copy is taken. A record of _STORE_ is replaced in the same way if it
is next to a gap, or if its queue, the index or its store time makes it
doubtful.

A segment before the start of the CommitLog is taken if a queue still has a file
that a broker would have deleted with that segment. Otherwise, it must be less
than *fileReservedTime* older than the end of the CommitLog. It is not taken if
ConsumeQueue files with its entries have been deleted, or if the queues begin
after it and none has an entry for it. With DLedger, only complete segments of
this kind are taken.

Topics, groups, consumer offsets and delay offsets are taken if neither the
store's file nor its .bak is usable. They come from the source that has the same
history and whose CommitLog ends last. Offsets beyond the healed CommitLog are
moved back. A broker's identity and DLedger's term are never taken.

## Records in the wrong place

Each record contains its own CommitLog offset, and *repair* moves it there. This
corrects segments that are swapped, misnamed or joined, and writes that went to
the wrong place. Truncated segments are restored to their full size.

Every other file in a CommitLog directory is searched too: _NAME_.bak, the files
in lost+found/, or a file of the same name in another CommitLog directory. If a
segment has two copies, the intact records of both are used, and the spare file
moves into the undo data. Its records also replace the stand-ins of an earlier
repair. A copy counts as expired if there is a gap between its end and the start
of the CommitLog. It is then used only if you rename it to its segment's name.

A copy may be from another store, or from before a truncation. Its records are
compared with those of the CommitLog, with the ConsumeQueue entries that point
to their place, and with the queue offsets and store times around them. If a
spare copy contradicts a CommitLog that agrees with its queues, it is used only
up to the last record that both have. In any other conflict, *repair* refuses
and names the file.

## Wrong headers

No CRC covers a record's topic, queue id, queue offset or transaction type,
unless the broker adds property CRCs. *repair* changes them only with one of
these proofs:

- A ConsumeQueue entry points to the record, and no other record has that
  offset.
- The record does not fit the queue that it names, and a change of one bit or
  one field makes it fit a position that lacks a record. No other record fits
  that position equally well, no other position fits the record equally well,
  and no doubtful record next to it could be the cause.
- Two records have the same offset, and the queues around them were used in
  strict round-robin order. The order shows which of the two belongs to the
  queue that lacks a record.

Any other record that does not fit is "set aside": it stays unchanged, gets no
entry, and is named in the plan. All other records get their entries. An offset
that then has no record is listed as lost, and its entry repeats the
neighbouring entry.

One or two unusual records never override a queue's history. A topic counts as
created again only if its ConsumeQueue entries show this, or if at least three
records start again from offset 0. An unlisted topic does not count as deleted
if it has only one or two records, and another topic has nearly the same name.
One or two records also do not add a queue whose id is far above the topic's
other ids.

## Lost messages

If intact records follow a damaged range, the range is overwritten with fillers,
and with one stand-in for each lost message. A stand-in has the topic, queue and
offset of the lost message, so the queue offsets stay correct even if a broker
rebuilds the ConsumeQueue. Its flag is 1297173587 ("MQLS"), its born time is 0,
and it has no UNIQ_KEY. If there is room, its tag and body are MQSTORE_LOST.

Consumers that subscribe to other tags never get a stand-in; those that
subscribe to all tags do. Stand-ins for delayed and timer messages are delivered
to SELF_TEST_TOPIC. Those for half messages go to TRANS_CHECK_MAX_TIME_TOPIC.
*mqstore dump* hides fillers and stand-ins unless *--all* is given.

Messages lost from the end of the CommitLog get no stand-in. Their queues get
shorter, and saved positions beyond the new ends are moved back.

*repair* finds lost messages from ConsumeQueue entries, from gaps between intact
records, and from damaged records with readable headers. If the ConsumeQueues
are lost too, messages lost at the end of a queue may not be listed.

## Replicas

A plan warns with *log-shortened* if the CommitLog loses its end, and with
*not-replicated* if *repair* writes stand-ins, fillers or headers. A slave that
is longer than its master resumes replication in the middle of a record, and
stops dispatching. In controller mode it truncates its CommitLog to match. What
*repair* writes is never sent to a replica that already has that part of the
CommitLog. So run *repair --from* first. If messages are still lost, then run
*mqstore-resync*(1) on each slave.

In controller mode, a record always starts at the start of each epoch and at the
confirm offset, even among fillers. ConsumeQueues are built only up to the
confirm offset, or as far as they reached before. After a truncation, epochs
that start at or after the new end are removed from both epoch files.
_brokerIdentity_ is never changed.

A DLedger CommitLog gets no stand-ins or fillers. *repair* refuses damage in the
middle of it, unless *--from* supplies some of the data. That data is then
taken, and the remaining damage is left for you to heal from another peer. The
DLedger index is rebuilt, and a partly written end is truncated. If that end has
committed entries, take them from a peer instead. _currterm_ is never changed.

## Timers

The timer files are rebuilt from the CommitLog if they disagree with it, or if
the repair changes the record of a timer message. They then hold each timer that
was neither delivered nor cancelled, including pop checkpoints. A timer that is
not yet due keeps its time. Overdue timers of any age are delivered in order as
soon as the broker starts. Start it within six days, or run *repair* again. Pass
*-c* if the configuration changes *mappedFileSizeTimerLog* or
*timerPrecisionMs*.

If a timer's time had passed and its delivered copy may be among the lost
records, it counts as delivered, and the plan lists it. A timer whose
cancellation record is lost is delivered, unless its time had passed. A pop
checkpoint that was lost before the broker had read it is delivered again.

*append* and *reput* also rebuild the timer files when they truncate a partly
written end that held timer messages.

## Delays, retries and transactions

The position of each delay level is moved past the messages whose delivered
copies are in the CommitLog, even if delayOffset.json is old or lost. Retries
are delayed messages too.

A broker writes a half message again each time it checks the transaction. If the
newest copy is lost, *repair* moves the broker's position back to the newest
intact copy. It then appends an op message for each finished or outdated half
message after that position, so that no other transaction is checked twice.
These op messages have the flag of a stand-in. None is appended with DLedger or
on a slave; the plan then says how many transactions may be checked twice. A
transaction whose rollback is lost may be checked again.

A broker discards a transaction that is older than *fileReservedTime* without
asking the producer, so raise that setting after a long outage.

## Undo data

Before *repair* changes the store, it saves and syncs the old and new bytes of
every change in a journal, _STORE_/mqstore/repair/_N_/. This needs disk space
for the damaged bytes, stray files, and two copies of the rebuilt ConsumeQueue
files and IndexFiles. The old bytes are under before/, at their old positions in
sparse files. Delete the directory when you no longer need to undo.

After a kill, a full disk or a power cut, *--execute* finishes the repair and
*--undo* undoes it.

*append*, *reput*, *rebuild-index* and *offsets* use the same journal for what
they overwrite or remove. They finish their own interrupted changes, but not a
repair.

## A failing disk

Data that the disk fails to read may still be intact. So the plan and
*--execute* stop at a read error, and name the file and offset. Use *--output*,
with _DIR_ on another disk.

*--output* first copies everything that can be read without error: config/, then
the CommitLog, then the rest. It then retries the bad places with smaller reads
that bypass the page cache. Finally it tries each 512-byte sector three times.

Bytes that stay unreadable are listed, and count as damage. Messages in them are
lost. ConsumeQueues, index and timer files are rebuilt, and a config table is
taken from its .bak. A damaged consumequeue_ext/ is left out, and the queues
work without it. For any other file the error remains, and the exit status is 4.
If the disk stops responding, or cannot list the CommitLog directory, the copy
stops with status 2.

If a repair of _STORE_ was interrupted, its undo data is copied too, and that
repair is finished in the copy.

If the copy is interrupted, run the same command again. If _STORE_ has not
changed, it repeats at most a few seconds of work. Until the copy is complete
and repaired, _DIR_/lock is a directory. Every mqstore command then refuses
_DIR_, and a broker fails to start on it. If the copy has damage that *repair*
refuses, as in a DLedger CommitLog, it is left complete but not repaired, so
that *mqstore dump* can read it. The exit status is then 2.

## What it refuses

A wrong setting is not damage. *repair* refuses:

- a CommitLog directory that overlaps the store's other files;
- a CommitLog directory that is absent or empty, although it held segments;
- a directory or segment that is a broken link;
- a CommitLog that lacks more than 32 segments, and more than four for each one
  that it has, because such files are probably not from one CommitLog;
- a RocksDB database of ConsumeQueues in a newer format than it can read;
- to change the CommitLog where _rocksdbstore/_ has a timer or an open
  transaction, or to end the CommitLog before the position that this database
  has read.

A link inside a CommitLog or ConsumeQueue directory is never changed. A repair
that would have to change it stops.

# OPTIONS

*--execute*
	Execute the plan in _STORE_ itself.

*--output* _DIR_
	Copy the store into _DIR_, which must be absent, empty, or an unfinished copy
	of it, and repair the copy. A CommitLog that is outside _STORE_ or behind a
	link is copied into _DIR_, and _DIR_/mqstore/broker.conf says where it is.

*--from* _PATH_
	Restore lost data from _PATH_, which is only read. May be repeated. _PATH_ is a
	store, a CommitLog directory, or one segment with any name. *-c* does not apply
	to it: its CommitLog must be in commitlog\*/ or dledger-\*/, and a CommitLog
	directory elsewhere needs its own *--from*. A path is refused if it is absent,
	is not a CommitLog, or is the store's own CommitLog. Any other unusable source
	gets a warning, and the repair continues. If all segments of _STORE_ are gone,
	*--log-is-gone* is needed too.

*--undo*
	Undo the last change, byte for byte. It may be a repair, or a change by another
	command. This is refused if the store has been written since. Pass the same
	*-c* as for that change.

*--holes* stand-in|repeat
	With *repeat*, the entry of a lost message repeats the previous entry.
	Consumers then get the previous message again, and no stand-in. If a broker
	later rebuilds that ConsumeQueue, its offsets shift. Batch queues, system
	topics, and queues with no message left always get stand-ins. Where no stand-in
	fits, the entry is always repeated.

*--restore-topic* _TOPIC_
	Restore a deleted topic from the CommitLog. May be repeated. A topic counts as
	deleted if it is missing from both the ConsumeQueues and a readable
	topics.json. If only the .bak is readable, that file must lack the topic and be
	newer than its messages. With *--from*, a topic that begins after the store's
	old end is restored automatically, unless a source's topics.json shows that it
	was deleted.

*--log-is-gone*
	Continue although a CommitLog directory is absent or empty. Its messages count
	as lost, unless *--from* restores them. First make sure that its disk is
	mounted and its path is correct: if the segments come back later, the repair
	can no longer be undone.

*--create-config*
	Write topics.json for a store that has no config/ and needs no other repair.

*--json*
	Print the report as one JSON object.

*-c*, *--broker-conf* _FILE_
	The broker's settings. Pass it if the index or all queues are gone and their
	sizes were not the defaults. Without it, the sizes are those of the first
	source of *--from* that has such files.

*-j*, *--jobs* _N_
	Threads that read the CommitLog.

*--wait* _SECONDS_
	How long to wait for another mqstore writer. The default is 60.

*-h*, *--help*
	Print the options.

# OUTPUT

*executed*
	False for a plan.

*actions*
	Each has *code*, *file* and *message*. With *--undo*, those taken back.

*lost*
	*topic*, *queueId* and *queueOffset* of each lost message. *storedFrom* and
	*storedUntil* are the store times of the intact records around it. *keys*,
	*msgId* and *realTopic* (where a delayed, timer, half or retried message was
	sent) are read from its damaged bytes; the timer log also gives the topic of a
	timer. What is not known is null, or empty.

*unmended*
	Errors that *repair* does not correct, in the same form as the findings of
	*verify*.

*healed*
	How many messages are taken from the sources.

*warnings*
	In the same form: what the repair means for replicas, and why a source or a
	part of it is not used.

The codes of warnings about sources:

*source-foreign*
	The source is from another store, or has another segment size or kind of
	CommitLog.

*source-forked*, *source-unproven*
	The source has another history at that place, or nothing proves that it has the
	same history.

*source-conflict*
	Two sources differ, and nothing shows which is correct. If they have different
	histories, neither is taken. If they have two forms of one record, the first
	source's form is taken.

*history-one-sided*
	Messages are taken after the last message that the store can compare, or knows
	by its id. If the source has another history from there on, *repair* cannot
	detect that.

*source-doubtful*
	The only copy of a record has values that differ from what the store knows
	about it.

*source-older*
	The source's oldest segments have expired in the store, were never there, or
	cannot be taken whole into a DLedger CommitLog.

*source-unfinished*
	The search stopped at its limit of rounds, and the source may have more. Run
	the same *repair* again.

*source-read-error*, *source-unused*
	Parts of the source cannot be read, or it has nothing that the store needs.

The codes of actions:

*heal-log*, *heal-config*, *note-refused*
	Take a range of the CommitLog or a table from a source, and list what was
	refused.

*fill-damage*, *cut-tail*, *relabel-record*
	Change the CommitLog. *relabel-record* corrects a record's topic, queue, offset
	or transaction type. A record that names an impossible place is marked as a
	prepared transaction, which *mqstore dump* still prints.

*set-aside*
	For a file: move it into the undo data. For a doubtful record: leave it
	unchanged, without a ConsumeQueue entry. If a topic seems to have been created
	again after only one or two records, those records are named too, because a
	damaged header looks the same. Setting a record aside changes nothing, so it is
	listed only together with other actions.

*place-records*
	Move intact records to their correct place.

*resize-file*, *remove-stray*, *remove-segment*
	Correct a file's size, or remove a file.

*rebuild-queues*, *rebuild-index*, *remove-index*
	Rebuild or remove files that are derived from the CommitLog. Entries of expired
	messages are kept. From a large index, only the keys of the lost messages are
	removed, so the undo data stays small.

*rebuild-queue-database*
	Replace the RocksDB database of ConsumeQueues with a new one. The old one moves
	into the undo data. For expired messages, the new one keeps only each queue's
	max offset.

*restore-config*, *reset-config*, *list-topics*
	Take a table from its .bak, or else rebuild it from what the store shows. The
	message says what cannot be restored.

*pull-back*
	Move a consumer, delay or timer position back to the end of its queue.

*rebuild-timers*, *skip-timers*
	Rebuild the timer files. *skip-timers* lists timers that are left out, which
	*mqstore dump* still prints.

*skip-delivered*, *check-transactions*
	Move the positions of delay levels, or of the transaction check.

*drop-epochs*, *lower-confirm-offset*
	Controller mode: make the epochs and the confirm offset fit the CommitLog.

*rebuild-dledger-index*, *renumber-entries*, *lower-committed-index*
	DLedger: rebuild its index; restore the number and term of an entry; make its
	checkpoint and .bak fit a shorter CommitLog.

*close-store*
	Write the checkpoint and remove the abort file.

*skip-unreadable*
	With *--output*: the disk fails to read these bytes of the original.

*finish-repair*
	In a plan: an interrupted repair will be finished first.

*by-writer*
	With *--undo*: a change that another command made.

# EXIT STATUS

*0*
	Done or planned, even if messages were lost.

*2*
	Refused or failed; also if there is no repair to undo.

*3*
	The store is in use.

*4*
	Done, but errors remain that only the operator can resolve.

# EXAMPLES

```
mqstore repair ~/store
mqstore repair ~/store --from ~/slave-store
mqstore repair ~/store --execute
mqstore repair ~/store --output repaired-store
```

# SEE ALSO

*mqstore*(1), *mqstore-verify*(1), *mqstore-diff*(1), *mqstore-offsets*(1),
*mqstore-replay*(1)
