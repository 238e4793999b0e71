mqstore-replay(1)

# NAME

mqstore-replay - send stored messages to a running RocketMQ cluster

# SYNOPSIS

*mqstore replay* _STORE_ *-n* _HOST_:_PORT_ [_selectors_] [_options_]

# DESCRIPTION

*replay* sends the messages that *mqstore-dump*(1) would print for the same
selectors. _STORE_ is only read. It may also be just a CommitLog directory, or
one segment (one CommitLog file).

A first pass counts the messages, checks the resume file, and checks that the
target cluster has every topic. If a check fails, nothing is sent.

## What is sent

A message keeps its body, flag, tags, keys, unique id and user properties. It
loses the properties and flags that would delay it again, make it a half
message, count it as a retry, or describe where it was stored. Inner batches
(batches stored as one record) are split. They are built again if the topic has
batch queues on the target. The target sets new offsets, hosts and store times.
The messages of one request get the born time of the first, unless
*--keep-born-time* is given.

By default only ordinary topics are sent. A delayed or transactional message is
included if the broker had already delivered or committed it. You can also send
these messages:

- With *--unconsumed*, the backlogs of all groups named with *-g* are sent, each
  message once. Their retry messages go to the original topic. So do the
  messages of a retry topic or dead-letter queue that is named with *-t*. *Every
  group on the target sees these messages*, not only the group that lacked them.
  A warning counts the retries that are still delayed; send them in a second
  run, with *--pending*. *--carry-offsets* treats retries differently.
- With *--pending*, delayed and timer messages go to their real topic with their
  remaining delay. A 5.x target gets a timer message. A target without timers
  gets its shortest delay level that is long enough. Half messages are listed on
  standard error and not sent, because only their producer knows whether to
  commit them.

## Order

The messages of a source queue go to one target queue, in order. It has the same
queue id if any broker has that id for the topic. The queues are spread over all
brokers. Each queue sends one batch at a time, and a refused batch is retried on
the same queue. The choice of queue depends only on the topic's route. If
brokers or queues are added or removed between two runs, the rest of a queue may
go to another queue.

The first batch that cannot be sent ends the replay, as does SIGINT or SIGTERM.
It first waits for the replies to requests that were already sent.

## Carrying offsets

With *--carry-offsets*, each group continues on the target where it stopped on
the source. It gets its whole backlog, and no message that it had consumed.
First stop the groups' consumers on both sides. Use *--resume*, because an
interrupted run cannot be finished without it.

- If a broker lacks a group, the group is created with its old settings for
  order, broadcasting and retries. An existing group is not changed.
- A group's retries go to its own retry topic, with their retry count, so no
  other group gets them. Retries that are still delayed are sent with their
  remaining delay. A pop consumer's retries go to their original topic.
- After sending, each group's consumer offset is moved past the messages that
  are not for that group. Otherwise the group keeps its offset on the target. If
  it has none, it gets the start of the queue, and so also the messages that
  were already there.
- Dead-letter messages and other pending messages are not in a backlog. Send
  pending messages with *--pending -t* _TOPIC_; without *-t*, delayed retries
  would be sent twice.

A group has only one offset for a queue. So these are refused, before anything
is sent:

- *--follow*, and any selector except *-g*, *--unconsumed*, *-t* and *--scan*.
  With *-t*, that topic moves with its retries.
- A group with no consumer offset, a group that reads LMQs, and a group with
  popped messages that the broker has not finished processing.
- A message that is not for a group, but would be stored after one that is. This
  happens if two topics are mapped to one, or with another group's pop retries.
- If a group's offset must move past messages: two source queues that go to that
  target queue; unconsumed messages of the group in that queue; consumers of the
  group on the target; or a priority on such a message.

Another producer may write between the messages that a group must skip. The
group's offset then stops at that producer's message, the group consumes the
rest again, and the exit status is 4. After a kill or a retried batch, such a
message cannot be distinguished from a duplicate. It is then skipped too, and a
warning gives the number.

## Through a proxy

*-n* may name the remoting port of a 5.x proxy. A proxy creates neither topics
nor groups, so create them first with mqadmin, and also the *%RETRY%*_GROUP_
topic of a group whose retries are carried.

A proxy refuses a message whose type differs from its topic's type. So a batch
for a proxy has only one sharding key. If a message's type differs from that of
its source topic, the message gets the property *TRANSFER_FLAG*. An example is a
delayed message that was already delivered. Proxies from 5.3.2 then skip the
check.

## Resuming

Delivery is at least once. With *--resume*, progress is saved every 50 ms and at
the end. After a kill, the same command continues with no gap. It repeats at
most one batch for each queue, and what was acknowledged since the last save.
Duplicates have the same unique id.
For each 256 KiB of the resume file, the time between two saves is 50 ms longer.

The file holds a count and a digest for each queue. The replay is refused if the
selection no longer begins with the same messages. So use absolute times, not
relative times or *--last*. The file does not record the target, except for the
queues in which *--carry-offsets* must move an offset past messages.

Several replays can share a store through *-t* and *-q*, each with its own file.

# SELECTORS

*-t*, *--topic*; *-q*, *--queue*; *-o*, *--offset*; *-b*, *--begin*; *-e*, *--end*;
*-k*, *--key*; *--keys-from*; *--id*; *--at*; *--tags*; *--where*; *--grep*;
*--encoding*; *-g*, *--group*;
*--unconsumed*; *--pending*; *--limit*; *--last*; *--scan*
	As in *mqstore-dump*(1) with *--unpack*. *--limit* and *--last* also count
	selected records that are then skipped.

*-f*, *--follow*
	Then send new messages as they are stored, until a signal.

# OPTIONS

*--map-topic* _OLD_=_NEW_
	Send the messages of _OLD_ to _NEW_. May be repeated. The store must have a
	topic _OLD_.

*--create-topics*
	Create missing topics on every master, with the number of queues, *order*,
	*message.type*, *cleanup.policy* and *queue.type* that they have in the
	source. A 4.x broker takes only the number of queues.

*--carry-offsets*
	Create the groups of *-g* on the target, and set their consumer offsets. See
	*Carrying offsets*.

*--cluster* _NAME_
	The cluster in which to create topics and groups, if the name servers know
	several clusters.

*--speed* _X_
	Keep the intervals between store times, divided by _X_.

*--keep-born-time*
	Batch only messages with equal born times. This is much slower.

*--resume* _FILE_
	Keep progress in _FILE_, which must be outside _STORE_, and continue from it.

*--dry-run*
	Count what would be sent, by topic. This makes no connection, and needs no
	*-n*. So it finds only those refusals that do not depend on the target.

*--json*
	Print the summary as one JSON object.

*-c*, *--broker-conf* _FILE_
	The source broker's settings. *--pending* takes its delay levels from here.

*-j*, *--jobs* _N_
	Threads that read the store.

*-h*, *--help*
	Print the options.

## Options shared with send

*-n*, *--namesrv*; *--address-server*; *--producer-group*; *--namespace*;
*--batch-size*; *--rate*; *--acl-file*; *--tls*; *--tls-ca*; *--tls-cert*;
*--tls-key*; *--tls-insecure*
	As in *mqstore-send*(1), which also describes the environment.

*--timeout* _TIME_, *--retries* _N_
	For one batch. The defaults are 30s and 7. A "busy" reply does not count as a
	retry.

*--mode* sync|async
	*sync* sends one request at a time. The default sends one at a time for each
	queue.

*--ack*
	As in *mqstore-send*(1), plus *sourceCommitLogOffset*.

*--batch*, *--latency-fault*
	These have no effect: a replay always sends batches, and never switches to
	another queue.

# OUTPUT

*sent*, *failed*, *retried*, *unknown*, *notDurable*
	As in *mqstore-send*(1).

*planned*, *topics*
	What the first pass found to send, in total and by target topic.

*alreadySent*
	Skipped because of the resume file.

*createdTopics*
	The names of the topics that were created.

*backlogs*, *createdGroups*
	With *--carry-offsets*: how many messages each group gets, and the names of
	the groups that were created.

*offsets*
	With *--carry-offsets*, once all is sent: for each *group*, *topic*,
	*brokerName* and *queueId*, the group's *offset* there. *heldBack* says that
	another producer's message stopped it. *unknownPassed* counts the messages
	that were skipped as duplicates.

*skipped*
	Counts by reason: *delayed* (waiting for a delay or timer), *half*,
	*rolledBack*, *retry* (and dead-letter messages), *bookkeeping* (system
	topics), *unreadable* (no real topic, or a broken inner batch) and *tooFarOff*
	(due later than the target can delay). Each of the last two also gets a
	warning; a resumed replay tries the *tooFarOff* messages again.

# EXIT STATUS

*0*
	Everything to be sent was acknowledged.

*1*
	*-k*, *--id* or *--at* found nothing.

*2*
	It could not start or finish.

*4*
	Done, but damage was skipped, a message was unreadable or due too late for the
	target, or another producer's message stopped a group's offset.

# EXAMPLES

Send a group's backlog from a failed broker, and then the delayed messages:

```
mqstore replay ~/store -g billing --unconsumed -n ns1:9876 --resume billing.json
mqstore replay ~/store --pending -n ns1:9876 --resume pending.json
```

Move two groups to another cluster:

```
mqstore replay ~/store -g billing -g audit --unconsumed --carry-offsets \\
    -n new:9876 --create-topics --resume move.json
```

Send the messages of a group's dead-letter queue again:

```
mqstore replay ~/store -t '%DLQ%billing' -n ns1:9876
```

Send the last hour of a topic to a test cluster, ten times as fast:

```
mqstore replay ~/store -t orders -b 1h --speed 10 -n test:9876 \\
    --map-topic orders=orders-test --create-topics
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-send*(1)
