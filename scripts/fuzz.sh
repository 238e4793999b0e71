#!/usr/bin/env bash
# Fuzz each decoder under ASan and UBSan: [SECONDS each, default 120] [TARGET...]
source scripts/common.sh

seconds=${1:-120}
names=("${@:2}")
if [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: ./dev fuzz [SECONDS [TARGET...]], with targets named as in tests/fuzz/inputs/" >&2
  exit 2
fi
((${#names[@]})) || mapfile -t names < <(ls tests/fuzz/inputs)

need_packages clang libclang-rt-dev
configure build-fuzz -DCMAKE_CXX_COMPILER=clang++ -DMQSTORE_FUZZ=ON -DMQSTORE_SANITIZE=ON \
  -DCMAKE_BUILD_TYPE=Debug -DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only
compile build-fuzz "${names[@]/%/_fuzz}"

failed=0
for name in "${names[@]}"; do
  work=build-fuzz/runs/$name
  mkdir -p "$work/corpus"
  # Targets that read files get a new one for every input, so those are kept in memory.
  if TMPDIR=/dev/shm nice -n 19 "build-fuzz/bin/${name}_fuzz" -max_total_time="$seconds" \
    -timeout=60 -artifact_prefix="$work/" "$work/corpus" "tests/fuzz/inputs/$name" 2>"$work/log"; then
    echo "$name: $(tail -n 1 "$work/log")"
  else
    echo "$name: FAILED; see $work/log, and once it is fixed keep the input in tests/fuzz/inputs/$name/"
    failed=1
  fi
done
exit "$failed"
