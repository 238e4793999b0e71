#include "libstore/reconcile/queue_model.hpp"

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <sstream>

#include "formats/record_encoder.hpp"

namespace mqstore {
namespace {

/// The log is a row of places of this size, and a segment has four of them.
constexpr std::int64_t kPlace = 400, kModelSegment = 4 * kPlace;

struct ModelCase {
  const char* name;
  /// One word for each place: a record's queue offset, `-` for a record of another topic, `x` for
  /// damage, `f` for a repair's filler, `e` for a place that has expired. `|` is the commit point.
  const char* log;
  /// One word for each entry: the place that it points at, with `!` for a wrong tags code, `_` for
  /// zeros, or `b` for a blank. Null if the queue is not stored.
  const char* queue;
  const char* verdict;
  bool is_unlisted = false;
};

enum class Form { simple, light, batch };

class EntriesInMemory final : public QueueEntries {
 public:
  EntriesInMemory(QueueKind kind, std::string bytes)
      : QueueEntries(kind), bytes_(std::move(bytes)) {
    const auto used = static_cast<std::int64_t>(bytes_.find_last_not_of('\0') + 1);
    set_slots(0, (used + entry_bytes(kind) - 1) / entry_bytes(kind));
  }

  void read(std::int64_t slot, std::span<char> out) const override {
    std::fill(out.begin(), out.end(), '\0');
    const auto from = static_cast<std::size_t>(slot * entry_bytes(kind()));
    if (from < bytes_.size()) bytes_.copy(out.data(), out.size(), from);
  }
  [[nodiscard]] std::int64_t next_stored_slot(std::int64_t slot) const override { return slot; }

 private:
  std::string bytes_;
};

std::vector<std::string> words_of(const char* text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

/// In a batch queue every record takes two offsets.
std::string record_at(std::int64_t place, const std::string& word, Form form) {
  const bool is_ours = word != "-" && word != "f";
  const std::int64_t offset = is_ours ? std::stoll(word) : place;
  RecordContent content{.topic = is_ours && form != Form::light ? "t" : "other"};
  std::string properties;
  if (is_ours && form == Form::light) {
    properties =
        fmt::format("INNER_MULTI_DISPATCH\1%LMQ%t\2INNER_MULTI_QUEUE_OFFSET\1{}\2", offset);
  } else if (is_ours && form == Form::batch) {
    properties = fmt::format("INNER_BASE\1{}\2INNER_NUM\1{}\2", offset, 2);
    content.sys_flag = sys_flag::kInnerBatch;
  }
  content.properties = properties;
  const std::string body(kPlace - encoded_size(content), 'b');
  content.body = body;
  std::string bytes(kPlace, '\0');
  encode_record(bytes.data(), content);
  place_record(bytes, {0, {form == Form::light ? place : offset}, {place * kPlace}}, false);
  return bytes;
}

std::string entries_of(const char* queue, QueueKind kind) {
  std::string bytes;
  std::int64_t offset = 0;
  for (const std::string& word : words_of(queue)) {
    std::string one(entry_bytes(kind), '\0');
    if (word == "b") {
      encode_queue_entry(one.data(), kind, kBlankEntry);
    } else if (word != "_") {
      encode_queue_entry(
          one.data(), kind,
          {{std::stoll(word) * kPlace}, kPlace, word.ends_with('!') ? 7 : 0, {offset}, 2});
    }
    bytes += one;
    offset += 2;
  }
  return bytes;
}

std::string in_words(const QueueVerdict& verdict) {
  if (verdict.is_deleted) return "deleted";
  std::string text = fmt::format("{}..{}", verdict.first.value, verdict.end.value);
  const auto add = [&](const char* name, std::int64_t count) {
    if (count > 0) text += fmt::format(" {}={}", name, count);
  };
  add("missing", verdict.missing);
  add("wrong", verdict.wrong);
  add("conflicting", verdict.conflicting);
  add("stale", verdict.stale);
  add("lost_at_tail", verdict.lost_at_tail);
  add("superseded", verdict.superseded_records);
  add("repeats", verdict.repeats);
  for (const Hole& hole : verdict.holes) {
    text +=
        fmt::format(" {}_hole={}+{}", hole.is_new ? "new" : "old", hole.first.value, hole.count);
  }
  if (verdict.disorder) text += verdict.is_blocked ? " blocked" : " disorder";
  return verdict.only_lags() ? text + " only_lags" : text;
}

std::string judged(const ModelCase& one, Form form) {
  const QueueKind kind = form == Form::batch ? QueueKind::batch : QueueKind::simple;
  const QueueKey key{form == Form::light ? "%LMQ%t" : "t", 0};
  const std::vector<std::string> log = words_of(one.log);
  LogFacts facts({std::count(log.begin(), log.end(), "e") * kPlace},
                 [](LogOffset at) { return at - at.value % kModelSegment + kModelSegment; });
  QueueModel::Rules rules{[&](std::string_view topic, bool) {
    return std::make_unique<EntriesInMemory>(topic == key.topic ? kind : QueueKind::simple, "");
  }};
  DispatchBatch batch;
  std::int64_t place = 0;
  for (const std::string& word : log) {
    const LogOffset at{place * kPlace};
    if (word == "|") {
      rules.commit_point = at;
      continue;
    }
    if (word == "x") {
      facts.add(Damage{at, at + kPlace, Defect::bad_magic});
    } else if (word != "e") {
      const std::string bytes = record_at(place, word, form);
      RecordView record;
      REQUIRE(record.parse(bytes) == Defect::none);
      RecordNote note(record);
      note.marks_loss = note.is_rollback = word == "f";
      facts.add(note);
      batch.add(record, {});
    }
    facts.end = {++place * kPlace};
  }

  QueueModel::Stored stored;
  if (one.queue != nullptr) {
    stored.emplace_back(key, std::make_unique<EntriesInMemory>(kind, entries_of(one.queue, kind)));
  }
  QueueModel model(std::move(stored), rules);
  model.add(batch);
  const auto verdicts = model.judge({facts, [&](const std::string&) { return one.is_unlisted; }});
  const QueueVerdict* verdict = find_verdict(std::span(verdicts), key);
  return verdict != nullptr ? in_words(*verdict) : "unknown";
}

void check_cases(Form form, std::initializer_list<ModelCase> cases) {
  for (const ModelCase& one : cases) {
    INFO(std::string(one.name));
    CHECK(judged(one, form) == std::string(one.verdict));
  }
}

}  // namespace

TEST_CASE("the model judges simple and light queues alike") {
  for (const Form form : {Form::simple, Form::light}) {
    check_cases(form,
                {{"level", "0 - 1 2", "0 2 3", "0..3"},
                 {"no trace", "- -", nullptr, "unknown"},
                 {"lag", "0 1 - 2", "0", "0..3 missing=2 only_lags"},
                 {"not stored", "0 1", nullptr, "0..2 missing=2 only_lags"},
                 {"zeroed entry", "0 1 2", "0 _ 2", "0..3 wrong=1"},
                 {"entry of another record", "0 1 - 2", "0 2 3", "0..3 wrong=1 conflicting=1"},
                 {"wrong tags code", "0 1", "0 1!", "0..2 wrong=1 conflicting=1"},
                 {"shifted", "0 1 2", "1 2", "0..3 missing=1 wrong=2 conflicting=2"},
                 {"entry left over", "0 1 -", "0 1 0", "0..2 wrong=1 stale=1"},
                 {"log's end lost", "0 1", "0 1 2 3", "0..2 lost_at_tail=2"},
                 {"hole", "0 x 2", "0 1 2", "0..3 new_hole=1+1"},
                 {"hole, and no queue", "0 x 3", nullptr, "0..4 missing=2 new_hole=1+2"},
                 {"hole at the head", "x 1", "0 1", "0..2 new_hole=0+1"},
                 {"hole at the end", "0 x -", "0 1", "0..2 new_hole=1+1"},
                 {"damage to another queue", "0 x 1", "0 2", "0..2"},
                 {"hole filled by a repeat", "0 f 2", "0 0 2", "0..3 repeats=1 old_hole=1+1"},
                 {"that, and no queue", "0 f 2", nullptr, "0..3 missing=2 wrong=1 old_hole=1+1"},
                 {"expired head", "e e e e 2 3", "0 1 4 5", "2..4"},
                 {"all expired", "e e e e -", "0 1", "2..2"},
                 {"made again", "0 1 2 0 1", "3 4", "0..2 superseded=3"},
                 {"made again, and lag", "0 1 2 0 1", "3", "0..2 missing=1 superseded=3 only_lags"},
                 {"an offset twice", "0 1 1 2", "0 1 2 3", "0..4 disorder"},
                 {"a leap that no damage has room for", "0 1 900", "0 1", "0..2 blocked"},
                 {"past the commit point", "0 1 | 2 3", "0", "0..2 missing=1 only_lags"}});
  }
}

TEST_CASE("the model tells a deleted topic from one that only topics.json has lost") {
  check_cases(Form::simple,
              {{"no queue", "0 1", nullptr, "deleted", true},
               {"its queue is whole", "0 1", "0 1", "0..2", true},
               {"a recovery has dispatched the last segment again", "0 1 - - 2 3", "b b 4 5",
                "deleted", true},
               {"the same, but listed", "0 1 - - 2 3", "b b 4 5", "0..4 wrong=2"},
               {"a recovery begins with a segment", "0 1 2", "b 1 2", "0..3 wrong=1", true}});
}

TEST_CASE("the model counts a batch queue in offsets, not in entries") {
  check_cases(Form::batch, {{"level", "0 2 4", "0 1 2", "0..6"},
                            {"lag", "0 2 4", "0", "0..6 missing=2 only_lags"},
                            {"hole", "0 x 4", "0 1 2", "0..6 new_hole=2+2"},
                            {"log's end lost", "0", "0 1", "0..2 lost_at_tail=2"},
                            {"expired head", "e e e e 2", "0 4", "2..4"}});
}

}  // namespace mqstore
