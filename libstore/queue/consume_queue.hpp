#pragma once

#include "libstore/io/file_chain.hpp"
#include "libstore/queue/queue_entries.hpp"

namespace mqstore {

/// A consume queue in files. It holds no descriptor or mapping, so any number can be open.
class ConsumeQueue final : public QueueEntries {
 public:
  /// An absent directory is an empty queue.
  ConsumeQueue(const io::Path& directory, QueueKind kind, std::int64_t expected_file_bytes,
               io::ReadErrors* errors = nullptr);

  [[nodiscard]] const io::FileChain& files() const { return files_; }
  void read(std::int64_t slot, std::span<char> out) const override {
    files_.read(slot * entry_bytes(kind()), out);
  }
  [[nodiscard]] std::int64_t next_stored_slot(std::int64_t slot) const override;
  /// Whether one is missing between two others, or nothing shows that the first ones have expired.
  [[nodiscard]] bool seems_to_lack_files(LogOffset log_start) const;

 private:
  io::FileChain files_;
};

}  // namespace mqstore
