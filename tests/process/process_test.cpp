#include <doctest/doctest.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <fstream>
#include <set>

#include "libstore/io/directory.hpp"
#include "libstore/io/mapped_file.hpp"
#include "libstore/io/sync_set.hpp"
#include "libstore/runtime/pipeline.hpp"
#include "mqstore/writer.hpp"
#include "tests/support/scratch.hpp"

// Tests that change the state of a whole process: its signal handlers, its limits, and the kernel
// release that it sees. Each does so in a child. The parent never maps a file, so each child
// installs the library's SIGBUS handler anew.
namespace mqstore::io {
namespace {

/// What `body` returns in a child process, or minus the signal that ends it.
int in_child(const std::function<int()>& body) {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const rlimit no_core_file{};
    ::setrlimit(RLIMIT_CORE, &no_core_file);
    ::signal(SIGABRT, SIG_DFL);
    ::alarm(60);
    ::_exit([&]() noexcept { return body(); }());
  }
  int status = 0;
  REQUIRE(::waitpid(child, &status, 0) == child);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

/// Makes stacks so large that the address space has room for only `count` more threads.
void allow_threads(int count) {
  constexpr std::int64_t kStackBytes = 512 * kMiB;
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kStackBytes);
  ::pthread_setattr_default_np(&attributes);
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * ::sysconf(_SC_PAGESIZE) + (count + 1) * kStackBytes - kMiB * 16;
  const rlimit limit{bytes, bytes};
  ::setrlimit(RLIMIT_AS, &limit);
}

volatile std::sig_atomic_t signals_seen = 0;
void count_signal(int) { signals_seen = signals_seen + 1; }
void count_signal_with_info(int signal, siginfo_t*, void*) { count_signal(signal); }

File file_with_one_byte(const Path& path) {
  File file = File::open_for_writing(path);
  file.write_at(0, "x");
  return file;
}

void add_many_files(SyncSet& unsynced, const Path& directory) {
  for (int n = 0; n < 300; ++n)
    unsynced.add_file(file_with_one_byte(directory / std::to_string(n)).path());
}

}  // namespace

TEST_CASE("a SIGBUS that is not ours goes to the earlier handler, and ours stays") {
  struct sigaction earlier {};
  int expected = 2;
  SUBCASE("a plain handler") { earlier.sa_handler = count_signal; }
  SUBCASE("a handler that takes siginfo") {
    earlier.sa_sigaction = count_signal_with_info;
    earlier.sa_flags = SA_SIGINFO;
  }
  SUBCASE("ignored") {
    earlier.sa_handler = SIG_IGN;
    expected = 0;
  }
  SUBCASE("a handler for one use") {
    earlier.sa_handler = count_signal;
    earlier.sa_flags = static_cast<int>(SA_RESETHAND);
    expected = -SIGBUS;
  }
  SUBCASE("no handler") {
    earlier.sa_handler = SIG_DFL;
    expected = -SIGBUS;
  }
  const testing::Scratch scratch;
  CHECK(expected == in_child([&] {
          ::sigaction(SIGBUS, &earlier, nullptr);
          File file = file_with_one_byte(scratch.path() / "file");
          const MappedFile mapped(File::open(file.path()));
          ::raise(SIGBUS);
          ::raise(SIGBUS);
          file.resize(0);
          return mapped.bytes()[0] == 0 && mapped.has_faulted() ? signals_seen : 99;
        }));
}

TEST_CASE("a fault in another mapping ends the process, even if SIGBUS was ignored") {
  const testing::Scratch scratch;
  CHECK(-SIGBUS == in_child([&] {
    ::signal(SIGBUS, SIG_IGN);
    const MappedFile ours(file_with_one_byte(scratch.path() / "ours"));
    const File empty = File::open_for_writing(scratch.path() / "empty");
    return *static_cast<volatile char*>(
        ::mmap(nullptr, 1, PROT_READ, MAP_SHARED, empty.descriptor(), 0));
  }));
}

TEST_CASE("a writer that cannot start a thread throws, and the store can be opened again") {
  for (const int threads : {0, 1}) {
    CAPTURE(threads);
    const testing::Scratch scratch;
    const auto open = [&] {
      try {
        Writer(scratch.path(), {.segment_bytes = kMiB, .index = {10, 40}}).close();
        return 0;
      } catch (const Error& error) {
        return std::string_view(error.what()).starts_with("cannot start a thread") ? 1 : 2;
      }
    };
    CHECK(1 == in_child([&] {
            allow_threads(threads);
            return open();
          }));
    CHECK(0 == in_child(open));
  }
}

TEST_CASE("a pipeline does all its work on the threads that can start") {
  for (const int threads : {0, 1}) {
    CHECK(0 == in_child([&] {
            allow_threads(threads);
            std::atomic<int> left = 1000;
            runtime::for_each_in_parallel(left, 4, [&](std::size_t) { --left; });
            return left == 0 ? 0 : 1;
          }));
  }
}

TEST_CASE("what cannot be synced ahead for lack of a thread is synced at the end") {
  const testing::Scratch scratch;
  CHECK(1 == in_child([&] {
          allow_threads(0);
          int syncs = 0;
          set_step_observer([&](Step step, const Path&, const Path&) {
            syncs += step == Step::sync_file ? 1 : 0;
            return 0;
          });
          SyncSet unsynced;
          unsynced.add_file(file_with_one_byte(scratch.path() / "file").path(),
                            kBytesWorthSyncingAhead);
          unsynced.sync_ahead();
          unsynced.sync();
          return syncs;
        }));
}

TEST_CASE("many paths on two file systems sync each of the two once") {
  const testing::Scratch scratch;
  const auto device_of = [](const Path& path) {
    return status_of(path).value_or(FileStatus{}).device;
  };
  const Path memory = "/dev/shm";
  const Path other =
      device_of(scratch.path()) == device_of(memory) ? testing::testdata("") : memory;
  if (device_of(other) == device_of(scratch.path())) {
    MESSAGE("skipped: there is no second file system");
    return;
  }
  SyncSet unsynced;
  add_many_files(unsynced, scratch.path());
  unsynced.add_directory(other);
  std::multiset<std::uint64_t> synced;
  set_step_observer([&](Step step, const Path& path, const Path&) {
    if (step == Step::sync_file_system) synced.insert(device_of(path));
    return 0;
  });
  unsynced.sync();
  set_step_observer({});
  CHECK(synced == std::multiset{device_of(scratch.path()), device_of(other)});
}

TEST_CASE("where syncfs hides errors, a failed write among many paths is still reported") {
  constexpr int kReported = 1, kCannotPretend = 2;
  const testing::Scratch scratch;
  const int result = in_child([&] {
    if (::personality(UNAME26) < 0) return kCannotPretend;  // uname() now says Linux 2.6.
    SyncSet unsynced;
    add_many_files(unsynced, scratch.path());
    set_step_observer([](Step step, const Path& path, const Path&) {
      return step == Step::sync_file && path.filename() == "299" ? EIO : 0;
    });
    try {
      unsynced.sync();
      return 0;
    } catch (const Error&) {
      return kReported;
    }
  });
  if (result == kCannotPretend) {
    MESSAGE("skipped: this system does not allow personality(UNAME26)");
  } else {
    CHECK(result == kReported);
  }
}

}  // namespace mqstore::io
