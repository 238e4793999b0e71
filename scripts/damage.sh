#!/usr/bin/env bash
# Damage stores at random, and judge repair and every command: [FIRST_SEED] [COUNT]
source scripts/common.sh

configure build
compile build mqstore_cli damage_tests
export TMPDIR=/dev/shm
count=${2:-10000}
export DAMAGE_FIRST=${1:-0}
DAMAGE_COUNT=$count build/bin/damage_tests --source-file-exclude='*replica_test.cpp'
# A case of this one has up to three stores, and three commands.
DAMAGE_COUNT=$((count / 5 + 1)) build/bin/damage_tests --source-file='*replica_test.cpp'
# A case of this one runs the program many times, on each layout.
python3 -B tests/cli/random_agreement.py "${1:-0}" $((count / 100 + 1))
