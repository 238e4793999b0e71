#!/usr/bin/env bash
# Check the program against real RocketMQ brokers; arguments go to pytest
source scripts/common.sh
source tests/interop/isolate.sh

if [[ -z ${MQSTORE:-} ]]; then
  build_program
  export MQSTORE=$PWD/build/bin/mqstore
fi
prepare_rocketmq
cd tests/interop
isolated /usr/bin/python3 -m pytest "$@"
