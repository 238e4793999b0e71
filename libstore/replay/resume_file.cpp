#include "libstore/replay/resume_file.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"

namespace mqstore::replay {
namespace {

/// The second adds notSent and target. A file that needs neither is written as the first.
constexpr int kFirstFormat = 1, kNewestFormat = 2;
constexpr std::int64_t kMaxFileBytes = 256 * kMiB;
/// A larger file is saved less often, so that saving takes a fixed share of the time.
constexpr std::chrono::milliseconds kSaveInterval{50};
constexpr std::int64_t kBytesPerSaveInterval = 256 * kKiB;

[[noreturn]] void refuse_other_file(const std::filesystem::path& file) {
  fail(ErrorKind::bad_input, "{} is not a replay's resume file; name one, or a new file",
       file.native());
}

// The library's own conversions would round a fraction, and wrap what does not fit.
template <typename Int = std::int64_t>
Int resume_number(const std::filesystem::path& file, const nlohmann::json& value, Int least = 0) {
  const auto parsed = value.is_number() ? parse_decimal<Int>(value.dump()) : std::nullopt;
  if (!parsed || *parsed < least) refuse_other_file(file);
  return *parsed;
}

TargetPlace parse_place(const std::filesystem::path& file, const nlohmann::json& entry) {
  TargetPlace place{
      .queue = {entry.at("brokerName"), resume_number<std::int32_t>(file, entry.at("queueId"))},
      .start = {resume_number(file, entry.at("start"))},
      .end = {resume_number(file, entry.at("end"))},
      .may_have_copies = entry.at("mayHaveCopies")};
  for (const nlohmann::json& mark : entry.at("marks")) {
    const QueueOffset offset{resume_number(file, mark.at(1), place.start.value)};
    if (offset > place.end) refuse_other_file(file);
    place.marks[resume_number(file, mark.at(0))] = offset;
  }
  if (entry.contains("firstForeign")) {
    place.first_foreign = QueueOffset{resume_number(file, entry["firstForeign"])};
  }
  return place;
}

std::string print_place(const TargetPlace& place) {
  nlohmann::json entry{
      {"brokerName", place.queue.broker}, {"queueId", place.queue.id},
      {"start", place.start.value},       {"end", place.end.value},
      {"marks", nlohmann::json::array()}, {"mayHaveCopies", place.may_have_copies}};
  for (const auto& [messages, offset] : place.marks) {
    entry["marks"].push_back({messages, offset.value});
  }
  if (place.first_foreign) entry["firstForeign"] = place.first_foreign->value;
  return entry.dump();
}

ResumePoints parse_resume_points(const std::filesystem::path& file, std::string_view text) {
  const auto document = nlohmann::json::parse(text);
  if (const int version = resume_number<int>(file, document.at("mqstoreResume"));
      version < kFirstFormat || version > kNewestFormat) {
    fail(ErrorKind::bad_input,
         "{} is a resume file of version {}; this mqstore reads versions {} to {}", file.native(),
         version, kFirstFormat, kNewestFormat);
  }
  ResumePoints points;
  for (const nlohmann::json& entry : document.at("queues")) {
    // A digest is text, since tools that hold numbers as doubles would round it.
    const auto digest = parse_decimal<std::uint64_t>(entry.at("digest").get<std::string>());
    StreamProgress progress{{resume_number(file, entry.at("sent")), digest.value_or(0)}};
    for (const nlohmann::json& number : entry.value("notSent", nlohmann::json::array())) {
      progress.not_sent.insert(resume_number(file, number));
    }
    if (entry.contains("target")) progress.place = parse_place(file, entry["target"]);
    points[{entry.at("topic"), resume_number<std::int32_t>(file, entry.at("queueId"), INT32_MIN)}] =
        std::move(progress);
  }
  return points;
}

std::string print_resume_points(const ResumePoints& points) {
  std::string queues;
  int version = kFirstFormat;
  for (const auto& [stream, progress] : points) {
    std::string more;
    if (!progress.not_sent.empty()) {
      more += fmt::format(",\"notSent\":[{}]", fmt::join(progress.not_sent, ","));
    }
    if (progress.place) more += ",\"target\":" + print_place(*progress.place);
    if (!more.empty()) version = kNewestFormat;
    queues +=
        fmt::format("{}\n{{\"topic\":{},\"queueId\":{},\"sent\":{},\"digest\":\"{}\"{}}}",
                    queues.empty() ? "" : ",", nlohmann::json(stream.topic).dump(), stream.queue_id,
                    progress.through.messages, progress.through.digest, more);
  }
  return fmt::format("{{\"mqstoreResume\":{},\"queues\":[{}\n]}}\n", version, queues);
}

void save_resume_text(const std::filesystem::path& file, std::string_view text) {
  io::replace_file(file, text, file.native() + ".mqstore-draft");
}

}  // namespace

void ResumePoint::advance(const RecordView& record) {
  constexpr std::uint64_t kFnvPrime = 0x100000001B3;
  ++messages;
  for (const std::int64_t part :
       {record.log_offset().value, record.store_timestamp(), std::int64_t{record.body_crc()}}) {
    digest = (digest ^ static_cast<std::uint64_t>(part)) * kFnvPrime;
  }
}

ResumePoints load_resume_points(const std::filesystem::path& file) {
  const auto text = io::read_file(file, kMaxFileBytes);
  if (!text || trim(*text).empty()) return {};
  try {
    return parse_resume_points(file, *text);
  } catch (const nlohmann::json::exception&) {
    refuse_other_file(file);
  }
}

void refuse_resume(const std::filesystem::path& file, const QueueKey& stream) {
  fail(ErrorKind::bad_input,
       "{} records other messages for topic '{}', queue {}, than are selected now, so continuing "
       "could leave a gap. Use the same store and selectors, with absolute times, or a new file to "
       "start over",
       file.native(), stream.topic, stream.queue_id);
}

ResumeFile::ResumeFile(const std::filesystem::path& file, ResumePoints points)
    : file_(io::absolute(file)), points_(std::move(points)) {
  save_resume_text(file_, print_resume_points(points_));
  saver_ = std::thread([this] { keep_saving(); });
}

ResumeFile::~ResumeFile() { stop(); }

void ResumeFile::update(const QueueKey& stream,
                        const std::function<void(StreamProgress&)>& change) {
  const std::lock_guard lock(mutex_);
  change(points_[stream]);
  changed_ = true;
}

bool ResumeFile::has_failed() {
  const std::lock_guard lock(mutex_);
  return failure_ != nullptr;
}

void ResumeFile::close() {
  stop();
  if (failure_) std::rethrow_exception(failure_);
}

void ResumeFile::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_asked_.notify_one();
  if (saver_.joinable()) saver_.join();
}

void ResumeFile::keep_saving() {
  try {
    std::chrono::milliseconds interval = kSaveInterval;
    for (bool last_round = false; !last_round;) {
      std::unique_lock lock(mutex_);
      last_round = stop_asked_.wait_for(lock, interval, [&] { return stopping_; });
      if (!std::exchange(changed_, false)) continue;
      const std::string text = print_resume_points(points_);
      lock.unlock();
      save_resume_text(file_, text);
      interval = kSaveInterval * (1 + std::ssize(text) / kBytesPerSaveInterval);
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace mqstore::replay
