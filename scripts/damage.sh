#!/usr/bin/env bash
# Damage stores at random, and judge every command: [FIRST_SEED] [COUNT]
source scripts/common.sh

build_program
export TMPDIR=/dev/shm
python3 -B tests/cli/random_damage.py "${1:-0}" $((20 * ${2:-100}))
python3 -B tests/cli/random_agreement.py "${1:-0}" "${2:-100}"
