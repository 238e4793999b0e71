mqstore-resync(1)

# NAME

mqstore-resync - make a stopped RocketMQ replica follow its master again, or create a new replica

# SYNOPSIS

*mqstore resync* _REPLICA_ *--from* _MASTER_ [*--execute*] [_options_]

# DESCRIPTION

*resync* makes the CommitLog of _REPLICA_ equal to that of _MASTER_, and copies
only what differs. It truncates a fork: the part where the replica has other
messages than the master. It adds a missing start or end, and replaces damage
and stand-ins (placeholder records for lost messages). _REPLICA_ may be absent
or empty, and then gets the whole CommitLog. A broker sends a new slave only its
last segment (CommitLog file).

Without *--execute*, it prints the plan and the disk space that it needs. The
change is saved in a journal. *mqstore repair* _REPLICA_ *--undo* can undo it
until the replica is next written.

The replica's broker must be stopped. The master is only read. It may be
running, or on a read-only mount. If it is running, its CommitLog is copied up
to the last complete record at the start of the run.

The replica may have old segments that have expired on the master. They stay if
they connect to the master's CommitLog without a gap, a fork or known damage.

## Messages that only the replica had

Before anything is truncated, these messages are saved in
_REPLICA/mqstore/discarded/_ as JSON Lines, as *mqstore dump* prints them.
*mqstore send* and *mqstore append* can read that file. It stays after an undo.
Complete messages in misnamed files or damaged ranges are saved too, if neither
CommitLog has them.

## When the master must be repaired first

A resync never copies damage, and never replaces the only good copy with a
stand-in. It exits 2 and names *mqstore repair* _MASTER_ *--from* _REPLICA_ if
the master is damaged in the part that is read, or has stand-ins or a partly
written end where the replica has the messages. It does the same if the epochs
show that the master has lost a part of their common history.

If the replica only continues after the master's end, the master has probably
lost that end. The plan then warns with *replica-ahead*. *--execute* saves those
messages and truncates them. It is better to repair the master from the replica,
because the messages then keep their offsets.

It also refuses the same store twice, an empty master, another segment size, a
replica that starts after the master's end, and a store with no common history.

## What is compared

*resync* compares every byte of the last 64 MiB that both CommitLogs have, and
of everything that the replica has not dispatched. For each other segment, it
compares the size and three samples. Around a difference, it compares 64 MiB
more on each side, until it finds no more differences. The report names what was
not compared; *--compare-all* compares it.

Whatever is copied is also checked for damage. A plan checks only the last 64
MiB of that, unless *--compare-all* is given.

## The other files

ConsumeQueues and the index are built from the new CommitLog. If a part was not
compared, the replica keeps its entries before the first change, provided that
each queue has the same offset there as on the master. Otherwise the whole
CommitLog is read. The same applies to the entries after an added start, except
with DLedger. A fully expired queue gets the master's offset. Timer files are
rebuilt from the first timer message on, and that part of the CommitLog is read.

Topics, groups, consumer offsets and delay offsets are taken from the master.
The store is left as after a clean shutdown.

The replica keeps its _brokerIdentity_, its owner, its CommitLog directories and
its file sizes. Pass its configuration with *-c* when you create a new replica;
without one it gets the master's sizes.

A RocksDB database of ConsumeQueues is rebuilt from the whole CommitLog. A new
replica without a configuration keeps its queues and tables as the master does.
Timers in RocksDB and compacted logs are not copied, and a warning says so. A
fork is not truncated if the replica's _rocksdbstore/_ has rows about it.

## Controller mode

The fork begins at the common point of the two lists of epochs, or where the
bytes differ if that is earlier. The replica gets the master's epochs and a
confirm offset that fit its new CommitLog. A master with an older epoch than the
replica's is refused.

## DLedger

_MASTER_ is a peer, preferably the leader. The node gets the peer's data, and an
index and a checkpoint that fit. It keeps its directory name and _currterm_. To
create a new node, pass a configuration with its *dLegerSelfId*. Entries are
truncated only if the node has not recorded them as committed, and the peer's
CommitLog ends in a later term.

## Interruptions and disk space

New segments are written once, to _REPLICA/mqstore/repair/incoming/_, and then
renamed into the CommitLog. For a CommitLog directory on another disk they wait
in its _mqstore-incoming/_. New queue and IndexFiles are written twice, and the
journal keeps one copy.

Until the journal begins, the replica's CommitLog is unchanged. *verify* always
fails on an interrupted resync. The same command continues it, and does not copy
finished parts again. *mqstore repair --undo* cancels it.

# OPTIONS

*--from* _MASTER_
	The master's store.

*--execute*
	Execute the plan.

*--compare-all*
	Compare every byte that both CommitLogs have, and check the whole CommitLog.

*--master-conf* _FILE_
	The master's configuration, if its CommitLog is not in _MASTER/commitlog_. The
	replica's configuration is enough if it leads to a CommitLog inside _MASTER_.

*-c*, *--broker-conf* _FILE_
	The replica's configuration.

*-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1).

# OUTPUT

With *--json*, one object. In a plan, the fields say what would happen.

[[ *executed*
:< False for a plan
|  *forkOffset*
:  Where the fork begins, or null
|  *discarded*
:  Messages that only the replica had
|  *savedTo*
:  Their file, or null
|  *copiedBytes*
:  CommitLog bytes, without those that an interrupted run had copied
|  *neededBytes*
:  An estimate of the disk space
|  *minOffset*, *maxOffset*
:  The range of the replica's CommitLog afterwards
|  *notCompared*
:  Ranges, each with *begin* and *end*
|  *actions*
:  Each with *code*, *file* and *message*; empty if there is nothing to do
|  *warnings*
:  Findings, as in *mqstore-verify*(1)

The actions are *finish-repair*, *save-messages*, *cut-fork*, *remove-segments*,
*replace-bytes*, *copy-segments*, *remove-stray*, *rebuild-queues*,
*rebuild-index*, *rebuild-timers*, *take-tables*, *take-epochs*,
*rebuild-dledger-index* and *close-store*. The warnings are:

*replica-ahead*
	The replica has messages after the master's end.

*older-dropped*
	Messages that have expired on the master are saved and removed.

*record-altered*
	A message differs in bytes that no CRC covers. The replica's copy is saved.

*misplaced*
	The replica has messages in misnamed files or damaged ranges that neither
	CommitLog has.

*not-checked*
	The plan has not checked all that will be copied.

*not-copied*
	A kind of file is left as it is.

# EXIT STATUS

0 for a plan or a finished resync, 2 if it was refused or failed, and 3 if the
replica is in use.

# EXAMPLES

Correct a slave that has a fork, and send the messages that only it had:

```
mqstore resync /data/slave --from /mnt/master
mqstore resync /data/slave --from /mnt/master --execute
cat /data/slave/mqstore/discarded/*.jsonl | mqstore send -n namesrv:9876
```

Create a new slave while the master runs:

```
mqstore resync /data/new --from /mnt/master -c slave.conf --execute
```

# SEE ALSO

*mqstore*(1), *mqstore-diff*(1), *mqstore-repair*(1)
