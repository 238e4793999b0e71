#include "libstore/io/store_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <thread>

#include "formats/failure.hpp"

namespace mqstore::io {
namespace {

constexpr int kBrokerByte = 0;
constexpr std::string_view kFileName = "lock", kContent = "lock";
constexpr std::chrono::milliseconds kRetryPause{5};

struct flock one_byte(int byte, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

bool try_lock(const File& file, int byte, short type) {
  struct flock request = one_byte(byte, type);
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &request) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) fail_with_errno("lock", file.path());
  return false;
}

}  // namespace

StoreLock::StoreLock(const Path& store_root)
    : file_(File::open_for_writing(store_root / kFileName)) {
  if (!try_lock(file_, kBrokerByte, F_RDLCK)) {
    fail(
        ErrorKind::in_use,
        "{} is in use: a broker holds its lock. Stop the broker, and keep it stopped until mqstore "
        "has finished",
        store_root.native());
  }
  if (file_.size() == 0) file_.write_at(0, kContent);
}

bool StoreLock::try_acquire(Role role) { return try_lock(file_, static_cast<int>(role), F_WRLCK); }

void StoreLock::release(Role role) { try_lock(file_, static_cast<int>(role), F_UNLCK); }

void StoreLock::acquire(Role role, std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (!try_acquire(role)) {
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(ErrorKind::in_use,
           "{} is in use: another mqstore is {}. Let it finish, or wait longer with --wait",
           file_.path().parent_path().native(),
           role != Role::dispatch ? "writing it"
                                  : "dispatching (beside it, append needs --no-reput)");
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

Holder lock_holder(const Path& store_root) {
  const Path path = store_root / kFileName;
  if (::access(path.c_str(), R_OK) != 0) return Holder::nobody;
  struct flock probe = one_byte(kBrokerByte, F_WRLCK);
  if (::fcntl(File::open(path).descriptor(), F_OFD_GETLK, &probe) != 0) return Holder::nobody;
  if (probe.l_type == F_UNLCK) return Holder::nobody;
  return probe.l_type == F_WRLCK ? Holder::broker : Holder::mqstore;
}

}  // namespace mqstore::io
