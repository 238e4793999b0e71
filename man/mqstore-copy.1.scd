mqstore-copy(1)

# NAME

mqstore-copy - write a new store with the same queue offsets

# SYNOPSIS

*mqstore copy* _STORE_ _DEST_ [_options_]

# DESCRIPTION

*copy* writes a new store in _DEST_, which must be absent or empty, and outside
_STORE_. A broker on the copy serves the same messages at the same queue
offsets, and the groups have the same consumer offsets. It delivers each pending
message once: delayed and timer messages, open transactions, retries and
unacknowledged pop messages.

Use it to convert a DLedger store to a plain one, to change file sizes, to move
ConsumeQueues into or out of RocksDB, or to extract a small store from a large
one. _STORE_ is only read, and must not be in use. The copy gets the same owner
as _STORE_.

The report ends with the settings that the broker's configuration needs. They
are also saved in _DEST/mqstore/broker.conf_, where mqstore finds them. Keep
your other settings, except for paths, DLedger and controller mode. Pass the old
configuration with *-c*, so that its delay levels and switches are saved too.

A damaged store is refused: first write a repaired one with *repair --output*. A
store that only crashed is copied, even if ConsumeQueue entries are missing. If
the crash left a partly written end of the CommitLog, run *repair* or *reput*
first. The copy is closed cleanly. A broker on it does not repeat the delayed
messages and transaction checks whose progress the crash left unsaved.

If the command fails, it removes what it has written. If it is killed, _DEST_ is
marked as unfinished, so that neither mqstore nor a broker opens it. Run the
same command to start the copy again.

# WHAT CHANGES

*CommitLog offsets*
	The copy has a plain CommitLog, in _DEST/commitlog_. Records may move. Their
	offset message ids (*offsetMsgId*) then change, and the report says so.
	ConsumeQueues, index, timer files, property CRCs and
	*preparedTransactionOffset* are updated to match. The property
	*ORIGIN_MESSAGE_ID* does not change, because consumers use it to recognise a
	retry. A copy cannot be a replica of its source.

*DLedger*
	Entries after the node's committed index are kept, with a warning, because that
	index is saved only periodically. Copy one node, and start its replicas empty.

*Times of files*
	Each segment (CommitLog file) gets the store time of its last record as its
	modification time. A broker uses that time to expire it. There is a warning if
	the first segment is already older than *fileReservedTime*.

*Timers*
	The timer files are rebuilt. If any timer message is pending, start the broker
	within six days, or run *repair* before you start it.

*Not copied*
	_brokerIdentity_, epochs, DLedger's state, the undo data of repairs, and
	_consumequeue_ext/_ (entries get plain tags codes instead). Messages of deleted
	topics stay in the CommitLog of a full copy, and the topics stay deleted. Where
	*repair --holes repeat* has repeated an entry, the copy has a stand-in: a
	placeholder record that occupies one queue offset.

Timers and open transactions in _rocksdbstore/_ cannot be copied, so the store
is refused. An index in that database is replaced by IndexFiles. Pop records in
_kvStore/_ go only into a full copy without *--redact*. A compacted topic cannot
be selected by time or redacted; use *-t* to leave it out.

# SELECTING

A message belongs to the topic that it was sent to, even while it is in a system
or retry topic. So *-t* selects a topic's delayed, timer and half messages, its
retry and dead-letter messages, its pop records, and its LMQ entries. Other
topics are not listed in the copy. All groups are listed, but without the
subscriptions that a 5.x broker records for them.

The selected part of the CommitLog starts with the first record stored at or
after *-b*. It ends with the last record stored at or before *-e*. Earlier
messages are kept if they are still pending in a system topic. After *-e*, only
two kinds of record are kept: unconsumed retries of the selected messages, and
the broker's own records about them. So no pending message is lost, and no
finished one is delivered again.

Each queue starts with its first selected message and ends with its last. An
offset beyond that end is moved back to it. A queue with no selected message
keeps its max offset, as if its messages had expired.

Retry queues, dead-letter queues, LMQs and system topics hold messages of
several topics. If another topic's message was between two selected ones, a
stand-in takes its offset. The stand-in contains nothing of that message; see
*mqstore-repair*(1).

# OPTIONS

*-t*, *--topic* _TOPIC_
	Only this topic. May be repeated. An unknown topic is an error.

*-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Only what was stored from or until this time.

*--segment-size* _SIZE_; *--queue-file-entries* _N_
	The sizes of the new files; by default those of _STORE_. A record that does
	not fit a segment is an error.

*--index-slots* _N_; *--index-entries* _N_
	The numbers of slots and entries in the new IndexFiles; by default those of
	_STORE_.

*--queue-store* *files*|*rocksdb*
	Where the copy keeps its ConsumeQueues; by default where _STORE_ does. Topics,
	groups and consumer offsets move with them, as *storeType* requires, but tables
	in config v2 stay there. Both choices end double write. RocksDB cannot hold
	batch queues.

*--redact*
	Make a store that can be attached to a public bug report. Bodies, keys and the
	values of user properties are replaced by the same number of letters *x*, also
	inside batches and compressed bodies. Message ids become other hex digits, the
	same for all copies of one message. Addresses become zeros. SQL filters, and
	files in _config/_ that mqstore does not know, are left out.

	These do not change: the names of topics, groups, brokers, clusters and
	properties; tags; flags, times, offsets and lengths; the settings of topics and
	groups; and the broker's own properties, op messages and pop checkpoints.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The configuration is that of _STORE_. The report has *copied*
	(records, without stand-ins), *bytes*, *standIns*, *uncommitted*,
	*waitingTimers*, *offsetsChanged*, *conf*, and *settings*: a list of lines for
	broker.conf.

# EXAMPLES

```
mqstore copy ~/store /mnt/new/store -c broker.conf --segment-size 256MiB
mqstore copy ~/store /mnt/new/store --queue-store files
mqstore copy ~/store /tmp/report -t orders -b 2h --redact
```

# SEE ALSO

*mqstore*(1), *mqstore-repair*(1), *mqstore-verify*(1), *mqstore-store*(5)
