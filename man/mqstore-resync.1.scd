mqstore-resync(1)

# NAME

mqstore-resync - make a stopped RocketMQ replica follow its master again, or seed a new one

# SYNOPSIS

*mqstore resync* _REPLICA_ *--from* _MASTER_ [*--execute*] [_options_]

# DESCRIPTION

Makes the log of _REPLICA_ equal to that of _MASTER_, and copies only what
differs. It cuts a fork, fills in the head and the tail, and replaces damage and
stand-ins. _REPLICA_ may be absent or empty, and then gets the whole log; a broker
sends a new slave only its last segment.

Without *--execute* it prints the plan and the disk space that it needs. The
change goes through the journal, and *mqstore repair* _REPLICA_ *--undo* takes it
back until the replica is next written.

The replica's broker must be stopped. The master is only read. It may be running,
or on a read-only mount. Of a running master, the log is copied up to the last
whole record at the start of the run.

Segments that the replica still has and the master has let expire stay, if they
lead up to the master's log without a gap, a fork or known damage.

## Messages that only the replica had

Before anything is cut, they are saved in _REPLICA/mqstore/discarded/_ as JSON
Lines, as *mqstore dump* prints them. *mqstore send* and *mqstore append* take
that file. It stays after an undo. Whole messages in misnamed files or among
damage are saved too, if neither log has them.

## When the master must be mended first

A resync never copies damage, and never replaces the only good copy with a
stand-in. It exits 2 and names *mqstore repair* _MASTER_ *--from* _REPLICA_ if the
master is damaged in the part that is read, or has stand-ins or a torn end where
the replica has the messages. It does the same if the epochs show that the master
has lost a part of their common history.

If the replica merely goes on after the master's end, the master has probably lost
that end. The plan then warns with *replica-ahead*. *--execute* saves those
messages and cuts them, but healing the master is the better way: they keep their
offsets.

It also refuses the same store twice, an empty master, another segment size, a
replica that starts after the master's end, and a store with no common history.

## What is compared

Every byte of the last 64 MiB that both logs have, and of all that the replica has
not dispatched. Of each other segment, the size and three samples. Around any
difference, 64 MiB more on each side, until no more show. The report names what
was not compared; *--compare-all* compares it.

Whatever is copied is also checked for damage. A plan checks only the last 64 MiB
of that, unless *--compare-all* is given.

## The other files

Queues and index are made from the new log. Where a part was not compared, the
replica's entries before the first change stay, provided that each queue stands
there where the master's does. Else the whole log is read. The same holds for the
entries after a head that is filled in, except with DLedger. A fully expired queue
gets the master's offset. Timer files are made again from the first timer on, and
that part of the log is read.

Topics, groups, consumer offsets and delay offsets become the master's. The store
is left as after a clean shutdown.

The replica keeps its _brokerIdentity_, its owner, its log directories and its file
sizes. Pass its conf with *-c* when you seed it; without one it gets the master's
sizes.

A database of queues in RocksDB is made again from the whole log. A new replica
without a conf keeps its queues and tables as the master does. Timers in RocksDB and
compacted logs are not copied, and a warning says so. A fork is not cut if the
replica's _rocksdbstore/_ has rows about it.

## Controller mode

The fork begins at the common point of the two lists of epochs, or where the bytes
differ if that is earlier. The replica gets the master's epochs and a confirm
offset that fit its new log. A master of an older epoch than the replica's is
refused.

## DLedger

_MASTER_ is a peer, best the leader. The node gets its data, and an index and a
checkpoint that fit. It keeps its directory name and _currterm_. To seed a node,
pass a conf with its *dLegerSelfId*. Entries are cut only if the node has not
recorded them as committed, and the peer's log ends in a later term.

## Interruptions and disk space

New segments are written once, to _REPLICA/mqstore/repair/incoming/_, and then
renamed into the log. For a log directory on another disk they wait in its
_mqstore-incoming/_. New queue and index files are written twice, and the journal
keeps one copy.

Until the journal begins, the replica's log is unchanged. At any point, *verify*
fails on an interrupted resync. The same command goes on without copying again what
is done, and *mqstore repair --undo* gives it up.

# OPTIONS

*--from* _MASTER_
	The master's store.

*--execute*
	Carry the plan out.

*--compare-all*
	Compare every byte that both logs have, and check the whole log.

*--master-conf* _FILE_
	The master's conf, if its log lies elsewhere than in _MASTER/commitlog_. The
	replica's conf is enough if it leads to a log inside _MASTER_.

*-c*, *--broker-conf* _FILE_
	The replica's conf.

*-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1).

# OUTPUT

With *--json*, one object. In a plan, the fields say what would happen.

[[ *executed*
:< False for a plan
|  *forkOffset*
:  Where the histories part, or null
|  *discarded*
:  Messages that only the replica had
|  *savedTo*
:  Their file, or null
|  *copiedBytes*
:  Of the log, less what an interrupted run had copied
|  *neededBytes*
:  An estimate of the disk space
|  *minOffset*, *maxOffset*
:  The replica's log afterwards
|  *notCompared*
:  Ranges, each with *begin* and *end*
|  *actions*
:  Each with *code*, *file* and *message*; empty if there is nothing to do
|  *warnings*
:  Findings, as of *mqstore-verify*(1)

The actions are *finish-repair*, *save-messages*, *cut-fork*, *remove-segments*,
*replace-bytes*, *copy-segments*, *remove-stray*, *rebuild-queues*,
*rebuild-index*, *rebuild-timers*, *take-tables*, *take-epochs*,
*rebuild-dledger-index* and *close-store*. The warnings are:

*replica-ahead*
	The replica has messages after the master's end.

*older-dropped*
	Messages that the master has let expire are saved and removed.

*record-altered*
	A message differs in bytes that no CRC covers. The replica's is saved.

*misplaced*
	The replica has messages in misnamed files or among damage that neither log has.

*not-checked*
	The plan has not checked all that will be copied.

*not-copied*
	A kind of file is left as it is.

# EXIT STATUS

0 for a plan or a finished resync, 2 if it was refused or failed, and 3 if the
replica is in use.

# EXAMPLES

Mend a slave that has forked, and send its own messages again:

```
mqstore resync /data/slave --from /mnt/master
mqstore resync /data/slave --from /mnt/master --execute
cat /data/slave/mqstore/discarded/*.jsonl | mqstore send -n namesrv:9876
```

Seed a new slave while the master runs:

```
mqstore resync /data/new --from /mnt/master -c slave.conf --execute
```

# SEE ALSO

*mqstore*(1), *mqstore-diff*(1), *mqstore-repair*(1)
