#include "libstore/layout/config_store.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "libstore/io/directory.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/rocks/database.hpp"

namespace mqstore {
namespace {

using ConfigKind = ConfigStore::Kind;

constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kDatabasesOfV1{
    {{"topics.json", "topics"},
     {"subscriptionGroup.json", "subscriptionGroups"},
     {"consumerOffset.json", "consumerOffsets"}}};

/// When the tables were last written in each form that the folder has.
std::map<ConfigKind, std::int64_t> forms_in(const io::Path& config) {
  std::map<ConfigKind, std::int64_t> saved;
  if (!io::is_visible(config / ".")) return saved;
  io::ReadErrors failed;  // Whoever reads a table reports them.
  const auto note = [&](ConfigKind kind, const io::FileStatus& file) {
    saved[kind] = std::max(saved[kind], file.modified_ns);
  };
  for (const io::DirectoryEntry& entry : io::list_directory(config, &failed)) {
    for (const auto& [table, database] : kDatabasesOfV1) {
      if (entry.name.starts_with(table)) note(ConfigKind::files, entry);
      for (const ConfigKind kind : {ConfigKind::v1, ConfigKind::v1_single, ConfigKind::v2}) {
        const io::Path path = config / entry.name;
        if (entry.name != ConfigStore{kind}.database_of(table) || !rocks::holds_database(path)) {
          continue;
        }
        for (const auto& file : io::list_directory(path, &failed)) note(kind, file);
      }
    }
  }
  return saved;
}

}  // namespace

ConfigStore ConfigStore::find(const io::Path& config, const BrokerConf& conf, bool is_conf_given,
                              bool has_rocksdb_queues) {
  auto saved = forms_in(config);
  const bool has_single = saved.contains(Kind::v1_single);
  const bool is_single = has_single != saved.contains(Kind::v1)
                             ? has_single
                             : conf.flag("useSingleRocksDBForAllConfigs").value_or(has_single);
  saved.erase(is_single ? Kind::v1 : Kind::v1_single);

  const Kind expected = conf.text("configManagerVersion") == "v2" ? Kind::v2
                        : !has_rocksdb_queues                     ? Kind::files
                        : is_single                               ? Kind::v1_single
                                                                  : Kind::v1;
  // Beside the databases of v1, JSON files are stale or wait to be imported.
  if (has_rocksdb_queues && expected != Kind::v2) saved.erase(Kind::files);
  if (saved.empty() || (saved.contains(expected) && (is_conf_given || expected == Kind::v2))) {
    return {expected};
  }
  const auto newest = std::max_element(saved.begin(), saved.end(),
                                       [](auto a, auto b) { return a.second <= b.second; });
  return {newest->first, saved.size() > 1};
}

std::string_view ConfigStore::database_of(std::string_view table) const {
  for (const auto& [name, database] : kDatabasesOfV1) {
    if (name != table || kind == Kind::files) continue;
    return kind == Kind::v1 ? database : kind == Kind::v2 ? "rdb" : "metadata";
  }
  return {};
}

}  // namespace mqstore
