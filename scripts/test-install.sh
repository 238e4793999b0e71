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

# main_job WHAT DIRECTORY_OF_THE_PROGRAM
main_job() {
  [[ -x $2/mqstore ]]
  env -i PATH="$2:/usr/bin:/bin" bash demo.sh broker-4.9.8.tar.zst >/dev/null
  echo "ok: the main job runs from $1"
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
for library in $(objdump -p deb/usr/bin/mqstore | awk '$1 == "NEEDED" { print $2 }'); do
  owner=$(dpkg-query --search "*/$library" | grep -F ":$(dpkg --print-architecture):" | head -n 1)
  [[ $depends == *"${owner%%:*} "* ]] || { echo "the package lacks $library" >&2 && exit 1; }
done
main_job "the package" "$PWD/deb/usr/bin"
example_builds "$PWD/deb/usr"

mkdir -p bare/store
cp "$project/build/dist/mqstore" bare/
main_job "the single executable" "$PWD/bare"
seq 3 | unshare --user --map-root-user --root=bare /mqstore append /store -t numbers >/dev/null
[[ $(bare/mqstore dump bare/store --count) == 3 ]]
echo "ok: the single executable runs where there is no other file"

cmake --install "$project/build" --prefix "$PWD/installed" >/dev/null
mv installed moved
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
