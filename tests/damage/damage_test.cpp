#include <doctest/doctest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/damage/harness.hpp"
#include "tests/damage/oracle.hpp"

// Random faults, a repair, and then the oracle.
namespace mqstore::damage {
namespace {

bool has_damaged_log(const Sample& sample, const Damaged& damaged) {
  return std::any_of(sample.segments.begin(), sample.segments.end(), [&](const auto& segment) {
    const auto file = damaged.readable.find(segment.second);
    return file == damaged.readable.end() || *file->second != *sample.files.at(segment.second);
  });
}

void require_unreadable_bytes_kept(const Damaged& damaged, const Files& repaired) {
  for (const Unreadable& range : damaged.unreadable) {
    const auto part_of = [&](const Files& files) {
      const auto file = files.find(range.file);
      if (file == files.end() || std::ssize(*file->second) < range.end) return std::string();
      return std::string(file->second->begin() + range.begin, file->second->begin() + range.end);
    };
    if (part_of(repaired) != part_of(damaged.files)) {
      throw Broken("what could not be read is overwritten", range.file);
    }
  }
}

/// One repair in place, or where the disk's read errors forbid that, of a copy.
class Case {
 public:
  Case(Sample& sample, const Damaged& damaged, Holes holes)
      : sample_(sample),
        damaged_(damaged),
        choices_{.holes = holes, .log_is_gone = has_empty_log_directory(damaged.files)} {}

  /// Returns what is to be counted about it.
  std::set<std::string> run() {
    if (const auto report = attempt(false)) {
      const Files repaired = sample_.read_disk();
      require_unreadable_bytes_kept(damaged_, repaired);
      judge(sample_.store, sample_.options, repaired, *report);
      if (!report->actions.empty()) undo_repair(sample_.store, sample_.options);
      require_same(sample_.read_disk(), damaged_.files, "undo does not restore the bytes");
    } else if (const auto of_copy = damaged_.unreadable.empty() ? std::nullopt : attempt(true)) {
      judge(sample_.spare_path(), {.jobs = 1}, read_files(sample_.spare_path()), *of_copy);
      require_same(sample_.read_disk(), damaged_.files, "the copy has changed its source");
      counted_.insert("(repaired as a copy, because of read errors)");
    } else {
      counted_.insert("refused, since a DLedger log is never written");
    }
    return counted_;
  }

 private:
  /// Nothing if the repair is rightly refused.
  std::optional<RepairReport> attempt(bool copies) {
    if (copies) std::filesystem::remove_all(sample_.spare_path());
    try {
      const testing::ObservingReads failing(failing_reads(sample_.store, damaged_.unreadable));
      return copies ? repair_copy(sample_.store, sample_.spare_path(), choices_, sample_.options)
                    : repair(sample_.store, choices_, sample_.options);
    } catch (const Error& error) {
      require_same(sample_.read_disk(), damaged_.files, "a refused repair has changed the store");
      const bool is_for_reads =
          error.kind() == ErrorKind::io && !damaged_.unreadable.empty() && !copies;
      const bool is_for_dledger = error.kind() == ErrorKind::unsupported && sample_.is_dledger &&
                                  has_damaged_log(sample_, damaged_);
      if (is_for_reads || is_for_dledger) return std::nullopt;
      throw Broken("the repair is refused", error.what());
    }
  }

  void judge(const Path& store, const StoreOptions& options, const Files& repaired,
             const RepairReport& report) {
    counted_ = judge_repair(sample_, damaged_, repaired, report);
    for (const Finding& left : report.unmended) {
      // A flipped bit in a table can make valid JSON that says something else.
      const std::string table = "config/" + left.file.filename().native();
      const auto file = damaged_.readable.find(table);
      if (file == damaged_.readable.end() || *file->second == *sample_.files.at(table)) {
        throw Broken("the repair leaves " + left.code, left.message);
      }
      counted_.insert("exit 4, since a damaged table is left to the operator: " + left.code);
    }
    if (report.unmended.empty()) require_nothing_left(store, options);
    if (counted_.empty()) counted_.insert("exact");
  }

  Sample& sample_;
  const Damaged& damaged_;
  RepairChoices choices_;
  std::set<std::string> counted_;
};

std::set<std::string> damage_and_repair(Sample& sample, std::uint64_t seed, std::string& story) {
  const Damaged damaged = damage_at_random(sample, seed);
  story = damaged.story;
  sample.put_on_disk(damaged.files);
  keep_if_asked("store", damaged.files, sample.options);
  return Case(sample, damaged, seed % 7 == 0 ? Holes::repeat : Holes::stand_in).run();
}

}  // namespace

TEST_CASE("after random damage, one repair keeps every untouched record and lists every loss") {
  check_seeds(damage_and_repair, chosen_seeds(MQSTORE_DAMAGE_CASES));
}

// A change to kSamples or to the faults gives these seeds other meanings.
TEST_CASE("rare combinations of faults are repaired as well" *
          doctest::skip(std::getenv("DAMAGE_FIRST") != nullptr)) {
  check_seeds(
      damage_and_repair,
      {
          32321,   // One record among misdirected ones shows which segment a swapped file is.
          38820,   // A misdirected page ends a header, and another file has the true record.
          48098,   // A stand-in leaves no room for the other offsets of its hole.
          58079,   // A record is set aside, and no queue is rebuilt.
          58804,   // One record in front of a queue looks like a topic that was made again.
          100430,  // Two headers in a row are wrong in a batch queue, after damage.
          100838,  // A half message that is set aside has a huge offset.
          104036,  // One of a queue's only two records is wrong, and the other fits elsewhere.
          108475,  // The topic of a queue's first record is garbled in two bytes.
          182181,  // The topic of a queue's last record is garbled in two bytes.
          184034,  // A light queue's name is wrong in a record, and a stand-in takes its offset.
          187373,  // The record before a queue's last one has a wrong offset and a near queue id.
          188437,  // Both files of a queue are cut short, the first to a size that a queue can
                   // have.
          194525,  // Four headers in a row are wrong, and the next two records would close the gap.
          208230,  // An entry leads to a record that is both prepared and in another queue.
          215527,  // A queue's second record would follow on from its first, whose topic is wrong.
          217616,  // One of the few records of a swapped segment has a wrong offset.
          224185,  // Damage ends in the properties of a half message.
          224407,  // A spare copy has a record whose own offset leads into damage.
          225123,  // Both records before an untouched one have left their queue.
          228258,  // Two of the few records of a misnamed segment have wrong headers.
          239338,  // A queue's only record has a wrong queue id and a wrong offset.
          240377,  // An untouched record would follow on from one with a far queue id.
          242430,  // It would follow on from one whose topic is mended, but not its queue id.
          245218,  // It would fit into damage, and the record before it has two wrong fields.
          254082,  // It would follow on from a wrong topic, once the record before that is mended.
          255885,  // The only record of an expired queue has a wrong id, and only its entry tells.
          274829,  // A single message in a batch queue comes before a wrong offset.
          277279,  // Many bits are wrong in the offset of a queue's only record, in an expired log.
      });
}

}  // namespace mqstore::damage
