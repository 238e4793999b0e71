mqstore-trace(1)

# NAME

mqstore-trace - show what happened to a message

# SYNOPSIS

*mqstore trace* _STORE_ *-k* _KEY_ | *--id* _ID_ [*-t* _TOPIC_] [*--json*]

# DESCRIPTION

*trace* follows a message through delay, timer, transaction, retries, pop and
the dead-letter queue. It prints a timeline in local time, the state of the
message, and a verdict with a reason for each consumer group. If clients have
message tracing on, and their trace records are in this store, the timeline
includes them.

A key may belong to several messages, and each gets its own timeline. So does a
message that its producer sent a second time.

It never writes, and works while a broker is running. It finds copies and trace
records through the key index, and the broker's own records through their
ConsumeQueues.

## What a verdict cannot prove

- *A consumer offset does not prove that a message was processed.* The offset
  also moves past messages that a reset or a late start skipped.
- *A group's filter is not stored.* A message that the group's filter skipped is
  shown as *consumed*, like any other.
- The saved offsets of a running or crashed broker may be some seconds old. Its
  last acks and rollbacks may not have been written.
- Copies may have expired. Retries and trace records may be on another broker.

Notes at the end say which of these apply. A group is listed if it has an offset
in the topic, a retry, a pop or a trace record. A broadcasting group keeps its
offsets on its own disks, so only trace records show it.

## States of a message

*queued*
	It reached its topic.

*delayed*
	It is waiting for a delay level or a timer.

*half*
	Its transaction is neither committed nor rolled back. This includes a
	transaction that the broker has stopped checking; that one has the event
	*given-up*, and no group is listed.

*rolled-back*, *cancelled*
	No consumer gets it, and no group is listed.

*unknown*
	Damage may hide what happened to it. Or the broker has finished with it, and no
	copy shows the result. Or its transaction is kept in _rocksdbstore/_.

## States of a group

The state of a group comes from its last retry message, or else from the copy in
the topic.

*waiting*
	Its offset has not passed the message, or the message is not in its topic yet.

*consumed*
	Its client reported success, or acknowledged the pop, or its offset has passed
	the copy and no retry followed. The reason says which.

*retrying*
	Consuming it failed, and a retry is delayed or ready.

*dead-letter*
	The message is in the group's dead-letter queue.

*in-flight*
	It was popped and not acknowledged. Or a client reported that it received the
	message, but has reported no result yet.

*unknown*
	The evidence is missing, damaged or contradictory. The reason says how.

## Events

[[ *queued*, *committed*
:[ Stored in its topic
|  *delayed*, *timer*
:  Waiting for its delivery time
|  *rolled*
:  A timer far in the future was written again
|  *cancelled*
:  A record cancels its timer
|  *half*, *checked*
:  A transaction began, or was checked
|  *rolled-back*, *given-up*
:  It ended with no commit
|  *sent-back*
:  A group failed, and its retry is delayed
|  *retry*, *dead-letter*
:  Stored in that topic of the group
|  *popped*, *acked*
:  Delivered to a pop consumer; acknowledged
|  *time-changed*
:  Its invisible time was changed
|  *client-sent*
:  Trace record Pub
|  *client-received*
:  SubBefore
|  *client-succeeded*, *client-failed*
:  SubAfter
|  *client-decided*
:  EndTransaction
|  *client-recalled*
:  Recall

Client events have the times of the clients' clocks.

## Limits

A broker that keeps pops in _kvStore/_ keeps only the unfinished ones, so the
others have no events. Orderly pops are not read: such a message is *waiting*
until the offset passes it.

The messages of an inner batch (a batch stored as one record) are found by
reading the topics that have batch queues. Their retries and pops are followed
only if they name the message itself. The Pub record of any batch is not found.

If a key has very many records, about the newest 30,000 are used, and a note
says so.

# OPTIONS

*-k*, *--key* _KEY_
	Messages with exactly this key, or UNIQ_KEY.

*--id* _ID_
	Messages with this msgId, or the one that has a copy with this offsetMsgId.

*-t*, *--topic* _TOPIC_
	Only messages that were sent to this topic, or are in this LMQ.

*--last* _N_
	If more than _N_ messages match, show the newest _N_ and warn. The default is
	100, and the maximum is 10,000.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*
	See *mqstore*(1).

# OUTPUT

The JSON object has *messages*, *more* (older messages match too) and *notes*.

Each message has *msgId*, *topic*, *tags*, *keys*, *state*, *reason*, *events*
and *groups*. Each group has *group*, *state* and *reason*.

Each event has *kind*, *timestamp*, *group*, *detail*, *reconsumeTimes* and
*dueTimestamp* (the end of a delay or an invisible time). *topic*, *queueId* and
*queueOffset* give the position of the copy that the event is about.
*commitLogOffset* is the position of the record that shows the event;
*mqstore dump --at* prints it. A field that does not apply is null.

# EXIT STATUS

*0*
	At least one message was found.

*1*
	No message has that key or id.

*2*
	It could not do the job.

*4*
	Damage was found, so the answer may be incomplete.

# EXAMPLES

```
mqstore trace ~/store -k order-17
mqstore trace ~/store -k user-21 -t orders --last 3
mqstore trace ~/store -k order-17 --json | jq '.messages[].groups'
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-offsets*(1)
