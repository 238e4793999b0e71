mqstore-dump-cq(1)

# NAME

mqstore-dump-cq - print ConsumeQueue entries

# SYNOPSIS

*mqstore dump-cq* _STORE_ [_options_]

# DESCRIPTION

*dump-cq* prints the entries in the ConsumeQueue files, sorted by topic, queue
and offset. After a crash, some records of the CommitLog may have no entry; see
*mqstore-reput*(1). A gap in a queue is reported and skipped, and the exit
status is 4.

Each JSON line has *topic*, *queueId*, *queueOffset*, *commitLogOffset*, *size*
and *tagsCode*, and in batch queues *batchSize*. *tagsCode* is the Java hash of
the tag, or in SCHEDULE_TOPIC_XXXX the due time. If an entry holds an address in
_consumequeue_ext/_, the value is read from there.

# OPTIONS

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_
	Only these queues.

*-o*, *--offset* _FROM_
	Start each queue at this offset.

*--limit* _N_
	Stop after _N_ entries.

*--all*
	Include entries whose records have expired, and the blank entries that fill a
	file before its first entry.

*--format* jsonl|table
	JSON Lines, the default, or a table for people.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*
	See *mqstore*(1).

# EXAMPLES

```
mqstore dump-cq ~/store -t orders -q 0 --format table
mqstore dump-cq ~/store -t orders -o 1000 --limit 10
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-store*(5)
