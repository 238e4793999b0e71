mqstore-append(1)

# NAME

mqstore-append - write messages to a store, and create the store if needed

# SYNOPSIS

*mqstore append* _STORE_ [_FILE_...] [_options_]

# DESCRIPTION

*append* stores the messages from the files, or from standard input. It builds
their ConsumeQueue and index entries, and adds their topics to
_config/topics.json_. When it exits 0, all of this is on disk and a broker can
start on the store.

A new store needs an absent or empty directory. Its file sizes are saved in
_STORE/mqstore/broker.conf_. A broker needs the same settings, so add that file
to the broker's configuration unless you kept the defaults. If the command fails
before it has stored a message, it removes the new store.

With *-t*, the topic is added even if the input is empty.

*append* first reads the whole CommitLog, unless mqstore was the last program to
close the store. This recovers from a crash, and ensures that no queue offset is
used twice.

Lines from a slow pipe are stored as they arrive. SIGINT and SIGTERM close the
store cleanly, and drop an unfinished line. The exit status is then 0 for a
pipe, and 2 for a file that was not read to its end.

A message is stored unchanged: a *DELAY* property does not delay it, unless you
give *--as-broker*. *append* warns once about such properties, except in records
that *dump* printed.

## As a broker

With *--as-broker*, a message that must wait is stored ("parked") in a system
topic of the broker, with its destination in REAL_TOPIC and REAL_QID. Its real
topic is added to _topics.json_. *mqstore dump --pending* shows the message, and
a broker delivers it later. The first rule that matches applies:

*TRAN_MSG*=true
	A half message, in RMQ_SYS_TRANS_HALF_TOPIC. A broker asks a producer of the
	group in PGROUP for the transaction's result, but discards the message if its
	born time is more than *fileReservedTime* ago. A half message cannot also be
	delayed. A retry message with a DELAY counts only as delayed.

*DELAY*=_LEVEL_
	A delayed message, in SCHEDULE_TOPIC_XXXX, with the delay from
	*messageDelayLevel*. A level above the highest means the highest, and 0 means
	no delay.

*TIMER_DELAY_SEC*, *TIMER_DELAY_MS*, *TIMER_DELIVER_MS*
	A timer message, in rmq_sys_wheel_timer. Only a 5.x broker delivers it. If its
	time has passed, according to the store time or the store's timer wheel, it
	goes directly to the real topic. A time more than *timerMaxDelaySec* (three
	days) ahead is an error.

Delays start at the store time. A message for a system topic is stored
unchanged.

If a message has no queue id, the property \_\_SHARDINGKEY selects its queue. A
5.x proxy selects the same queue for that message group, if the topic is on one
broker.

## The same bytes every time

If *SOURCE_DATE_EPOCH* is set to a number of seconds since 1970, *append* and
the edits of *mqstore-offsets*(1) use it as the current time. Message ids are
computed from each record and its position. IndexFile names do not depend on the
time zone. The same commands and input then give the same files, with any *-j*.

The modification times of the files stay real, because a broker uses them to
expire segments (CommitLog files). So _mqstore/closed_ is not written, and each
*append* reads the whole CommitLog. RocksDB files differ from run to run.

Delays and timers also start at that time, so a broker may find them overdue and
deliver them immediately. It skips a timer that is more than seven days overdue.
*append* and *verify* warn about this. To reschedule such timers, run
*mqstore repair --execute* just before you start the broker.

## Replicas

In the store of a slave, or of a replica in controller mode, *append* warns and
continues. The CommitLog of such a store must be equal to the master's.

mqstore recognises a slave only by *brokerRole=SLAVE* in the configuration, so
pass *-c*. After an append, the slave resumes replication in the middle of a
record of its master, and stops dispatching. *mqstore-resync*(1) corrects this.

mqstore recognises controller mode by the configuration, the epoch file or
_brokerIdentity_. *append* then acts like a master: it dispatches and confirms
the whole CommitLog. It does not begin an epoch. If this replica is not the next
master, it truncates the new messages, or it differs from the master and nothing
detects that.

If *append* truncates a partly written end after a crash, it reports what that
means for replicas. If a replica may have that end, run *mqstore repair --from*
first. A DLedger store is refused.

# THE MESSAGE OBJECT

With *--input jsonl*, each line is an object such as *mqstore-dump*(1) prints:

```
{"topic":"orders","tags":"paid","keys":["order-17"],"body":"hello"}
```

*topic*, and *body* or *bodyBase64*
	Required. A *body* that is not a string is stored as its JSON text.

*properties*
	An object. Empty values are left out, since RocketMQ would not read them.

*tags*, *keys*, *msgId*
	They override TAGS, KEYS and UNIQ_KEY in *properties*. *keys* is an array or a
	space-separated string. A missing id is generated.

*queueId*, *flag*, *sysFlag*, *bornTimestamp*, *bornHost*, *reconsumeTimes*, *preparedTransactionOffset*
	These are kept. The body is compressed if *sysFlag* says so. The IPv6 bits of
	*sysFlag* are set to match the hosts that are written.

*storeTimestamp*, *storeHost*
	These are kept with *--keep-store-time*.

Offsets, sizes and CRCs are ignored. The properties \_\_CRC32#, INNER_BASE and
INNER_MULTI_QUEUE_OFFSET are computed again or dropped. Any other field is an
error. An option overrides a field.

A field that is null counts as absent, but a null *body* without *bodyBase64* is
stored as the text "null". A whole number may also be written as "1" or 1.0.

# OPTIONS

*--input* lines|jsonl|raw
	*lines* is one body per line (the default with *-t*). *jsonl* is one message
	object per line (the default without *-t*). *raw* is one body per file. Text is
	UTF-8; a byte order mark, CRLF and empty lines make no difference. With *-t*,
	the output of *dump* is refused unless you give *--input*.

*--null*
	Bodies end in NUL, not a line break, and are taken byte for byte.

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_; *--tags* _TAG_; *-k*, *--key* _KEY_; *--property* _K_=_V_
	Set this for every message. The last two may be repeated. A queue id beyond the
	topic's queue count raises the count. The count stays if the topic was shrunk
	or drained, that is, if it has messages beyond its read queues, or fewer write
	queues than read queues. *append* then warns if no consumer reads that queue.

*--queues* _N_
	How many queues a new topic gets; 4 by default. Messages without a queue id
	go to their topic's queues in turn (round robin).

*--topic-type* normal|fifo|delay|transaction
	The attribute *message.type* of new topics, which a 5.x proxy enforces. It is
	an error if an existing topic has another type; a topic without the attribute
	is normal. Retry topics and system topics get no type. The value may be in
	upper case.

*--as-broker*
	Handle delayed, timer and half messages and sharding keys as a broker does. See
	above.

*--by-key*
	Choose the queue by the Java hash of the first key, not in turn. There is one
	warning if a message has no key, and one if a message has a queue id.

*--compress* zlib|lz4|zstd
	Compress bodies of 4 KiB and more.

*--flush* sync|async
	With *sync*, a message is acknowledged when it is on disk. With *async*, the
	default, it is acknowledged when killing the process can no longer lose it.

*--ack*
	Print a JSON line for each message: *topic*, *queueId*, *queueOffset*,
	*commitLogOffset* and *msgId*. For a parked message, these refer to the system
	topic.

*--quiet*
	Print no summary and no progress. Warnings, *--ack* and *--json* still print.

*--skip-bad*
	Report bad lines, continue, and exit 4. Without this option, the first bad line
	ends the command. The error gives its line number and the number of messages
	stored before it.

*--keep-store-time*
	Keep *storeTimestamp* and *storeHost*. A search by time needs store times in
	ascending order. An index entry cannot have a time before the first entry of
	its IndexFile.

*--no-reput*
	Write only the CommitLog, and leave the store marked as crashed. A starting
	broker or *mqstore-reput*(1) then builds the ConsumeQueue and index entries.
	Brokers from 5.4 do so only for the last 10 segments.

*--segment-size* _SIZE_; *--queue-file-entries* _N_; *--index-slots* _N_; *--index-entries* _N_
	File sizes of a new store: 1GiB, 300000, 5000000 and 20000000 by default. If
	you give only one of the last two, there are four entries per slot. It is an
	error if an existing store has other sizes.

*--small*
	Use smaller defaults for those four sizes: 8MiB, 1000, 2500 and 10000.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The report has *appended*, *bytes* and *skipped*.

# EXAMPLES

```
seq 100 | mqstore append ./store -t numbers
mqstore dump ~/store -t orders | mqstore append ./copy --keep-store-time
echo later | mqstore append ./fixture -t jobs --small --as-broker --property DELAY=3
tail -f app.log | mqstore append ./store -t logs --flush sync --ack
```

# SEE ALSO

*mqstore*(1), *mqstore-dump*(1), *mqstore-send*(1)
