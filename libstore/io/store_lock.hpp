#pragma once

#include <chrono>
#include <memory>
#include <set>

#include "libstore/io/file.hpp"

namespace mqstore::io {

struct LockFile;

/// Locks on single bytes of STORE/lock, held until this is destroyed. They also keep out other
/// threads. Nothing else may open that file: on an old kernel, closing it would drop the locks.
///
/// Byte 0 is the broker's. Every mqstore writer shares it, which keeps a broker out, and a failure
/// to get it can only mean a broker. The next bytes settle turns among mqstore processes.
class StoreLock {
 public:
  /// Whoever lacks one of the first two takes `journal` to use the journal.
  enum class Role { log = 1, dispatch = 2, journal = 3, copy = 4 };

  /// Throws in_use at once if a broker has the store.
  explicit StoreLock(const Path& store_root);
  StoreLock(const StoreLock&) = delete;
  ~StoreLock();

  /// Throws in_use if another mqstore still has the role after `wait`. Take `log` first.
  void acquire(Role role, std::chrono::milliseconds wait);
  [[nodiscard]] bool try_acquire(Role role);
  void release(Role role);
  [[nodiscard]] bool holds(Role role) const;
  /// Takes byte 0 as a broker does, unless another writer shares it. The file may then be removed.
  [[nodiscard]] bool try_exclude_others();

 private:
  std::shared_ptr<LockFile> file_;
  std::set<Role> held_;
};

enum class Holder {
  nobody,
  broker,
  mqstore,
  unknown,  ///< The file cannot be opened, or its file system has no locks.
};

/// Who is writing the store at this moment. Takes no lock and creates nothing.
[[nodiscard]] Holder lock_holder(const Path& store_root);

}  // namespace mqstore::io
