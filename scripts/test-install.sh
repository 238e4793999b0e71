#!/usr/bin/env bash
# Run the main job from the package, the single executable, another prefix and a fresh clone
source scripts/common.sh

./dev package
need_packages git
project=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'echo "failed: $BASH_COMMAND" >&2' ERR
cp examples/demo.sh testdata/broker-4.9.8.tar.zst "$scratch"
cd "$scratch"
tar -xf "$project/testdata/broker-5.3.3-rocksdb.tar.zst"

# main_job WHAT DIRECTORY_OF_THE_PROGRAM
main_job() {
  [[ -x $2/mqstore ]]
  env -i PATH="$2:/usr/bin:/bin" bash demo.sh broker-4.9.8.tar.zst >/dev/null
  env -i "$2/mqstore" dump-cq broker-5.3.3-rocksdb/store | jq -cS . |
    cmp - <(jq -cS . broker-5.3.3-rocksdb/truth/cq.jsonl)
  echo "ok: the main job runs from $1, and so does RocksDB"
}

needed_by() { objdump -p "$@" | awk '$1 == "NEEDED" { print $2 }' | sort -u; }

# uses_own_libraries PREFIX
uses_own_libraries() {
  local loaded
  loaded=$(env -i LD_DEBUG=libs "$1/bin/mqstore" replay broker-5.3.3-rocksdb/store --dry-run 2>&1 |
    grep -o 'calling init: .*libmqstore.*')
  [[ $(grep -cF "$1/" <<<"$loaded") == 2 ]]
  echo "ok: the program loads the shared libraries that were installed with it"
}

# example_builds PREFIX
example_builds() {
  rm -rf example example-store
  cmake -S "$project/examples/count_messages" -B example -G Ninja -DCMAKE_PREFIX_PATH="$1" >/dev/null
  cmake --build example >/dev/null
  [[ $(example/count_messages example-store) == $'hello\ngreetings/0: 1' ]]
  echo "ok: the example builds with find_package"
}

dpkg-deb --extract "$project"/build/dist/*.deb deb
depends=$(dpkg-deb --field "$project"/build/dist/*.deb Depends)
mapfile -t our_libraries < <(find deb -type f -name '*.so*')
for library in $(needed_by deb/usr/bin/mqstore "${our_libraries[@]}"); do
  [[ $library != libmqstore* ]] || continue
  owner=$(dpkg-query --search "*/$library" | grep -F "/$(g++ -print-multiarch)/" | head -n 1)
  [[ $depends == *"${owner%%:*} "* ]] || { echo "the package lacks $library" >&2 && exit 1; }
done
uses_own_libraries "$PWD/deb/usr"
main_job "the package" "$PWD/deb/usr/bin"
example_builds "$PWD/deb/usr"

mkdir -p bare/store
cp "$project/build/dist/mqstore" bare/
main_job "the single executable" "$PWD/bare"
seq 3 | unshare --user --map-root-user --root=bare /mqstore append /store -t numbers >/dev/null
[[ $(bare/mqstore dump bare/store --count) == 3 ]]
unshare --user --map-root-user --root=bare /mqstore copy /store /rows --queue-store rocksdb >/dev/null
[[ -f bare/rows/consumequeue/CURRENT && $(bare/mqstore dump-cq bare/rows | wc -l) == 3 ]]
printf '\xb6\xa9\xb5\xa5' | bare/mqstore append bare/store -t gbk >/dev/null
[[ $(unshare --user --map-root-user --root=bare /mqstore dump /store -t gbk --encoding GBK \
  --format body) == 订单 ]]
bare/mqstore replay bare/store --dry-run >/dev/null
echo "ok: the single executable runs where there is no other file"

cmake --install "$project/build" --prefix "$PWD/installed" >/dev/null
mv installed moved
uses_own_libraries "$PWD/moved"
main_job "an installed tree that was moved" "$PWD/moved/bin"
read -ra flags < <(PKG_CONFIG_PATH=$(dirname "$(find moved -name mqstore.pc)") \
  pkg-config --cflags --libs mqstore mqstore_producer)
g++ -std=c++20 "$project/examples/count_messages/main.cpp" "${flags[@]}" -o by-pkg-config
printf '#include "%s"\n' moved/include/mqstore/* |
  g++ -std=c++20 -I moved/include -fsyntax-only -xc++ -
[[ -f moved/share/man/man1/mqstore-repair.1.gz && -f moved/share/man/man5/mqstore-store.5.gz ]]
zsh -n moved/share/zsh/vendor-completions/_mqstore
echo "ok: pkg-config, headers, man pages and completion are installed"

git clone --quiet "file://$project" clone
# Unoptimised, which only saves time.
(cd clone && CMAKE_BUILD_TYPE=None ./dev build >/dev/null)
main_job "a clone" "$PWD/clone/build/bin"
