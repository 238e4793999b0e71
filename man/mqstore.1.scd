mqstore(1)

# NAME

mqstore - write, inspect, repair and replay Apache RocketMQ stores

# SYNOPSIS

*mqstore* _COMMAND_ _STORE_ [_options_]

*mqstore* *--help* | *--version*

# DESCRIPTION

_STORE_ is a broker's *storePathRootDir*. A segment is one file of its
CommitLog. Each command has its own page, such as *mqstore-dump*(1).

[[ *stat*
:[ Show an overview of the CommitLog, topics and groups
|  *dump*
:  Print all messages, or selected ones
|  *trace*
:  Show what happened to a message
|  *dump-cq*
:  Print ConsumeQueue entries
|  *query-offset*
:  Show the offset at which a consumer group would resume
|  *check-in-disk*
:  Show whether a broker would count a message as cold data
|  *offsets*
:  Show and edit consumer offsets
|  *diff*
:  Compare two replicas
|  *verify*
:  Check a store, and predict what a broker would do when it starts
|  *repair*
:  Repair a damaged store; the repair can be undone
|  *resync*
:  Make a replica follow its master, or create a new replica
|  *copy*
:  Write a new store with the same queue offsets
|  *trim*
:  Free disk space, and keep all unconsumed messages
|  *erase*
:  Remove single messages from a store
|  *append*
:  Write messages to a store
|  *reput*
:  Add missing ConsumeQueue and index entries from the CommitLog
|  *rebuild-index*
:  Rebuild the key index (IndexFile) from the CommitLog
|  *send*
:  Send messages to a cluster
|  *replay*
:  Send a store's messages to a cluster

Data goes to standard output. Warnings, errors and progress go to standard
error. *dump* and *dump-cq* print JSON Lines. The other commands print text, or
one JSON object with *--json*; later releases may add fields. In text, control
characters from a store are escaped. Tables show local time, and name the time
zone.

In bash and zsh, completion offers the topics and groups of the store that is on
the command line.

# READERS AND WRITERS

A reader is a command that only reads. It does not create, lock or change any
file. It works on a read-only mount, and while a broker is running. After a read
error, it names the file and offset, continues, and exits 4; *verify* reports an
error, and exits 1.

While a broker is running, a scan of more than 8 MiB removes from the page cache
the CommitLog pages that it has brought in. So it does not push out the pages
that the broker needs. Run it as the owner of the files or as root, because the
kernel tells no other user which pages are cached.

A writer is a command that changes the store. It takes the broker's lock. If a
broker holds the lock, it exits 3 immediately. If another mqstore holds it, it
waits. *Do not start the broker while a writer runs*: a starting broker
truncates the CommitLog before it tries the lock.

*append*, *reput* and *rebuild-index* recover from a crash, but repair nothing
else. They add missing ConsumeQueue entries. If the _abort_ file shows a crash,
they also truncate a partly written (torn) end of the CommitLog, name the lost
messages, and move back every saved position that pointed into that end. For any
other problem they exit 2, name the command that helps, and change nothing.
Examples are a bad end in a cleanly closed store, a missing or misnamed segment,
and a read error.

Before a command overwrites or removes data, it saves the data in a journal.
*mqstore repair --undo* undoes the last such change. The exceptions are *trim*
without *--move-to*, *erase --shred*, and *offsets* with *SOURCE_DATE_EPOCH*.

Every command shows the same offset range, lag and backlog for a queue. They
follow the CommitLog, even if the ConsumeQueue files lack entries.

# COMMON OPTIONS

An unset shell variable gives an empty value. An empty store, output directory
or topic is an error. So is an empty *--tls-ca*, *--tls-cert* or *--tls-key*, if
no other option turns TLS on. An empty *-c*, *--namespace*, *--cluster*,
*--resume*, *--acl-file*, *--address-server* or *--broker-version* is the same
as no such option.

*-c*, *--broker-conf* _FILE_
	The broker's configuration file. mqstore takes file sizes from the store. This
	file supplies what the store does not show: CommitLog paths, index slots, the
	size of a ConsumeQueue file if none is left, delay levels, property CRC and LMQ
	(light message queues). Settings that it lacks come from
	_STORE/mqstore/broker.conf_, then from RocketMQ's defaults. See
	*THE BROKER'S CONFIGURATION*.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8. The result is the same
	for any number.

*--json*
	Print a report as one JSON object.

*--wait* _SECONDS_
	For writers: how long to wait for another mqstore. The default is 60.

# THE BROKER'S CONFIGURATION

mqstore reads the configuration as a broker does. It warns about lines that a
broker would ignore. If a size in the configuration differs from the files, it
warns and uses the size of the files. *mqstore-verify*(1) reports how the
difference affects a broker's start.

- If Java cannot parse a number, the default applies. Examples are *4M*, and a
  number followed by a space or a comment. Only *true*, in upper or lower case,
  is true.
- A key is ignored if its case is wrong, or if it directly follows a byte order
  mark.
- Releases up to 4.5.1 spell the size keys with one p, as in
  *mapedFileSizeCommitLog*. These keys apply only if the segments have that
  size.
- The setting that moves consumer offsets to _config/lmqConsumerOffset.json_ is
  *enableLmq*, not *enableMultiDispatch*.

Writers refuse a configuration that no broker can use, such as one with a
malformed *messageDelayLevel*.

## Paths

mqstore resolves a relative path from the directory of the configuration file. A
broker resolves it from its working directory, so mqstore saves absolute paths.

If a CommitLog path is under the configured *storePathRootDir*, or under the
default _~/store_, mqstore looks for it under _STORE_. So a copy is never
confused with its original, and a configuration from Windows or from a container
works unchanged. Writers refuse a CommitLog path outside _STORE_, unless _STORE_
is that root directory.

If the configured CommitLog directories have no segment and _STORE/commitlog_
has one, readers use _STORE/commitlog_ and warn. Writers do so only if the
configuration is from another host.

# VALUES

Numbers are decimal, even with leading zeros. A _SIZE_ is bytes, or a number
with KiB, MiB, GiB or TiB. As for a JVM, 1M and 1MB are 1MiB. A _TIME_ has one
of these forms, and is local time unless it has a zone:

```
1740837909000              epoch milliseconds
1740837909                 epoch seconds: any number of 10 digits
20250301140509             also 20250301, 202503011405, or with milliseconds
2025-03-01                 a day; also today, yesterday
2025-03-01T14:05:09.250Z   also with a space, +08:00, or no seconds
2025-03-01#14:05:09:000    as for mqadmin
now   15m   2h   3d        now, or that long ago
```

*--end* includes the whole day, minute or second that it names. Other options
use the start of that period. For epoch seconds and for a date in digits, a
command prints on standard error how it has read the time. *offsets* and
*replay* print this for every time.

# LIMITS

Input that exceeds a limit is refused immediately. The error names the limit.

[[ Input line, or raw file
:[ 32 MiB
|  Stored body
:  maxMessageSize (4 MiB), and one segment
|  Body after decompression
:  64 MiB
|  Properties of a message
:  32,767 bytes
|  Topic
:  127 bytes; 255 for %RETRY% and %DLQ%
|  Queues of one topic
:  65,536
|  Nesting of a JSON body
:  512
|  broker.conf
:  1 MiB
|  A file in config/
:  256 MiB, nested 64 deep
|  Network frame
:  16 MiB

For filters, see *mqstore-dump*(1).

# EXIT STATUS

*0*
	Done. A reader whose output pipe was closed also ends with 0.

*1*
	The answer is no: not found, errors found, or the stores differ.

*2*
	The job could not be done. The message gives the cause and the remedy.

*3*
	The store is in use. Nothing was written.

*4*
	Done, but damage, unreadable bytes or bad lines were skipped. If both 1 and 4
	apply, the status is 4.

# SYSTEM

Linux 3.10 or later. Before 3.15, mqstore uses the older kind of file lock, as a
broker does. A store may be in any layer of an overlayfs. If a store's lock
cannot be tested, the store counts as in use while its _abort_ file exists.

# ENVIRONMENT

*NO_COLOR* turns colour off. *TZ* sets the local time zone. When mqstore checks
or reschedules timer messages, it assumes that the broker starts at
*MQSTORE_NOW*, in milliseconds since 1970; the default is the current time.
*SOURCE_DATE_EPOCH* makes *append* and *offsets* write the same bytes on every
run; see *mqstore-append*(1).

# SEE ALSO

*mqstore-store*(5)
