#!/usr/bin/env bash
# Build the optimised program, build/bin/mqstore
source scripts/common.sh

build_program
