#!/usr/bin/env bash
# Harm stores at random, and let real brokers judge verify and repair: [SEEDS] [--help]
source scripts/common.sh
source tests/interop/isolate.sh

prepare_interop
cd tests/interop
TMPDIR=/dev/shm isolated /usr/bin/python3 -B -m judge "$@"
