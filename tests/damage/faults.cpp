#include "tests/damage/faults.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>

#include "tests/damage/chance.hpp"

namespace mqstore::damage {
namespace {

constexpr std::int64_t kSector = 512, kPage = 4096;

class Striker : Chance {
 public:
  Striker(const Sample& sample, Files files, std::optional<std::size_t> near, std::uint64_t seed)
      : Chance(seed),
        sample_(sample),
        files_(std::move(files)),
        victim_(near),
        is_replica_(near.has_value()) {}

  Damaged strike() && {
    using Fault = void (Striker::*)();
    struct Kind {
      Fault fault;
      int weight;
      bool is_in_log;
    };
    // Segments get other names last, and by then are known by their content.
    constexpr std::array kKinds{Kind{&Striker::falsify_header, 36, true},
                                Kind{&Striker::flip_any_bit_of_record, 8, true},
                                Kind{&Striker::overwrite_sectors, 14, true},
                                Kind{&Striker::lose_end_of_log, 4, true},
                                Kind{&Striker::cut_or_remove_segment, 6, true},
                                Kind{&Striker::harm_queue, 14, false},
                                Kind{&Striker::harm_other_file, 9, false},
                                Kind{&Striker::fail_reads, 5, false},
                                Kind{&Striker::misplace_segment, 6, true}};
    std::vector<std::size_t> lots, drawn;
    for (std::size_t kind = 0; kind < kKinds.size(); ++kind) {
      // Repair refuses a DLedger log that is damaged, unless it has a peer.
      const bool is_refused = sample_.is_dledger && kKinds[kind].is_in_log && !is_replica_;
      const int weight = kKinds[kind].weight / (is_refused ? 8 : 1);
      lots.insert(lots.end(), static_cast<std::size_t>(weight), kind);
    }
    for (std::int64_t left = 1 + below(6); left > 0; --left) drawn.push_back(pick(lots));
    std::sort(drawn.begin(), drawn.end());

    if (one_in(2)) remove("no queues", {"consumequeue", "batchconsumequeue"});
    if (one_in(8)) remove("no index", {"index"});
    if (one_in(3)) crash();
    for (const std::size_t kind : drawn) (this->*kKinds[kind].fault)();
    Damaged damaged{files_, files_, unreadable_, story_};
    for (const Unreadable& range : unreadable_) {
      std::string bytes = *damaged.readable.at(range.file);
      std::fill(bytes.begin() + range.begin, bytes.begin() + range.end, '\0');
      damaged.readable[range.file] = std::make_shared<const std::string>(std::move(bytes));
    }
    if (rename_) rename_(damaged);
    damaged.has_misplaced_segment = rename_ != nullptr;
    return damaged;
  }

 private:
  void tell(const std::string& what) { story_ += (story_.empty() ? "" : "; ") + what; }

  void crash() {
    files_["abort"] = std::make_shared<const std::string>();
    tell("abort");
  }

  void remove(const std::string& what, std::initializer_list<std::string> names) {
    for (const std::string& name : names) {
      std::erase_if(files_, [&](const auto& file) {
        return file.first == name || file.first.starts_with(name + "/");
      });
    }
    tell(what);
  }

  /// As far as the file still reaches.
  void overwrite(const std::string& name, std::int64_t at, const std::string& bytes) {
    const auto file = files_.find(name);
    if (file == files_.end() || at >= std::ssize(*file->second)) return;
    std::string content = *file->second;
    bytes.copy(content.data() + at, content.size() - static_cast<std::size_t>(at));
    file->second = std::make_shared<const std::string>(std::move(content));
  }

  void flip(const std::string& name, std::int64_t at, std::int64_t mask) {
    const auto file = files_.find(name);
    if (file == files_.end() || at >= std::ssize(*file->second)) return;
    overwrite(name, at, {static_cast<char>((*file->second)[static_cast<std::size_t>(at)] ^ mask)});
  }

  void cut(const std::string& name, std::int64_t size) {
    if (const auto file = files_.find(name); file != files_.end()) {
      file->second = std::make_shared<const std::string>(
          file->second->substr(0, static_cast<std::size_t>(size)));
    }
  }

  std::string garbage(std::int64_t size) {
    std::string bytes(static_cast<std::size_t>(size), '\0');
    for (char& byte : bytes) byte = static_cast<char>(next());
    return bytes;
  }

  /// Half the time close to the one before, in the log or in its queue. Often at a queue's end.
  const RawRecord& next_victim() {
    const auto near = [this](std::int64_t index, std::int64_t count) {
      return static_cast<std::size_t>(std::clamp<std::int64_t>(index + below(7) - 3, 0, count - 1));
    };
    if (victim_ && one_in(2)) {
      const std::vector<Place> places = sample_.records[victim_.value()].places();
      if (places.empty() || one_in(2)) {
        victim_ = near(static_cast<std::int64_t>(victim_.value()), std::ssize(sample_.records));
      } else {
        const auto& members = sample_.queues.at(places[0].queue);
        const auto own = std::find_if(members.begin(), members.end(),
                                      [this](const auto& one) { return one.first == victim_; });
        victim_ = members[near(own - members.begin(), std::ssize(members))].first;
      }
    } else if (one_in(4)) {
      const auto& members = pick(sample_.queues).second;
      victim_ = (one_in(3) ? members.front() : members.back()).first;
    } else {
      victim_ = static_cast<std::size_t>(below(std::ssize(sample_.records)));
    }
    return sample_.records[victim_.value()];
  }

  void flip_in_record(const RawRecord& record, const char* field, std::int64_t at,
                      std::int64_t mask) {
    flip(sample_.segment_at(record.at), record.at % sample_.segment_bytes + at, mask);
    const std::vector<Place> places = record.places();
    tell(fmt::format("{} of {} ({}): byte {} ^ {:#x}", field, record.at,
                     places.empty() ? "no queue"
                                    : fmt::format("{:.24}/{}/{}", places[0].queue.first,
                                                  places[0].queue.second, places[0].offset),
                     at, mask));
  }

  /// What no CRC covers. The low bits of a number are the hardest to see through.
  void falsify_header() {
    const RawRecord& record = next_victim();
    const auto in_number = [&](const char* field, std::size_t at, std::int64_t width) {
      const std::int64_t bit = one_in(2) ? below(3) : one_in(2) ? below(12) : below(8 * width);
      flip_in_record(record, field, static_cast<std::int64_t>(at) + width - 1 - bit / 8,
                     one_in(10) ? 1 + below(255) : 1 << (bit % 8));
    };
    const auto in_text = [&](const char* field, std::string_view text) {
      const std::int64_t at = text.data() - record.bytes.data() + below(std::ssize(text));
      flip_in_record(record, field, at, one_in(10) ? 1 + below(255) : 1 << below(8));
    };
    const std::int64_t lot = below(20);
    const std::size_t inner = record.properties.find("INNER_");
    if (lot < 5) return in_number("queue id", RawRecord::kQueueIdAt, 4);
    if (lot < 11) return in_number("queue offset", RawRecord::kQueueOffsetAt, 8);
    if (lot < 13) return in_number("sysFlag", RawRecord::kSysFlagAt, 4);
    if (lot < 17 || record.properties.empty()) return in_text("topic", record.topic);
    in_text("properties", inner != std::string_view::npos && !one_in(4)
                              ? record.properties.substr(inner, 100)
                              : record.properties);
  }

  void flip_any_bit_of_record() {
    const RawRecord& record = next_victim();
    const std::int64_t at =
        below(one_in(2) ? static_cast<std::int64_t>(record.body_at) : std::ssize(record.bytes));
    flip_in_record(record, "a bit", at, 1 << below(8));
  }

  void overwrite_sectors() {
    const std::int64_t size = one_in(3) ? kPage : kSector;
    const std::int64_t at = next_victim().at / size * size;
    const std::int64_t lot = below(5);
    std::string bytes(static_cast<std::size_t>(size), '\0');
    if (lot == 3) bytes = garbage(size);
    if (lot == 4) {
      const std::int64_t from = pick(sample_.records).at / size * size;
      sample_.files.at(sample_.segment_at(from))
          ->copy(bytes.data(), bytes.size(),
                 static_cast<std::size_t>(from % sample_.segment_bytes));
    }
    overwrite(sample_.segment_at(at), at % sample_.segment_bytes, bytes);
    tell(fmt::format("{} at {}+{}",
                     lot < 3    ? "zeros"
                     : lot == 3 ? "garbage"
                                : "misdirected",
                     at, size));
  }

  void lose_end_of_log() {
    const std::int64_t end = sample_.records.back().end();
    const std::int64_t kept = std::max(end - 1 - below(one_in(2) ? 300 : 5000),
                                       (end - 1) - (end - 1) % sample_.segment_bytes);
    overwrite(sample_.segment_at(kept), kept % sample_.segment_bytes,
              std::string(static_cast<std::size_t>(end - kept), '\0'));
    tell(fmt::format("log ends at {}", kept));
    crash();
  }

  void cut_or_remove_segment() {
    const RawRecord& record = next_victim();
    const std::int64_t at = record.at + below(std::ssize(record.bytes));
    const auto is_left = [this](const auto& segment) { return files_.contains(segment.second); };
    // A store with no log at all is refused, as one whose disk is not mounted.
    if (one_in(2) && std::count_if(sample_.segments.begin(), sample_.segments.end(), is_left) > 2) {
      return remove("no " + sample_.segment_at(at), {sample_.segment_at(at)});
    }
    cut(sample_.segment_at(at), at % sample_.segment_bytes);
    tell(fmt::format("cut at {}", at));
  }

  void misplace_segment() {
    const std::string one = pick(sample_.segments).second, other = pick(sample_.segments).second;
    const std::int64_t lot = below(4);
    if (rename_ || !files_.contains(one) || !files_.contains(other)) return;
    const std::int64_t beyond =
        sample_.segments.rbegin()->first + (1 + below(3)) * sample_.segment_bytes;
    const std::string name = lot == 0 && one != other ? other
                             : lot == 1
                                 ? fmt::format("{}{:020}", one.substr(0, one.size() - 20), beyond)
                                 : one + ".bak";
    tell(fmt::format("{} {} to {}",
                     name == other ? "swap"
                     : lot == 3    ? "copy"
                                   : "rename",
                     one, name));
    rename_ = [one, name, keeps = lot == 3](Damaged& damaged) {
      if (keeps) {
        damaged.files[name] = damaged.files[one];
        // The copy can be read even where the segment cannot.
        damaged.readable[one] = damaged.files[one];
        return;
      }
      std::swap(damaged.files[one], damaged.files[name]);
      if (!damaged.files[one]) damaged.files.erase(one);
      for (Unreadable& range : damaged.unreadable) {
        if (range.file == one || range.file == name) range.file = range.file == one ? name : one;
      }
    };
  }

  [[nodiscard]] std::vector<std::string> files_under(
      std::initializer_list<std::string> prefixes) const {
    std::vector<std::string> names;
    for (const auto& [name, bytes] : files_) {
      const auto is_under = [&file = name](const std::string& prefix) {
        return file.starts_with(prefix);
      };
      if (bytes && !bytes->empty() && !is_large(bytes) &&
          std::any_of(prefixes.begin(), prefixes.end(), is_under)) {
        names.push_back(name);
      }
    }
    return names;
  }

  void harm_one_of(const std::vector<std::string>& names) {
    if (names.empty()) return;
    const std::string& name = pick(names);
    const std::size_t used = files_.at(name)->find_last_not_of('\0') + 1;
    const std::int64_t at = below(std::max<std::int64_t>(static_cast<std::int64_t>(used), 1));
    const std::int64_t lot = below(8);
    if (lot == 7) return remove("no " + name, {name});
    if (lot < 4) flip(name, at, 1 << below(8));
    if (lot == 4) overwrite(name, at / kSector * kSector, std::string(kSector, '\0'));
    if (lot == 5) overwrite(name, at / kSector * kSector, garbage(kSector));
    if (lot == 6) cut(name, at);
    tell(fmt::format("{} {} at {}",
                     lot < 4    ? "flip"
                     : lot == 4 ? "zeros"
                     : lot == 5 ? "garbage"
                                : "cut",
                     name, at));
  }

  void harm_queue() {
    const std::vector<Place> places = next_victim().places();
    if (places.empty()) return;
    const Queue& queue = pick(places).queue;
    const std::string name = fmt::format("consumequeue/{}/{}", queue.first, queue.second);
    if (one_in(5)) return remove("no " + name, {name, "batch" + name});
    harm_one_of(files_under({name + "/", "batch" + name + "/"}));
  }

  void harm_other_file() {
    const std::int64_t lot = below(6);
    harm_one_of(lot < 2    ? files_under({"index/"})
                : lot == 2 ? files_under({"checkpoint"})
                : lot == 3 ? files_under({"config/topics.json"})
                           : files_under({"config/consumerOffset", "config/delayOffset",
                                          "config/subscriptionGroup", "config/topics.json"}));
  }

  void fail_reads() {
    std::string name;
    std::int64_t at = 0;
    if (const auto derived = files_under({"index/", "consumequeue/", "batchconsumequeue/"});
        !derived.empty() && one_in(3)) {
      name = pick(derived);
      at = below(std::ssize(*files_.at(name)));
    } else {
      at = next_victim().at;
      name = sample_.segment_at(at);
      at %= sample_.segment_bytes;
    }
    // A source is read through a mapping, which fails in whole pages.
    const std::int64_t size = one_in(2) || is_replica_ ? kPage : kSector;
    at -= at % size;
    if (!files_.contains(name) || at >= std::ssize(*files_.at(name))) return;
    unreadable_.push_back({name, at, std::min(at + size, std::ssize(*files_.at(name)))});
    tell(fmt::format("unreadable {} at {}+{}", name, at, size));
  }

  const Sample& sample_;
  Files files_;
  std::vector<Unreadable> unreadable_;
  std::function<void(Damaged&)> rename_;
  std::optional<std::size_t> victim_;
  bool is_replica_;
  std::string story_;
};

}  // namespace

Damaged damage_at_random(const Sample& sample, std::uint64_t seed) {
  return Striker(sample, sample.files, {}, seed).strike();
}

Damaged damage_at_random(const Sample& sample, Files files, std::size_t near, std::uint64_t seed) {
  return Striker(sample, std::move(files), near, seed).strike();
}

}  // namespace mqstore::damage
