mqstore-rebuild-index(1)

# NAME

mqstore-rebuild-index - make the key index anew from the log

# SYNOPSIS

*mqstore rebuild-index* _STORE_ [_options_]

# DESCRIPTION

Builds the index under _STORE/mqstore/_, with the bytes that a broker would
write, and then replaces _index/_ through the journal. That takes room for two
copies of the new index and one of the old; see *mqstore-repair*(1), under "Undo
data". Like every writer, it first catches up queues that lag.

After a crash, a broker deletes its newest index file and rebuilds only a part
of it. This command also sets the checkpoint, so that the new index is kept.

An index file does not record its shape. One of 40 + 84×S bytes is taken to have
S slots, as by default; for any other, pass the broker's conf.

# OPTIONS

*--index-slots* _N_; *--index-entries* _N_
	A new shape. Given only one, there are four entries to a slot. Set
	*maxHashSlotNum* and *maxIndexNum* in the broker's conf to match. The shape
	is saved in _STORE/mqstore/broker.conf_.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The report has *scanned*, *keys* and *files*.

# EXAMPLES

```
mqstore rebuild-index ~/store
mqstore rebuild-index ~/store -c conf/broker.conf
```

# SEE ALSO

*mqstore*(1), *mqstore-reput*(1)
