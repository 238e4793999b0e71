mqstore-trim(1)

# NAME

mqstore-trim - free disk space without losing a backlog

# SYNOPSIS

*mqstore trim* _STORE_ [_options_] [*--execute*]

# DESCRIPTION

Removes the oldest segments that nobody needs, and then the queue and index files
that point only into them, as a broker's own expiry does. Every queue keeps its
counter. It prints a plan, and acts only with *--execute*, for which the broker
must be stopped. *mqstore-stat*(1) shows what it would gain.

*Without --move-to, a trim cannot be undone.*

It needs no free byte and no free inode, and takes a store that has crashed. The
files go oldest first. If it is interrupted, a broker can start on the store, and
the same command goes on.

The report names who needs the first segment that stays:

*group*
	A group's backlog, from its committed offset, with its retry topics. A queue
	of its topics in which it has no offset counts from its start.

*unconsumed-topic*
	A topic or light queue in which no group has committed an offset. Of the
	broker's own topics, only *TRANS_CHECK_MAX_TIME_TOPIC* counts.

*dead-letters*
	The same, for a dead-letter topic.

*delay*, *timer*
	Messages that still wait, retries included.

*transaction*
	Half messages and op records that the broker has not yet passed.

*pop*
	Pop checkpoints that the broker has not yet settled, and the messages that
	they lead to. Also the messages in flight that _kvStore/_ lists.

*dispatch*
	Records that their queues lack, or that the replicas have not confirmed.

*time*
	See *--before*.

*last-segment*
	The segment with the newest record always stays.

A store does not know the positions of broadcasting consumers, nor how far its
replicas have got. Use *--before* to keep what they need.

It refuses a store whose needs are in doubt: consumer offsets that cannot be read,
damage that it meets in the log, queues that disagree with the log, an interrupted
repair, or timers or transactions in _rocksdbstore/_.

# OPTIONS

*--execute*
	Carry the plan out.

*--before* _TIME_
	Also keep every segment from the first with a message stored at or after
	_TIME_. The report says which time was understood.

*--ignore-group* _GROUP_
	Give up this group's backlog, retry topics and dead letters. Its consumers
	go on at the oldest message that is left. May be repeated.

*--ignore-topic* _TOPIC_
	Give up what groups have not consumed of this topic. Its delayed, timer and
	half messages still count. May be repeated.

*--move-to* _DIR_
	Move the files to _DIR_/commitlog/, _DIR_/consumequeue/ and so on, or for
	other logs to _DIR_/commitlog.1/ or _DIR_/dledger/. *mqstore dump* reads each
	of those log folders. _DIR_ is made if it is absent. On another
	disk, each file is copied and synced before it is removed. Nothing is
	overwritten. Until the store is next written, *mqstore repair --undo* moves
	the files back.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1).

# OUTPUT

The JSON object has *executed*, *segments* and their *bytes*, *otherFiles* and
their *otherBytes*, *minCommitLogOffset* (afterwards), *neededBytes* (in _DIR_),
*beforeTimestamp*, *movedTo*, *undoable* and *heldBy*. That lists the oldest need
of each kind, group and topic: *kind*, *group*, *topic*, *queueId* and
*commitLogOffset*. What does not apply is null.

# EXIT STATUS

*0*
	Done, or a plan, even if there is nothing to trim.

*2*
	Refused, or a group or topic to ignore is unknown.

*3*
	The store is in use.

# EXAMPLES

```
mqstore trim ~/store
mqstore trim ~/store --ignore-group retired-app --execute
mqstore trim ~/store --before 2d --move-to /mnt/spare/old --execute
```

# SEE ALSO

*mqstore*(1), *mqstore-stat*(1), *mqstore-offsets*(1), *mqstore-repair*(1)
