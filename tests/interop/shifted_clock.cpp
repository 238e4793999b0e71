// Preloaded, this moves a process's wall clock by the seconds in the file $SHIFTED_CLOCK: one
// native 64-bit integer, which another process may change at any time. See harness/clock.py.
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <ctime>

namespace {

const volatile std::int64_t* map_shift() {
  const char* path = std::getenv("SHIFTED_CLOCK");
  const int file = path == nullptr ? -1 : open(path, O_RDONLY | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(std::int64_t), PROT_READ, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  return static_cast<const volatile std::int64_t*>(mapped);
}

timespec now() {
  timespec result{};
  clock_gettime(CLOCK_REALTIME, &result);
  return result;
}

}  // namespace

extern "C" int clock_gettime(clockid_t clock, timespec* result) noexcept {
  static const auto real =
      reinterpret_cast<decltype(&clock_gettime)>(dlsym(RTLD_NEXT, "clock_gettime"));
  static const volatile std::int64_t* const shift = map_shift();
  const int status = real(clock, result);
  if (status == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    result->tv_sec += *shift;
  }
  return status;
}

extern "C" int gettimeofday(timeval* result, void* /*zone*/) noexcept {
  const timespec shifted = now();
  *result = {shifted.tv_sec, shifted.tv_nsec / 1000};
  return 0;
}

extern "C" time_t time(time_t* result) noexcept {
  const time_t seconds = now().tv_sec;
  if (result != nullptr) *result = seconds;
  return seconds;
}
