#include "cli/sending/producer_library.hpp"

#include <dlfcn.h>

#include "formats/failure.hpp"
#include "mqstore/dump.hpp"

namespace mqstore::cli {

const SendingFunctions& producer_library() {
  if (mqstore_sending_functions != nullptr) return *mqstore_sending_functions();
  Dl_info store_library{};
  ::dladdr(reinterpret_cast<void*>(&dump_messages), &store_library);
  const auto path =
      std::filesystem::path(store_library.dli_fname).replace_filename(MQSTORE_PRODUCER_LIBRARY);
  void* const library = ::dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* const entry = library == nullptr ? nullptr : ::dlsym(library, "mqstore_sending_functions");
  if (entry == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the text for each thread.
    fail(ErrorKind::unsupported, "sending needs mqstore's producer library: {}", ::dlerror());
  }
  return *reinterpret_cast<decltype(&mqstore_sending_functions)>(entry)();
}

}  // namespace mqstore::cli
