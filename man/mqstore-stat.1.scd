mqstore-stat(1)

# NAME

mqstore-stat - show what a RocketMQ store holds

# SYNOPSIS

*mqstore stat* _STORE_ [*--all*] [*--json*]

*mqstore stat* _STORE_ *--by* _WHAT_ [*-t* _TOPIC_] [*-b* _TIME_] [*-e* _TIME_]

# DESCRIPTION

*stat* prints a one-screen overview of _STORE_, which is only read:

*State*
	*clean*, *crashed* (it was not closed cleanly), or *live* (a broker or mqstore
	is writing it). It says *damaged* if the parts that it read are damaged; only
	*mqstore-verify*(1) searches for damage.

*Layout*
	The segments (CommitLog files), and what differs from a plain store: dledger,
	multi-path, rocksdb-queues, rocksdb-config, batch-queues, queue-ext,
	light-queues (LMQ), compaction, timer-wheel, double-write, and
	rocksdb-unreadable for a database of ConsumeQueues that this mqstore cannot
	read.

*Log*
	The records, size and offsets of the CommitLog. An inner batch (a batch stored
	as one record) counts as one message.

*Dispatch*
	The entries that ConsumeQueues and the index lack. *mqstore-reput*(1) adds
	them. A part of the CommitLog that no IndexFile covers counts only if a sample
	of it has keys. *mqstore-verify*(1) checks every record.

*Disk*
	The free space on the fullest disk of the CommitLog, and the size of the
	segments that *mqstore-trim*(1) would remove. On a large CommitLog with timers
	or pop consumers, *trim* checks more, and may remove fewer.

*Stored*, *Traffic*
	The first and last store time, and the bytes written in between, in 48 equal
	periods. Traffic is drawn from a sample, so a dot means little or no traffic.

The largest topics follow, and the groups with the largest lag. Counts
include messages that are not dispatched yet. Lag is as in *mqstore-offsets*(1).

On a clean or live store, *stat* reads only a sample of the CommitLog and of
each ConsumeQueue, so it is not slower on a larger CommitLog. The sizes of long
queues are then estimates, and the column title is ~SIZE. After a crash, or if
the sample shows a gap, it reads all ConsumeQueues, and the parts of the
CommitLog that they do not cover.

# OPTIONS

*--by* topic|queue|tag|producer|hour
	Instead of the overview, count messages and bytes exactly, by reading the
	CommitLog. A producer is the address of the born host. Hours are local.

*-t*, *--topic* _TOPIC_; *-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Select the messages for *--by*, as in *mqstore-dump*(1).

*--all*
	List every row, not only the largest. *--by* counts at most 100,000 names
	separately, and at most 16 MiB of names.

*--json*
	Print one JSON object, with every row.

*-c*, *--broker-conf* _FILE_
	The broker's settings, for what the files do not show.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8.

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
	*topic*, *queueId*, *minOffset*, *maxOffset*, *messages*, *bytes*. LMQs are
	listed here, but not among the topics.

*groups*
	*group*, *lag*, *oldestUnconsumedTimestamp*

*--by* gives *messages*, *bytes* and *shares*, each share with *name*,
*messages* and *bytes*.

# EXIT STATUS

*0*
	Done.

*2*
	Bad usage, or the store cannot be read.

*4*
	Damage was found, so the counts may be too low.

# EXAMPLES

```
mqstore stat ~/store
mqstore stat ~/store --by producer -b 1d
mqstore stat ~/store --by tag -t orders
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-offsets*(1), *mqstore-verify*(1)
