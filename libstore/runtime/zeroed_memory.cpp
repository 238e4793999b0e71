#include "libstore/runtime/zeroed_memory.hpp"

#include <sys/mman.h>

#include <new>

namespace mqstore::runtime {

ZeroedMemory::ZeroedMemory(std::size_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  start_ = {start, Unmap{bytes}};
  ::madvise(start, bytes, MADV_HUGEPAGE);  // Only a hint.
}

void ZeroedMemory::Unmap::operator()(void* start) const { ::munmap(start, bytes); }

}  // namespace mqstore::runtime
