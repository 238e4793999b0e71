#include "cli/commands/append_run.hpp"

#include "cli/framework/interrupt.hpp"
#include "formats/failure.hpp"
#include "formats/json_text.hpp"
#include "formats/properties.hpp"
#include "libstore/runtime/pipeline.hpp"

namespace mqstore::cli {
namespace {

/// Beyond the cores, for the time that threads spend waiting for input and for the disk.
constexpr unsigned kWaitingThreads = 2;

void add_acknowledgement(Buffer& out, const RecordView& record) {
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

}  // namespace

void AppendRun::run(unsigned threads) {
  if (threads > 1) threads += kWaitingThreads;
  std::deque<Lane> lanes;
  while (lanes.size() < runtime::Pipeline::lanes_for(threads)) lanes.emplace_back(input_);
  const runtime::Pipeline pipeline{
      .take = [&](unsigned lane) { return reader_.next(lanes[lane].block); },
      .work = [&](unsigned lane) { prepare(lanes[lane]); },
      .deliver = [&](unsigned lane) { return append(lanes[lane]); },
      .conclude = [&](unsigned lane) { acknowledge(lanes[lane]); },
      .cancel = wake_waiters};
  pipeline.run(threads);
  // An interrupt is how an endless pipe ends, but it leaves a file half done.
  if (reader_.was_cut_off() && bytes_done_ < reader_.total_bytes()) {
    fail(ErrorKind::io, "interrupted before the end of the input");
  }
}

void AppendRun::prepare(Lane& lane) const {
  lane.records.clear();
  lane.line_of_record.clear();
  lane.parsed = lane.parser.parse(lane.block, [&](const MessageDraft& draft, std::int64_t line) {
    lane.records.add(draft, rules_);
    lane.line_of_record.push_back(line);
  });
}

bool AppendRun::append(Lane& lane) {
  Appender::Request request;
  request.on_refused = [&](std::size_t item, const Error& error) {
    lane.parsed.bad_lines.push_back({lane.line_of_record[item], error.what()});
    return input_.skip_bad;
  };
  if (acknowledge_) {
    request.on_stored = [&](const RecordView& record) {
      add_acknowledgement(lane.acknowledgements, record);
    };
  }
  lane.acknowledgements.clear();
  lane.log_end = appender_.append(lane.records, request);
  return input_.skip_bad || lane.parsed.bad_lines.empty();
}

void AppendRun::acknowledge(Lane& lane) {
  appender_.commit(lane.log_end);
  if (!lane.acknowledgements.empty()) {
    console_.print(lane.acknowledgements.view());
    console_.flush();
  }
  bad_lines_.add(lane.block, std::move(lane.parsed));
  bytes_done_ += std::ssize(lane.block.bytes.view());
  console_.progress(bytes_done_, reader_.total_bytes());
}

}  // namespace mqstore::cli
