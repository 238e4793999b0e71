#include "libstore/search/search_pass.hpp"

#include <algorithm>
#include <utility>

#include "formats/invariant.hpp"
#include "libstore/log/record_reader.hpp"
#include "libstore/pending/pending.hpp"
#include "libstore/runtime/pipeline.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

constexpr std::size_t kFetchedPerChunk = 512;
/// A MiB of compressed records can make a GiB of output.
constexpr std::size_t kFullChunkBytes = 8 * kMiB;

}  // namespace

void DamageReport::add(const Damage& damage) {
  // One place may be entered at several records, but it always ends at the same one.
  if (ends_.insert(damage.end).second) {
    log_.store().warn(describe(damage, log_));
  }
}

SearchPass::SearchPass(Context context, Output output, std::int64_t skip, std::int64_t limit)
    : context_(context),
      output_(std::move(output)),
      to_skip_(skip),
      limit_(limit),
      most_needed_(static_cast<std::size_t>(skip) + static_cast<std::size_t>(limit)),
      whole_{context.log.start(), context.log.end_of_content()} {}

LogOffset SearchPass::scan(LogRange range) {
  if (!wants_more() || range.from >= range.until) return range.from;
  const auto read_chunk = [this](Scanner& scanner, Chunk& chunk) {
    reset(chunk);
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      if (step == Scanner::Step::record) {
        examine(scanner.record(), chunk);
      } else {
        chunk.problems.push_back(
            {Problem::Kind::damage, chunk.match_ends.size(), scanner.damage()});
      }
    }
    chunk.reached = scanner.position();
  };
  return parallel_scan<Chunk>(
      context_.log, range, read_chunk, [this](Chunk& chunk) { return deliver(chunk); },
      Progress::quiet);
}

void SearchPass::fetch(std::span<const LogOffset> offsets) {
  if (!wants_more() || offsets.empty()) return;
  assert_that(std::is_sorted(offsets.begin(), offsets.end()), "records are fetched in log order");
  struct alignas(128) Lane {  // Threads must not share a cache line.
    std::span<const LogOffset> offsets;
    Chunk chunk;
  };
  const unsigned threads =
      offsets.size() > kFetchedPerChunk ? context_.log.store().thread_count() : 1;
  std::vector<Lane> lanes(runtime::Pipeline::lanes_for(threads));
  runtime::Pipeline pipeline;
  pipeline.take = [&](unsigned lane) {
    lanes[lane].offsets = offsets.first(std::min(offsets.size(), kFetchedPerChunk));
    offsets = offsets.subspan(lanes[lane].offsets.size());
    return !lanes[lane].offsets.empty();
  };
  pipeline.work = [&](unsigned lane) { read(lanes[lane].offsets, lanes[lane].chunk); };
  pipeline.deliver = [&](unsigned lane) { return deliver(lanes[lane].chunk); };
  pipeline.run(threads);
}

void SearchPass::reset(Chunk& chunk) const {
  if (!chunk.format) chunk.format = output_.format;
  chunk.bytes.clear();
  chunk.match_ends.clear();
  chunk.problems.clear();
  chunk.deferred.clear();
}

void SearchPass::read(std::span<const LogOffset> offsets, Chunk& chunk) const {
  reset(chunk);
  RecordReader records(context_.log);
  LogOffset damaged_until;
  for (const LogOffset offset : offsets) {
    if (const RecordView* record = records.at(offset)) {
      examine(*record, chunk);
    } else if (offset >= damaged_until) {
      Scanner scanner(context_.log, frame_start(context_.log, offset), offset + 1);
      if (scanner.next() != Scanner::Step::damage) continue;
      chunk.problems.push_back({Problem::Kind::damage, chunk.match_ends.size(), scanner.damage()});
      damaged_until = scanner.damage().end;
    }
  }
  records.confirm();
  chunk.reached = offsets.back();
}

void SearchPass::examine(const RecordView& record, Chunk& chunk) const {
  if (chunk.match_ends.size() >= most_needed_) return;
  const auto pending = context_.pending != nullptr ? context_.pending->find(record) : std::nullopt;
  if ((context_.pending != nullptr && !pending) || !context_.matcher.test_position(record, pending))
    return;
  if (chunk.bytes.size() >= kFullChunkBytes) {
    chunk.deferred.push_back(record.log_offset());
  } else if (context_.selection.unpack && (record.sys_flag() & sys_flag::kInnerBatch) != 0) {
    unpack(Match(record, pending, chunk.scratch), chunk);
  } else {
    test_and_format(Match(record, pending, chunk.scratch), chunk);
  }
}

void SearchPass::unpack(const Match& batch, Chunk& chunk) const {
  try {
    for_each_member_record(batch.record(), batch.body(), [&](const RecordView& member) {
      if (!context_.matcher.test_position(member, std::nullopt)) return;
      test_and_format(Match(member, batch.pending(), chunk.scratch), chunk);
    });
  } catch (const Error& error) {
    if (batch.body_problem().empty()) note_bad_body(batch.record(), error.what(), chunk);
    test_and_format(batch, chunk);
  }
}

void SearchPass::test_and_format(const Match& match, Chunk& chunk) const {
  const Verdict verdict = context_.matcher.test_content(match);
  if (verdict == Verdict::yes && chunk.format) chunk.format(match, chunk.bytes);
  if (!match.body_problem().empty()) note_bad_body(match.record(), match.body_problem(), chunk);
  if (verdict == Verdict::error) {
    chunk.problems.push_back({Problem::Kind::filter_error, chunk.match_ends.size()});
  }
  if (verdict == Verdict::yes) chunk.match_ends.push_back(chunk.bytes.size());
}

void SearchPass::note_bad_body(const RecordView& record, std::string_view reason, Chunk& chunk) {
  chunk.problems.push_back(
      {Problem::Kind::bad_body, chunk.match_ends.size(), {}, describe_bad_body(record, reason)});
}

bool SearchPass::deliver(Chunk& chunk) {
  if (chunk.reached > whole_.from) {
    context_.log.store().report_progress(chunk.reached - whole_.from, whole_.until - whole_.from);
  }
  for (deliver_matches(chunk); !chunk.deferred.empty() && wants_more(); deliver_matches(chunk)) {
    read(std::exchange(chunk.deferred, {}), chunk);
  }
  return wants_more();
}

void SearchPass::deliver_matches(const Chunk& chunk) {
  const std::int64_t first = std::min(to_skip_, std::ssize(chunk.match_ends));
  const std::int64_t taken =
      std::min(std::ssize(chunk.match_ends) - first, limit_ - summary_.messages);
  const std::int64_t skipping = to_skip_;
  to_skip_ -= first;
  summary_.messages += taken;
  for (const Problem& problem : chunk.problems) {
    const auto place = static_cast<std::int64_t>(problem.matches_before);
    if (place >= skipping && (place < first + taken || wants_more())) count(problem);
  }
  if (taken == 0 || !output_.deliver) return;
  const std::size_t begin = first == 0 ? 0 : chunk.match_ends[first - 1];
  const std::size_t end = chunk.match_ends[first + taken - 1];
  if (!output_.deliver(chunk.bytes.view().substr(begin, end - begin))) limit_ = summary_.messages;
}

void SearchPass::count(const Problem& problem) {
  if (context_.damage == nullptr) return;
  if (problem.kind == Problem::Kind::damage) {
    context_.damage->add(problem.damage);
  } else if (problem.kind == Problem::Kind::bad_body) {
    context_.log.store().warn(problem.warning);
    ++summary_.undecodable_bodies;
  } else {
    ++summary_.filter_errors;
  }
}

}  // namespace mqstore
