#!/usr/bin/env bash
# Build the program and show its main job
source scripts/common.sh

build_program
PATH=$PWD/build/bin:$PATH bash examples/demo.sh testdata/broker-4.9.8.tar.zst
