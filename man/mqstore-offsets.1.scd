mqstore-offsets(1)

# NAME

mqstore-offsets - show consumer offsets and lag, or reset consumer offsets

# SYNOPSIS

*mqstore offsets* _STORE_ [*-g* _GROUP_] [*-t* _TOPIC_] [*-q* _N_]
\[_edit_ [*--execute*]]

# DESCRIPTION

*offsets* lists the consumer offsets, with the lag and the age of the oldest
unconsumed message. Lag counts the messages that still exist. It leaves out
expired messages, and includes messages that have no ConsumeQueue entry after a
crash. A ! marks an offset that has expired or is past the end of its queue.

A running broker saves its offsets every five seconds, so they may be that old.
If a group has no offset in one queue of its topic, lag counts from that queue's
min offset. The offset is then shown as "none", and in JSON *committed* is
false.

With an edit, it shows the old and new offsets, and what the group would skip or
consume again. Only *--execute* writes them. The broker must be stopped. Stop
the group's consumers too, or they will commit their old offsets again.

The offset file is replaced atomically, and all its other fields are kept. The
old file becomes config/consumerOffset.json.bak. *mqstore repair --undo* undoes
the edit. A group that gets its first offset is also added to
subscriptionGroup.json. If a broker keeps these tables in RocksDB, a new
database replaces the old one, and there is no .bak.

With *SOURCE_DATE_EPOCH*, an edit writes the same bytes on every run, and keeps
no undo data. See *mqstore-append*(1).

# EDITS

*--set* _N_|min|max
	Move the group to offset _N_, to the oldest message, or past the newest, in
	every queue of the topic or in that of *-q*. It needs *-g* and *-t*. If _N_
	is outside any of those queues, nothing changes. *earliest* and *latest* mean
	*min* and *max*.

*--to-time* _TIME_
	Like *--set*, but move to the first message stored at or after _TIME_, or past
	the newest if there is none. Times are as in *mqstore*(1).

*--clamp*
	Move each offset that is outside its queue to the nearer end.

*--merge-max* _OTHER_
	Raise each offset to the offset in a replica, for example after consumers have
	read from a slave. No offset is lowered, or raised past its queue's end.
	_OTHER_ is only read. It is the replica's store, its config/ directory, its
	consumerOffset.json under any name, or a directory that has that file.

	Do not merge across a fork, where the replicas start to have different messages
	(see *mqstore-diff*(1)). After a fork, one queue offset names a different
	message in each replica.

# OPTIONS

*-g*, *--group* _GROUP_; *-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_
	List or edit only these.

*--execute*
	Write the edit.

*--wait* _SECONDS_
	How long *--execute* waits for another mqstore writer. The default is 60.

*--json*
	Print one JSON object.

*-c*, *--broker-conf* _FILE_
	The broker's settings. With enableLmq, offsets are in lmqConsumerOffset.json.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8.

*-h*, *--help*
	Print the options.

# OUTPUT

A listing has *offsets*, each with *group*, *topic*, *queueId*, *minOffset*,
*maxOffset*, *offset*, *lag*, *expired*, *oldestUnconsumedTimestamp* and
*committed*. The "Diff" of mqadmin is lag plus expired.

An edit has *executed* and *changes*, each with *group*, *topic*, *queueId*,
*minOffset*, *maxOffset*, *oldOffset* (null if there was none) and *offset*.

# EXIT STATUS

*0*
	Done, or shown.

*2*
	Bad usage, an offset out of range, or an unknown topic or queue in an edit.

*3*
	The store is in use; nothing was written.

# EXAMPLES

```
mqstore offsets ~/store -g billing
mqstore offsets ~/store -g billing -t orders --to-time 2h
mqstore offsets ~/store -g billing -t orders -q 0 --set 1201 --execute
mqstore offsets ~/store --merge-max /mnt/slave/store --execute
```

# SEE ALSO

*mqstore*(1), *mqstore-query-offset*(1), *mqstore-dump*(1), *mqstore-diff*(1)
