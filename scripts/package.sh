#!/usr/bin/env bash
# Make a .deb and one self-contained executable, both in build/dist
source scripts/common.sh

# Debian has no static fmt or simdjson, so they are compiled from its own source packages. The
# index of those is kept here, which needs no root and leaves the system's apt as it is.
build_missing_archives() (
  mkdir -p "$1/lists/partial" "$1/cache"
  cd "$1"
  [[ -f libfmt.a && -f libsimdjson.a ]] && return
  # shellcheck disable=SC2016 # apt expands these.
  apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' 'Origin: Debian' |
    sort -u >sources.list
  local library apt=(apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list"
    -o Dir::Etc::SourceParts=- -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
    -o APT::Sandbox::User="$(id -un)")
  "${apt[@]}" update
  "${apt[@]}" source libfmt-dev libsimdjson-dev >/dev/null
  g++ -std=c++20 -O2 -DNDEBUG -c fmtlib-*/src/format.cc -o fmt.o
  g++ -std=c++20 -O2 -DNDEBUG -DSIMDJSON_THREADS_ENABLED -I simdjson-*/src -I simdjson-*/include \
    -c simdjson-*/src/simdjson.cpp -o simdjson.o
  for library in fmt simdjson; do ar rcs "lib$library.a" "$library.o"; done
)

configure build
need_packages dpkg-dev file libsnappy-dev zlib1g-dev libbz2-dev
build_missing_archives build/static
compile build mqstore_cli mqstore mqstore_producer man_pages mqstore_static

rm -rf build/dist
cpack --config build/CPackConfig.cmake -B build/dist
rm -r build/dist/_CPack_Packages
cp build/static/mqstore build/dist/
ls -sh build/dist/*
