mqstore-replay(1)

# NAME

mqstore-replay - send stored messages to a running RocketMQ cluster

# SYNOPSIS

*mqstore replay* _STORE_ *-n* _HOST_:_PORT_ [_selectors_] [_options_]

# DESCRIPTION

Sends the messages that *mqstore-dump*(1) would print for the same selectors.
_STORE_ is only read; it may also be a bare commit log directory or segment.

A first pass counts the messages, and checks the resume file and that the
target has every topic. Nothing is sent unless all is well.

## What is sent

A message keeps its body, flag, tags, keys, unique id and user properties.
Dropped are the properties and flags that would delay it again, make it a half
message, count it as a retry or describe where it was stored. Inner batches are
split, and made anew for a topic that has batch queues on the target. The target
sets new offsets, hosts and store times. The messages of one request get the
born time of the first, unless *--keep-born-time* is given.

By default only ordinary topics are sent. A delayed or transactional message is
among them once the broker had delivered or committed it. Besides:

- With *--unconsumed*, the backlogs of all groups named with *-g* are sent, each
  message once. Their retries go to the topic that they were first sent to. So
  do retries and dead letters whose topic is named with *-t*. *Every group on
  the target sees these messages*, not only the one that lacked them. A warning
  counts the retries that are still delayed; they need a second run, with
  *--pending*. *--carry-offsets* treats retries differently.
- With *--pending*, delayed and timer messages go to their real topic with the
  delay that they have left. A 5.x target gets a timer. A target without timers
  gets the shortest of its delay levels that is not too short. Half messages are
  listed on standard error and not sent, since only their producer knows
  whether to commit them.

## Order

The messages of a source queue go to one target queue, in order. It has the same
id if the topic has that id anywhere, and the queues are spread over all
brokers. Each has one batch in flight, and a refused batch is tried again on the
same queue. The choice depends only on the topic's route: if brokers or queues
come or go between two runs, the rest of a queue may land in another.

The first batch that cannot be sent ends the replay, as does SIGINT or SIGTERM.
Requests in flight are awaited.

## Carrying offsets

With *--carry-offsets*, each group goes on at the target where it was: it misses
nothing of its backlog, and gets nothing that it had consumed. Stop the groups'
consumers on both sides first, and use *--resume*: an interrupted run cannot be
finished without it.

- A group that a broker lacks is created, with the settings for order,
  broadcasting and retries that it had. One that exists is not changed.
- A group's retries go to its own retry topic, with their count, so no other
  group gets them. Those that still wait are sent with the delay that they have
  left. A pop consumer's retries go to their first topic.
- When all is sent, each group is set past the messages that are not for it.
  Otherwise it keeps its offset on the target. Where it has none, it gets the
  start of the queue, and so also what that queue already holds.
- Dead letters and other waiting messages are not in a backlog. Send the latter
  with *--pending -t* _TOPIC_; without *-t*, waiting retries would go twice.

A group has only one offset for a queue. So these are refused, before anything
is sent:

- *--follow*, and any selector but *-g*, *--unconsumed*, *-t* and *--scan*. With
  *-t*, that topic moves with its retries.
- A group with no committed offset, one that reads light queues, and one with
  popped messages that the broker has not yet settled.
- A message that is not for a group, but would lie behind one that is. This
  comes of mapping two topics to one, or of another group's pop retries.
- Where a group must be set past messages: if two source queues go to that
  target queue; if the group has not consumed all that the queue holds; if it
  has consumers on the target; or if such a message has a priority.

If another producer writes among the messages that a group must pass, the group
is set to that message, repeats the rest, and the exit status is 4. After a kill
or a second try of a batch, such a message cannot be told from a copy. It is
then passed too, and a warning gives the number.

## Through a proxy

*-n* may name the remoting port of a 5.x proxy. A proxy creates neither topics
nor groups, so create them first with mqadmin, and also the *%RETRY%*_GROUP_
topic of a group whose retries are carried.

A proxy refuses a message whose type is not its topic's. So a batch has only one
sharding key there. A message whose type is not that of its source topic, such
as a delayed one that was already delivered, gets the property *TRANSFER_FLAG*.
Proxies from 5.3.2 on then skip the check.

## Resuming

Delivery is at least once. With *--resume*, progress is saved every 50 ms and at
the end. After a kill, the same command goes on with no gap. It repeats at most
one batch for each queue, and what was acknowledged since the last save. Copies
have the same unique id.

The file holds a count and a digest for each queue. If the selection no longer
begins with those very messages, the replay is refused: so use absolute times,
not ages or *--last*. The file does not record the target, except for the queues
in which *--carry-offsets* must set a group past messages.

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
	Create the groups of *-g* on the target, and set each to where it had got
	to. See *Carrying offsets*.

*--cluster* _NAME_
	Where to create them, if the name servers know several clusters.

*--speed* _X_
	Keep the distances between store times, divided by _X_.

*--keep-born-time*
	Batch only messages with equal born times. This is much slower.

*--resume* _FILE_
	Keep progress in _FILE_, which must be outside _STORE_, and go on from it.

*--dry-run*
	Count what would be sent, by topic. Contacts nobody, and needs no *-n*. So
	it finds only those refusals that do not depend on the target.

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
	For one batch. The defaults are 30s and 7. "Busy" uses up no retry.

*--mode* sync|async
	*sync* has one request in flight in all; the default has one for each queue.

*--ack*
	As in *mqstore-send*(1), plus *sourceCommitLogOffset*.

*--batch*, *--latency-fault*
	Change nothing: a replay always batches, and never moves a queue.

# OUTPUT

*sent*, *failed*, *retried*, *unknown*, *notDurable*
	As in *mqstore-send*(1).

*planned*, *topics*
	What the first pass found to send, in all and by target topic.

*alreadySent*
	Passed over because of the resume file.

*createdTopics*
	The names of the topics that were created.

*backlogs*, *createdGroups*
	With *--carry-offsets*: how many messages each group gets, and the names of
	the groups that were created.

*offsets*
	With *--carry-offsets*, once all is sent: for each *group*, *topic*,
	*brokerName* and *queueId*, the group's *offset* there. *heldBack* says that
	another producer's message stopped it. *unknownPassed* counts the messages
	that it was set past as copies.

*skipped*
	Counts by reason: *delayed* (parked for a delay or timer), *half*,
	*rolledBack*, *retry* (and dead letters), *bookkeeping* (the broker's own
	topics), *unreadable* (no real topic, or a broken inner batch) and
	*tooFarOff* (due later than the target can delay). Each of the last two
	also gets a warning; a resumed replay tries those too far off again.

# EXIT STATUS

*0*
	Everything to be sent was acknowledged.

*1*
	*-k*, *--id* or *--at* found nothing.

*2*
	It could not start or finish.

*4*
	Done, but damage was passed over, a message was unreadable or too far off,
	or a group was held back.

# EXAMPLES

Rescue a group's backlog from a dead broker, then what was still delayed:

```
mqstore replay ~/store -g billing --unconsumed -n ns1:9876 --resume billing.json
mqstore replay ~/store --pending -n ns1:9876 --resume pending.json
```

Move two groups to another cluster:

```
mqstore replay ~/store -g billing -g audit --unconsumed --carry-offsets \\
    -n new:9876 --create-topics --resume move.json
```

Give a group's dead letters another chance:

```
mqstore replay ~/store -t '%DLQ%billing' -n ns1:9876
```

Play the last hour of a topic into a test cluster, ten times as fast:

```
mqstore replay ~/store -t orders -b 1h --speed 10 -n test:9876 \\
    --map-topic orders=orders-test --create-topics
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-send*(1)
