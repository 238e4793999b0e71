mqstore-trim(1)

# NAME

mqstore-trim - free disk space without losing a backlog

# SYNOPSIS

*mqstore trim* _STORE_ [_options_] [*--execute*]

# DESCRIPTION

*trim* removes the oldest segments (CommitLog files) that are no longer needed.
It then removes the ConsumeQueue files and IndexFiles that point only into them,
as a broker does when files expire. Every queue keeps its max offset. It prints
a plan, and changes the store only with *--execute*. For that, the broker must
be stopped. *mqstore-stat*(1) shows how much space it would free.

*Without --move-to, a trim cannot be undone.*

It needs no free disk space and no free inode, and it works on a crashed store.
It removes the oldest files first. If it is interrupted, a broker can start on
the store, and the same command continues the work.

The report says why the first remaining segment is needed:

*group*
	A group's backlog, from its consumer offset, with its retry topics. A queue of
	its topics in which it has no offset counts from its start.

*unconsumed-topic*
	A topic or LMQ in which no group has a consumer offset. Among the system
	topics, only *TRANS_CHECK_MAX_TIME_TOPIC* counts.

*dead-letters*
	The same, for a dead-letter queue.

*delay*, *timer*
	Messages that are not yet delivered, including retries.

*transaction*
	Half messages and op messages that the broker has not yet processed.

*pop*
	Pop checkpoints that the broker has not yet processed, and the messages that
	they point to. Also the unacknowledged messages that _kvStore/_ lists.

*dispatch*
	Records that have no ConsumeQueue entry, or that the replicas have not
	confirmed.

*time*
	See *--before*.

*last-segment*
	The segment with the newest record always stays.

A store does not record the offsets of broadcasting consumers, or the progress
of its replicas. Use *--before* to keep what they need.

*trim* refuses if it cannot be sure which segments are needed. The causes are
unreadable consumer offsets, damage that it finds in the CommitLog,
ConsumeQueues that disagree with the CommitLog, an interrupted repair, or timers
or transactions in _rocksdbstore/_.

# OPTIONS

*--execute*
	Execute the plan.

*--before* _TIME_
	Also keep the first segment that has a message stored at or after _TIME_, and
	all later segments. The report says how the time was read.

*--ignore-group* _GROUP_
	Do not keep segments for this group's backlog, retry topics and dead-letter
	queue. Its consumers continue at the oldest message that is left. May be
	repeated. A topic such as %RETRY%a_b can belong to group a_b, or to group a as
	a pop consumer of topic b. If the store has both, ignore both.

*--ignore-topic* _TOPIC_
	Do not keep segments for this topic's unconsumed messages. Its delayed, timer
	and half messages are still kept. May be repeated.

*--move-to* _DIR_
	Move the files to _DIR_/commitlog/, _DIR_/consumequeue/ and so on, or for other
	CommitLog directories to _DIR_/commitlog.1/ or _DIR_/dledger/. *mqstore dump*
	reads each of those CommitLog directories. _DIR_ is created if it is absent. On
	another disk, each file is copied and synced before it is removed. Nothing is
	overwritten. Until the store is next written, *mqstore repair --undo* moves the
	files back.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1).

# OUTPUT

The JSON object has *executed*, *segments* and their *bytes*, *otherFiles* and
their *otherBytes*, *minCommitLogOffset* (afterwards), *neededBytes* (in _DIR_),
*beforeTimestamp*, *movedTo*, *undoable* and *heldBy*. *heldBy* lists the oldest
needed position for each kind, group and topic: *kind*, *group*, *topic*,
*queueId* and *commitLogOffset*. What does not apply is null.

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
