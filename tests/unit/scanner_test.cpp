#include "libstore/log/scanner.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "formats/record_encoder.hpp"

// The scanner over bytes in memory. A log has three segments of 1000 bytes. The first two hold four
// frames of 200 bytes and a blank; the last holds two frames. A frame is a record, or in a DLedger
// log an entry with its record.
namespace mqstore::scanner_test {
namespace {

using namespace record_layout;

constexpr std::int64_t kSegmentBytes = 1000, kFrameBytes = 200, kBlankAt = 800;
constexpr std::int64_t kBodyAt = 88;

enum Framing { plain = 1, dledger_only = 2, both = 3 };

class MemorySegment final : public io::Mapping {
 public:
  MemorySegment(std::string_view bytes, io::Extent unreadable) : unreadable_(unreadable) {
    bytes_ = bytes;
    has_faulted_ = unreadable.end > 0;
  }
  std::int64_t end_of_unreadable(io::Extent range) const override {
    const std::int64_t end = std::min(range.end, unreadable_.end);
    return std::max(range.begin, unreadable_.begin) < end ? end : 0;
  }
  std::optional<io::Extent> next_content(std::int64_t position) const override {
    return io::Extent{position, std::ssize(bytes_)};
  }
  void confirm(io::Extent used) const override { REQUIRE(end_of_unreadable(used) == 0); }

 private:
  io::Extent unreadable_;
};

class MemoryLog final : public SegmentSource {
 public:
  explicit MemoryLog(Framing framing) : header(framing == plain ? 0 : dledger::kHeaderBytes) {
    for (std::int64_t start = 0; start < std::ssize(bytes); start += kSegmentBytes) {
      segments_.push_back({{start}, {start + kSegmentBytes}, {}, kSegmentBytes, 0, header != 0});
    }
    for (const std::int64_t at : {0, 200, 400, 600, 1000, 1200, 1400, 1600, 2000, 2200}) put(at);
    put_blank(kBlankAt);
    put_blank(kSegmentBytes + kBlankAt);
  }

  void put(std::int64_t at, std::int64_t size = kFrameBytes, bool property_crc = false) {
    RecordContent content{.topic = "t", .properties = "KEYS\1key\2", .property_crc = property_crc};
    const std::string body(size - header - encoded_size(content), 'b');
    content.body = body;
    encode_record(&bytes[at + header], content);
    place_record(std::span(bytes).subspan(at + header, size - header),
                 {.log_offset = {at + header}}, property_crc);
    put_entry_header(at, size);
  }
  void put_entry_header(std::int64_t at, std::int64_t size) {
    if (header == 0) return;
    set(at, dledger::kMagic);
    set(at + dledger::kSizeAt, size);
    store_be(&bytes[at + dledger::kPositionAt], at);
    set(at + dledger::kLengthAt, size - header);
  }
  void put_blank(std::int64_t at) {
    const std::int64_t left = kSegmentBytes - at % kSegmentBytes;
    set(at, header == 0 ? left : dledger::kBlankMagic);
    set(at + 4, header == 0 ? kBlankMagic : left);
  }
  void set(std::int64_t at, std::int64_t value) {
    store_be(&bytes[at], static_cast<std::int32_t>(value));
  }
  void zero(std::int64_t from, std::int64_t until) { std::fill(&bytes[from], &bytes[until], 0); }
  /// Changes one byte of the record in the frame at `at`.
  void flip(std::int64_t at, std::int64_t in_record) { bytes[at + header + in_record] ^= 1; }
  void fail_reads(std::int64_t from, std::int64_t until) {
    zero(from, until);
    unreadable_ = {from, until};
  }
  void remove_segment(int number) { segments_.erase(segments_.begin() + number); }
  void cut(std::int64_t at) { segments_[at / kSegmentBytes].file_bytes = at % kSegmentBytes; }

  std::shared_ptr<const io::Mapping> open(const Segment& segment) const override {
    const std::int64_t start = segment.start.value;
    if (start == expired) return nullptr;
    return std::make_shared<MemorySegment>(
        std::string_view(bytes).substr(start, segment.file_bytes),
        io::Extent{unreadable_.begin - start, unreadable_.end - start});
  }
  bool is_live() const override { return live; }

  std::string bytes = std::string(3 * kSegmentBytes, '\0');
  std::int64_t header, expired = -1;
  bool live = false;

 private:
  io::Extent unreadable_;
};

struct Outcome {
  std::vector<std::int64_t> frames;
  std::vector<Damage> damage;
  std::int64_t end = 0;
};

Outcome scan(const MemoryLog& log, Scanner scanner) {
  Outcome outcome;
  for (auto step = scanner.next(); step != Scanner::Step::end; step = scanner.next()) {
    if (step == Scanner::Step::damage) {
      outcome.damage.push_back(scanner.damage());
    } else {
      outcome.frames.push_back(scanner.record().log_offset().value - log.header);
    }
  }
  outcome.end = scanner.position().value;
  return outcome;
}

std::vector<std::int64_t> frames_except(std::int64_t from, std::int64_t until) {
  std::vector<std::int64_t> frames{0, 200, 400, 600, 1000, 1200, 1400, 1600, 2000, 2200};
  std::erase_if(frames, [&](std::int64_t at) { return at >= from && at < until; });
  return frames;
}

void for_each_framing(Framing framings, const std::function<void(MemoryLog&)>& test) {
  for (const Framing framing : {plain, dledger_only}) {
    if ((framings & framing) == 0) continue;
    INFO(std::string(framing == plain ? "plain" : "DLedger"));
    MemoryLog log(framing);
    test(log);
  }
}

enum Trait { torn_tail = 1, unreadable = 2 };

struct Row {
  std::string name;
  Framing framings;
  std::function<void(MemoryLog&)> spoil;
  Defect cause;
  std::int64_t begin, end;
  int traits = 0;
};

// clang-format off
const std::vector<Row> kDamage = {
  {"a zeroed frame", both, [](MemoryLog& log) { log.zero(200, 400); }, Defect::zeros, 200, 400},
  {"a zeroed blank", both, [](MemoryLog& log) { log.zero(800, 808); }, Defect::zeros, 800, 1000},
  {"a zeroed segment", both, [](MemoryLog& log) { log.zero(1000, 2000); }, Defect::zeros, 1000, 2000},
  {"zeros over a segment's end", both, [](MemoryLog& log) { log.zero(600, 1300); }, Defect::zeros, 600, 1400},
  {"a flipped magic", both, [](MemoryLog& log) { log.flip(200, kMagicAt); }, Defect::bad_magic, 200, 400},
  {"a blank of the wrong length", plain, [](MemoryLog& log) { log.set(800, 199); }, Defect::bad_magic, 800, 1000},
  {"a size beyond the file", both, [](MemoryLog& log) { log.flip(200, 0); }, Defect::cut_short, 200, 400},
  {"a file cut in a record", plain, [](MemoryLog& log) { log.cut(700); }, Defect::cut_short, 600, 1000},
  {"a size below the least", both, [](MemoryLog& log) { log.set(200 + log.header, 90); }, Defect::bad_lengths, 200, 400},
  {"a flipped body length", both, [](MemoryLog& log) { log.flip(200, kBodyAt - 1); }, Defect::bad_lengths, 200, 400},
  {"a flipped own offset", both, [](MemoryLog& log) { log.flip(200, kLogOffsetAt); }, Defect::wrong_offset, 200, 400},
  {"a copy of another record", plain, [](MemoryLog& log) { log.bytes.replace(200, 200, log.bytes.substr(0, 200)); }, Defect::wrong_offset, 200, 400},
  {"a flipped body", both, [](MemoryLog& log) { log.flip(200, kBodyAt); }, Defect::bad_body_crc, 200, 400},
  {"a flipped body before a blank", both, [](MemoryLog& log) { log.flip(600, kBodyAt); }, Defect::bad_body_crc, 600, 1000},
  {"two flipped bodies in a row", both, [](MemoryLog& log) { log.flip(0, kBodyAt); log.flip(200, kBodyAt); }, Defect::bad_body_crc, 0, 400},
  {"a flipped header under a property CRC", both, [](MemoryLog& log) { log.put(200, 200, true); log.flip(200, kFlagAt); }, Defect::bad_property_crc, 200, 400},
  {"zeros from inside the properties", both, [](MemoryLog& log) { log.zero(395, 600); }, Defect::torn_properties, 200, 600},
  {"a flipped entry magic", dledger_only, [](MemoryLog& log) { log.set(200, 3); }, Defect::bad_frame, 200, 400},
  {"an entry with another position", dledger_only, [](MemoryLog& log) { log.set(200 + dledger::kPositionAt, 1); }, Defect::bad_frame, 200, 400},
  {"an entry longer than its record", dledger_only, [](MemoryLog& log) { log.put_entry_header(200, 201); }, Defect::bad_frame, 200, 400},
  {"a file cut in an entry", dledger_only, [](MemoryLog& log) { log.cut(700); }, Defect::bad_frame, 600, 1000},
  {"a blank in place of a frame", both, [](MemoryLog& log) { log.put_blank(200); }, Defect::early_blank, 200, 400},
  {"a blank inside a frame", both, [](MemoryLog& log) { log.put_blank(200 + log.header + kBodyAt); }, Defect::bad_body_crc, 200, 400},
  {"a blank in the last segment", both, [](MemoryLog& log) { log.put_blank(2000); }, Defect::early_blank, 2000, 2200},
  {"a missing segment", both, [](MemoryLog& log) { log.remove_segment(1); }, Defect::missing_segment, 1000, 2000},
  {"a file cut between frames", both, [](MemoryLog& log) { log.cut(400); }, Defect::missing_segment, 400, 1000},
  {"half a last frame", both, [](MemoryLog& log) { log.zero(2350, 2400); }, Defect::bad_lengths, 2200, 2350, torn_tail},
  {"bytes beyond the end", both, [](MemoryLog& log) { log.bytes[2900] = 1; }, Defect::zeros, 2400, 2901, torn_tail},
  {"an unreadable frame start", both, [](MemoryLog& log) { log.fail_reads(200, 450); }, Defect::read_error, 200, 600, unreadable},
  {"an unreadable body", both, [](MemoryLog& log) { log.fail_reads(340, 350); }, Defect::read_error, 200, 400, unreadable},
  {"unreadable bytes that no CRC covers", both, [](MemoryLog& log) { log.fail_reads(393, 395); }, Defect::read_error, 200, 400, unreadable},
  {"unreadable bytes after other damage", both, [](MemoryLog& log) { log.flip(0, kBodyAt); log.fail_reads(300, 310); }, Defect::bad_body_crc, 0, 400, unreadable},
  {"unreadable bytes after a blank", both, [](MemoryLog& log) { log.put_blank(400); log.fail_reads(600, 1000); }, Defect::read_error, 400, 1000, unreadable},
  {"an unreadable last frame", both, [](MemoryLog& log) { log.fail_reads(2200, 2500); }, Defect::read_error, 2200, 2500, torn_tail | unreadable},
  {"the same beside a writer", both, [](MemoryLog& log) { log.fail_reads(2200, 2500); log.live = true; }, Defect::read_error, 2200, 2500, torn_tail | unreadable},
  {"unreadable bytes beyond the end", both, [](MemoryLog& log) { log.fail_reads(2800, 2900); }, Defect::zeros, 2400, 2900, torn_tail | unreadable},
};
// clang-format on

}  // namespace

TEST_CASE("scanner: damage is reported once, and every frame outside it is read") {
  for (const Row& row : kDamage) {
    INFO(row.name);
    for_each_framing(row.framings, [&](MemoryLog& log) {
      row.spoil(log);
      const Outcome outcome = scan(log, {log, {}});
      CHECK(outcome.frames == frames_except(row.begin, row.end));
      CHECK(outcome.end == ((row.traits & torn_tail) != 0 ? row.begin : 2400));
      REQUIRE(outcome.damage.size() == 1);
      const Damage& damage = outcome.damage.front();
      CHECK(damage.cause == row.cause);
      CHECK(damage.begin.value == row.begin);
      CHECK(damage.end.value == row.end);
      CHECK(damage.is_torn_tail == ((row.traits & torn_tail) != 0));
      CHECK(damage.has_read_error == ((row.traits & unreadable) != 0));
    });
  }
}

TEST_CASE("scanner: the table has every defect, in each framing that can have it") {
  for (int number = 1; number <= static_cast<int>(Defect::read_error); ++number) {
    const auto defect = static_cast<Defect>(number);
    int framings = 0;
    for (const Row& row : kDamage) framings |= row.cause == defect ? row.framings : 0;
    CHECK_MESSAGE(framings == (defect == Defect::bad_frame ? dledger_only : both), number);
  }
}

TEST_CASE("scanner: what is no damage") {
  struct Sound {
    std::string name;
    Framing framings;
    std::function<void(MemoryLog&)> change;
    std::int64_t absent_from = 0, absent_until = 0, end = 2400;
  };
  // clang-format off
  const std::vector<Sound> rows = {
    {"nothing changed", both, [](MemoryLog&) {}},
    {"a property CRC", both, [](MemoryLog& log) { log.put(200, 200, true); }},
    {"any bytes after a blank", both, [](MemoryLog& log) { log.bytes.replace(808, 192, log.bytes.substr(0, 192)); }},
    {"an old record after a blank that the next record needed", both, [](MemoryLog& log) { log.put(810, 160); }},
    {"unreadable bytes after such a blank", both, [](MemoryLog& log) { log.fail_reads(900, 1000); }},
    {"a long blank, as before a batch", both, [](MemoryLog& log) { log.zero(400, 1000); log.put_blank(400); }, 400, 1000},
    {"a first segment that is gone", both, [](MemoryLog& log) { log.remove_segment(0); }, 0, 1000},
    {"one that expires after it was listed", both, [](MemoryLog& log) { log.expired = 0; }, 0, 1000},
    {"an empty last segment", both, [](MemoryLog& log) { log.zero(2000, 3000); }, 2000, 3000, 2000},
    {"half a last frame beside a writer", both, [](MemoryLog& log) { log.zero(2350, 2400); log.live = true; }, 2200, 2400, 2200},
    {"a new leader's empty entry", dledger_only, [](MemoryLog& log) { log.put_entry_header(2400, log.header); }, 0, 0, 2448},
  };
  // clang-format on
  for (const Sound& row : rows) {
    INFO(row.name);
    for_each_framing(row.framings, [&](MemoryLog& log) {
      row.change(log);
      const Outcome outcome = scan(log, {log, {}});
      CHECK(outcome.damage.empty());
      CHECK(outcome.frames == frames_except(row.absent_from, row.absent_until));
      CHECK(outcome.end == row.end);
    });
  }
}

TEST_CASE("scanner: a range takes the frames that start in it") {
  for_each_framing(both, [](MemoryLog& log) {
    // A queue entry names the record, not the DLedger entry around it.
    CHECK(scan(log, {log, {400 + log.header}, {1001}}).frames ==
          std::vector<std::int64_t>{400, 600, 1000});
    Scanner inside(log, {601}, {1200});
    REQUIRE(inside.seek());
    CHECK(scan(log, inside).frames == std::vector<std::int64_t>{1000});
    CHECK_FALSE(Scanner(log, {601}, {1000}).seek());
  });
}

}  // namespace mqstore::scanner_test
