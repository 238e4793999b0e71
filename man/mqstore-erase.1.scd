mqstore-erase(1)

# NAME

mqstore-erase - take single messages out of a store

# SYNOPSIS

*mqstore erase* _STORE_ _SELECTOR_... [*--shred*] [*--execute*]

# DESCRIPTION

Replaces the selected messages and their copies with stand-ins of the same size.
No offset changes. It prints a plan, and acts only with *--execute*, for which the
broker must be stopped. It reads the whole log, and trusts no queue or index. If
it is interrupted, run it again before a broker starts.

*Replicas and backups keep their copies.* The same erase gives the same bytes on
every replica. In a DLedger group, run it on every node before any is started.

A stand-in is like those of *mqstore-repair*(1). It has the tag MQSTORE_LOST, so
a consumer that subscribes to tags never gets it, and one that subscribes to all
gets a body that begins with MQSTORE_ERASED. A very small record has no room for
those. An erased delayed, timer or half message never reaches its topic. The key
index loses the message's keys.

*verify* does not count erased messages as lost, *repair* leaves them erased,
*diff* says which store has erased what, and *resync* refuses to bring one back.

## What is erased

*selected*
	What *mqstore-dump*(1) prints with the same selectors and *--unpack*. Op
	records, pop checkpoints and timer cancellations are left out, since other
	messages depend on them. *-t* also takes the topic's parked, retried and dead
	messages, unless it comes with a queue, an offset or a count. *--limit* and
	*--last* count stand-ins too, so that a second run does not go on to the next
	messages of a queue.

*copy*
	The same message in the delay, timer or half topic, in its own topic, and in
	retry and dead-letter topics, whichever of those was selected. A copy has the
	same UNIQ_KEY, keys, tags and body. Another message that only shares a key
	stays. So does an equal one that was sent a second time, with a warning.

*mention*
	The cancellation of an erased timer. With *--shred*, also each trace record
	that names the message, with what it says of others.

A light queue shares its records with their own topic, so both lose the message.
An inner batch is one record: selecting only some of its messages is refused.

It also refuses a damaged log (but not an end that a crash has torn),
 a message of a compacted topic, timers and
transactions that are kept in _rocksdbstore/_, *--shred* if that database has any
rows, and more than 200,000 records in one run.

## Shredding

Without *--shred*, the undo data keeps the messages, and *mqstore repair --undo*
brings them back until the store is next written.

*With --shred, neither this change nor any earlier one can be undone.* It saves
no old bytes, and overwrites the messages in all other files of the store: undo
data, _mqstore/saved/_, _mqstore/discarded/_, copies of segments, JSON Lines
files, and what follows the log's end or an end-of-file blank. Intact records of
other messages stay. Damaged bytes go if they lie near a key of the message or an
end of its body.

The selectors also apply to those files, so a message is found even if it is no
longer in the log, as after an erase without *--shred*. That does not hold with
*--pending* or *--unconsumed*. With *--limit* or *--last* it holds for the places of
the stand-ins that they count.

Any other file that holds such bytes is named, and so is a record of the log that
may be another copy. So are links, compressed archives and the directory of a
*trim --move-to*, which are not searched. A file system, a snapshot or a disk may keep old
blocks that no file shows.

# OPTIONS

*--execute*
	Carry the plan out.

*--shred*
	Keep no copy in any file of the store.

*-t*, *--topic*; *-q*, *--queue*; *-o*, *--offset*; *-b*, *--begin*; *-e*, *--end*;
*-k*, *--key*; *--keys-from*; *--id*; *--at*; *--tags*; *--where*; *--grep*;
*--encoding*; *-g*, *--group*;
*--unconsumed*; *--pending*; *--limit*; *--last*; *--scan*
	The selectors of *mqstore-dump*(1). At least one is needed. The report says
	which times were understood.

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
	No message has that key, id or log offset.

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
