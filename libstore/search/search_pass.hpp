#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "formats/buffer.hpp"
#include "libstore/search/locator.hpp"
#include "libstore/search/matcher.hpp"

namespace mqstore {

class PendingMessages;

/// Where matches go: they are turned into bytes on all threads, then handed over in log order.
struct Output {
  using Format = std::function<void(const Match& match, Buffer& out)>;

  /// Each lane works with a copy of its own. It may be run on matches that are then dropped.
  /// Empty if matches are only counted.
  Format format;
  /// Gets the bytes of one or more whole matches, on one thread at a time. False stops the search.
  std::function<bool(std::string_view bytes)> deliver;
};

/// Warns once of each damaged place, however often it is met.
class DamageReport {
 public:
  explicit DamageReport(const CommitLog& log) : log_(log) {}

  void add(const Damage& damage);
  [[nodiscard]] std::int64_t places() const { return std::ssize(ends_); }

 private:
  const CommitLog& log_;
  std::set<LogOffset> ends_;
};

/// One pass of a search: tests the records that a Locator offers, on the store's threads.
class SearchPass final : public RecordVisitor {
 public:
  /// All must outlive the pass.
  struct Context {
    const CommitLog& log;
    const Selection& selection;
    const Matcher& matcher;
    const PendingMessages* pending;  ///< If set, no other record matches.
    DamageReport* damage;            ///< Null for a pass that warns of nothing.
  };

  /// Drops the first `skip` matches, and stops after `limit` more.
  SearchPass(Context context, Output output, std::int64_t skip, std::int64_t limit);

  LogOffset scan(LogRange range) override;
  void fetch(std::span<const LogOffset> offsets) override;
  [[nodiscard]] bool wants_more() const override { return summary_.messages < limit_; }
  [[nodiscard]] bool has_limit() const override { return limit_ != INT64_MAX; }

  /// Damage is counted by the DamageReport.
  [[nodiscard]] const SelectionSummary& summary() const { return summary_; }

 private:
  /// It is reported only if the search gets that far.
  struct Problem {
    enum class Kind { damage, bad_body, filter_error };
    Kind kind;
    std::size_t matches_before;
    Damage damage;
    std::string warning;
  };

  /// The results for one stretch of records.
  struct Chunk {
    Output::Format format;
    Buffer bytes;
    std::vector<std::size_t> match_ends;
    std::vector<Problem> problems;
    std::vector<LogOffset> deferred;  ///< Records not tested yet, because `bytes` is full.
    LogOffset reached;
    std::string scratch;
  };

  void reset(Chunk& chunk) const;
  void read(std::span<const LogOffset> offsets, Chunk& chunk) const;
  void examine(const RecordView& record, Chunk& chunk) const;
  void unpack(const Match& batch, Chunk& chunk) const;
  void test_and_format(const Match& match, Chunk& chunk) const;
  static void note_bad_body(const RecordView& record, std::string_view reason, Chunk& chunk);
  bool deliver(Chunk& chunk);
  void deliver_matches(const Chunk& chunk);
  void count(const Problem& problem);

  Context context_;
  Output output_;
  std::int64_t to_skip_, limit_;
  std::size_t most_needed_;
  LogRange whole_;
  SelectionSummary summary_;
};

}  // namespace mqstore
