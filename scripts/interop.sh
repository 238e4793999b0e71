#!/usr/bin/env bash
# Check the program against real RocketMQ brokers; arguments go to pytest
source scripts/common.sh
source tests/interop/isolate.sh

prepare_interop
cd tests/interop
isolated /usr/bin/python3 -m pytest "$@"
