#pragma once

#include <atomic>
#include <string_view>

namespace mqstore::io {

/// Keeps SIGBUS from ending the process while a range of mapped memory is read. A page that cannot
/// be had (the file shrank, a sector is bad, tmpfs has no room to show a hole) is replaced by
/// zeros, and the fault is counted. A SIGBUS anywhere else goes to the handler that was there
/// before.
class BusGuard {
 public:
  explicit BusGuard(std::string_view mapped);
  ~BusGuard();
  BusGuard(const BusGuard&) = delete;
  BusGuard& operator=(const BusGuard&) = delete;

  [[nodiscard]] bool has_faulted() const { return range_->faulted.load(std::memory_order_relaxed); }

  struct Range {
    std::atomic<const char*> begin, end;
    std::atomic<bool> faulted, taken;
  };

 private:
  Range* range_;
};

}  // namespace mqstore::io
