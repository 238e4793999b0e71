#!/usr/bin/env bash
# The main job, with the mqstore on PATH. The argument is testdata/broker-4.9.8.tar.zst.
set -euo pipefail

archive=$(realpath "$1")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

say() { printf '\n# %s\n' "$1"; }
show() {
  printf '$ %s\n' "$1"
  eval "$1"
}

say 'Make a store from a pipe, and read a queue.'
show 'seq 1000 | mqstore append fresh -t numbers'
show 'mqstore dump fresh -t numbers -q 0 --limit 3 --format table'
show 'mqstore dump-cq fresh -t numbers -q 0 --limit 3'

say 'Take a store that a real broker wrote, and delete its queues and index.'
tar --zstd --no-same-owner -xf "$archive" --strip-components=1
cp -a store original
show 'rm -r store/consumequeue store/index'

say "Rebuild them from the log, and compare with the broker's own."
show 'mqstore reput store -c broker.conf'
show 'diff -r store/consumequeue original/consumequeue'
show 'cmp <(cat store/index/*) <(cat original/index/*)'
say 'Queues and index are the same, byte for byte.'
