#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "formats/record.hpp"
#include "formats/route.hpp"

namespace mqstore::replay {

/// How many messages of one stream (see replay.cpp) have been sent.
/// The digest shows a later run whether its own first messages are the same ones.
struct ResumePoint {
  std::int64_t messages = 0;
  std::uint64_t digest = 0;

  /// Takes in one message of `record`.
  void advance(const RecordView& record);
  friend bool operator==(const ResumePoint&, const ResumePoint&) = default;
};

/// Where a stream's messages lie on the target. Kept only if a group must be set past some of them.
struct TargetPlace {
  RouteQueue queue;
  QueueOffset start;  ///< The end of the queue before anything was sent.
  QueueOffset end;    ///< After the last acknowledged message.
  /// By a number of messages of the stream: the offset after them.
  std::map<std::int64_t, QueueOffset> marks;
  std::optional<QueueOffset> first_foreign;  ///< The first message known to be another producer's.
  bool may_have_copies = false;              ///< Some that were stored but not acknowledged.

  friend bool operator==(const TargetPlace&, const TargetPlace&) = default;
};

struct StreamProgress {
  ResumePoint through;
  /// Those that were left out, and that a later run must try again. The first message is 1.
  std::set<std::int64_t> not_sent;
  std::optional<TargetPlace> place;

  friend bool operator==(const StreamProgress&, const StreamProgress&) = default;
};

using ResumePoints = std::map<QueueKey, StreamProgress>;

/// Empty if the file is absent or empty. Throws bad_input if it is not a resume file that we can
/// read, so that no other file is ever replaced.
[[nodiscard]] ResumePoints load_resume_points(const std::filesystem::path& file);

/// Throws bad_input: what the file has for `stream` is not how the selection begins.
[[noreturn]] void refuse_resume(const std::filesystem::path& file, const QueueKey& stream);

/// Keeps the resume file up to date from a thread of its own, so a slow disk delays no request.
class ResumeFile {
 public:
  /// Writes the file once, to fail before anything is sent.
  ResumeFile(const std::filesystem::path& file, ResumePoints points);
  ~ResumeFile();
  ResumeFile(const ResumeFile&) = delete;
  ResumeFile& operator=(const ResumeFile&) = delete;

  /// From any thread. What one call changes is saved together.
  void update(const QueueKey& stream, const std::function<void(StreamProgress&)>& change);
  [[nodiscard]] bool has_failed();
  /// Saves what is left. Throws if any save has failed.
  void close();

 private:
  void keep_saving();
  void stop();

  std::filesystem::path file_;
  std::mutex mutex_;
  std::condition_variable stop_asked_;
  ResumePoints points_;
  bool changed_ = false, stopping_ = false;
  std::exception_ptr failure_;
  std::thread saver_;
};

}  // namespace mqstore::replay
