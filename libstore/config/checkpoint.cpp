#include "libstore/config/checkpoint.hpp"

#include <array>

#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kFields = 6, kFieldBytes = sizeof(std::int64_t);

}  // namespace

Checkpoint read_checkpoint(const Store& store) {
  std::array<char, kFields * kFieldBytes> bytes{};
  if (const auto file = io::File::open_if_present(store.checkpoint_path(), store.read_errors()))
    file->read_at(0, bytes);
  const auto field = [&](std::size_t n) { return load_be<std::int64_t>(&bytes[n * kFieldBytes]); };
  return {field(0), field(1), field(2), {field(3)}, {field(4)}, {field(5)}};
}

std::string encode_checkpoint(const Checkpoint& checkpoint) {
  std::string bytes;
  for (const std::int64_t field : {checkpoint.log_time, checkpoint.queue_time,
                                   checkpoint.index_time, checkpoint.master_flushed.value,
                                   checkpoint.confirmed.value, checkpoint.last_dispatched.value}) {
    append_be(bytes, field);
  }
  bytes.resize(Checkpoint::kFileBytes);
  return bytes;
}

void write_checkpoint(const Store& store, const Checkpoint& checkpoint) {
  std::string bytes = encode_checkpoint(checkpoint);
  io::File file = io::File::open_for_writing(store.checkpoint_path());
  const bool is_new = file.size() < Checkpoint::kFileBytes;
  if (!is_new) bytes.resize(kFields * kFieldBytes);
  file.write_at(0, bytes);
  file.sync();
  if (is_new) io::sync_directory(store.root());
}

bool has_abort_marker(const Store& store) { return io::is_present(store.abort_path()); }

void set_abort_marker(const Store& store, bool present) {
  if (present == has_abort_marker(store)) return;
  if (present) {
    std::ignore = io::File::open_for_writing(store.abort_path());
  } else {
    io::remove_path(store.abort_path());
  }
  io::sync_directory(store.root());
}

}  // namespace mqstore
