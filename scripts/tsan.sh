#!/usr/bin/env bash
# Run the tests of threaded code under ThreadSanitizer
source scripts/common.sh

need_packages clang libclang-rt-dev
configure build-tsan -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS=-fsanitize=thread \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only
compile build-tsan mqstore_cli unit_tests producer_tests

# Reports go to files, since some tests kill the program or accept any exit code.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
export TSAN_OPTIONS="log_path=$reports/report atexit_sleep_ms=0"

# TSan cannot start where the kernel randomises addresses with 32 bits.
run=(setarch --addr-no-randomize)
"${run[@]}" true 2>/dev/null || run=()

status=0
"${run[@]}" build-tsan/bin/unit_tests --source-file='*/overlap_test.cpp,*/writer_reader_test.cpp' ||
  status=1
"${run[@]}" ctest --test-dir build-tsan --output-on-failure --no-tests=error \
  --parallel "$(nproc)" -R '^(producer|cli\.(threads|follow|send|replay))$' || status=1
if compgen -G "$reports/report.*" >/dev/null; then
  cat "$reports"/report.* >&2
  exit 1
fi
exit $status
