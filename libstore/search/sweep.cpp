#include "libstore/search/sweep.hpp"

#include <algorithm>
#include <utility>

#include "libstore/log/record_reader.hpp"
#include "libstore/pending/pending.hpp"
#include "libstore/runtime/pipeline.hpp"
#include "libstore/search/inner_batch.hpp"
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

Sweep::Sweep(Job job, Output output, std::int64_t skip, std::int64_t limit)
    : job_(job),
      output_(std::move(output)),
      to_skip_(skip),
      limit_(limit),
      most_needed_(static_cast<std::size_t>(skip) + static_cast<std::size_t>(limit)),
      whole_{job.log.start(), job.log.end_of_content()} {}

LogOffset Sweep::scan(LogRange range) {
  if (!wants_more() || range.from >= range.until) return range.from;
  const auto read_chunk = [this](Scanner& scanner, Chunk& chunk) {
    reset(chunk);
    for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
      if (step == Scanner::Step::record) {
        examine(scanner.record(), chunk);
      } else {
        chunk.incidents.push_back(
            {Incident::Kind::damage, chunk.match_ends.size(), scanner.damage()});
      }
    }
    chunk.reached = scanner.position();
  };
  return parallel_scan<Chunk>(
      job_.log, range, read_chunk, [this](Chunk& chunk) { return deliver(chunk); },
      Progress::quiet);
}

void Sweep::fetch(std::span<const LogOffset> offsets) {
  if (!wants_more() || offsets.empty()) return;
  struct alignas(128) Share {  // Threads must not share a cache line.
    std::span<const LogOffset> offsets;
    Chunk chunk;
  };
  const unsigned threads = offsets.size() > kFetchedPerChunk ? job_.log.store().thread_count() : 1;
  std::vector<Share> shares(runtime::Pipeline::lanes_for(threads));
  runtime::Pipeline pipeline;
  pipeline.take = [&](unsigned lane) {
    shares[lane].offsets = offsets.first(std::min(offsets.size(), kFetchedPerChunk));
    offsets = offsets.subspan(shares[lane].offsets.size());
    return !shares[lane].offsets.empty();
  };
  pipeline.work = [&](unsigned lane) { read(shares[lane].offsets, shares[lane].chunk); };
  pipeline.deliver = [&](unsigned lane) { return deliver(shares[lane].chunk); };
  pipeline.run(threads);
}

void Sweep::reset(Chunk& chunk) const {
  if (!chunk.format) chunk.format = output_.format;
  chunk.bytes.clear();
  chunk.match_ends.clear();
  chunk.incidents.clear();
  chunk.postponed.clear();
}

void Sweep::read(std::span<const LogOffset> offsets, Chunk& chunk) const {
  reset(chunk);
  RecordReader records(job_.log);
  LogOffset damaged_until;
  for (const LogOffset offset : offsets) {
    if (const RecordView* record = records.at(offset)) {
      examine(*record, chunk);
    } else if (offset >= damaged_until) {
      Scanner scanner(job_.log, frame_start(job_.log, offset), offset + 1);
      if (scanner.next() != Scanner::Step::damage) continue;
      chunk.incidents.push_back(
          {Incident::Kind::damage, chunk.match_ends.size(), scanner.damage()});
      damaged_until = scanner.damage().end;
    }
  }
  records.confirm();
  chunk.reached = offsets.back();
}

void Sweep::examine(const RecordView& record, Chunk& chunk) const {
  if (chunk.match_ends.size() >= most_needed_) return;
  const auto pending = job_.pending != nullptr ? job_.pending->find(record) : std::nullopt;
  if ((job_.pending != nullptr && !pending) || !job_.matcher.is_in_place(record, pending)) return;
  if (chunk.bytes.size() >= kFullChunkBytes) {
    chunk.postponed.push_back(record.log_offset());
  } else if (job_.selection.unpack && (record.sys_flag() & sys_flag::kInnerBatch) != 0) {
    unpack(Match(record, pending, chunk.scratch), chunk);
  } else {
    judge(Match(record, pending, chunk.scratch), chunk);
  }
}

void Sweep::unpack(const Match& batch, Chunk& chunk) const {
  try {
    for_each_member_record(batch.record(), batch.body(), [&](const RecordView& member) {
      if (!job_.matcher.is_in_place(member, std::nullopt)) return;
      judge(Match(member, batch.pending(), chunk.scratch), chunk);
    });
  } catch (const Error& error) {
    if (batch.body_problem().empty()) note_bad_body(batch.record(), error.what(), chunk);
    judge(batch, chunk);
  }
}

void Sweep::judge(const Match& match, Chunk& chunk) const {
  const Verdict verdict = job_.matcher.judge_content(match);
  if (verdict == Verdict::yes && chunk.format) chunk.format(match, chunk.bytes);
  if (!match.body_problem().empty()) note_bad_body(match.record(), match.body_problem(), chunk);
  if (verdict == Verdict::error) {
    chunk.incidents.push_back({Incident::Kind::filter_error, chunk.match_ends.size()});
  }
  if (verdict == Verdict::yes) chunk.match_ends.push_back(chunk.bytes.size());
}

void Sweep::note_bad_body(const RecordView& record, std::string_view problem, Chunk& chunk) {
  chunk.incidents.push_back(
      {Incident::Kind::bad_body, chunk.match_ends.size(), {}, describe_bad_body(record, problem)});
}

bool Sweep::deliver(Chunk& chunk) {
  if (chunk.reached > whole_.from) {
    job_.log.store().report_progress(chunk.reached - whole_.from, whole_.until - whole_.from);
  }
  for (deliver_matches(chunk); !chunk.postponed.empty() && wants_more(); deliver_matches(chunk)) {
    read(std::exchange(chunk.postponed, {}), chunk);
  }
  return wants_more();
}

void Sweep::deliver_matches(const Chunk& chunk) {
  const std::int64_t first = std::min(to_skip_, std::ssize(chunk.match_ends));
  const std::int64_t taken =
      std::min(std::ssize(chunk.match_ends) - first, limit_ - summary_.messages);
  const std::int64_t skipping = to_skip_;
  to_skip_ -= first;
  summary_.messages += taken;
  for (const Incident& incident : chunk.incidents) {
    const auto place = static_cast<std::int64_t>(incident.matches_before);
    if (place >= skipping && (place < first + taken || wants_more())) count(incident);
  }
  if (taken == 0 || !output_.deliver) return;
  const std::size_t begin = first == 0 ? 0 : chunk.match_ends[first - 1];
  const std::size_t end = chunk.match_ends[first + taken - 1];
  if (!output_.deliver(chunk.bytes.view().substr(begin, end - begin))) limit_ = summary_.messages;
}

void Sweep::count(const Incident& incident) {
  if (job_.damage == nullptr) return;
  if (incident.kind == Incident::Kind::damage) {
    job_.damage->add(incident.damage);
  } else if (incident.kind == Incident::Kind::bad_body) {
    job_.log.store().warn(incident.warning);
    ++summary_.undecodable_bodies;
  } else {
    ++summary_.filter_errors;
  }
}

}  // namespace mqstore
