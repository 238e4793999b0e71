mqstore(1)

# NAME

mqstore - write, inspect, repair and replay Apache RocketMQ stores

# SYNOPSIS

*mqstore* _COMMAND_ _STORE_ [_options_]

*mqstore* *--help* | *--version*

# DESCRIPTION

_STORE_ is a broker's *storePathRootDir*. Each command has a page of its own,
such as *mqstore-dump*(1).

[[ *stat*
:[ An overview: log, topics, groups
|  *dump*
:  Print messages, chosen in any way
|  *trace*
:  Say what became of a message
|  *dump-cq*
:  Print consume queue entries
|  *query-offset*
:  Say where a group would resume
|  *check-in-disk*
:  Say whether a message is cold
|  *offsets*
:  Show and edit consumer offsets
|  *diff*
:  Compare two replicas
|  *verify*
:  Check a store, and predict a broker's start
|  *repair*
:  Mend a store, reversibly
|  *resync*
:  Make a replica follow its master, or seed one
|  *copy*
:  Write a new store with the same queue offsets
|  *trim*
:  Free disk space, and keep every backlog
|  *erase*
:  Take single messages out
|  *append*
:  Write messages to a store
|  *reput*
:  Bring queues and index level with the log
|  *rebuild-index*
:  Make the key index anew
|  *send*
:  Send messages to a cluster
|  *replay*
:  Send a store's messages to a cluster

Data goes to standard output, and warnings, errors and progress to standard
error. *dump* and *dump-cq* print JSON Lines. The others print text for people,
or one JSON object with *--json*; later releases may add fields. In text,
control characters from a store are escaped.

# READERS AND WRITERS

Commands that read create, lock and change nothing. They work on a read-only
mount and beside a running broker. Where the disk fails to read a file, they name
the file and offset, go on, and exit 4; *verify* reports an error, and exits 1.

Commands that write take the broker's lock. They exit 3 at once if a broker
holds it, and wait for another mqstore. *Keep the broker stopped meanwhile*: a
starting broker cuts the log before it tries the lock.

*append*, *reput* and *rebuild-index* finish a crash, and nothing more. They
catch up queues that lag. If the _abort_ file shows a crash, they also cut the
end of the log that the crash tore, name the messages that were lost, and pull
back every position that pointed into it. At anything else (a bad end on a
cleanly closed store, a missing or misnamed segment, a read error) they exit 2,
name the command that helps, and change nothing.

Whatever a command overwrites or removes is first saved in a journal, and
*mqstore repair --undo* takes the last such change back.

Every command gives the same range, lag and backlog for a queue: those that the
log calls for, even where the queue's files lack entries.

# COMMON OPTIONS

*-c*, *--broker-conf* _FILE_
	The broker's conf. Sizes come from the store's files; the conf supplies what
	they cannot tell: log paths, index slots, the size of a queue file when none
	is left, delay levels, property CRC and light queues. What it leaves open
	comes from _STORE/mqstore/broker.conf_, then from RocketMQ's defaults.
	See *THE BROKER'S CONF*.

*-j*, *--jobs* _N_
	Threads to use. The default is one per core, up to 8. The result is the same
	for any number.

*--json*
	Print a report as one JSON object.

*--wait* _SECONDS_
	For writers: how long to wait for another mqstore. The default is 60.

# THE BROKER'S CONF

The conf is read as a broker reads it. Commands warn about what a broker would
ignore, and about sizes that the files do not have; they follow the files.
*mqstore-verify*(1) says what the difference does to a start.

- A number that Java cannot parse leaves the default: *4M*, or a number with a
  blank or a comment after it. Only *true*, in any case, is true.
- A key in the wrong case, or directly after a byte order mark, is ignored.
- The size keys with one p, such as *mapedFileSizeCommitLog*, are those of
  releases up to 4.5.1. They count only if the segments have the size that they
  give.
- *enableLmq*, and not *enableMultiDispatch*, moves the groups' progress to
  _config/lmqConsumerOffset.json_.

Writers refuse a conf that no broker can use, such as one with a malformed
*messageDelayLevel*.

## Paths

Relative paths are relative to the file. A broker starts them at its working
directory, so the conf that mqstore saves has absolute ones.

A log path under the conf's *storePathRootDir*, or under its default _~/store_,
is looked for under _STORE_. So a copy is never taken for its original, and a
conf from Windows or from a container works as it is. Writers refuse a log path
outside _STORE_ unless _STORE_ is that root.

If the conf's log directories hold no segment and _STORE/commitlog_ does, readers
take that, with a warning. Writers do so only if the conf is from another host.

# VALUES

Numbers are decimal, even with leading zeros. A _SIZE_ is bytes, or a number
with KiB, MiB, GiB or TiB. As for a JVM, 1M and 1MB are 1MiB. A _TIME_ is one of these, and local unless it has a
zone:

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
take its start. A command says on standard error how it has read epoch seconds
or a date in digits; *offsets* and *replay* say so for every time.

# LIMITS

Input past a limit is refused at once, with a message that names it.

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
	Done, but damage, unreadable bytes or bad lines were skipped. This wins over 1.

# SYSTEM

Linux 3.10 or later. Before 3.15, mqstore uses the older kind of file lock, as a
broker does. A store may lie in any layer of an overlayfs. If a store's lock
cannot be tested, the store counts as in use while its _abort_ file is there.

# ENVIRONMENT

*NO_COLOR* turns colour off. *TZ* sets local time. *MQSTORE_NOW* is the time, in
milliseconds since 1970, at which a broker is taken to start when timers are
checked or scheduled again. The default is the present. *SOURCE_DATE_EPOCH* makes
*append* and *offsets* write the same bytes on every run; see *mqstore-append*(1).

# SEE ALSO

*mqstore-store*(5)
