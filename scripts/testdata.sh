#!/usr/bin/env bash
# Have real RocketMQ write the test stores again: DIRECTORY [NAME...]
source scripts/common.sh
source tests/interop/isolate.sh

prepare_rocketmq
isolated /usr/bin/python3 tests/interop/make_testdata.py "$@"
