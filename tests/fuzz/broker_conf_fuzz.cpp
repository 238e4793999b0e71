#include <algorithm>

#include "libstore/layout/settings.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace mqstore::fuzz {

/// The input as a broker.conf, which is then saved as a new store would save it.
void test_one(std::string_view input) {
  std::filesystem::remove(store_root() / "mqstore/broker.conf");
  const auto conf = put_file("broker.conf", input);
  Settings given, saved;
  if (!accepts([&] { given = load_settings(store_root(), conf); })) return;

  put_file("mqstore/broker.conf", print_settings(store_root(), given));
  require(accepts([&] { saved = load_settings(store_root(), {}); }), "saved settings load");
  require(saved.segment_bytes == given.segment_bytes &&
              saved.queue_file_bytes == given.queue_file_bytes &&
              saved.batch_queue_file_bytes == given.batch_queue_file_bytes &&
              saved.index_slots == given.index_slots && saved.index_entries == given.index_entries,
          "sizes survive saving");
  require(saved.delays_ms == given.delays_ms, "delay levels survive saving");
  // Outside ASCII a path has several readings, and only the directories can tell which is meant.
  const bool is_ascii = input.find("\\u") == std::string_view::npos &&
                        std::all_of(input.begin(), input.end(),
                                    [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  require(given.foreign_log_path || !is_ascii || saved.log_directories == given.log_directories,
          "log paths survive saving");
}

}  // namespace mqstore::fuzz
