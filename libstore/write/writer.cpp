#include "mqstore/writer.hpp"

#include <atomic>
#include <deque>

#include "formats/failure.hpp"
#include "formats/json_text.hpp"
#include "formats/properties.hpp"
#include "formats/topic_names.hpp"
#include "libstore/input/input_reader.hpp"
#include "libstore/runtime/environment.hpp"
#include "libstore/runtime/pipeline.hpp"
#include "libstore/write/appender.hpp"

namespace mqstore {
namespace {

static_assert(WriterOptions::kMaxQueues == kMaxQueues);

/// Beyond the cores, for the time that threads spend waiting for input and for the disk.
constexpr unsigned kWaitingThreads = 2;

/// One block of input on its way to the log. Aligned so that threads share no cache line.
struct alignas(128) InputLane {
  explicit InputLane(const Input& input) : parser(input) {}

  InputParser parser;
  InputBlock block;
  PreparedRecords records;
  std::vector<std::int64_t> line_of_record;
  LogOffset log_end;
  Buffer receipts;
};

void write_receipt(Buffer& out, const RecordView& record) {
  using namespace json_text;
  constexpr std::size_t kFixedRoom = 256;
  const std::string_view id = find_property(record.properties(), property::kUniqueKey);
  char* at = out.room(kFixedRoom + string_room(record.topic().size() + id.size()));
  at = put_string(put(at, "{\"topic\":"), record.topic());
  at = put_integer(put(at, ",\"queueId\":"), record.queue_id());
  at = put_integer(put(at, ",\"queueOffset\":"), record.queue_offset().value);
  at = put_integer(put(at, ",\"commitLogOffset\":"), record.log_offset().value);
  at = put_string(put(at, ",\"msgId\":"), id);
  out.keep(put(at, "}\n"));
}

void encode_block(InputLane& lane, const RecordRules& rules) {
  lane.records.clear();
  lane.line_of_record.clear();
  lane.parser.parse(lane.block, [&](const MessageDraft& draft, std::int64_t line) {
    lane.records.add(draft, rules);
    lane.line_of_record.push_back(line);
  });
}

/// Returns whether to go on with the next block.
bool append_block(InputLane& lane, Appender& appender, bool skip_bad, bool with_receipts) {
  Appender::Request request;
  request.on_refused = [&](std::size_t item, const Error& error) {
    lane.block.bad_lines.push_back({lane.line_of_record[item], error.what()});
    return skip_bad;
  };
  if (with_receipts) {
    request.on_stored = [&](const RecordView& record) { write_receipt(lane.receipts, record); };
  }
  lane.receipts.clear();
  lane.log_end = appender.append(lane.records, request);
  return skip_bad || lane.block.bad_lines.empty();
}

}  // namespace

struct Writer::State {
  State(const Path& store, const WriterOptions& options, const StoreOptions& store_options)
      : appender(store, options, store_options),
        threads(runtime::thread_count(store_options.jobs)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    try {
      appender.close();
    } catch (const std::exception&) {  // The store is left as after a crash, which loses nothing.
    }
  }

  Appender appender;
  unsigned threads;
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

// While one block waits for the disk, the next ones are written, and they then share a sync.
void Writer::append_input(const Input& input, const AppendInputOptions& options) {
  Appender& appender = state_->appender;
  RecordRules rules = appender.rules();
  rules.keep_store_time = options.keep_store_time;
  if (input.topic) appender.check_topic_type(*input.topic);
  std::atomic<bool> cancelled = false;
  InputReader reader(input,
                     [&] { return cancelled || (options.stop_asked && options.stop_asked()); });

  const unsigned threads = state_->threads + (state_->threads > 1 ? kWaitingThreads : 0);
  std::deque<InputLane> lanes;
  while (lanes.size() < runtime::Pipeline::lanes_for(threads)) lanes.emplace_back(input);
  runtime::Pipeline pipeline;
  pipeline.take = [&](unsigned i) { return reader.read_block(lanes[i].block); };
  pipeline.work = [&](unsigned i) { encode_block(lanes[i], rules); };
  pipeline.deliver = [&](unsigned i) {
    return append_block(lanes[i], appender, bool(input.on_bad_line), bool(options.on_stored));
  };
  pipeline.later_steps.emplace_back([&](unsigned i) {
    appender.commit(lanes[i].log_end);
    if (!lanes[i].receipts.empty()) options.on_stored(lanes[i].receipts.view());
    reader.finish_block(lanes[i].block);
  });
  pipeline.cancel = [&] { cancelled = true; };
  pipeline.run(threads);
  if (reader.stopped_early()) fail(ErrorKind::io, "interrupted before the end of the input");
  if (!input.topic) return;
  check_topic_name(*input.topic);
  appender.create_topic(*input.topic);
}

AppendTotals Writer::totals() const {
  return {state_->appender.records_written(), state_->appender.bytes_written()};
}

void Writer::flush() { state_->appender.flush(); }

void Writer::close() { state_->appender.close(); }

void Writer::abandon() { state_->appender.close(Appender::IfUnused::remove); }

}  // namespace mqstore
