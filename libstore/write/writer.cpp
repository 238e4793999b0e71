#include "mqstore/writer.hpp"

#include "formats/properties.hpp"
#include "libstore/write/appender.hpp"

namespace mqstore {

struct Writer::State {
  State(const Path& store, const WriterOptions& options, const StoreOptions& store_options)
      : appender(store, options, store_options) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    try {
      appender.close();
    } catch (const std::exception&) {  // The store is left as after a crash, which loses nothing.
    }
  }

  Appender appender;
};

Writer::Writer(const std::filesystem::path& store, const WriterOptions& options,
               const StoreOptions& store_options)
    : state_(std::make_unique<State>(store, options, store_options)) {}
Writer::Writer(Writer&&) noexcept = default;
Writer& Writer::operator=(Writer&&) noexcept = default;
Writer::~Writer() = default;

Receipt Writer::append(const Message& message) { return append_batch({&message, 1}).front(); }

std::vector<Receipt> Writer::append_batch(std::span<const Message> messages) {
  thread_local PreparedRecords records;
  thread_local PropertyList properties;
  records.clear();
  for (const Message& message : messages) {
    records.add(draft_of(message, properties), state_->appender.rules());
  }
  std::vector<Receipt> receipts;
  const auto note = [&receipts](const RecordView& record) {
    receipts.push_back({record.queue_id(), record.queue_offset(), record.log_offset(),
                        std::string(find_property(record.properties(), property::kUniqueKey))});
  };
  Appender& appender = state_->appender;
  appender.commit(appender.append(records, {.as_one_batch = true, .on_stored = note}));
  return receipts;
}

void Writer::flush() { state_->appender.flush(); }

void Writer::close() { state_->appender.close(); }

}  // namespace mqstore
