mqstore-store(5)

# NAME

mqstore-store - the files of a RocketMQ store, and those that mqstore adds

# DESCRIPTION

The CommitLog is the authoritative data, and each of its files is called a
segment. ConsumeQueues and the key index (IndexFile) are derived from it.
Integers are big-endian and signed, and times are epoch milliseconds.

```
commitlog/START                   every message, in order of arrival
consumequeue/TOPIC/ID/START       20 bytes per message
batchconsumequeue/TOPIC/ID/START  46 bytes per batch
index/yyyyMMddHHmmssSSS           hash tables from key to CommitLog offset
config/*.json, *.json.bak         topics, groups, offsets
checkpoint, abort, lock           the state of the last run
mqstore/                          mqstore's files; a broker ignores them
```

_START_ is the position of the file's first byte in its stream, in 20 digits.
These files have their full size from the start and are sparse, so copy a store
with *cp -a* or *tar -S*. A broker does not start if one of them has a wrong
size or name.

# CONSUMEQUEUES IN ROCKSDB

With storeType=defaultRocksDB, the ConsumeQueues are one RocksDB database in
_consumequeue/_, or with useSeparateStorePathForRocksdbCQ in
_consumequeue_rocksdb/_. It has no batch queues. With rocksdbCQDoubleWriteEnable
(double write), ConsumeQueue files exist too. mqstore then reads the files, and
keeps both kinds correct. It does the same in any store that has both kinds and
JSON tables, unless the configuration given with *-c* uses only one kind.

If the database is completely lost, pass the configuration with *-c*. Without
one, mqstore builds a database only if config/ or the separate directory shows
that there was one.

A broker keeps the newest entries in memory, so the database lacks them after a
crash and while a broker is running. Reading changes none of its files.

# CONFIG IN ROCKSDB

With storeType=defaultRocksDB, topics, groups and consumer offsets are in the
databases _config/topics/_, _config/subscriptionGroups/_ and
_config/consumerOffsets/_, or with useSingleRocksDBForAllConfigs in
_config/metadata/_. A JSON file next to them is used only if its dataVersion is
higher, since a broker then imports it.

With configManagerVersion=v2 they are in _config/rdb/_. That database does not
store automatically created topics, so there mqstore never treats a missing
topic as deleted.

From a damaged database, mqstore takes the rows that its intact files still
hold. *repair* writes those into a new one.

Every command reads and writes these as it does the JSON files. If config/ has
the tables in several forms, pass the configuration with *-c*. Without it,
readers take the newest form and say so, and any command that would change or
rely on the tables is refused.

# RECORDS

```
size 4 | magic 4 | body CRC 4 | queue id 4 | flag 4 | queue offset 8 |
own CommitLog offset 8 | sysFlag 4 | born time 8 | born host | store time 8 |
store host | reconsume times 4 | prepared offset 8 |
length 4, body | length 1, topic | length 2, properties
```

The magic is DAA320A7, or DAA320AB where the topic's length takes 2 bytes. A
host is a 4-byte address and a 4-byte port; sysFlag 0x10 and 0x20 make the born
and the store address 16 bytes. 0x1 means compressed, with the codec in 0x700.
0x4 and 0xC are prepared and rollback records, which no queue holds.

Properties are name, 0x01, value, 0x02. The CRC is zlib's without its top bit,
and covers only the body as stored. With *enabledAppendPropCRC*, a last property
covers the whole record.

A record that would leave less than 8 bytes in its segment goes to the next. The
segment then ends with a blank record: bytes left (4) and CBD43194. DLedger
keeps the CommitLog in _dledger-ID/data/_, and puts 48 bytes before each record.

mqstore treats a record as intact if its magic, lengths, own offset and CRCs are
correct. If no record follows it, its topic and properties must also be valid
UTF-8 that does not end in zeros, because a write may have stopped inside them.

# CONSUMEQUEUE AND INDEXFILE

```
queue entry   CommitLog offset 8 | size 4 | tags code 8
batch entry   the same | store time 8 | first offset 8 | count 2 | unused 8
IndexFile     header 40 | slots, 4 each | entries, 20 each
index header  first and last time 8 | first and last CommitLog offset 8 |
              slots in use 4 | entries + 1, 4
index entry   hash 4 | CommitLog offset 8 | seconds after the first 4 |
              previous 4
```

Entry n of a queue is for queue offset n, so a queue cannot have a gap. The
index holds the Java hash of _topic_#_key_ for UNIQ_KEY and each of KEYS; from
5.4 also that of _topic_#T#_tag_.

# CHECKPOINT, ABORT AND LOCK

_checkpoint_ starts with the store times up to which the CommitLog,
ConsumeQueues and index are flushed. _abort_ exists while a store is open, so a
starting broker that finds it assumes a crash. The broker then scans the
CommitLog from about the checkpoint's time, and deletes everything from the
first bad record on.

A broker holds an fcntl lock on byte 0 of _lock_. mqstore writers share that
byte, and exclude each other with locks on byte 1 (the CommitLog), byte 2
(dispatch) and byte 3 (the journal).

# FILES OF A REPLICA

A plain slave has no special files. Only its configuration shows that it is a
slave.

_epochFileCheckpoint_, and its _.bak_
	Controller mode. The lines are the number of epochs, the CRC of the lines that
	follow, and _EPOCH_-_START_ for each. A replica truncates its CommitLog where
	its list starts to differ from the master's. It compares no bytes. The .bak is
	the list before its last change, and is read if the file is missing or fails
	its count or CRC.

_checkpoint_, bytes 32 to 39
	The confirm offset. In controller mode, dispatch stops there.

_dledger-ID/index/START_
	For entry n, at byte 32 n: magic 4 | CommitLog offset 8 | size 4 | n 8 | term
	8.

_dledger-ID/checkpoint_, and its _.bak_
	*committedIndex* and *endIndex*. Dispatch stops after *committedIndex*.

_brokerIdentity_, _dledger-ID/currterm_
	The node's id, and its term and vote. Never copy them from another node.
	mqstore does not change them.

# FILES OF MQSTORE

Each file has a format version. Later releases read every earlier version.
These are the usual ones; _docs/compatibility.md_ lists them all.

_mqstore/broker.conf_
	The settings with which the store was made. Any CommitLog paths are absolute,
	so correct them before a broker runs on a store that has moved. Version:
	*mqstoreFormat*.

_mqstore/closed_
	Where the CommitLog and the ConsumeQueues ended when mqstore last closed the
	store cleanly, with a fingerprint of the files' sizes and times. While it
	matches, *append* need not read the CommitLog. It can be deleted, and is not
	written under *SOURCE_DATE_EPOCH*. Version: on its first line.

_mqstore/repair/N/_
	The journal of one change: its old and new bytes. See *mqstore-repair*(1).
	Version: on the first line of its manifest. Version 2 adds what is known of
	each lost message, and may change _mqstore/broker.conf_ and the timer files.

_lock/unfinished-copy_
	Only in a copy that *repair --output* has not finished, where _lock_ is a
	directory. It lists the bytes that are still to be read. Version: on its first
	line.

_mqstore/saved/v1-WHAT-TIME_
	Written by release 1.0: a partly written end of the CommitLog, named by its
	CommitLog offset, or an unusable config file, as it was before a writer
	replaced it. mqstore never deletes them.

# SEE ALSO

*mqstore*(1)
