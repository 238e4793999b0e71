mqstore-diff(1)

# NAME

mqstore-diff - compare two RocketMQ replicas, and say which to trust

# SYNOPSIS

*mqstore diff* _STORE_ _OTHER_ [_options_]

# DESCRIPTION

*diff* compares the whole CommitLogs of _STORE_ (A) and _OTHER_ (B), checks both
for damage, and compares their consumer offsets. Both are only read. Either may
be just a CommitLog directory. ConsumeQueues and the index are not compared,
because they can be rebuilt from the CommitLog.

It counts the messages that are intact in only one store. Such a message is
before the other's start, after the other's end, after a fork (see *Forks*), or
at a place where the other has damage or a stand-in. A stand-in is a placeholder
record for a lost or erased message.

If both stores have a message after a fork, but at different offsets or with
different bytes, it is counted separately. It is matched by topic, UNIQ_KEY and
decompressed body, or by born time if one side has no UNIQ_KEY. So a copy made
with *dump* and *append* has the same messages. Only the first 2,000,000
unmatched messages of each side are compared in this way, and of those at most
1,000,000 from before the other's start. If that leaves some out, the report
says so among its limits.

The store to trust is not damaged, and has every message of the other. If there
is no such store, keep both. Below the verdict, the report names what it could
not check: read errors, a store that is in use, and unreadable consumer offsets.

Neither store is trusted if one has complete messages that are in neither
CommitLog, but in a misnamed file or inside a damaged range. *mqstore repair*
moves those to their correct place. If ConsumeQueues point past the end of both
CommitLogs, both have probably lost their end, and the report says so.

## Unconsumed messages

A message is unconsumed in three cases: a group of its topic has not consumed
past it; no group has an offset in its topic; or it is a pending delayed, timer
or half message. *diff* uses the consumer offsets of the store that has the
message, or the other store's if it has none. A slave copies its master's
offsets, so after a fork a message may wrongly count as consumed.

## Forks

A fork is a place where both CommitLogs are intact but have different messages.
Equal bytes may follow it. If one record differs only in bytes that no CRC
covers, that is not a fork. One of the two is damaged, and the report calls the
place disputed.

Controller mode
	The epochs give the common point, up to which the replicas must be equal.
	Before it, any difference is damage. After it, the replica with the older epoch
	will discard its messages. If there is no common epoch, only the bytes are
	compared. Bytes that a broker has truncated are ignored if they can be
	distinguished from damage.

DLedger
	Entries of different terms are a fork. Different entries of one term are
	damage. Messages above a node's committed index are counted.

## What to run next

The report ends with the commands to run, in a safe order. First the master
takes what only the replica has, and then the replica is made equal to the
master. These commands print plans. Run each in order with *--execute*, while
the broker of the store that it changes is stopped. Then run *diff* again.
Offsets are never merged across a fork. A slave or DLedger follower that is only
behind also catches up by itself when it runs.

The master is the store with the newer epoch or term, or the store whose replica
has brokerRole=SLAVE in its own mqstore/broker.conf, or the store whose messages
after a fork were all stored later. If none of these rules decides, the report
gives the commands for both cases.

# OPTIONS

*--limit* _N_
	List at most _N_ messages for each side. Text output also lists at most _N_
	consumer offsets. The default is 10.

*--json*
	Print one JSON object.

*-c*, *--broker-conf* _FILE_
	The brokers' settings, for both stores.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8.

*-h*, *--help*
	Print the options.

# OUTPUT

*identical*
	Whether the CommitLogs are the same and undamaged, and the offsets agree. See
	*limits* for what was left out.

*firstDifference*
	The CommitLog offset of the first record that only one store has at that
	offset, or null. The search begins at the later of the two starts.

*forkOffset*, *commonPoint*
	CommitLog offsets, or null.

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
	count) and *messages* (the first of those). *misplaced* counts the complete
	messages in misnamed files or damaged ranges that neither CommitLog has.

	Parts of *onlyHere*: *beforeOther*, *afterOther*, *forked* and *unconsumed*.
	Parts of *unconsumed*: *waiting* and *withoutGroup*.

	*offsetTable* is file, backup, absent, unreadable, rocksdb or bare-log. *live*
	and *readErrors* are true or false. For DLedger, *committedOffset* is where the
	committed entries end, and *uncommitted* counts the messages after that.
	*erased* counts the records that *mqstore-erase*(1) has replaced only here.

*limits*
	Sentences that say what the verdict leaves out or assumes.

*next*
	The commands in order: *command*, quoted for a shell, and *when*, which is
	always, a-is-master, b-is-master, a-is-right or b-is-right. The last two are
	for a disputed place.

*offsets*
	The consumer offsets that differ: *group*, *topic*, *queueId*, *a* and *b*,
	which are null where there is none.

# EXIT STATUS

*0*
	They are identical.

*1*
	They differ, even if only one has deleted an expired segment (CommitLog file).

*2*
	Bad usage, or a store cannot be read.

*4*
	A CommitLog or an offset table is damaged or cannot be read, whether they
	differ or not.

# EXAMPLES

```
mqstore diff /mnt/master/store /mnt/slave/store
mqstore diff a b --json --limit 1000 | jq -r '.b.messages[].msgId'
```

# SEE ALSO

*mqstore*(1), *mqstore-offsets*(1), *mqstore-repair*(1), *mqstore-resync*(1),
*mqstore-replay*(1), *mqstore-verify*(1)
