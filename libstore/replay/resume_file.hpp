#pragma once

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <map>
#include <mutex>
#include <thread>

#include "formats/record.hpp"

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

using ResumePoints = std::map<QueueKey, ResumePoint>;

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

  /// From any thread.
  void record(const QueueKey& stream, ResumePoint point);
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
