mqstore-send(1)

# NAME

mqstore-send - send messages to a running RocketMQ cluster

# SYNOPSIS

*mqstore send* *-n* _HOST_:_PORT_[;...] [_options_] [_FILE_...]

# DESCRIPTION

*send* reads messages as *mqstore-append*(1) does, from the files or standard
input, and sends them to RocketMQ 4.x or 5.x. It contacts only the name servers
that you give, and the brokers that they list.

Messages are sent as they are written: a *DELAY* property delays, and *TRAN_MSG*
makes a half message. *send* drops only the data that describes a position in a
store, and the transaction and IPv6 bits of *sysFlag*. To send stored messages
again, use *mqstore-replay*(1).

A message with no queue goes to each writable queue in turn, and to another
broker if an attempt fails. A message with a queue id goes to the first broker,
by name, that has that id. Messages with a queue id or *--by-key* keep their
order in every mode except *oneway*, and are retried only on their own queue.

If the topic does not exist, brokers with *autoCreateTopicEnable* create it with
four queues when they get a message for it.

The first message that cannot be sent ends the command, as does SIGINT or
SIGTERM. It first waits for the replies to requests that were already sent.
Delivery is at least once: an attempt that got no reply may have stored a
duplicate with the same unique id.

# INPUT OPTIONS

*--input* lines|jsonl|raw
	*lines* is one body per line (the default with *-t*). *jsonl* is one message
	object per line (the default without *-t*). *raw* is one body per file. A body
	has 1 byte to 4 MiB.

*--null*
	Bodies end in NUL, not a line break.

*-t*, *--topic* _TOPIC_; *-q*, *--queue* _N_; *--tags* _TAG_; *-k*, *--key* _KEY_;
*--property* _NAME_=_VALUE_
	Set this for every message. The last two may be repeated.

*--by-key*
	Choose the queue by the first key, as Java's SelectMessageQueueByHash does.

*--compress* zlib|lz4|zstd|none
	For bodies of 4 KiB and more. Every consumer can read zlib, the default. lz4
	and zstd need 4.9.4 or later.

*--skip-bad*
	Report bad lines, continue, and exit 4.

# SENDING OPTIONS

*-n*, *--namesrv* _HOST_:_PORT_[;...]
	The name servers. A name server that fails is skipped.

*--address-server* _URL_
	Without *-n*: an http:// page whose first line lists them.

*--producer-group* _GROUP_
	The default is *mqstore*. Do not use the group of an application that sends
	transactions: brokers would send its transaction checks to mqstore.

*--namespace* _NAME_
	Put _NAME_% before each topic and the group.

*--mode* sync|async|oneway
	*sync*, the default, waits for each reply; with *--batch*, it waits after each
	batch of messages. *async* sends many requests without waiting. *oneway* asks
	for no reply and never retries, so a lost message is not detected.

*--timeout* _TIME_
	The time for all attempts to send one message, such as 500ms or 3s (the
	default). A number of 100 or more without a unit is milliseconds.

*--retries* _N_
	The number of attempts after the first. The default is 2.

*--latency-fault*
	Avoid a slow broker for some seconds, and a failed broker until it answers a
	probe. Without this option, each attempt on an unresponsive broker takes half
	the timeout.

*--batch*
	Gather messages for up to 10 ms or 128 KiB, and send them in one request.
	They get the born time of the first. Messages with a delay, a priority or a
	lite topic are still sent singly, and a batch has only one sharding key.

*--batch-size* _N_
	At most _N_ messages in a request (1024). Implies *--batch*.

*--rate* _N_
	At most _N_ messages per second.

*--ack*
	Print a JSON line for each message once a broker has stored it: *topic*,
	*brokerName*, *queueId*, *queueOffset*, *commitLogOffset*, *msgId*,
	*offsetMsgId*, and *status* as in Java's SendStatus. The text summary is
	then left out.

*--json*
	Print the summary as one JSON object.

*-h*, *--help*
	Print the options.

# SECURITY OPTIONS

*--acl-file* _FILE_
	Sign requests with the keys in _FILE_, not those in the environment. It has the
	lines *accessKey:* _KEY_ and *secretKey:* _SECRET_, like RocketMQ's tools.yml,
	and optionally *securityToken*. You can write = instead of the colon. With ACL
	2.0 the keys are the user and the password.

*--tls*
	Use TLS to name servers and brokers. Each must present a trusted certificate
	for the address that mqstore connects to. The options below imply this one.

*--tls-ca* _FILE_
	Trust the authorities in this PEM file, not the system's.

*--tls-cert* _FILE_, *--tls-key* _FILE_
	Present a client certificate. The key may be in the certificate's file.

*--tls-insecure*
	Accept any server, such as one in RocketMQ's TLS test mode.

# ENVIRONMENT

*NAMESRV_ADDR*
	Used when neither *-n* nor *--address-server* is given.

*MQSTORE_ACCESS_KEY*, *MQSTORE_SECRET_KEY*, *MQSTORE_SECURITY_TOKEN*
	The ACL keys.

# OUTPUT

The summary counts messages.

*sent*
	Acknowledged; with *oneway*, written to a socket.

*failed*
	Sending failed. Messages that were not yet attempted are not counted.

*retried*
	Sent or failed messages that took more than one attempt.

*unknown*
	Sent or failed messages with an attempt that got no reply. A sent one may be
	stored twice. A failed one may still be stored.

*notDurable*
	Sent, but the master could not flush or replicate them in time.

*skipped*
	Bad lines.

# EXIT STATUS

*0*
	Every message was sent.

*2*
	Bad usage, a bad line, or a message that could not be sent. The error names the
	line, the attempts and the brokers, and says how many were sent.

*4*
	Done, but bad lines were skipped.

# EXAMPLES

```
echo hello | mqstore send -n ns1:9876 -t greetings --tags test
mqstore send -n 'ns1:9876;ns2:9876' --mode async --batch messages.jsonl
mqstore send -t photos --input raw --tls-ca ca.pem --acl-file tools.yml *.jpg
```

# SEE ALSO

*mqstore*(1), *mqstore-append*(1), *mqstore-replay*(1)
