#!/usr/bin/env bash
# Sourced, after scripts/common.sh, by the tasks that run real RocketMQ.

# The harness shares the helpers of the command-line tests.
export PYTHONPATH=$PWD/tests/cli

# maven POM RELEASE ARGUMENT...
maven() {
  MAVEN_OPTS="${MAVEN_OPTS:-} -XX:TieredStopAtLevel=1 -XX:+UseSerialGC" \
    mvn --batch-mode --quiet --file "$1" -Drocketmq.version="$2" "${@:3}"
}

# Fetches each release in releases.txt and compiles our Java tools against it. Needs the network.
prepare_rocketmq() {
  need_packages openjdk-17-jdk-headless maven g++ iproute2 util-linux zstd \
    python3-pytest python3-pytest-xdist
  local project=tests/interop release stamp
  for release in $(<$project/releases.txt); do
    stamp=$project/target/$release/built
    if [[ ! -f $stamp || -n $(find $project/src $project/pom.xml -newer "$stamp") ]]; then
      echo "Building the Java tools for RocketMQ $release" >&2
      maven $project/pom.xml "$release" -Drocketmq.line="v${release%%.*}" \
        compiler:compile dependency:build-classpath
      touch "$stamp"
    fi
    if [[ $release != 4.* && $project/proxy.xml -nt $project/target/$release/proxy-classpath ]]; then
      maven $project/proxy.xml "$release" dependency:build-classpath
    fi
  done
  [[ $project/target/shifted_clock.so -nt $project/shifted_clock.cpp ]] ||
    g++ -O2 -shared -fPIC -o $project/target/shifted_clock.so $project/shifted_clock.cpp
}

# isolated COMMAND...: runs it in a new network namespace that has only loopback. No setting keeps
# a broker off the other interfaces, and its replication port takes no password. What a test
# mounts stays in there too.
isolated() {
  local as_root=()
  ((EUID == 0)) || as_root=(--user --map-root-user)
  unshare "${as_root[@]}" --net --mount sh -c 'ip link set lo up && exec "$@"' sh "$@"
}
