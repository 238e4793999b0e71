#include "tests/damage/sample.hpp"

#include <array>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "mqstore/writer.hpp"

namespace mqstore::damage {
namespace {

void make_small_store(const Path& top, bool is_in_turn) {
  std::filesystem::create_directories(top);
  std::ofstream(top / "broker.conf") << "mappedFileSizeCommitLog=8192\n"
                                        "mappedFileSizeConsumeQueue=640\n"
                                        "maxHashSlotNum=40\nmaxIndexNum=320\n";
  std::minstd_rand chance(1);
  const std::array topics{"orders", "orders", "orderr", "audit-log"};
  const std::array<std::size_t, 6> sizes{0, 5, 40, 40, 200, 700};
  Writer writer(top / "store", {}, {.broker_conf = top / "broker.conf"});
  for (int number = 0; number < 120; ++number) {
    Message message;
    message.topic = is_in_turn ? topics[0] : topics.at(chance() % topics.size());
    message.queue_id = is_in_turn ? number % 4 : static_cast<int>(chance() % 2);
    message.body.assign(is_in_turn ? 100 : sizes.at(chance() % sizes.size()), 'b');
    message.properties["UNIQ_KEY"] = std::to_string(1'000'000 + number);
    message.sys_flag = !is_in_turn && chance() % 8 == 0 ? static_cast<int>(chance() % 4) * 4 : 0;
    writer.append(message);
  }
  writer.close();
}

/// The places that we read from the records must be those that RocketMQ gave them.
void compare_with_truth(const Sample& sample, const Path& truth) {
  std::map<std::pair<Queue, std::int64_t>, std::int64_t> ours, theirs;
  for (const auto& [queue, members] : sample.queues) {
    for (const auto& [number, place] : members) {
      ours[{queue, place.offset}] = sample.records[number].at;
    }
  }
  std::ifstream lines(truth);
  for (std::string line; std::getline(lines, line);) {
    const auto entry = nlohmann::json::parse(line);
    const Queue queue{entry.at("topic").get<std::string>(), entry.at("queueId").get<int>()};
    theirs[{queue, entry.at("queueOffset").get<std::int64_t>()}] =
        entry.at("commitLogOffset").get<std::int64_t>();
  }
  if (ours != theirs)
    throw std::runtime_error("the test reads other places than " + truth.native());
}

}  // namespace

Sample::Sample(const std::string& name) {
  const bool is_made_here = name == "in-turn" || name == "mixed";
  const Path top = is_made_here ? scratch_.path() / name : scratch_.unpack(name);
  if (is_made_here) make_small_store(top, name == "in-turn");
  store = top / "store";
  options = {.broker_conf = top / "broker.conf", .jobs = 1};
  files = read_disk();
  segments = segments_of(files);
  segment_bytes = std::ssize(*files.at(segments.begin()->second));
  is_dledger = files.contains("dledger-n0");
  records = read_log(files);
  for (std::size_t number = 0; number < records.size(); ++number) {
    for (const Place& place : records[number].places()) {
      queues[place.queue].emplace_back(number, place);
    }
  }
  if (!is_made_here) compare_with_truth(*this, top / "truth/cq.jsonl");
}

std::string_view Sample::frame_of(const RawRecord& record) const {
  if (!segment_at(record.at).starts_with("dledger")) return {};
  return {record.bytes.data() - kFrameBytes, kFrameBytes};
}

StoreOnDisk::StoreOnDisk(const StoreOptions& like)
    : store(scratch_.path() / "store"), options(like) {
  std::filesystem::create_directory(store);
  options.broker_conf = scratch_.path() / "broker.conf";
  std::filesystem::copy(like.broker_conf, options.broker_conf);
}

void StoreOnDisk::put_on_disk(const Files& wanted) {
  std::filesystem::remove_all(store / "mqstore");
  write_files(store, on_disk_, wanted);
  on_disk_ = wanted;
}

const Files& StoreOnDisk::read_disk() { return on_disk_ = read_files(store); }

}  // namespace mqstore::damage
