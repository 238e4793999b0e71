mqstore-dump(1)

# NAME

mqstore-dump - print the messages of a RocketMQ store, all or selected

# SYNOPSIS

*mqstore dump* _STORE_ [_selectors_] [_options_]

# DESCRIPTION

*dump* prints one line for each selected record, in CommitLog order. _STORE_ is
a broker's storePathRootDir, a CommitLog directory, or one segment (one
CommitLog file). It is only read, so a broker may be running. At damage, *dump*
warns and continues with the next intact record.

*dump* uses the ConsumeQueues and the key index where it can show that they are
complete, and scans the rest of the CommitLog. So a crashed store gives the same
answer as a clean one; see *FAST SEARCH* and *LIMITS*.

# SELECTORS

A record must match all the selectors that you give. *-t*, *-k* and *-g* may be
repeated, and then one of their values is enough. An empty value is an error,
except for *--tags*.

*-t*, *--topic* _TOPIC_
	The topic as stored, or an LMQ (%LMQ%...) that the record is also in. Without
	other selectors, it includes prepared and rollback records.

*-q*, *--queue* _N_
	This queue id.

*-o*, *--offset* _FROM_
	From this offset on, in each queue.

*-b*, *--begin* _TIME_; *-e*, *--end* _TIME_
	Stored from, and until, this time, both inclusive: *-b today -e today* is
	the whole day. *mqstore*(1) has the forms of _TIME_.

*-k*, *--key* _KEY_
	One of the message's keys, or its UNIQ_KEY, is exactly _KEY_. The number of
	results is not limited, and hash collisions give no false results. Rollback
	records have no keys.

*--keys-from* _FILE_
	Like *-k* for each line of _FILE_; - means standard input. The input is UTF-8,
	with at most 500,000 keys. Empty lines are ignored, and so are spaces or quotes
	around a key.

*--id* _ID_
	The msgId or the offsetMsgId, in upper or lower case. Retried and delayed
	copies share a msgId.

*--at* _LOG_OFFSET_
	The record that starts at this CommitLog offset.

*--tags* _EXPRESSION_
	A tag subscription: tags separated by ||, or \* for all.

*--where* _SQL92_
	A filter on properties, and on the fields of a JSON body; see *SQL92*.

*--grep* _REGEX_
	The decompressed body contains a match. The syntax is RE2; (?i) ignores case.
	The body may be any bytes. In a body that is not UTF-8, \\xff matches the byte
	0xFF.

*--encoding* _NAME_
	The character set of the bodies, such as GBK, GB18030, Big5 or Shift_JIS. They
	are converted to UTF-8 for *--grep*, *--where* and printing. A body that is not
	valid in it counts as binary. The character set is never guessed.
	*--format raw* and *replay* keep the stored bytes.

*-g*, *--group* _GROUP_, with *--unconsumed*
	The group's backlog (its unconsumed messages). This covers every queue of the
	topics in which the group has consumer offsets, and of its retry topics. Each
	queue is read from the consumer offset, or from its start if there is none.
	With *-t*, only that topic is read. A store does not record subscriptions, so
	add *--tags* or *--where* if the group has a filter. A message that a pop
	consumer has received but not acknowledged is included only after the broker
	has moved it to the retry topic. With several *-g*, a message in any of the
	backlogs is printed once.

*--pending*
	Delayed and timer messages that are not yet delivered or cancelled, and half
	messages that are not yet committed or rolled back. Each is printed once. *-t*
	and *-q* then also match the real topic and queue of a message. An overdue
	timer message is included, with its time in the past. A 5.x broker that crashes
	may lose a rollback; that half message is then pending again, also for the
	broker. Half messages stored with transRocksDBEnable are left out, with a
	warning.

	This needs memory that grows with the store: about 25 bytes for each delayed
	message, and 100 for each half message, that the broker's saved progress has
	not passed. Each record of the timer topic needs 56 bytes or more, even if it
	is delivered. So ten million delayed messages need about 250 MB.

*--last* _N_
	Only the last _N_ of the selection.

*--limit* _N_
	Only the first _N_. It applies after *--last*.

*--scan*
	Scan the CommitLog. Do not use ConsumeQueues, the index or a search by time.

# OPTIONS

*--format* jsonl|table|long|csv|body|raw
	*jsonl*, the default, and *csv* are described under *OUTPUT*; *json* means
	*jsonl*. *table* is for people and is cut to the terminal's width. *long* shows
	each message in full, and a binary body in hex. *body* prints each body and a
	newline, and *raw* only its exact bytes, decompressed. Those two escape control
	characters on a terminal.

*--fields* _A_,_B_
	Only these fields of *OUTPUT*, in this order, for *jsonl*, *csv* and *long*.
	Every JSON line then has every field, with null where a message has no value.

*--redact*
	Replace bodies, keys, ids, the values of user properties, and addresses with
	meaningless text of the same length. Topics, tags, times, offsets, property
	names and the broker's own data do not change. Selectors match the original
	values.

*--expect* _N_|_N_..
	Exit 1 unless exactly _N_ records are selected, or with .. at least _N_. A
	misspelt topic or group selects nothing, with a warning. So test for *1..* too
	before you rely on *0*.

*--count*
	Print only the number of records.

*--no-body*
	Leave out the bodies.

*--unpack*
	Select and print the single messages of an inner batch (a batch that is stored
	as one record). Each has its own queue offset, the batch's CommitLog offset,
	and the size that it would have alone. Their keys are not indexed, so *-k* and
	*--id* then read the topic or the CommitLog.

*--all*
	Include the records that *repair* or *erase* wrote: fillers, which cover
	damaged bytes, and stand-ins, which replace lost or erased messages. They have
	flag 1297173587, born time 0 and no UNIQ_KEY.

*-f*, *--follow*
	After the existing messages, print new ones as they are stored, until SIGINT,
	SIGTERM, *--limit* or *--end*. With *--last 0*, print only new ones. There is a
	warning if a segment expires before it is read. If a segment is replaced by
	another file, reading continues at the same offset.

*-c*, *--broker-conf* _FILE_
	The broker's settings, for what the files do not show: CommitLog paths,
	IndexFile sizes and delay levels.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8.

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
	The decompressed body; in base64 if it is not UTF-8. A body that cannot be
	decompressed gets a warning, and is given in base64 as stored.

*pending*, *realTopic*, *realQueueId*, *dueTimestamp*
	Only with *--pending*. *pending* is delay, timer or half. A half message has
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
text correctly. Text that starts with =, +, - or @ gets a ' in front, so that no
cell is a formula. Base64 can start with + too, so remove the ' before you decode
bodyBase64. For the exact text, use *jsonl*.

# SQL92

The grammar and the results are those of RocketMQ 5:

```
a = 'x'     a <> 'x'     a > 1     a <= 2.5     a IS [NOT] NULL
a [NOT] BETWEEN 1 AND 5            a [NOT] IN ('x', 'y')
a [NOT] CONTAINS 'x'               likewise STARTSWITH and ENDSWITH
c AND d     c OR d       NOT (c)
```

A name is a property, such as TAGS. A missing one is NULL, and only TRUE
selects. NOT has higher precedence than a comparison, so write NOT (a = 1).

body.a.b is the field b of the object a in a JSON body, and body.items.0 is the
first element of an array. A field keeps its JSON type. It is NULL if it is
absent or the body does not start with { or [. If the body starts so but is not
standard JSON, the message is skipped, and *dump* reports how many were. RocketMQ itself has no such names.

A property is read as the type of the literal next to it. So a > 1 fails on "1.5"
and on "3000000000", where a > 1.0 does not. A broker silently skips such a
message. *dump* also skips it, and reports how many it skipped.

RocketMQ ignores whatever follows a complete expression, as in a = 1 b = 2 or a
LIKE 'x%'. In *dump* that is an error. Brokers before 5.1.3 ignore CONTAINS,
STARTSWITH and ENDSWITH in the same way. An expression may be 100 levels deep
and 64 KiB long.

# FAST SEARCH

*dump* checks the index and the order of store times before it relies on them.
It uses a quick check when it lists messages. It uses a thorough check for a
count, or when it finds no message.

*-k*, *--id*
	Each IndexFile must agree with the CommitLog at its first and last entry. Each
	hash chain must be in order, and each match must point to a record with that
	key. A disk sector of zeroed slots is also detected. Up to 8 MiB of entries
	(thorough: 64 MiB) are read in full, to check that no entry is missing from the
	chains. If a check fails, *dump* scans the part of the CommitLog that the file
	covers.

*-b*, *-e*
	A CommitLog of up to 8 MiB is scanned. In a longer one, a binary search and
	samples find the time range, and any lasting change of the clock. The times
	outside that range are then checked one by one, nearest first. This reads up to
	64 MiB of index entries (thorough: 512 MiB), or a quarter as much of the
	CommitLog where there is no index. One MiB of entries covers about 50,000 keys.
	There is a warning if the thorough check cannot cover all the times.

# LIMITS

With *--scan*, only the first of these limits applies.

- Damage is reported only in the parts of the CommitLog that are read.
- If the clock jumped and later jumped back, messages stored in between can be
  missed in two cases. In a list, they can be outside the range of the quick
  check. Or they have no key, not even UNIQ_KEY, and fill less than 16 KiB of
  the CommitLog.
- In an IndexFile that is too large to be read in full, one zeroed link can hide
  older messages with that key. One zeroed slot can do the same, if the list has
  matches from elsewhere.
- Messages stored while indexing was off are found by key only if they leave one
  of the widest gaps in their IndexFile. In a file that is too large to be read
  in full, only the thorough check looks for gaps.
- A topic may have neither ConsumeQueues nor an entry in topics.json. Without
  *-t*, it is searched for a key only if no other topic has the key, or if a
  sample of the CommitLog shows that topic.
- If a topic was deleted and created again, *-t*, *-q* and *-o* together read
  only the new topic.

# EXIT STATUS

*0*
	Done, even if nothing was selected. Standard error says why if it can: no
	such topic, expired, or beyond the end. With *--expect*: the count is right.

*1*
	*-k*, *--id* or *--at* found nothing; if other selectors excluded a key that
	exists, standard error says where it is. With *--expect*: the count is wrong.

*2*
	Bad usage, or the store cannot be read.

*4*
	Damage was skipped, or a body could not be decompressed.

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
