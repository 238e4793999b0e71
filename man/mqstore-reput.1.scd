mqstore-reput(1)

# NAME

mqstore-reput - bring consume queues and index level with the log

# SYNOPSIS

*mqstore reput* _STORE_ [_options_]

# DESCRIPTION

Reads the whole log and gives each queue the entries that it lacks, at its end
or anywhere before. Entries for records that a crash cut from the log are
removed. The key index is extended, or rebuilt if it has holes or broken chains.
It can be killed and run again at any point. When all is level, the store is
left as a clean shutdown leaves it.

Like a broker, it dispatches every topic in the log, even a deleted one. It
names those that _topics.json_ lacks, since a broker will not serve them.

Every entry goes to the offset that its record names. Where a queue's records
skip or repeat an offset, or its entries are shifted, that queue is left behind
and reported, and the exit status is 4. *--rebuild* mends shifted entries, and
*mqstore-repair*(1) fills gaps.

# OPTIONS

*--rebuild*
	Make the queues anew under _STORE/mqstore/_, then swap them in one by one.
	Queues with no record left in the log keep their files, and so their
	offsets. Tags codes are written plainly, not to _consumequeue_ext/_.

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_
	Touch only these queues, and not the index.

*--follow*
	Then keep dispatching what *append --no-reput* writes, until SIGINT or
	SIGTERM.

*--dry-run*
	Count what would be done. It takes no lock.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The report has *scanned* (records), *dispatched* (records that
	got an entry), *keys*, *dryRun*, *problems* and *unlistedTopics*.

# EXAMPLES

```
mqstore reput ~/store
mqstore reput ~/store --rebuild -t orders
```

# SEE ALSO

*mqstore*(1), *mqstore-rebuild-index*(1), *mqstore-repair*(1)
