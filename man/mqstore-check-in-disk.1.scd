mqstore-check-in-disk(1)

# NAME

mqstore-check-in-disk - say whether a broker would count a message as cold

# SYNOPSIS

*mqstore check-in-disk* _STORE_ *-t* _TOPIC_ *-q* _N_ *-o* _OFFSET_ [_options_]

# DESCRIPTION

Answers as a broker's checkInDiskByConsumeOffset does: a message is "in disk" if
it lies further behind the end of the log than a share of the host's memory.
That tells hot from cold. It says nothing of whether the data is safe.

Brokers from 5.1 ask instead whether the record is in the page cache, so that is
reported too. An offset that the queue does not have is not found, and not in
disk. The exit status is 0 either way, unless *--quiet* is given.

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
