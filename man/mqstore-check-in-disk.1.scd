mqstore-check-in-disk(1)

# NAME

mqstore-check-in-disk - show whether a broker would count a message as cold data

# SYNOPSIS

*mqstore check-in-disk* _STORE_ *-t* _TOPIC_ *-q* _N_ *-o* _OFFSET_ [_options_]

# DESCRIPTION

This command answers as a broker's checkInDiskByConsumeOffset does. A message is
"in disk" (cold) if its distance from the end of the CommitLog is greater than a
percentage of the host's memory. The answer does not say whether the data is
safe.

Brokers from 5.1 check instead whether the record is in the page cache, so that
is reported too. An offset that is not in the queue is reported as not found and
not in disk. The exit status is 0 for both answers, unless *--quiet* is given.

# OPTIONS

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_; *-o*, *--offset* _OFFSET_
	The message.

*--memory* _SIZE_
	The memory of the broker's host. The default is this host's.

*--ratio* _PERCENT_
	The broker's *accessMessageInMemoryMaxRatio*: 40 by default, and 10 less on
	a slave.

*--quiet*
	Print nothing. Exit 0 if the message is in disk, and 1 if not.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*
	See *mqstore*(1). The report has *found*, *inDisk*, *commitLogOffset*,
	*behindBytes*, *thresholdBytes*, *resident*, and the queue's *minOffset*
	and *maxOffset*.

# EXAMPLES

```
mqstore check-in-disk ~/store -t orders -q 0 -o 120
mqstore check-in-disk ~/store -t orders -q 0 -o 0 --memory 16GiB --quiet
```

# SEE ALSO

*mqstore*(1), *mqstore-query-offset*(1)
