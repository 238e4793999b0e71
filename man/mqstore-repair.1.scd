mqstore-repair(1)

# NAME

mqstore-repair - get a damaged store running again, with every intact message

# SYNOPSIS

*mqstore repair* _STORE_ [*--from* _PATH_]... [*--execute* | *--output* _DIR_ | *--undo*] [_options_]

# DESCRIPTION

Mends what *mqstore-verify*(1) finds. Without *--execute* or *--output* it prints
the plan and changes nothing. Stop the broker first and keep it stopped: a
starting broker cuts the log before it looks at the lock.

Intact records keep their log offsets and queue offsets. The store ends up as
after a clean shutdown. Owners, modes and the times of segments are kept. A
broker expires segments by those times, so after a long outage raise
*fileReservedTime* before starting it.

## Healing from a replica or a backup

If another copy of the log exists, name it with *--from* before anything else.
Whatever _STORE_ has lost, and a source is proven to share, is put back byte for
byte: damage, whole segments, the end of the log, and the messages behind the
stand-ins of an earlier repair. A store that looks sound gets the tail of a longer
replica. The rest of the repair then works on the healed log, so only what no
source has is lost. It is all one change, with one *--undo*. No intact message of
_STORE_ is removed, and the log never gets shorter by it; to make a replica follow
another history, use *mqstore-resync*(1).

A source may be damaged, lag, start late, have stand-ins, or be in use. One gap can
be filled from several. Sources are read only in and around the gaps, so
damage in _STORE_ that leaves no sign, such as a wrong born time, is not looked
for. *mqstore diff* compares everything.

Each source is judged for each gap. Nothing is taken from it there if:

- The nearest record that both have, before or after the gap, differs.
- The store's queue entries, key index, DLedger index or damaged bytes tell of other
  records than the source has.
- The source's own log is two histories joined, as on a slave whose master lost its
  tail and wrote again.
- The two have no record in common, and neither an entry nor the neighbouring
  records confirm the source's.

In controller mode, nothing is taken beyond the common point of the epochs. If two
sources have different histories, the store's evidence decides, or else a DLedger
commit point; if nothing does, neither is taken where they differ. Flipped bits can
make a true source look forked. So a refused source still keeps another history out,
if the signs against it lie before the two part, or if it has the store's next
record. A repair replaces the store's evidence, so it lists the records that it refused in
_STORE_/mqstore/refused-records. Delete that file to have them judged anew.

Each record that is taken must pass its CRCs. Where copies differ in a field that
no CRC covers, the right one is chosen by queues and index, by the records around it,
and by the number of sources that agree. If those do not tell, none is taken. A
record of _STORE_ is replaced in the same way, if it lies beside a gap or
its queue, the index or its store time raise a doubt.

A segment before the log's start is taken if a queue still has a file that a broker
would have deleted with it. Else it must be less than *fileReservedTime* older than
the log's end. It stays away if queue files with its entries have been deleted, or if
the queues begin after it and none has an entry for it. A DLedger log takes such segments only whole.

Topics, groups, consumer offsets and delay offsets are taken if the store has
neither the file nor its .bak in a usable state. They come from the source of the
same history whose log reaches furthest. Offsets beyond the healed log are pulled
back. A broker's identity and DLedger's term are never taken.

## Records in the wrong place

Each record names its own log offset, and repair puts it there. This mends
segments that are swapped, misnamed or joined, and writes that went to the wrong
place. Segments that were cut short get their size back.

Every other file in a log directory is searched too: _NAME_.bak, the files in
lost+found/, or a second file of one name in another log directory. Of two
copies, the intact records of both are used, and the spare file goes into the
undo data. The records of such a copy also replace the stand-ins of an earlier repair.
A copy that ends before the log's start, with a gap between them, has expired
and is not used, unless you give it its segment's name.

A copy may be from another store, or from before a truncation. Its records are
compared with those of the log, with the queue entries that point to their
place, and with the queue offsets and store times around them. If a spare copy
contradicts a log that agrees with its queues, it is used only up to the last
record that both have. In any other conflict, repair refuses and names the file.

## Wrong headers

No CRC covers a record's topic, queue id, queue offset or transaction type,
unless the broker adds property CRCs. Repair changes them only on proof:

- A queue entry leads to the record, and no other record has that offset.
- The record does not fit the queue that it names, and is one flipped bit or one
  garbled field away from a place that lacks a record. No other record fits that
  place as well, no other place fits the record as well, and no doubtful record
  beside it could be the cause.
- Two records claim one offset, and the queues around them were used strictly in
  turn. That shows which of the two came from the queue that lacks a record.

Any other record that does not fit is set aside: it stays as it is, gets no
entry, and is named in the plan. All other records get their entries. An offset
that is left without a record is listed as lost, and repeats its neighbour.

One or two odd records never outweigh a queue's history. A topic counts as made
again only if its queue entries say so, or if at least three records start again
from 0. A topic that is not listed does not count as deleted if it has only one
or two records, and another topic has nearly the same name. Nor do one or two
records give a topic a queue whose id is far beyond its others.

## Lost messages

Damage with intact records after it is overwritten with fillers, which a broker
steps over, and with one stand-in for each lost message. A stand-in has the lost
message's topic, queue and offset, so the queue stays in line even if a broker
rebuilds it. Its flag is 1297173587 ("MQLS"), its born time is 0, and it has no
UNIQ_KEY. Where there is room, its tag and body are MQSTORE_LOST. Consumers that
subscribe to other tags never see it; those that subscribe to everything do.
Stand-ins for delayed and timer messages are delivered to SELF_TEST_TOPIC.
Those for half messages end in TRANS_CHECK_MAX_TIME_TOPIC.
*mqstore dump* hides all these unless *--all* is given.

Messages lost from the end of the log get no stand-in. Their queues get shorter,
and positions beyond the new ends are pulled back.

Lost messages are known from queue entries, from gaps between the survivors, and
from damaged records whose headers can be read. If the queues are gone as well,
losses at the end of a queue may go unlisted.

## Replicas

A plan warns with *log-shortened* if the log loses its end, and with
*not-replicated* if it writes stand-ins, fillers or headers. A slave that is longer
than its master resumes inside a record, and stops dispatching. In controller mode
it cuts itself to match. What repair writes never reaches a replica that already has
that part of the log. So run *repair --from* first, and if something stays lost,
*mqstore-resync*(1) on each slave afterwards.

In controller mode, a record starts at each epoch's start and at the confirm offset,
also among fillers. Queues are built only up to the confirm offset, or as far as
they had got. After a cut, both epoch files lose the epochs that start at or after
the new end. _brokerIdentity_ is never changed.

A DLedger log gets no stand-ins or fillers. Damage in its middle is refused, unless
*--from* gives something: then that is taken, and the rest is left unmended for
another peer. Its index is made again, and a torn end is cut. If committed entries
go with that end, take them from a peer instead. _currterm_ is never changed.

## Timers

If the timer files disagree with the log, or the repair touches a timer's
record, they are made again from the log. They then hold each timer that was
neither delivered nor cancelled, pop checkpoints included. One that is not due
keeps its time. Those that are overdue fire in their order as soon as the broker
starts, however old they are. Start it within six days, or else repair again.
Pass *-c* if the conf changes *mappedFileSizeTimerLog* or *timerPrecisionMs*.

If a timer's time had passed and its delivered copy may be among the lost
records, it counts as delivered, and the plan lists it. A timer whose cancelling
record is lost is delivered, unless its time had passed. A pop checkpoint that
was lost before the broker had read it fires again.

*append* and *reput* also make the timer files again when they cut a torn end that
held timers.

## Delays, retries and transactions

The position of each delay level is moved past the messages whose delivered
copies are in the log, also if delayOffset.json is old or lost. Retries are
delayed messages too.

A broker writes a half message again at each check. If the newest copy is lost,
repair moves the broker's position back to the newest intact one. So that no
other transaction is checked twice, it appends an op record for each settled or
outdated half message after that position. These have the flag of a stand-in. It
appends none to a DLedger log or a slave's, and the plan then says how many may
be checked twice. A transaction whose rollback is
lost may be checked again.

A broker gives up a transaction that is older than *fileReservedTime* without
asking the producer, so raise that setting after a long outage.

## Undo data

Before the store is touched, the old and new bytes of everything that changes
are saved and synced in _STORE_/mqstore/repair/_N_/. That takes room for the
damaged bytes, stray files, and two copies of the queues and index files that
are rebuilt. The old bytes are under before/, at their old positions in sparse
files. Delete the directory once it is no longer wanted.

After a kill, a full disk or a power cut, *--execute* finishes the repair and
*--undo* takes it back.

*append*, *reput*, *rebuild-index* and *offsets* use the same journal for what they
overwrite or remove. They finish their own interrupted changes, but not a repair.

## A failing disk

What the disk fails to read may be intact, so the plan and *--execute* stop at a
read error, and name the file and offset. Use *--output*, with _DIR_ on another
disk.

That first copies all that reads without error: config/, then the log, then the
rest. It then returns to the bad places with smaller reads, which bypass the page
cache, and at last tries each sector of 512 bytes three times. What stays
unreadable is listed, and counts as damage: messages on it are lost, queues, index
and timer files are made again, and a config table comes from its .bak. A damaged
consumequeue_ext/ is left out, and the queues do without it. For any other file
the error remains, with exit status 4. If the disk stops answering altogether, or
cannot list the log's directory, the copy stops with status 2.

If a repair of _STORE_ was interrupted, its undo data is copied too, and that repair
is finished in the copy.

If the copy is interrupted, run the same command again. It goes on from at most
a few seconds before, provided that _STORE_ has not changed. Until the copy is
complete and repaired, _DIR_/lock is a directory. Every mqstore command then
refuses _DIR_, and a broker fails to start on it. If the copy has damage that
repair refuses, as in a DLedger log, it is left complete but not repaired, so that
*mqstore dump* can read it. The exit status is then 2.

## What it refuses

A wrong setting is not damage. Repair refuses a log directory that overlaps the
store's other files, and one that is absent or empty though it held segments. It
also refuses while a folder or segment is a broken link.

It refuses a log that lacks more than 32 segments, and more than four for each that it
has: its files are hardly of one log. It refuses a RocksDB database of queues
that has a later format than it can read. It refuses to change the log where
_rocksdbstore/_ has a timer or an open transaction, or to end the log before what
that database has read. A link inside a log or queue directory is left as it is,
and stops a repair that would have to change it.

# OPTIONS

*--execute*
	Carry the plan out in place.

*--output* _DIR_
	Copy the store into _DIR_, which must be absent, empty, or an unfinished copy
	of it, and repair the copy. A log that lies outside _STORE_ or behind a link is
	brought inside, and _DIR_/mqstore/broker.conf says where it is.

*--from* _PATH_
	Take what is lost from _PATH_, which is only read. May be repeated. It is a
	store, a log directory, or one segment of any name. *-c* does not apply to it:
	its log is in commitlog\*/ or dledger-\*/, and a log directory elsewhere needs a
	*--from* of its own. A path that is absent, no log at all, or the store's own
	log is refused. Any other source that cannot be used gets a warning, and the
	repair goes on. If all of _STORE_'s segments are gone, *--log-is-gone* is needed
	too.

*--undo*
	Take the last change back, byte for byte, be it a repair or another command's.
	Refused if the store has been written since. Pass the same *-c* as then.

*--holes* stand-in|repeat
	With *repeat*, the entry of a lost message repeats the one before it, so
	consumers get that message again and no stand-in. A broker that later
	rebuilds the queue shifts it. Batch queues, the broker's own topics, and
	queues with no message left get stand-ins either way. Where no stand-in fits, the entry is repeated.

*--restore-topic* _TOPIC_
	A topic that is gone from both the queues and a readable topics.json counts as
	deleted. So does one that only the .bak can speak for, if that lacks it and is
	newer than its messages. This brings it back from the log. May be repeated.
	With *--from*, a topic that begins after the store's old end is brought back
	by itself, unless a source's topics.json shows that it was deleted.

*--log-is-gone*
	Go on though a log directory is absent or empty, and count its messages as
	lost, unless *--from* gives them back. First make sure that its disk is mounted and its path is right: once
	the segments are back, the repair can no longer be undone.

*--create-config*
	Write topics.json for a store that has no config/ and needs no other repair.

*--json*
	Print the report as one JSON object.

*-c*, *--broker-conf* _FILE_
	The broker's settings. Pass it if the index or all queues are gone and their
	sizes were not the defaults. Without it, the sizes are those of the first
	source of *--from* that has such files.

*-j*, *--jobs* _N_
	Threads that read the log.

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
	sent) are read from its damaged bytes; the timer log also tells the topic of a
	timer. What is not known is null, or empty.

*unmended*
	Errors that repair leaves, in the form of verify's findings.

*healed*
	How many messages are taken from the sources.

*warnings*
	In the same form: what the repair means for replicas, and why a source or a
	part of it is not used.

The codes of warnings about sources:

*source-foreign*
	It is of another store, or has another segment size or kind of log.

*source-forked*, *source-unproven*
	It has another history at that place, or nothing shows that it has the same.

*source-conflict*
	Two sources differ, and nothing decides. Of two histories, neither is taken.
	Of two forms of one record, the first source's is.

*history-one-sided*
	Messages are taken after the last one that the store can compare or knows by
	its id. A fork that begins there cannot be told from the store's own history.

*source-doubtful*
	The store knows other values for a record than its only copy has.

*source-older*
	Its oldest segments have expired in the store, were never there, or cannot be
	taken whole into a DLedger log.

*source-read-error*, *source-unused*
	Parts of it cannot be read, or it has nothing to give.

The codes of actions:

*heal-log*, *heal-config*, *note-refused*
	Take a span of the log or a table from a source, and list what was refused.

*fill-damage*, *cut-tail*, *relabel-record*
	Change the log. The last corrects a record's topic, queue, offset or
	transaction type. A record that names an impossible place is marked as a
	prepared transaction, which *mqstore dump* still prints.

*set-aside*
	Leave a doubtful record as it is, without a queue entry. A topic that seems
	to have been made again after only one or two records has those named too,
	since a damaged header looks the same. This changes nothing, so it is listed
	only beside other actions.

*place-records*
	Put intact records where they belong.

*resize-file*, *remove-stray*, *remove-segment*, *set-aside*
	Mend the set of files.

*rebuild-queues*, *rebuild-index*, *remove-index*
	Make derived files again. Entries of expired messages are kept.

*rebuild-queue-database*
	Build a new RocksDB database of queues, and swap it in. The old one goes into
	the undo data. Of expired messages, it keeps only how far each queue has counted.

*restore-config*, *reset-config*, *list-topics*
	Take a table from its .bak, or else rebuild what the store can tell. The
	message says what that cannot bring back.

*pull-back*
	Move a consumer, delay or timer position back to the end of its queue.

*rebuild-timers*, *skip-timers*
	Make the timer files again. The second lists timers that are left out, which
	*mqstore dump* still prints.

*skip-delivered*, *check-transactions*
	Move the positions of delay levels, or of the check of transactions.

*drop-epochs*, *lower-confirm-offset*
	Controller mode: make the epochs and the confirm offset fit the log.

*rebuild-dledger-index*, *renumber-entries*, *lower-committed-index*
	DLedger: make its index again; give an entry back its number and term; make
	its checkpoint and .bak fit a shorter log.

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
	Done, but errors remain that only the operator can settle.

# EXAMPLES

```
mqstore repair ~/store
mqstore repair ~/store --from ~/slave-store
mqstore repair ~/store --execute
mqstore repair ~/store --output repaired-store
```

# SEE ALSO

*mqstore*(1), *mqstore-verify*(1), *mqstore-diff*(1), *mqstore-offsets*(1), *mqstore-replay*(1)
