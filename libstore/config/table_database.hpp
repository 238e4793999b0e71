#pragma once

#include "libstore/config/config_file.hpp"
#include "libstore/rocks/database.hpp"

// Reading and writing the databases in config/. Tables go by the names of their JSON files.
namespace mqstore {

struct TableInDatabase {
  enum class State {
    absent,
    whole,
    partial,  ///< It was salvaged, so rows may be missing or outdated.
    damaged,
    unsupported,
  };

  /// Never writes. `config` is the folder. `document` is set only if the table is whole or partial.
  TableInDatabase(const Path& config, ConfigStore store, std::string_view name,
                  nlohmann::json& document, io::ReadErrors* errors);

  State state = State::absent;
  std::string problem = "it is missing";
  /// It has a place for the table's version. 5.5 makes that only when it needs it; the first
  /// releases have none, and import no JSON file.
  bool has_version = true;
};

/// Durably adds the document's rows to the table, or overwrites them. No row is removed.
void put_table_rows(const Store& store, std::string_view name, const nlohmann::json& document);

using BeginDatabase =
    std::function<std::unique_ptr<rocks::Writer>(const std::vector<std::string>& families)>;

/// Writes a whole database, which is to take the place of config/`database`. It has the tables of
/// `texts` that belong there, and all other rows of the old one. A table without a text is empty.
void write_table_database(const Store& store, std::string_view database, const ConfigTexts& texts,
                          const BeginDatabase& begin);

}  // namespace mqstore
