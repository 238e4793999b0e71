mqstore-append(1)

# NAME

mqstore-append - write messages to a store, creating it if need be

# SYNOPSIS

*mqstore append* _STORE_ [_FILE_...] [_options_]

# DESCRIPTION

Stores the messages of the files, or of standard input, builds their queue and
index entries, and lists their topics in _config/topics.json_. When it exits 0,
all of that is on disk and a broker can be started on the store.

A store is created only in an absent or empty directory. Its sizes are saved in
_STORE/mqstore/broker.conf_; a broker needs the same settings, so add that file
to its conf unless you kept the defaults. If the command fails before it has
stored a message, the new store is removed again.

With *-t*, the topic is listed even if the input is empty.

Unless mqstore itself last closed the store, the whole log is read first. That
recovers from a crash, and makes sure that no queue offset is given twice.

Lines from a slow pipe are stored as they arrive. SIGINT and SIGTERM close the
store cleanly, dropping an unfinished line. That is a success for a pipe, and
exit 2 for a file that was not read to its end.

A message is stored as it is given: a *DELAY* property does not delay it, unless
you give *--as-broker*. There is one warning about such properties, except for
records that *dump* printed.

## As a broker

With *--as-broker*, a message that must wait is parked in one of the broker's own
topics, with its destination in REAL_TOPIC and REAL_QID. Its real topic is listed,
*mqstore dump --pending* shows it, and a broker releases it later. The first of
these that fits applies:

*TRAN_MSG*=true
	A half message, in RMQ_SYS_TRANS_HALF_TOPIC. A broker asks a producer of the
	group in PGROUP for the outcome, but gives up one that was born more than
	*fileReservedTime* ago. It cannot also be delayed; a retry with a DELAY counts
	as delayed only.

*DELAY*=_LEVEL_
	In SCHEDULE_TOPIC_XXXX, by *messageDelayLevel*. A level beyond the last is the
	last, and 0 is no delay.

*TIMER_DELAY_SEC*, *TIMER_DELAY_MS*, *TIMER_DELIVER_MS*
	In rmq_sys_wheel_timer, which only a 5.x broker delivers. A time that has
	passed, by the store time or by the store's timer wheel, goes straight to the
	real topic. One more than *timerMaxDelaySec* (three days) ahead is an error.

Delays count from the store time. A record of the broker's own topics is stored as
it is.

The property \_\_SHARDINGKEY picks the queue of a message without a queue id. It
is the queue that a 5.x proxy picks for that message group, if the topic is on one
broker.

## The same bytes every time

If *SOURCE_DATE_EPOCH* holds a number of seconds since 1970, *append* and the edits
of *mqstore-offsets*(1) take that time for the present. Ids are derived from each
record and its place, and the names of index files do not depend on the time zone.
The same commands and input then give the same files, with any *-j*.

The times of the files themselves stay real, since a broker expires segments by
them. So there is no _mqstore/closed_, and each *append* reads the whole log.
Files of RocksDB differ from run to run.

Delays and timers count from that time too, so a broker may find them overdue, and
deliver them at once. It skips a timer that is more than seven days overdue. *append*
and *verify* warn of that, and *mqstore repair --execute* just before the broker's
start schedules such timers again.

## Replicas

*append* warns, and goes on, in the store of a slave or of a replica in controller
mode. Their logs must be equal to the master's.

A slave is known only by *brokerRole=SLAVE* in the conf, so pass *-c*. After an
append it resumes inside one of its master's records, and stops dispatching.
*mqstore-resync*(1) makes it follow again.

Controller mode is known by the conf, by the epoch file, or by _brokerIdentity_.
*append* acts as that replica would as the master: it dispatches and confirms the
whole log. It begins no epoch. Unless the replica is the next master, it cuts the
new messages, or differs from the master unnoticed.

If *append* cuts an end that a crash tore, it says what that means for replicas.
Run *mqstore repair --from* first if one may have that end. A DLedger store is
refused.

# THE MESSAGE OBJECT

With *--input jsonl*, each line is an object such as *mqstore-dump*(1) prints:

```
{"topic":"orders","tags":"paid","keys":["order-17"],"body":"hello"}
```

*topic*, and *body* or *bodyBase64*
	Needed. A *body* that is not a string is stored as its JSON text.

*properties*
	An object. Empty values are left out, since RocketMQ would not read them.

*tags*, *keys*, *msgId*
	They beat TAGS, KEYS and UNIQ_KEY in *properties*. *keys* is an array or a
	space-separated string. A missing id is generated.

*queueId*, *flag*, *sysFlag*, *bornTimestamp*, *bornHost*, *reconsumeTimes*, *preparedTransactionOffset*
	Kept. The body is compressed if *sysFlag* says so. Its IPv6 bits follow the
	hosts that are written.

*storeTimestamp*, *storeHost*
	Kept with *--keep-store-time*.

Offsets, sizes and CRCs are ignored, and the properties \_\_CRC32#, INNER_BASE
and INNER_MULTI_QUEUE_OFFSET are made anew or dropped. Any other field is an
error. An option beats a field.

A field that is null counts as absent, but a null *body* without *bodyBase64* is
stored as the text "null". A whole number may also be written as "1" or 1.0.

# OPTIONS

*--input* lines|jsonl|raw
	One body a line (the default with *-t*), one message object a line (the
	default without), or one body a file. Text is UTF-8; a byte order mark, CRLF
	and empty lines make no difference. With *-t*, the output of *dump* is
	refused until you say which is meant.

*--null*
	Bodies end in NUL, not a line break, and are taken byte for byte.

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_; *--tags* _TAG_; *-k*, *--key* _KEY_; *--property* _K_=_V_
	Set this for every message. The last two may be repeated. A queue id beyond
	the topic's count raises the count, unless the topic was shrunk or drained:
	it has messages beyond its read queues, or fewer write queues than those. Its
	counts then stay, and there is a warning if no consumer reads that queue.

*--queues* _N_
	How many queues a new topic gets; 4 by default. Messages without a queue id
	take their topic's queues in turn.

*--topic-type* normal|fifo|delay|transaction
	The attribute *message.type* of new topics, which a 5.x proxy enforces. It is
	an error to contradict an existing topic; one without the attribute is normal.
	Retry topics and the broker's own get no type.

*--as-broker*
	Park delayed, timer and half messages, and obey sharding keys. See above.

*--by-key*
	Choose the queue by the Java hash of the first key, not in turn. There is one
	warning if a message has no key, and one if it has a queue id.

*--compress* zlib|lz4|zstd
	Compress bodies of 4 KiB and more.

*--flush* sync|async
	With *sync*, a message is acknowledged only once it is on disk. With
	*async*, the default, once it would survive the process being killed.

*--ack*
	Print a JSON line for each message: *topic*, *queueId*, *queueOffset*,
	*commitLogOffset* and *msgId*. For a parked message, that is where it waits.

*--quiet*
	Print no summary and no progress. Warnings, *--ack* and *--json* still print.

*--skip-bad*
	Report bad lines, go on, and exit 4. Without it, the first one ends the
	command with its line number and the count of messages stored before it.

*--keep-store-time*
	See above. Look-ups by time need store times in order, and index entries
	cannot be timed before their file's first.

*--no-reput*
	Write only the log, and leave the store marked as crashed, so that a
	broker's start or *mqstore-reput*(1) dispatches the rest. Brokers from 5.4
	dispatch no more than the last 10 segments.

*--segment-size* _SIZE_; *--queue-file-entries* _N_; *--index-slots* _N_; *--index-entries* _N_
	File sizes of a new store: 1GiB, 300000, 5000000 and 20000000 by default.
	Given only one of the last two, there are four entries to a slot. It is an
	error to contradict an existing store.

*--small*
	For those of the four sizes that are not given: 8MiB, 1000, 2500 and 10000.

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
