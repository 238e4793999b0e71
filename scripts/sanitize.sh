#!/usr/bin/env bash
# Run the tests under ASan and UBSan; arguments go to ctest
source scripts/common.sh

need_packages clang libclang-rt-dev
configure build-sanitize -DCMAKE_CXX_COMPILER=clang++ -DMQSTORE_SANITIZE=ON \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only
compile build-sanitize
ctest --test-dir build-sanitize --output-on-failure --no-tests=error --parallel "$(nproc)" "$@"
