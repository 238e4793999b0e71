mqstore-query-offset(1)

# NAME

mqstore-query-offset - show the offset at which a consumer group would resume

# SYNOPSIS

*mqstore query-offset* _STORE_ *-t* _TOPIC_ *-g* _GROUP_ [_options_]

*mqstore query-offset* _STORE_ *-t* _TOPIC_ *--time* _TIME_ [_options_]

# DESCRIPTION

For each queue of the topic, this command answers as a broker's
queryConsumerOffset does:

. The offset that the group committed, with no check of its range.
. Otherwise 0, if nothing in the queue has expired and its first message is not
  "in disk" (see *mqstore-check-in-disk*(1)).
. Otherwise QUERY_NOT_FOUND. A consumer then uses its own setting.

The exit status is 1 if any queue is not found. For an unknown group or topic, a
warning lists similar names.

Offsets come from _config/consumerOffset.json_, or from its _.bak_ if that is
unusable. A running broker saves them every 5 seconds.

# BROKER VERSIONS

Brokers up to 5.0.0 use the second step as described. From 5.1.0 a broker
answers 0 only if the first message is in the page cache at that moment, and
never for an empty queue. *check-in-disk* shows that as *resident*.

*--time* answers as brokers from 5.1.1 do. Older ones give the nearest message
on either side, and choose the ConsumeQueue file by its modification time.

A fully expired queue has min = max, as in 5.x. A 4.x broker reports min offset
0 after a restart. So it answers 0 for a new group, where mqstore answers
QUERY_NOT_FOUND.

# OPTIONS

*-t*, *--topic* _TOPIC_; *-g*, *--group* _GROUP_
	The topic and the consumer group.

*-q*, *--queue* _N_
	Only this queue. The text output is then only the number.

*--time* _TIME_
	Use instead of a group. The answer is the first offset stored at or after
	_TIME_, or the queue's max offset if there is none.

*--no-zero-fallback*
	Leave out the second step.

*--memory* _SIZE_; *--ratio* _PERCENT_
	As for *mqstore-check-in-disk*(1).

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*
	See *mqstore*(1). The report has *queues*, each with *queueId*, *status*
	(SUCCESS or QUERY_NOT_FOUND), *offset*, *source* (committed, zero-fallback
	or time), *minOffset* and *maxOffset*. Where not found, *offset* and
	*source* are null.

# EXAMPLES

```
mqstore query-offset ~/store -g billing -t orders
next=$(mqstore query-offset ~/store -g billing -t orders -q 0)
mqstore query-offset ~/store -t orders --time 2h
```

# SEE ALSO

*mqstore*(1), *mqstore-offsets*(1)
