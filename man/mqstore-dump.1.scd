mqstore-dump(1)

# NAME

mqstore-dump - print the messages of a RocketMQ store, all or selected

# SYNOPSIS

*mqstore dump* _STORE_ [_selectors_] [_options_]

# DESCRIPTION

Prints one line for each selected record, in log order. _STORE_ is a broker's
storePathRootDir, a commit log directory, or one segment file. It is only read,
so a broker may be running. Damage gets a warning, and the reading goes on at
the next intact record.

Queues and index are used where they can be shown to be complete, and the rest
of the log is scanned. A crashed store therefore gives the same answer as a
clean one; see *SHORT CUTS* and *LIMITS*.

# SELECTORS

A record must meet all that are given. *-t*, *-k* and *-g* may be repeated, and
then one of their values is enough. An empty value is an error, except for
*--tags*.

*-t*, *--topic* _TOPIC_
	The topic as stored, or a light queue (%LMQ%...) that the record is also in.
	Alone, it includes prepared and rollback records.

*-q*, *--queue* _N_
	This queue id.

*-o*, *--offset* _FROM_
	From this offset on, in each queue.

*-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Stored from, and until, this time, both inclusive: *-b today -e today* is
	the whole day. *mqstore*(1) has the forms of _TIME_.

*-k*, *--key* _KEY_
	One of the message's keys, or its UNIQ_KEY, is exactly _KEY_. There is no
	cap on hits, and hash collisions never show. Rollback records have no keys.

*--keys-from* _FILE_
	Like *-k* for each line of _FILE_, or with - of standard input. It is UTF-8,
	with at most 500,000 keys. Empty lines, and blanks or quotes around a key, do
	not count.

*--id* _ID_
	The msgId or the offsetMsgId, in either case. Retried and delayed copies share a msgId.

*--at* _LOG_OFFSET_
	The record that starts there.

*--tags* _EXPRESSION_
	A tag subscription: tags between ||, or \* for all.

*--where* _SQL92_
	A filter on properties, and on the fields of a JSON body; see *SQL92*.

*--grep* _REGEX_
	The decompressed body holds a match. The syntax is RE2's; (?i) ignores case.
	The body may be any bytes. In one that is not UTF-8, \\xff is that byte.

*--encoding* _NAME_
	The character set of the bodies, such as GBK, GB18030, Big5 or Shift_JIS. They
	are converted to UTF-8 for *--grep*, *--where* and printing. A body that is not
	valid in it counts as binary. Nothing is guessed, and *--format raw* and
	*replay* keep the stored bytes.

*-g*, *--group* _GROUP_, with *--unconsumed*
	The group's backlog: each queue of the topics that it has committed offsets
	for, and of its retry topics, from the committed offset or else from the
	start. With *-t*, that topic alone. A store does not record subscriptions,
	so add *--tags* or *--where* if the group has one. Messages that a pop
	consumer has taken but not acknowledged are not included until the broker
	has moved them to the retry topic. *-g* may be repeated: a message in any
	of the backlogs is then printed, once.

*--pending*
	Delayed and timer messages not yet delivered or cancelled, and half messages
	not yet committed or rolled back, each once. *-t* and *-q* then also match
	where a message is bound. A timer that should have fired and did not is
	included, with its time in the past. A 5.x broker that crashes may lose a rollback; that
	half message is pending again, for the broker too. Half messages under
	transRocksDBEnable are left out, with a warning.

*--last* _N_
	Only the last _N_ of the selection.

*--limit* _N_
	Only the first _N_, of the last ones if *--last* is given too.

*--scan*
	Use no queue, no index and no search by time.

# OPTIONS

*--format* jsonl|table|long|csv|body|raw
	*jsonl*, the default, and *csv* are described under *OUTPUT*; *json* means
	*jsonl*. *table* is for people and is cut to the terminal. *long* shows one
	message after the other, whole, and a binary body in hex. *body* prints each
	body and a newline, and *raw* only its exact bytes, decompressed. Those two
	escape control characters on a terminal.

*--fields* _A_,_B_
	Only these fields of *OUTPUT*, in this order, for *jsonl*, *csv* and *long*.
	Every JSON line then has every field, with null where a message has no value.

*--redact*
	Put filler of the same length in place of bodies, keys, ids, the values of
	user properties, and addresses. Topics, tags, times, offsets, property names and
	the broker's own notes stay. Selectors see the true values.

*--expect* _N_|_N_..
	Exit 1 unless exactly _N_ records are selected, or with .. at least _N_.

*--count*
	Print only the number of records.

*--no-body*
	Leave out the bodies.

*--unpack*
	Print, and select among, the messages of an inner batch. Each has its own
	queue offset, the batch's log offset, and the size that it would have alone.
	Their keys are in no index, so *-k* and *--id* then read the topic or log.

*--all*
	Include the fillers and stand-ins that *repair* or *erase* wrote: records
	with flag 1297173587, born time 0 and no UNIQ_KEY.

*-f*, *--follow*
	Then print messages as they are stored, until SIGINT, SIGTERM, *--limit* or
	*--end*. With *--last 0*, only those. Segments that expire before they are
	read get a warning. A segment that is replaced by another file is read on
	from the same offset.

*-c*, *--broker-conf* _FILE_
	The broker's settings, for what the files cannot tell: log paths, the shape
	of the index, delay levels.

*-j*, *--jobs* _N_
	Threads to use. The default is one for each core.

*--json*
	Has no effect.

*-h*, *--help*
	Print the options.

# OUTPUT

Each line is an object that *mqstore-append*(1) and *mqstore-send*(1) can read.

*topic*, *queueId*, *queueOffset*, *commitLogOffset*, *storeSize*, *offsetMsgId*
	Where the record is.

*flag*, *sysFlag*, *bodyCRC*, *reconsumeTimes*, *preparedTransactionOffset*
	As stored.

*bornTimestamp*, *bornHost*, *storeTimestamp*, *storeHost*
	Times are epoch milliseconds. An IPv6 host is [address]:port.

*properties*
	Every stored pair. *msgId*, *tags* and *keys* repeat UNIQ_KEY, TAGS and KEYS
	where the record has them.

*body* or *bodyBase64*
	The decompressed body; in base64 if it is not UTF-8. One that does not
	decompress gets a warning, and is given in base64 as stored.

*pending*, *realTopic*, *realQueueId*, *dueTimestamp*
	Only with *--pending*. The first is delay, timer or half. A half message has
	no due time.

*storeTime*, *bornTime*, *dueTime*, *properties.*_NAME_
	Only for *--fields* and CSV: the times in ISO 8601 with the local zone, and
	one property.

## CSV

The columns are storeTime, topic, queueId, queueOffset, commitLogOffset, msgId,
tags, keys, reconsumeTimes, bornTime, bornHost, properties (as JSON), body and
bodyBase64. *--pending* adds pending, realTopic, realQueueId and dueTime before
properties. A body with control characters is in bodyBase64.

The file is UTF-8 and starts with a byte order mark, so that Excel shows Chinese
text rightly. Text that starts with =, +, - or @ gets a ' in front, so that no
cell is a formula. For the exact text, use *jsonl*.

# SQL92

The grammar and the results are those of RocketMQ 5:

```
a = 'x'     a <> 'x'     a > 1     a <= 2.5     a IS [NOT] NULL
a [NOT] BETWEEN 1 AND 5            a [NOT] IN ('x', 'y')
a [NOT] CONTAINS 'x'               likewise STARTSWITH and ENDSWITH
c AND d     c OR d       NOT (c)
```

A name is a property, such as TAGS. A missing one is NULL, and only TRUE selects.
NOT binds tighter than a comparison, so write NOT (a = 1).

body.a.b is the field b of the object a in a JSON body, and body.items.0 is the
first element of an array. A field keeps its JSON type. It is NULL if it is absent
or the body is not JSON. RocketMQ itself has no such names.

A property is read as the type of the literal beside it. So a > 1 fails on "1.5"
and on "3000000000", where a > 1.0 does not. A broker silently skips such a
message; so does *dump*, and it says how many there were.

RocketMQ ignores whatever follows a complete expression, as in a = 1 b = 2 or
a LIKE 'x%'. Here that is an error. Brokers before 5.1.3 treat CONTAINS,
STARTSWITH and ENDSWITH as such text. An expression may be 100 deep and 64 KiB
long.

# SHORT CUTS

Neither the index nor the order of store times is taken on trust. A list of
messages gets a quick check. A count, or an answer with no message, gets a
thorough one.

*-k*, *--id*
	Each index file must agree with the log at both ends, each chain must be in
	order, and each hit must lead to a record with that key. A zeroed sector of
	slots is noticed too. Up to 8 MiB of entries (thorough: 64 MiB) are also read
	whole, to see that the chains lack none. Where a check fails, the part of the
	log that the file covers is scanned.

*-b*, *-e*
	A log of up to 8 MiB is scanned. In a longer one, a binary search and samples
	find the times, and any lasting step of the clock. The times outside that
	range are then checked one by one, nearest first: from up to 64 MiB of index
	entries (thorough: 512 MiB), or a quarter as much of the log where there is
	no index. A MiB of entries covers about 50,000 keys. If the thorough check
	cannot reach them all, there is a warning.

# LIMITS

*--scan* is free of all but the first.

- Damage is reported only where the log is read.
- If the clock jumped away and came back, messages stored meanwhile can be
  missed: in a list, if they lie beyond the reach of the quick check; and if they
  have no key, not even UNIQ_KEY, and fill less than 16 KiB of the log.
- In index files too large to be read whole, a single zeroed link can hide older
  messages with that key. So can a single zeroed slot, in a list that has hits
  from elsewhere.
- Messages stored while indexing was switched off are found by key only if they
  leave one of the widest gaps in their index file. In a file too large to be
  read whole, only the thorough check looks for gaps.
- Without *-t*, a key is sought in a topic that has neither queues nor an entry
  in topics.json only if no other topic has it, or a sample of the log shows that
  topic.
- With *-t*, *-q* and *-o* together, a topic that was deleted and made again is
  read only in its present form.

# EXIT STATUS

*0*
	Done, even if nothing was selected. Standard error says why if it can: no
	such topic, expired, or beyond the end. With *--expect*: the count is right.

*1*
	*-k*, *--id* or *--at* found nothing; if other selectors left out a key
	that exists, standard error says where it is. With *--expect*: the count is wrong.

*2*
	Bad usage, or the store cannot be read.

*4*
	Damage was passed over, or a body did not decompress.

# EXAMPLES

```
mqstore dump ~/store -k order-17
mqstore dump ~/store -t orders -q 0 -o 1200 --limit 1
mqstore dump ~/store -t orders --last 20 --follow --format table
mqstore dump ~/store -b 2h --tags 'paid || shipped' --grep '"total":0[,}]'
mqstore dump ~/store -g billing --unconsumed --count
mqstore dump ~/store --pending --format table
mqstore dump ~/store -t orders --where 'body.buyer.id = 17' --format long
mqstore dump ~/store --keys-from keys.txt --encoding GBK --format csv > found.csv
```

# SEE ALSO

*mqstore*(1), *mqstore-stat*(1), *mqstore-dump-cq*(1), *mqstore-replay*(1)
