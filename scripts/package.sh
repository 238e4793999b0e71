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

# ICU's data has 30 MB, most of it for languages. The executable gets only the character sets.
build_charset_archive() (
  cd "$1"
  [[ -f libicucharsets.a ]] && return
  local name
  name=icudt$(pkg-config --modversion icu-uc | cut -d. -f1)
  ar p "$(g++ -print-file-name=libicudata.a)" >icudata.o
  objcopy -O binary --only-section=.rodata icudata.o "${name}l.dat"
  icupkg -l "${name}l.dat" | grep -v '\.cnv$\|^cnvalias\.icu$' >unused.txt
  icupkg -r unused.txt "${name}l.dat"
  /usr/sbin/genccode -a gcc -e "$name" -f icucharsets "${name}l.dat" >/dev/null
  gcc -c icucharsets.[sS]
  ar rcs libicucharsets.a icucharsets.o
)

configure build
need_packages dpkg-dev file libsnappy-dev zlib1g-dev libbz2-dev icu-devtools
build_missing_archives build/static
build_charset_archive build/static
compile build mqstore_cli mqstore mqstore_producer man_pages mqstore_static

rm -rf build/dist
cpack --config build/CPackConfig.cmake -B build/dist
rm -r build/dist/_CPack_Packages
cp build/static/mqstore build/dist/
ls -sh build/dist/*
