#pragma once

#include <memory>

#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"
#include "libstore/queue/queue_entries.hpp"

namespace mqstore {

/// A consume queue in files, or else in a database. It holds no descriptor or mapping of its own,
/// so any number can be open.
class ConsumeQueue final : public QueueEntries {
 public:
  /// An absent directory is an empty queue.
  ConsumeQueue(const io::Path& directory, QueueKind kind, std::int64_t expected_file_bytes,
               io::ReadErrors* errors = nullptr);
  /// One in a database. It has no files.
  explicit ConsumeQueue(std::shared_ptr<const QueueEntries> rows);

  /// Whether it has a file, or an end in the database.
  [[nodiscard]] bool has_storage() const { return end_slot() > 0 || !files_.members().empty(); }
  [[nodiscard]] const io::FileChain& files() const { return files_; }
  void read(std::int64_t slot, std::span<char> out) const override;
  [[nodiscard]] std::int64_t next_stored_slot(std::int64_t slot) const override;
  /// Whether one is missing between two others, or nothing shows that the first ones have expired.
  [[nodiscard]] bool seems_to_lack_files(LogOffset log_start) const;

 private:
  /// Some of the queue's bytes, from `position` on.
  struct Excerpt {
    std::int64_t position = 0;
    std::string bytes;
  };

  void keep_ends(const io::File& file, std::int64_t start, std::int64_t content_bytes);

  io::FileChain files_;
  std::shared_ptr<const QueueEntries> rows_;
  /// The first and last entries of the newest file. Most reads are of these, and each other read
  /// must open a file.
  Excerpt head_, tail_;
};

}  // namespace mqstore
