mqstore-diff(1)

# NAME

mqstore-diff - compare two RocketMQ replicas, and say which to trust

# SYNOPSIS

*mqstore diff* _STORE_ _OTHER_ [_options_]

# DESCRIPTION

Compares the logs of _STORE_ (A) and _OTHER_ (B) record by record, and their
committed offsets. Both are only read. Either may be a bare commit log directory,
which has no offsets to compare.

The comparison starts where the later log starts, so a segment that only one has
expired is no difference. Queues and index are not compared, since they can be
made again from the log.

It says where the logs part, and lists the messages of which only one has an
intact copy. A message that both have, but at other offsets or with other bytes,
is counted apart; it is known by its topic, UNIQ_KEY and body. Only the first
2,000,000 unmatched messages of each side are paired in that way.

The one to trust has every message of the other. If each has some of its own, or
one log starts after the other has ended, keep both.

# OPTIONS

*--limit* _N_
	List at most _N_ messages for each side, and in text _N_ offsets. The default
	is 10.

*--json*
	Print one JSON object.

*-c*, *--broker-conf* _FILE_
	The brokers' settings, for both stores.

*-j*, *--jobs* _N_
	Threads to use. The default is one for each core.

*-h*, *--help*
	Print the options.

# OUTPUT

*identical*
	Whether the logs overlap, and agree there, and the offsets agree.

*firstDifference*
	The log offset of the first record that only one has in that place, or null.

*trust*
	a, b, either or neither.

*storedDifferently*
	The number of messages that both have in another place or form.

*a*, *b*
	*minCommitLogOffset*, *maxCommitLogOffset*, *damagedPlaces*, *onlyHere* (a
	count) and *messages* (the first of those).

*offsets*
	Those that differ: *group*, *topic*, *queueId*, *a* and *b*, which are null
	where there is none.

# EXIT STATUS

*0*
	They are identical.

*1*
	They differ.

*2*
	Bad usage, or a store cannot be read.

*4*
	One of them is damaged, whether they differ or not.

# EXAMPLES

```
mqstore diff /mnt/master/store /mnt/slave/store
mqstore diff a b --json --limit 1000 | jq -r '.b.messages[].msgId'
```

# SEE ALSO

*mqstore*(1), *mqstore-offsets*(1), *mqstore-replay*(1), *mqstore-verify*(1)
