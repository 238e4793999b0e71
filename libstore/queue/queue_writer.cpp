#include "libstore/queue/queue_writer.hpp"

#include <algorithm>
#include <mutex>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/file_chain.hpp"

namespace mqstore {

void QueueWriter::make_directories() {
  if (has_directories_) return;
  const io::Path queue = directory_, topic = queue.parent_path(), root = topic.parent_path();
  // Queues are flushed side by side, and none may see its topic's folder before that has its owner.
  static std::mutex shared_folders;
  std::unique_lock lock(shared_folders);
  if (io::make_directory(root, io::Links::follow)) unsynced_->add_directory(root.parent_path());
  if (io::make_directory(topic)) unsynced_->add_directory(root);
  lock.unlock();
  if (io::make_directory(queue)) unsynced_->add_directory(topic);
  has_directories_ = true;
}

void QueueWriter::write_pending() {
  if (pending_.empty()) return;
  make_directories();
  std::int64_t position = pending_position_;
  for (std::string_view rest = pending_.view(); !rest.empty();) {
    const std::int64_t within = position % file_bytes_;
    const std::string_view piece = rest.substr(0, file_bytes_ - within);
    io::File file =
        io::File::open_for_writing(directory_ + '/' + io::FileChain::name_for(position - within));
    if (file.size() < file_bytes_) {
      file.resize(file_bytes_);
      unsynced_->add_directory(directory_);
    }
    file.write_at(within, piece);
    unsynced_->add_file(file.path(), std::ssize(piece));
    position += std::ssize(piece);
    rest.remove_prefix(piece.size());
  }
  pending_position_ = position;
  pending_.clear();
}

void QueueWriter::flush() {
  write_pending();
  pending_ = {};
}

}  // namespace mqstore
