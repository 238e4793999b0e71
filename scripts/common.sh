#!/usr/bin/env bash
# Shared by the tasks of ./dev, which run from the project's root.
set -euo pipefail

# Installs those of the named Debian packages that are missing.
need_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "Not a Debian system; assuming that the equivalents of these are installed: $*" >&2
    return
  fi
  local missing=() package as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  # Two tasks may run at once, and apt fails where it should wait.
  "${as_root[@]}" flock /var/lib/apt apt-get update -qq
  "${as_root[@]}" flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
}

# configure DIRECTORY [CMAKE_OPTION...]
# MQSTORE_UNITY=OFF compiles file by file: slower from nothing, quicker after a small edit.
configure() {
  need_packages g++ cmake ninja-build pkg-config scdoc zstd python3-pytest jq zsh \
    libboost-dev libcli11-dev nlohmann-json3-dev doctest-dev librapidcheck-dev libsimdjson-dev \
    libdeflate-dev liblz4-dev libzstd-dev libfmt-dev libhowardhinnant-date-dev libre2-dev libssl-dev \
    librocksdb-dev libicu-dev openssl
  local directory=$1 generator=()
  shift
  [[ -f $directory/CMakeCache.txt ]] || generator=(-G Ninja)
  cmake -S . -B "$directory" "${generator[@]}" --log-level=WARNING -DMQSTORE_WERROR=ON \
    -DCMAKE_UNITY_BUILD="${MQSTORE_UNITY:-ON}" "$@"
}

# compile DIRECTORY [TARGET...]
compile() {
  local directory=$1
  shift
  cmake --build "$directory" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
    --target "${@:-all}"
}

build_program() {
  configure build
  compile build mqstore_cli
}

# For the tasks that source tests/interop/isolate.sh. MQSTORE may name a program that is built.
prepare_interop() {
  if [[ -z ${MQSTORE:-} ]]; then
    build_program
    export MQSTORE=$PWD/build/bin/mqstore
  fi
  prepare_rocketmq
}
