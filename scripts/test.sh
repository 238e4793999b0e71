#!/usr/bin/env bash
# Build everything and run the tests; arguments go to ctest
source scripts/common.sh

configure build
compile build
ctest --test-dir build --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
