mqstore-diff(1)

# NAME

mqstore-diff - compare two RocketMQ replicas, and say which to trust

# SYNOPSIS

*mqstore diff* _STORE_ _OTHER_ [_options_]

# DESCRIPTION

Compares all of the logs of _STORE_ (A) and _OTHER_ (B), checks both for damage,
and compares their committed offsets. Both are only read. Either may be a bare
commit log directory. Queues and index are not compared, since they can be made
again from the log.

It counts the messages of which only one has an intact copy: before the other's
start, where the other is damaged or has stand-ins, after the other's end, and
past a fork. A message that both have past a fork, but at other offsets or with
other bytes, is counted apart; it is known by its topic, UNIQ_KEY and decompressed
body, or by its born time where one side has no UNIQ_KEY. So a copy that was made
with *dump* and *append* has the same messages. Only the first 2,000,000 unmatched
messages of each side are paired in that way.

The one to trust is not damaged, and has every message of the other. If there is
no such one, keep both. Whatever was left out is named below the verdict: read
errors, a store that is in use, and offsets that are unreadable.
Neither is trusted while one has whole messages that lie in a misnamed file or
among damage, and in neither log. *mqstore repair* puts those in their place. If
queues point past the end of both logs, both seem to have lost their end; that is
named below the verdict too.

## Unconsumed messages

A message is unconsumed if a group of its topic has not passed it, if no group has
an offset in its topic, or if it is a delayed, timer or half message that still
waits. This goes by the committed offsets of the store that has the message, or
by the other's if it has none. A slave copies its master's offsets, so past a fork
a message may count as consumed though it never was.

## Forks

At a fork, both logs are intact and have different messages. Equal bytes may
follow it. If one record differs only in bytes that no CRC covers, that is no fork:
one of the two is damaged, and the place is called disputed.

Controller mode
	The epochs give the common point. Below it, any difference is damage. Above
	it, the replica with the older epoch will discard its messages. With no common
	epoch, only the bytes are compared. Bytes that a broker has cut off are left
	out where they can be told from damage.

DLedger
	Entries of different terms are a fork. Different entries of one term are
	damage. Messages above a node's committed index are counted.

## What to run next

The report ends with the commands to run, in a safe order: the master first takes
what only the replica has, and then the replica follows it. They print plans. Add
*--execute* to each in turn, while the broker of the store that it changes is
stopped, and then run *diff* again. Offsets are never merged across a fork. A
slave or a DLedger follower that only lags also catches up by itself once it runs.

The master is the one with the newer epoch or term, or the one whose replica has
brokerRole=SLAVE in its own mqstore/broker.conf, or the one whose messages past a
fork were all stored later. If none of these tells, both cases are given.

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
	Whether the logs are the same and undamaged, and the offsets agree. See
	*limits* for what was left out.

*firstDifference*
	From the later start on, the log offset of the first record that only one has
	in that place, or null.

*forkOffset*, *commonPoint*
	Log offsets, or null.

*trust*
	a, b, either or neither.

*replication*, *master*
	plain, controller or dledger; and a, b or null.

*storedDifferently*
	The number of messages that both have in another place or form.

*disputedPlaces*, *lostInBoth*
	The numbers of disputed places, and of damaged places where neither has a
	message.

*a*, *b*
	*minCommitLogOffset*, *maxCommitLogOffset*, *damagedPlaces*, *onlyHere* (a
	count) and *messages* (the first of those). *misplaced* counts the whole
	messages in misnamed files or among damage that neither log has.

	Parts of *onlyHere*: *beforeOther*, *afterOther*, *forked* and *unconsumed*.
	Parts of *unconsumed*: *waiting* and *withoutGroup*.

	*offsetTable* is file, backup, absent, unreadable, rocksdb or bare-log. *live*
	and *readErrors* are true or false. For DLedger, *committedOffset* is where the
	committed entries end, and *uncommitted* counts the messages after that.
	*erased* counts the records that *mqstore-erase*(1) has replaced only here.

*limits*
	Sentences on what the verdict leaves out, or rests on.

*next*
	The commands in order: *command*, quoted for a shell, and *when*, which is
	always, a-is-master, b-is-master, a-is-right or b-is-right. The last two are for
	a disputed place.

*offsets*
	Those that differ: *group*, *topic*, *queueId*, *a* and *b*, which are null
	where there is none.

# EXIT STATUS

*0*
	They are identical.

*1*
	They differ, even if only one has expired a segment.

*2*
	Bad usage, or a store cannot be read.

*4*
	A log or an offset table is damaged or cannot be read, whether they differ or
	not.

# EXAMPLES

```
mqstore diff /mnt/master/store /mnt/slave/store
mqstore diff a b --json --limit 1000 | jq -r '.b.messages[].msgId'
```

# SEE ALSO

*mqstore*(1), *mqstore-offsets*(1), *mqstore-repair*(1), *mqstore-resync*(1),
*mqstore-replay*(1), *mqstore-verify*(1)
