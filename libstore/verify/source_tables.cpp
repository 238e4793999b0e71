#include "libstore/verify/source_tables.hpp"

#include <set>

namespace mqstore {

void borrow_lost_tables(Store& store, std::deque<SourceState>& sources,
                        std::vector<Healing::Table>& tables) {
  const auto is_usable = [](const ConfigFile& file) {
    return file.source() == ConfigFile::Source::file || file.source() == ConfigFile::Source::backup;
  };
  const std::string offsets = ConsumerOffsets::file_name(store);
  for (const std::string_view name :
       {kTopicsFile, kGroupsFile, std::string_view(offsets), kDelayFile}) {
    if (const ConfigFile own(store, name); is_usable(own) || own.is_unsupported()) continue;
    SourceState* best = nullptr;
    std::string text;
    for (SourceState& state : sources) {
      const Store& theirs = state.source.store();
      const bool has_positions = name == offsets || name == kDelayFile;
      if (!state.shares_history || (state.has_forked && has_positions) || theirs.is_bare_log() ||
          theirs.settings().config_store.is_guessed ||
          (best != nullptr && std::pair(!state.has_forked, state.source.end()) <=
                                  std::pair(!best->has_forked, best->source.end()))) {
        continue;
      }
      const bool converts =
          name == offsets && (store.has_rocksdb_config() || theirs.has_rocksdb_config());
      if (const ConfigFile file(theirs, converts ? ConsumerOffsets::file_name(theirs) : name);
          is_usable(file)) {
        best = &state;
        text = converts ? offsets_as_in(store, file.print()) : file.print();
      }
    }
    if (best == nullptr) continue;
    best->is_used = true;
    store.borrow_table(std::string(name), text);
    tables.push_back({std::string(name), best->source.path(), std::move(text)});
  }
}

bool add_new_topics(const Survey& survey, LogOffset old_end, const std::deque<SourceState>& sources,
                    std::vector<std::string>& topics) {
  std::set<std::string> newer, older;
  for (const QueueVerdict& verdict : survey.queues) {
    const auto& runs = verdict.queue->runs;
    if (!verdict.is_deleted || runs.empty()) continue;
    (runs.front().first.at >= old_end ? newer : older).insert(verdict.key().topic);
  }
  for (const std::string& topic : older) newer.erase(topic);
  for (const std::string& topic : topics) newer.erase(topic);
  for (const SourceState& state : sources) {
    const Store& theirs = state.source.store();
    if (newer.empty() || !state.is_open || state.has_forked || theirs.is_bare_log() ||
        state.source.end() < survey.facts.end) {
      continue;
    }
    const TopicTable table(theirs);
    std::erase_if(newer, [&](const std::string& topic) {
      return table.is_authoritative() && table.find(topic) == nullptr;
    });
  }
  topics.insert(topics.end(), newer.begin(), newer.end());
  return !newer.empty();
}

}  // namespace mqstore
