#include "libstore/io/bus_guard.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <mutex>

#include "formats/failure.hpp"

namespace mqstore::io {
namespace {

// A fixed table, since the handler can neither lock nor allocate.
std::array<BusGuard::Range, 4096> ranges;
struct sigaction previous_action;
std::uintptr_t system_page_bytes;

bool replace_page(char* address) {
  for (BusGuard::Range& range : ranges) {
    const char* begin = range.begin;
    if (begin == nullptr || address < begin || address >= range.end) continue;
    range.faulted = true;
    char* page = address - reinterpret_cast<std::uintptr_t>(address) % system_page_bytes;
    return ::mmap(page, system_page_bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
                  0) == page;
  }
  return false;
}

void on_bus_error(int signal, siginfo_t* info, void* context) {
  const bool from_a_fault = info->si_code > 0;
  if (from_a_fault && replace_page(static_cast<char*>(info->si_addr))) return;
  if ((previous_action.sa_flags & SA_SIGINFO) != 0) {
    previous_action.sa_sigaction(signal, info, context);
  } else {
    ::sigaction(SIGBUS, &previous_action, nullptr);
    ::raise(SIGBUS);
  }
}

void install_handler() {
  system_page_bytes = ::sysconf(_SC_PAGESIZE);
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, &previous_action);
}

BusGuard::Range* take_range() {
  for (BusGuard::Range& range : ranges) {
    if (!range.taken.exchange(true)) return &range;
  }
  fail(ErrorKind::io, "more than {} files are mapped at once; close some readers", ranges.size());
}

}  // namespace

BusGuard::BusGuard(std::string_view mapped) : range_(take_range()) {
  static std::once_flag installed;
  std::call_once(installed, install_handler);
  range_->faulted = false;
  range_->end = mapped.data() + mapped.size();
  range_->begin = mapped.data();
}

BusGuard::~BusGuard() {
  range_->begin = nullptr;
  range_->taken = false;
}

}  // namespace mqstore::io
