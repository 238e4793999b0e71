mqstore-erase(1)

# NAME

mqstore-erase - remove single messages from a store

# SYNOPSIS

*mqstore erase* _STORE_ _SELECTOR_... [*--shred*] [*--execute*]

# DESCRIPTION

*erase* replaces the selected messages and their copies with stand-ins:
placeholder records of the same size. No offset changes. It prints a plan, and
changes the store only with *--execute*. For that, the broker must be stopped.
It reads the whole CommitLog, and does not rely on ConsumeQueues or the index.
If it is interrupted, run it again before a broker starts.

*Replicas and backups keep their copies.* The same erase gives the same bytes on
every replica. In a DLedger group, run it on every node before any is started.

*mqstore-repair*(1) describes stand-ins. A stand-in has the tag MQSTORE_LOST, so
a consumer that subscribes to specific tags never gets it. A consumer that
subscribes to all tags gets a body that begins with MQSTORE_ERASED. A very small
record has no room for this tag and body. An erased delayed, timer or half
message never reaches its topic. The message's keys are removed from the key
index.

*verify* does not count erased messages as lost, *repair* leaves them erased,
*diff* says which store has erased what, and *resync* refuses to restore an
erased message.

## What is erased

*selected*
	The messages that *mqstore-dump*(1) prints with the same selectors and
	*--unpack*. Op messages, pop checkpoints and timer cancellations are left out,
	because other messages depend on them. *-t* also selects the topic's delayed,
	timer, half, retry and dead-letter messages, unless you also give a queue, an
	offset or a count. *--limit* and *--last* count stand-ins too, so that a second
	run does not erase the next messages of a queue.

*copy*
	The same message in the delay, timer or half topic, in its own topic, and in
	retry topics and dead-letter queues, whichever of those was selected. A copy
	has the same UNIQ_KEY, keys, tags and body. Another message that only shares a
	key is not erased. An equal message that was sent a second time is not erased
	either, and gets a warning.

*mention*
	The cancellation of an erased timer. With *--shred*, also each trace record
	that names the message, including its data about other messages.

An LMQ shares its records with their own topic, so the message is erased from
both. An inner batch is one record, so *erase* refuses to erase only some of its
messages.

*erase* also refuses:

- a damaged CommitLog (a partly written end after a crash is accepted);
- a message of a compacted topic;
- timers and transactions that are kept in _rocksdbstore/_, and *--shred* if
  that database has any rows;
- some but not all of more than 2,000 records with the same id and content;
- more than 200,000 records in one run.

## Shredding

Without *--shred*, the undo data keeps the messages, and *mqstore repair --undo*
can restore them until the store is next written.

*With --shred, neither this change nor any earlier one can be undone.* No old
bytes are saved. The messages are also overwritten in all other files of the
store: undo data, _mqstore/saved/_, _mqstore/discarded/_, copies of segments
(CommitLog files), JSON Lines files, and the bytes after the end of the
CommitLog or after an end-of-file blank record. Intact records of other messages
stay. Damaged bytes are overwritten if they are near a key of the message, or
near the start or end of its body.

The selectors also apply to those files, so a message is found even if it is no
longer in the CommitLog, as after an erase without *--shred*. This does not work
with *--pending* or *--unconsumed*. With *--limit* or *--last*, it works for the
positions of the stand-ins that they count.

The report names any other file that contains such bytes, and any record of the
CommitLog that may be another copy. It also names what is not searched: links,
compressed archives and the directory of a *trim --move-to*. A file system, a
snapshot or a disk may keep old blocks that belong to no file.

# OPTIONS

*--execute*
	Execute the plan.

*--shred*
	Keep no copy in any file of the store.

*-t*, *--topic*; *-q*, *--queue*; *-o*, *--offset*; *-b*, *--begin*; *-e*, *--end*;
*-k*, *--key*; *--keys-from*; *--id*; *--at*; *--tags*; *--where*; *--grep*;
*--encoding*; *-g*, *--group*;
*--unconsumed*; *--pending*; *--limit*; *--last*; *--scan*
	The selectors of *mqstore-dump*(1). At least one is needed. The report says
	how the times were read.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1).

# OUTPUT

The JSON object has *executed*, *erased* (a count of records), *undoable*,
*neededBytes*, *cleaned* (files), *notCleaned* (findings, as in
*mqstore-verify*(1)) and *records*, each with *topic*, *queueId*, *queueOffset*,
*commitLogOffset* and *reason*.

# EXIT STATUS

*0*
	Done, or a plan.

*1*
	No message has that key, id or CommitLog offset.

*2*
	Refused.

*3*
	The store is in use.

*4*
	Shredded, except for the files that are named.

# EXAMPLES

```
mqstore erase ~/store -t orders -k order-17
mqstore erase ~/store -t orders -q 3 -o 1200 --limit 1 --execute
mqstore erase ~/store --grep 'password=' --shred --execute
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-repair*(1), *mqstore-diff*(1)
