#include "libstore/config/table_database.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "libstore/config/table_rows.hpp"
#include "libstore/io/directory.hpp"
#include "mqstore/error.hpp"

namespace mqstore {
namespace {

using nlohmann::json;
using Families = std::set<std::string>;

/// Returns false if `read` meets damage.
template <typename Read>
bool is_undamaged(const Read& read) try {
  read();
  return true;
} catch (const Error& error) {
  if (error.kind() != ErrorKind::damaged) throw;
  return false;
}

/// As a broker would. Null if there is none, or if it is too damaged.
std::unique_ptr<rocks::Database> open_tables(const Path& directory, io::ReadErrors* errors) {
  std::unique_ptr<rocks::Database> database;
  if (!rocks::holds_database(directory)) return database;
  is_undamaged(
      [&] { database = rocks::open_database(directory, errors, rocks::LogDamage::skipped); });
  return database;
}

/// The rows of one table, ready to be written. The first releases cannot open a database that has
/// a column family of the later ones, so none is added without need.
class NewRows {
 public:
  NewRows(const Store& store, std::string_view name, json document, const rocks::Database* old)
      : rows_(store.settings().config_store.kind, name), document_(std::move(document)) {
    const bool may_import_json_file =
        (old == nullptr || store.indexes_tags()) && io::is_present(store.config_path(name));
    if (!may_import_json_file && rows_.version_family() != rocks::kDefaultFamily &&
        (old == nullptr || !old->has_family(rows_.version_family()))) {
      document_.erase("dataVersion");
    }
  }

  void add_families(Families& families) const {
    rows_.encode(document_, [&](std::string_view family, std::string_view, std::string_view) {
      families.emplace(family);
    });
  }
  void write(rocks::Writer& writer) const {
    rows_.encode(document_, std::bind_front(&rocks::Writer::put, &writer));
  }

 private:
  TableRows rows_;
  json document_;
};

/// Rows of no table that we know, such as the pull offsets of v2. A broker can do without them.
void carry_over_unknown_rows(const rocks::Database& old, std::span<const TableRows::Range> known,
                             rocks::Writer& writer) {
  for (const std::string& family : old.families()) {
    is_undamaged([&] {
      old.for_each(family, {}, [&](std::string_view key, std::string_view value) {
        const auto has_it = [&](const TableRows::Range& range) {
          return range.family == family && key.starts_with(range.prefix);
        };
        if (std::none_of(known.begin(), known.end(), has_it)) writer.put(family, key, value);
      });
    });
  }
}

}  // namespace

TableInDatabase::TableInDatabase(const Path& config, ConfigStore store, std::string_view name,
                                 json& document, io::ReadErrors* errors) {
  const Path directory = config / store.database_of(name);
  if (!rocks::holds_database(directory)) return;
  const TableRows rows(store.kind, name);
  const auto read = [&](const rocks::Database& database) {
    json found = rows.empty_document();
    for (const TableRows::Range& range : rows.ranges()) {
      database.for_each(range.family, range.prefix, [&](auto key, auto value) {
        rows.decode(range.family, key, value, found);
      });
    }
    has_version = database.has_family(rows.version_family());
    return found;
  };
  std::unique_ptr<rocks::Database> salvaged;
  try {
    const auto database = rocks::open_database(directory, errors, rocks::LogDamage::refused);
    salvaged = rocks::find_later_state(*database, directory, errors);
    problem = salvaged ? "its manifest is truncated, and does not name its newest tables" : "";
    if (!salvaged) {
      document = read(*database);
      state = State::whole;
      return;
    }
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io) throw;
    problem = error.what();
    state = State::unsupported;
    if (error.kind() == ErrorKind::unsupported) return;
    salvaged = rocks::salvage_database(directory, errors);
  }
  state = State::damaged;
  try {
    json left = salvaged ? read(*salvaged) : json();
    if (!salvaged || rows.is_empty(left)) return;
    document = std::move(left);
    state = State::partial;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::io) throw;
  }
}

void put_table_rows(const Store& store, std::string_view name, const json& document) {
  store.require_known_config();
  const Path directory = table_path(store, name);
  const NewRows rows(store, name, document, open_tables(directory, store.read_errors()).get());
  Families families;
  rows.add_families(families);
  const auto writer =
      rocks::write_database(directory, {families.begin(), families.end()}, rocks::Commits::logged);
  rows.write(*writer);
  writer->finish();
}

void write_table_database(const Store& store, std::string_view database, const ConfigTexts& texts,
                          const BeginDatabase& begin) {
  store.require_known_config();
  const ConfigStore form = store.settings().config_store;
  const auto old = open_tables(store.config_path(database), store.read_errors());
  Families families;
  if (old) std::ranges::copy(old->families(), std::inserter(families, families.end()));
  std::vector<TableRows::Range> known;
  std::vector<NewRows> tables;
  for (const std::string_view name : {kTopicsFile, kGroupsFile, kOffsetsFile}) {
    if (form.database_of(name) != database) continue;
    std::ranges::copy(TableRows(form.kind, name).ranges(), std::back_inserter(known));
    json document = json::object();
    if (const auto text = texts.find(std::string(name)); text == texts.end()) {
      ConfigFile unchanged(store, name);
      unchanged.require_readable();
      document = std::move(unchanged.document());
    } else if (const auto& content = text->second) {
      document = parse_broker_json(*content);
    }
    // Or a broker would import the JSON file beside the database over these rows.
    if (const std::int64_t json_version = ConfigFile::version_to_import(store, name);
        json_version > data_version_of(document)) {
      object_at(document, "dataVersion")["counter"] = json_version;
    }
    tables.emplace_back(store, name, std::move(document), old.get()).add_families(families);
  }
  const auto writer = begin({families.begin(), families.end()});
  if (old) carry_over_unknown_rows(*old, known, *writer);
  for (const NewRows& table : tables) table.write(*writer);
  writer->finish();
}

}  // namespace mqstore
