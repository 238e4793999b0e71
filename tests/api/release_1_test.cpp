// A program written for release 1.0. It must go on compiling and passing as it stands, so add no
// newer API here. tests/cli/test_library.py checks the fields of the structs.

#include <doctest/doctest.h>

#include <fstream>

#include "mqstore/check.hpp"
#include "mqstore/compare.hpp"
#include "mqstore/error.hpp"
#include "mqstore/export.hpp"
#include "mqstore/message.hpp"
#include "mqstore/offsets.hpp"
#include "mqstore/position.hpp"
#include "mqstore/producer.hpp"
#include "mqstore/reader.hpp"
#include "mqstore/reput.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"
#include "mqstore/summary.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

namespace release_1 {
namespace {

using namespace mqstore;
namespace fs = std::filesystem;

template <typename Call>
std::optional<ErrorKind> kind_thrown_by(Call call) {
  try {
    call();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

/// A closed store with the bodies "one", "two" and "three" in one queue, and no index or queue
/// files unless it is to `dispatch`.
struct SmallStore {
  explicit SmallStore(bool dispatch = true) {
    Writer opened(path,
                  {.flush = FlushMode::sync,
                   .dispatch = dispatch,
                   .queues = 1,
                   .segment_bytes = 65536,
                   .queue_file_entries = 10,
                   .index = {.slots = 20, .entries = 80}},
                  options);
    Writer writer = std::move(opened);
    receipts = writer.append_batch(std::vector<Message>{{"orders", "one"}, {"orders", "two"}});
    receipts.push_back(
        writer.append({.topic = "orders", .body = "three", .properties = {{"KEYS", "k3"}}}));
    writer.flush();
    writer.close();
  }

  testing::Scratch scratch;
  fs::path path = scratch.path() / "store";
  StoreOptions options{.jobs = 1};
  QueueKey queue{"orders", 0};
  std::vector<Receipt> receipts;
};

}  // namespace

TEST_CASE("release 1: positions") {
  CHECK(LogOffset{5} + 2 == LogOffset{7});
  CHECK(LogOffset{5} - 2 < LogOffset{4});
  CHECK(QueueOffset{5} - QueueOffset{2} == 3);
  CHECK(QueueKey{"a", 9} < QueueKey{"b", 0});
}

TEST_CASE_FIXTURE(SmallStore, "release 1: Writer and Reader") {
  Reader opened(path, options);
  const Reader reader = std::move(opened);
  CHECK(reader.queues() == std::vector{queue});
  CHECK(reader.range(queue).max == QueueOffset{3});
  CHECK(reader.read_at(receipts[1].log_offset).value_or(StoredMessage{}).body == "two");
  CHECK(reader.offset_at_time(queue, 0) == QueueOffset{0});
  CHECK(reader.pull(queue, {0}).messages.size() == 3);
  const PullResult pulled = reader.pull(queue, {1}, 1);
  CHECK(pulled.status == PullStatus::found);
  CHECK(pulled.next_offset == receipts[2].queue_offset);

  std::string bodies;
  const Reader::Visit visit = [&](const SelectedMessage& message) {
    bodies += message.body + ' ';
    return true;
  };
  const SelectionSummary selected = reader.select({.key = "k3"}, visit);
  CHECK(selected.messages == 1);
  CHECK(reader.follow({.topic = "orders"}, visit, [] { return false; }).messages == 3);
  CHECK(bodies == "three one two three ");
  CHECK(kind_thrown_by([&] { Reader{scratch.path()}; }) == ErrorKind::not_a_store);
}

TEST_CASE("release 1: reput and rebuild_index") {
  const SmallStore store(false);
  CHECK(reput(store.path, {.dry_run = true}, store.options).dispatched == 3);
  CHECK(reput(store.path).dispatched == 3);
  CHECK(reput(store.path).dispatched == 0);
  CHECK(rebuild_index(store.path, {.slots = 10}, store.options).keys == 4);
  CHECK(rebuild_index(store.path).files == 1);
}

TEST_CASE_FIXTURE(SmallStore, "release 1: offsets, summary and usage") {
  OffsetEdit edit{.kind = OffsetEdit::Kind::set, .filter = {"billing", "orders"}, .offset = {1}};
  CHECK(edit_offsets(path, edit).at(0).after == QueueOffset{1});
  CHECK(read_offsets(path).empty());
  edit.execute = true;
  edit_offsets(path, edit, options);
  CHECK(read_offsets(path, {.group = "billing"}, options).at(0).lag == 2);
  CHECK(Reader(path).committed_offset("billing", queue) == QueueOffset{1});

  CHECK(summarize(path).state == StoreSummary::State::clean);
  CHECK(summarize(path, options).queues.at(0).messages == 3);
  CHECK(measure_usage(path, {}).shares.at(0).name == "orders");
  CHECK(measure_usage(path, {.by = UsageQuery::By::queue}, options).shares.at(0).messages == 3);
}

TEST_CASE_FIXTURE(SmallStore, "release 1: verify, repair, undo and compare") {
  CHECK(verify(path).ok());
  CHECK(compare_stores(path, path).identical());
  {
    std::fstream segment(path / "commitlog/00000000000000000000");
    segment.seekp(receipts[1].log_offset.value);
    segment << std::string(receipts[2].log_offset - receipts[1].log_offset, '?');
  }
  const VerifyReport report = verify(path, "4.9.8", options);
  CHECK_FALSE(report.ok());
  CHECK(report.findings.at(0).severity == Severity::error);
  CHECK(report.lost.at(0).first == QueueOffset{1});
  CHECK(plan_repair(path).lost.size() == 1);
  CHECK_FALSE(plan_repair(path, {.holes = Holes::repeat}, options).actions.empty());

  const fs::path copy = scratch.path() / "copy";
  CHECK(repair_copy(path, copy).lost.size() == 1);
  CHECK(verify(copy).ok());
  const Comparison comparison = compare_stores(path, copy, 1, options);
  CHECK(comparison.overlap());
  CHECK(comparison.a.damaged_places == 1);
  CHECK(comparison.trust() != Comparison::Trust::neither);

  const RepairReport repaired = repair(path);
  CHECK(verify(path).ok());
  CHECK(undo_repair(path).size() == repaired.actions.size());
  CHECK_FALSE(verify(path).ok());
  CHECK(kind_thrown_by([&] { undo_repair(path, options); }) == ErrorKind::bad_input);
}

// Sending itself is tested in tests/producer/. Nothing here makes a connection.
TEST_CASE("release 1: Producer") {
  const ProducerOptions options{.client = {.name_servers = "127.0.0.1:1", .instance_name = "one"},
                                .group = "release_1"};
  CHECK(options.client != ClientOptions{});
  CHECK(options.client.credentials == Credentials{});
  CHECK(options.client.tls == TlsOptions{});
  Producer producer(options);
  CHECK(producer.state() == Producer::State::created);
  producer.start();
  CHECK(producer.client_id().ends_with("@one"));

  const Message bad{"no/topic", "body"};
  const Destination to{.key = "k"};
  const Producer::Callback done = [](const SendResult&) { FAIL_CHECK("it was not refused"); };
  CHECK(kind_thrown_by([&] { return producer.queues(bad.topic); }) == ErrorKind::bad_input);
  CHECK(kind_thrown_by([&] { producer.send(bad); }) == ErrorKind::bad_input);
  CHECK(kind_thrown_by([&] { producer.send_async(bad, done, to); }) == ErrorKind::bad_input);
  CHECK(kind_thrown_by([&] { producer.send_oneway(bad); }) == ErrorKind::bad_input);
  CHECK(kind_thrown_by([&] { producer.send_batch({bad, bad}, to); }) == ErrorKind::bad_input);
  producer.flush();
  producer.shutdown();
  CHECK(producer.state() == Producer::State::shut_down);

  const SendError error({.tries = 2, .error = "refused"});
  CHECK(error.kind() == ErrorKind::send_failed);
  CHECK(error.result().tries == 2);
}

}  // namespace release_1
