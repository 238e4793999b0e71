#include "libstore/replay/resume_file.hpp"

#include <nlohmann/json.hpp>

#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore::replay {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::int64_t kMaxFileBytes = 256 * kMiB;
constexpr std::chrono::milliseconds kSaveInterval{50};

[[noreturn]] void refuse_other_file(const std::filesystem::path& file) {
  fail(ErrorKind::bad_input, "{} is not a replay's resume file; name one, or a new file",
       file.native());
}

ResumePoints parse_resume_points(const std::filesystem::path& file, std::string_view text) {
  // The library's own conversions would round a fraction, and wrap what does not fit.
  const auto number = [&file]<typename Int>(const nlohmann::json& value, Int least) {
    const auto parsed = value.is_number() ? parse_decimal<Int>(value.dump()) : std::nullopt;
    if (!parsed || *parsed < least) refuse_other_file(file);
    return *parsed;
  };
  const auto document = nlohmann::json::parse(text);
  if (const int version = number(document.at("mqstoreResume"), 0); version != kFormatVersion) {
    fail(ErrorKind::bad_input, "{} is a resume file of version {}; this mqstore reads version {}",
         file.native(), version, kFormatVersion);
  }
  ResumePoints points;
  for (const nlohmann::json& entry : document.at("queues")) {
    // A digest is text, since tools that hold numbers as doubles would round it.
    const auto digest = parse_decimal<std::uint64_t>(entry.at("digest").get<std::string>());
    points[{entry.at("topic"), number(entry.at("queueId"), INT32_MIN)}] = {
        number(entry.at("sent"), std::int64_t{0}), digest.value_or(0)};
  }
  return points;
}

void save_resume_points(const std::filesystem::path& file, const ResumePoints& points) {
  std::string text = fmt::format(R"({{"mqstoreResume":{},"queues":[)", kFormatVersion);
  const char* separator = "";
  for (const auto& [stream, point] : points) {
    text += fmt::format("{}\n{{\"topic\":{},\"queueId\":{},\"sent\":{},\"digest\":\"{}\"}}",
                        std::exchange(separator, ","), nlohmann::json(stream.topic).dump(),
                        stream.queue_id, point.messages, point.digest);
  }
  io::replace_file(file, text + "\n]}\n", file.native() + ".mqstore-draft");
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
       "{} records other messages for topic '{}', queue {}, than are selected now, so going on "
       "could leave a gap. Use the same store and selectors, with absolute times, or a new file to "
       "start over",
       file.native(), stream.topic, stream.queue_id);
}

ResumeFile::ResumeFile(const std::filesystem::path& file, ResumePoints points)
    : file_(std::filesystem::absolute(file)), points_(std::move(points)) {
  save_resume_points(file_, points_);
  saver_ = std::thread([this] { keep_saving(); });
}

ResumeFile::~ResumeFile() { stop(); }

void ResumeFile::record(const QueueKey& stream, ResumePoint point) {
  const std::lock_guard lock(mutex_);
  points_[stream] = point;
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
    for (bool last_round = false; !last_round;) {
      std::unique_lock lock(mutex_);
      last_round = stop_asked_.wait_for(lock, kSaveInterval, [&] { return stopping_; });
      if (!std::exchange(changed_, false)) continue;
      const ResumePoints snapshot = points_;
      lock.unlock();
      save_resume_points(file_, snapshot);
    }
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace mqstore::replay
