mqstore-stat(1)

# NAME

mqstore-stat - show what a RocketMQ store holds

# SYNOPSIS

*mqstore stat* _STORE_ [*--all*] [*--json*]

*mqstore stat* _STORE_ *--by* _WHAT_ [*-t* _TOPIC_] [*-b* _TIME_] [*-e* _TIME_]

# DESCRIPTION

Prints one screen about _STORE_, which is only read:

*State*
	*clean*, *crashed* (it was not closed cleanly), or *live* (a broker or
	mqstore is writing it). It says *damaged* if it happened to meet damage; only
	*mqstore-verify*(1) looks for that.

*Layout*
	The segments, and what differs from a plain store: dledger, multi-path,
	rocksdb-queues, rocksdb-config, batch-queues, queue-ext, light-queues,
	compaction, timer-wheel, double-write, and rocksdb-unreadable for a database of
	queues that this mqstore cannot read.

*Log*
	Its records, size and offsets. An inner batch counts as one message.

*Dispatch*
	What queues and index lack. *mqstore-reput*(1) adds it.

*Disk*
	The free space on the fullest disk of the log, and the size of the segments
	that *mqstore-trim*(1) would remove. On a large log with timers or pop
	consumers, *trim* looks closer and may remove fewer.

*Stored*, *Traffic*
	The first and last store time, and the bytes written in between, in 48 equal
	periods. Traffic is drawn from a sample, so a dot is little or nothing.

The largest topics follow, and the groups that are furthest behind. Counts
include messages that are not dispatched yet. Lag is as in *mqstore-offsets*(1).

On a clean or live store it reads a sample of the log and of each queue, so its
time does not grow with the log; the sizes of long queues are then estimates,
titled ~SIZE. After a crash, or if the sample shows a gap, it reads all queues,
and the log wherever they fall short.

# OPTIONS

*--by* topic|queue|tag|producer|hour
	Instead, count messages and bytes exactly, by reading the log. A producer is
	the address of the born host. Hours are local.

*-t*, *--topic* _TOPIC_; *-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Narrow *--by*, as in *mqstore-dump*(1).

*--all*
	List every row, not only the largest. *--by* keeps at most 100,000 names
	apart.

*--json*
	Print one JSON object, with every row.

*-c*, *--broker-conf* _FILE_
	The broker's settings, for what the files cannot tell.

*-j*, *--jobs* _N_
	Threads to use. The default is one for each core.

*-h*, *--help*
	Print the options.

# OUTPUT

The overview has *state*, *layout*, *segments*, *segmentBytes*, *indexFiles*,
*messages*, *minCommitLogOffset*, *maxCommitLogOffset*, *firstTimestamp*,
*lastTimestamp*, *undispatchedMessages*, *unindexedBytes*, *bytesAreEstimates*,
*freeBytes*, *trimmableBytes* (null if *trim* would refuse),
*traffic* (bytes in each period), and three lists:

*topics*
	*topic*, *queues*, *messages*, *bytes*

*queues*
	*topic*, *queueId*, *minOffset*, *maxOffset*, *messages*, *bytes*. Light
	queues are here, but not among the topics.

*groups*
	*group*, *lag*, *oldestUnconsumedTimestamp*

*--by* gives *messages*, *bytes* and *shares*, each share with *name*, *messages*
and *bytes*.

# EXIT STATUS

*0*
	Done.

*2*
	Bad usage, or the store cannot be read.

*4*
	It met damage, so the counts may be short.

# EXAMPLES

```
mqstore stat ~/store
mqstore stat ~/store --by producer -b 1d
mqstore stat ~/store --by tag -t orders
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-offsets*(1), *mqstore-verify*(1)
