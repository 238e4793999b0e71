#!/usr/bin/env bash
# Measure the program against RocketMQ's Java store and the machine; see --help
source scripts/common.sh
source tests/interop/isolate.sh

build_program >&2
prepare_rocketmq
export MQSTORE=$PWD/build/bin/mqstore PYTHONPATH=$PYTHONPATH:$PWD/tests/interop
isolated /usr/bin/python3 tests/bench/bench.py "$@"
