#include "libstore/io/store_lock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <map>
#include <mutex>
#include <thread>

#include "formats/failure.hpp"

// Before Linux 3.15 a lock belongs to the process: it does not keep out other threads, and closing
// any descriptor of the file drops it. There, all users in a process share one descriptor, and
// settle their turns in memory as well.
namespace mqstore::io {

struct LockFile {
  File file;
  bool belongs_to_process = false;
  std::set<StoreLock::Role> taken;
};

namespace {

constexpr int kBrokerByte = 0;
constexpr std::string_view kFileName = "lock", kContent = "lock";
constexpr std::chrono::milliseconds kRetryPause{5};

/// Held while a lock file is opened, closed or locked.
std::mutex lock_files_mutex;
std::map<std::pair<dev_t, ino_t>, std::weak_ptr<LockFile>> files_locked_by_process;

std::pair<dev_t, ino_t> identity_of(const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return {};
  return {status.st_dev, status.st_ino};
}

std::shared_ptr<LockFile> locked_by_process(const Path& path) {
  std::erase_if(files_locked_by_process, [](const auto& one) { return one.second.expired(); });
  if (files_locked_by_process.empty()) return nullptr;
  const auto found = files_locked_by_process.find(identity_of(path));
  return found == files_locked_by_process.end() ? nullptr : found->second.lock();
}

bool is_removed(const File& file) {
  struct stat status {};
  return ::fstat(file.descriptor(), &status) == 0 && status.st_nlink == 0 &&
         identity_of(file.path()) != std::pair(status.st_dev, status.st_ino);
}

bool lacks_ofd_locks(int error) {
  return error == EINVAL || error == ENOSYS || error == EOPNOTSUPP;
}

struct flock one_byte(int byte, short type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

/// Returns an errno, or 0.
int set_lock(const LockFile& locked, int byte, short type) {
  struct flock request = one_byte(byte, type);
  const int command = locked.belongs_to_process ? F_SETLK : F_OFD_SETLK;
  return ::fcntl(locked.file.descriptor(), command, &request) == 0 ? 0 : errno;
}

bool try_lock(const LockFile& locked, int byte, short type) {
  const int error = set_lock(locked, byte, type);
  if (error != 0 && error != EAGAIN && error != EACCES) fail_with_errno("lock", locked.file.path());
  return error == 0;
}

}  // namespace

StoreLock::StoreLock(const Path& store_root) {
  const Path path = store_root / kFileName;
  const std::lock_guard guard(lock_files_mutex);
  file_ = locked_by_process(path);
  if (file_) return;
  auto opened = std::make_shared<LockFile>(LockFile{File::open_for_writing(path)});
  opened->belongs_to_process = lacks_ofd_locks(set_lock(*opened, kBrokerByte, F_RDLCK));
  if (!try_lock(*opened, kBrokerByte, F_RDLCK)) {
    fail(
        ErrorKind::in_use,
        "{} is in use: a broker holds its lock. Stop the broker, and keep it stopped until mqstore "
        "has finished",
        store_root.native());
  }
  if (is_removed(opened->file)) {
    fail(ErrorKind::in_use, "{} has just been removed by another writer; try again",
         store_root.native());
  }
  if (opened->file.size() == 0) opened->file.write_at(0, kContent);
  if (opened->belongs_to_process) files_locked_by_process[identity_of(path)] = opened;
  file_ = std::move(opened);
}

StoreLock::~StoreLock() {
  while (!held_.empty()) release(*held_.begin());
  const std::lock_guard guard(lock_files_mutex);
  file_.reset();
}

bool StoreLock::try_acquire(Role role) {
  const std::lock_guard guard(lock_files_mutex);
  if (file_->taken.contains(role)) return held_.contains(role);
  if (!try_lock(*file_, static_cast<int>(role), F_WRLCK)) return false;
  file_->taken.insert(role);
  held_.insert(role);
  return true;
}

void StoreLock::release(Role role) {
  const std::lock_guard guard(lock_files_mutex);
  if (held_.erase(role) == 0) return;
  file_->taken.erase(role);
  set_lock(*file_, static_cast<int>(role), F_UNLCK);  // Closing the file is the last resort.
}

bool StoreLock::holds(Role role) const {
  const std::lock_guard guard(lock_files_mutex);
  return held_.contains(role);
}

bool StoreLock::try_exclude_others() {
  const std::lock_guard guard(lock_files_mutex);
  return file_.use_count() == 1 && try_lock(*file_, kBrokerByte, F_WRLCK);
}

void StoreLock::acquire(Role role, std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (!try_acquire(role)) {
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(ErrorKind::in_use,
           "{} is in use: another mqstore is {}. Let it finish, or wait longer with --wait",
           file_->file.path().parent_path().native(),
           role != Role::dispatch ? "writing it"
                                  : "dispatching (while it runs, append needs --no-reput)");
    }
    std::this_thread::sleep_for(kRetryPause);
  }
}

Holder lock_holder(const Path& store_root) {
  const Path path = store_root / kFileName;
  const std::lock_guard guard(lock_files_mutex);
  if (locked_by_process(path)) return Holder::mqstore;
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  // A file that someone holds open can be opened again without the disk.
  if (descriptor < 0) return errno == EACCES || errno == EPERM ? Holder::unknown : Holder::nobody;
  struct flock probe = one_byte(kBrokerByte, F_WRLCK);
  const bool is_known =
      ::fcntl(descriptor, F_OFD_GETLK, &probe) == 0 || ::fcntl(descriptor, F_GETLK, &probe) == 0;
  ::close(descriptor);
  if (!is_known) return Holder::unknown;
  if (probe.l_type == F_UNLCK) return Holder::nobody;
  return probe.l_type == F_WRLCK ? Holder::broker : Holder::mqstore;
}

}  // namespace mqstore::io
