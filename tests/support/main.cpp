#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

int main(int argc, char** argv) {
  // The fixtures' timers would otherwise grow too old for a broker.
  ::setenv("MQSTORE_NOW", "1798320000000", 0);  // NOLINT(concurrency-mt-unsafe)
  return doctest::Context(argc, argv).run();
}
