#include <doctest/doctest.h>

#include "tests/crash/stores.hpp"

namespace mqstore::crash {
namespace {

Action appending(FlushMode flush, bool dispatch = true) {
  return [=](Site& site) {
    site.append({.batches = {1, 3, 1, 2},
                 .queues = {{"orders", 0}, {"fresh", 1}},
                 .flush = flush,
                 .dispatch = dispatch});
  };
}

TEST_CASE("append to a new store") {
  check_all_sweeps({.run = appending(FlushMode::sync),
                    .is_marked_while_open = true,
                    .always_tried = {io::Step::sync_directory, ""}});
}

TEST_CASE("append to a closed store, sync") {
  check_all_sweeps({.prepare = make_closed_store,
                    .run = appending(FlushMode::sync),
                    .is_marked_while_open = true,
                    .always_tried = {io::Step::sync_directory, "config"}});
}

TEST_CASE("append to an expired store, async") {
  check_all_sweeps({.prepare = make_expired_store,
                    .run = appending(FlushMode::async),
                    .is_marked_while_open = true});
}

TEST_CASE("append without dispatch") {
  check_all_sweeps({.prepare = make_closed_store,
                    .run = appending(FlushMode::async, false),
                    .check_outcome = append_and_audit,
                    .is_marked_while_open = true});
}

TEST_CASE("append after an earlier crash") {
  check_all_sweeps({.prepare = make_crashed_store,
                    .run = appending(FlushMode::sync),
                    .is_marked_while_open = true});
}

TEST_CASE("append without dispatch after an earlier crash") {
  check_all_sweeps({.prepare = make_crashed_store,
                    .run = appending(FlushMode::sync, false),
                    .check_outcome = append_and_audit,
                    .is_marked_while_open = true});
}

}  // namespace
}  // namespace mqstore::crash
