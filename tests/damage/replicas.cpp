#include "tests/damage/replicas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace mqstore::damage {
namespace {

class ReplicaMaker : Chance {
 public:
  ReplicaMaker(const Sample& sample, std::uint64_t seed, const RepairAlone& repair_alone)
      : Chance(seed), sample_(sample), repair_alone_(repair_alone), focus_(any_record()) {}

  Replicas make() && {
    if (one_in(3)) focus_ = clamped(std::ssize(sample_.records) - below(12));
    const bool has_fork = below(5) < 2;
    if (has_fork) add_fork();
    const std::int64_t count = 2 + below(2), forked = 1 + below(count - 1);
    for (std::int64_t number = 0; number < count; ++number) {
      result_.story += fmt::format("\n    {}:", number);
      add_copy(number == 0, has_fork && number > 0 && (number == forked || one_in(5)));
    }
    return std::move(result_);
  }

 private:
  /// Never the first, so that a log is left before it.
  [[nodiscard]] std::size_t clamped(std::int64_t number) const {
    return static_cast<std::size_t>(
        std::clamp<std::int64_t>(number, 1, std::ssize(sample_.records) - 1));
  }
  std::size_t any_record() { return clamped(below(std::ssize(sample_.records))); }
  /// What happens to the copies meets most often where it is close together.
  std::size_t near_focus() {
    return one_in(4) ? any_record() : clamped(static_cast<std::int64_t>(focus_) + below(13) - 6);
  }

  void tell(const std::string& what) { result_.story += " " + what + ";"; }

  void add_fork() {
    constexpr std::array kKinds{std::pair(Fork::Kind::look_alike, "look-alike"),
                                std::pair(Fork::Kind::other_traffic, "other traffic"),
                                std::pair(Fork::Kind::rejoining, "rejoining")};
    // The terms of a DLedger log never fall, so it cannot rejoin.
    const auto [kind, name] = sample_.is_dledger ? kKinds[0] : pick(kKinds);
    result_.fork = make_fork(sample_, focus_, kind, *this);
    result_.story = fmt::format("fork at {}: {} records, {}", sample_.records[focus_].at,
                                result_.fork.records.size(), name);
  }

  void lose_ends(Files& files, bool is_forked) {
    std::int64_t end = sample_.records[is_forked ? focus_ : sample_.records.size() - 1].at;
    if (!is_forked && one_in(3)) {
      const std::size_t record = near_focus();
      end = sample_.records[record - 1].at;
      const bool lags = one_in(2);
      (lags ? stop_before : cut_log)(sample_, files, record);
      if (!lags) files["abort"] = std::make_shared<const std::string>();
      tell(fmt::format("{} at {}", lags ? "lags" : "lost its tail", sample_.records[record].at));
    }
    const std::int64_t start = pick(sample_.segments).first;
    if (!one_in(4) || start > end || start == sample_.segments.begin()->first) return;
    const bool is_late = one_in(2);
    start_at(sample_, files, start, is_late);
    tell(fmt::format("{} at {}", is_late ? "joined" : "expired", start));
  }

  void zero_around_focus(Files& files) {
    const std::int64_t at = sample_.records[focus_].at, reach = one_in(3) ? 12'000 : 1500;
    const std::int64_t begin = (at - below(reach)) / 512 * 512;
    const std::int64_t end = (at + below(reach)) / 512 * 512 + 512;
    zero_log(sample_, files, begin, end);
    tell(fmt::format("zeros from {} to {}", begin, end));
  }

  void lose_tables(Files& files) {
    const std::string name = one_in(2) ? "config/topics.json" : "config/";
    std::erase_if(files, [&](const auto& file) { return file.first.starts_with(name); });
    tell("no " + name + "*");
  }

  void choose_parts(Replica& copy) {
    const std::int64_t lot = copy.has_misplaced_segment ? 2 : below(6);
    std::set<std::string> parts;
    for (const auto& [start, name] : sample_.segments) {
      if (!copy.files.contains(name)) continue;
      if (lot == 0) parts.insert(Path(name).parent_path());
      if (lot == 1 && (name == sample_.segment_at(sample_.records[focus_].at) || one_in(3))) {
        parts.insert(name);
      }
    }
    copy.parts.assign(parts.begin(), parts.end());
    if (one_in(2)) std::reverse(copy.parts.begin(), copy.parts.end());
    for (const std::string& part : copy.parts) tell("given as " + part);
    if (parts.empty()) copy.parts = {""};
  }

  void add_copy(bool is_first, bool is_forked) {
    Replica copy;
    copy.is_forked = is_forked;
    Files files = is_forked ? result_.fork.files : sample_.files;
    if (is_forked) tell("forked");
    lose_ends(files, is_forked);
    if (one_in(is_first ? 2 : 5)) zero_around_focus(files);
    if (one_in(12)) lose_tables(files);
    if (below(4) < (is_first ? 3 : 2)) {
      const std::size_t near = near_focus();
      static_cast<Damaged&>(copy) = damage_at_random(sample_, std::move(files), near, next());
      tell(copy.story);
    } else {
      copy.files = copy.readable = files;
    }
    if (one_in(5) && copy.unreadable.empty() && (copy.earlier = repair_alone_(copy.files))) {
      copy.readable = copy.files;
      copy.has_misplaced_segment = false;
      tell("repaired");
    }
    if (!is_first) choose_parts(copy);
    result_.copies.push_back(std::move(copy));
  }

  const Sample& sample_;
  const RepairAlone& repair_alone_;
  std::size_t focus_;  ///< The number of the record at which a fork begins.
  Replicas result_;
};

}  // namespace

Replicas replicas_at_random(const Sample& sample, std::uint64_t seed,
                            const RepairAlone& repair_alone) {
  return ReplicaMaker(sample, seed, repair_alone).make();
}

}  // namespace mqstore::damage
