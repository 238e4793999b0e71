mqstore-rebuild-index(1)

# NAME

mqstore-rebuild-index - Rebuild the key index (IndexFile) from the CommitLog

# SYNOPSIS

*mqstore rebuild-index* _STORE_ [_options_]

# DESCRIPTION

This command builds the index under _STORE/mqstore/_, with the same bytes that a
broker would write. It then replaces _index/_, and saves undo data. This needs
disk space for two copies of the new index and one of the old; see "Undo data"
in *mqstore-repair*(1). Like every writer, it first adds missing ConsumeQueue
entries.

After a crash, a broker deletes its newest IndexFile and rebuilds only a part
of it. This command also sets the checkpoint, so that the new index is kept.

An IndexFile does not record its numbers of slots and entries. mqstore assumes
that a file of 40 + 84×S bytes has S slots, as with the default settings. For
other settings, pass the broker's configuration.

# OPTIONS

*--index-slots* _N_; *--index-entries* _N_
	New numbers of slots and entries. If you give only one, there are four entries
	per slot. Set *maxHashSlotNum* and *maxIndexNum* in the broker's configuration
	to match. The numbers are saved in _STORE/mqstore/broker.conf_.

*-c*, *--broker-conf* _FILE_; *-j*, *--jobs* _N_; *--json*; *--wait* _SECONDS_
	See *mqstore*(1). The report has *scanned*, *keys* and *files*.

# EXAMPLES

```
mqstore rebuild-index ~/store
mqstore rebuild-index ~/store -c conf/broker.conf
```

# SEE ALSO

*mqstore*(1), *mqstore-reput*(1)
