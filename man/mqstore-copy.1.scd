mqstore-copy(1)

# NAME

mqstore-copy - write a new store with the same queue offsets

# SYNOPSIS

*mqstore copy* _STORE_ _DEST_ [_options_]

# DESCRIPTION

Writes a new store in _DEST_, which must be absent or empty, and outside _STORE_.
A broker on the copy serves the same messages at the same queue offsets, to the
same groups at the same positions. It delivers once what was pending: delayed
and timer messages, open transactions, retries and unacknowledged pops.

Use it to leave DLedger, to change the sizes of files, to move queues into or
out of RocksDB, or to cut a small store out of a large one. _STORE_ is only read,
and must not be in use. The copy gets its owner.

The report ends with the settings that the broker's conf needs. They are also
saved in _DEST/mqstore/broker.conf_, where mqstore finds them. Keep the other
settings of the old conf, but for its paths, DLedger and controller mode. Pass
the old conf with *-c*, so that its delay levels and switches are saved too.

A damaged store is refused: write a repaired one with *repair --output* first.
A store that only crashed is copied, though its queues lag. If the crash tore the
log's end, run *repair* or *reput* first. The copy is closed
cleanly, and no longer repeats the delayed messages and checks of transactions
that the crash had left unsaved.

If the command fails, it removes what it has written. If it is killed, _DEST_ is
marked as unfinished, so that neither mqstore nor a broker opens it. The same
command then starts it again.

# WHAT CHANGES

*Log offsets*
	The log is a plain one, in _DEST/commitlog_. Records may move, and then
	their offset ids (*offsetMsgId*) differ; the report says so. Queues, index,
	timer files, property CRCs and *preparedTransactionOffset* follow them. The
	property *ORIGIN_MESSAGE_ID* keeps its text, since consumers recognise a
	retry by it. A copy cannot be a replica of its source.

*DLedger*
	Entries after the node's committed index are kept, with a warning: that
	index is saved only now and then. Copy one node, and start its replicas
	empty.

*Times of files*
	Each segment gets the time of its last record, and a broker expires it by
	that. There is a warning if the first one is already older than
	*fileReservedTime*.

*Timers*
	Their files are made anew. If any timer waits, start the broker within six
	days, or else run *repair* first.

*Left behind*
	_brokerIdentity_, epochs, DLedger's state, the undo data of repairs, and
	_consumequeue_ext/_, for which entries get plain tags codes. Messages of
	deleted topics stay in the log of a whole copy, and stay deleted. Where
	*repair --holes repeat* has filled a hole, the copy has a stand-in.

Timers and open transactions in _rocksdbstore/_ cannot be carried over, and are
refused. An index there is replaced by index files. Pops in _kvStore/_ go only
into a whole copy without *--redact*. A compacted topic can be neither cut by
time nor redacted; leave it out with *-t*.

# SELECTING

A message belongs to the topic that it was sent to, also while it is parked or
retried. So *-t* takes a topic's delayed, timer and half messages, its retries,
dead letters and pops, and its entries in light queues. Other topics are not
listed in the copy. All groups are, but without the subscriptions that a 5.x
broker notes for them.

*-b* and *-e* choose the part of the log from the first record stored at or after
one time, to the last stored at or before the other. What was parked before *-b*
and still waits is kept. After *-e*, only the unconsumed retries of the chosen
messages and the broker's own records about them are kept, so that nothing open is
lost and nothing settled is delivered again.

Each queue runs from its first chosen message to its last. A position beyond
that is moved back to the queue's end. A queue with no chosen message keeps its
counter, as if it had expired.

Retry, dead-letter and light queues, and the broker's own, mix topics. Where
another topic's message lay between two chosen ones, a stand-in holds its
offset. It has nothing of that message; see *mqstore-repair*(1).

# OPTIONS

*-t*, *--topic* _TOPIC_
	Only this topic. May be repeated. An unknown topic is an error.

*-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Only what was stored from or until this time.

*--segment-size* _SIZE_; *--queue-file-entries* _N_
	The sizes of the new files; by default those of _STORE_. A record that does
	not fit a segment is an error.

*--index-slots* _N_; *--index-entries* _N_
	The shape of the new index files; by default that of _STORE_.

*--queue-store* *files*|*rocksdb*
	Where the copy keeps its queues; by default where _STORE_ does. Topics,
	groups and offsets move with them, as *storeType* demands; those of config v2
	stay there. Either choice ends double write. RocksDB cannot hold batch queues.

*--redact*
	Make a store that can be attached to a public bug report. Bodies, keys and
	the values of user properties become as many letters *x*, also inside
	batches and compressed bodies. Message ids become other hex digits, alike
	for all copies of one message. Addresses become zeros. SQL filters, and
	files in _config/_ that mqstore does not know, are left out.

	What stays: the names of topics, groups, brokers, clusters and properties;
	tags; flags, times, offsets and lengths; the settings of topics and groups;
	and the broker's own properties, op records and pop checkpoints.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The conf is that of _STORE_. The report has *copied* (records,
	less stand-ins), *bytes*, *standIns*, *uncommitted*, *waitingTimers*,
	*offsetsChanged*, *conf*, and *settings*: a list of lines for broker.conf.

# EXAMPLES

```
mqstore copy ~/store /mnt/new/store -c broker.conf --segment-size 256MiB
mqstore copy ~/store /mnt/new/store --queue-store files
mqstore copy ~/store /tmp/report -t orders -b 2h --redact
```

# SEE ALSO

*mqstore*(1), *mqstore-repair*(1), *mqstore-verify*(1), *mqstore-store*(5)
