mqstore-reput(1)

# NAME

mqstore-reput - Add missing ConsumeQueue and index entries from the CommitLog

# SYNOPSIS

*mqstore reput* _STORE_ [_options_]

# DESCRIPTION

*reput* reads the whole CommitLog, and adds the missing entries to each
ConsumeQueue, at its end or earlier. After a crash it truncates a partly written
end of the CommitLog, as *mqstore*(1) describes. It extends the key index, or
rebuilds it if it has gaps or broken hash chains. You can kill it at any point
and run it again. When no entry is missing, the store is left as after a clean
shutdown.

If ConsumeQueues in RocksDB only lack their newest entries, *reput* adds them.
For any other problem, including a lost or damaged database, it builds a new
database and replaces the old one; *repair --undo* restores the old one. With
double write, both kinds of ConsumeQueue are completed.

A topic that is missing from both the ConsumeQueues and _topics.json_ counts as
deleted. It gets no entries unless *-t* names it. The report names topics that
_topics.json_ lacks, because a broker will not serve them. With DLedger, *reput*
stops at the committed index.

Each entry is written at the queue offset that is stored in its record. If a
queue's records skip offsets, or its entries disagree with the CommitLog, that
queue stays incomplete. It is reported, and the exit status is 4. *--rebuild*
corrects wrong entries, and *mqstore-repair*(1) fills gaps.

# OPTIONS

*--rebuild*
	Rebuild the ConsumeQueues, replace what differs, and save undo data. A queue
	with no record left in the CommitLog keeps its files, and so its offsets. Tags
	codes are written into the entries, not to _consumequeue_ext/_.

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_
	Change only these queues, and not the index.

*--follow*
	Then keep dispatching what *append --no-reput* writes, until SIGINT or
	SIGTERM.

*--dry-run*
	Count what would be done. It takes no lock.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The report has *scanned* (records), *dispatched* (records
	that got an entry), *keys*, *dryRun*, *problems* and *unlistedTopics*.

# EXAMPLES

```
mqstore reput ~/store
mqstore reput ~/store --rebuild -t orders
```

# SEE ALSO

*mqstore*(1), *mqstore-rebuild-index*(1), *mqstore-repair*(1)
