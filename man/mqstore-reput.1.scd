mqstore-reput(1)

# NAME

mqstore-reput - bring consume queues and index level with the log

# SYNOPSIS

*mqstore reput* _STORE_ [_options_]

# DESCRIPTION

Reads the whole log and gives each queue the entries that it lacks, at its end
or anywhere before. After a crash it cuts a torn end of the log, as *mqstore*(1)
describes. The key index is extended, or rebuilt if it has holes or broken chains.
It can be killed and run again at any point. When all is level, the store is
left as a clean shutdown leaves it.

Queues in RocksDB that only lag are added to. For anything else, and if the database
is lost or damaged, a new one is built aside and swapped in; *repair --undo* brings
the old one back. Under double write, both kinds of queues are made level.

A topic that is gone from both the queues and _topics.json_ was deleted, and gets
no entries unless *-t* names it. Topics that _topics.json_ lacks are named, since
a broker will not serve them. In a DLedger log it stops at the commit point.

Every entry goes to the offset that its record names. Where a queue's records
skip offsets, or its entries disagree with the log, that queue is left behind
and reported, and the exit status is 4. *--rebuild* mends wrong entries, and
*mqstore-repair*(1) fills gaps.

# OPTIONS

*--rebuild*
	Make the queues anew, and replace what differs through the journal.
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
