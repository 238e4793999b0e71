#pragma once

#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "formats/broker_json.hpp"
#include "libstore/layout/store.hpp"

namespace mqstore {

inline constexpr std::string_view kTopicsFile = "topics.json", kDelayFile = "delayOffset.json",
                                  kGroupsFile = "subscriptionGroup.json",
                                  kOffsetsFile = "consumerOffset.json",
                                  kLmqOffsetsFile = "lmqConsumerOffset.json",
                                  kTimerFile = "timercheck";

/// By name in config/: a file's new content, or nothing to remove it.
using ConfigTexts = std::map<std::string, std::optional<std::string>>;

/// One of the broker's JSON tables in config/, loaded as a broker would: from the file, or from its
/// .bak if the file is missing, empty or unparsable. A table in RocksDB is loaded as the same
/// document. Its backup is what a damaged database still gives, or a JSON file beside it.
class ConfigFile {
 public:
  enum class Source {
    file,
    backup,
    absent,      ///< Neither exists; the document is an empty object.
    unreadable,  ///< Neither is usable, though one exists; the document is an empty object.
  };

  /// Never writes. Damage to the files is a result; only a table that seems whole and is too large
  /// to read throws bad_input. An empty name is an absent file.
  ConfigFile(const Store& store, std::string_view name);
  ConfigFile(ConfigFile&&) noexcept;
  ~ConfigFile();

  /// Loads the file even if the store has that table in RocksDB.
  [[nodiscard]] static ConfigFile beside_database(const Store& store, std::string_view name);
  /// The version that a database must have, or its broker imports that file. -1 if it never would.
  [[nodiscard]] static std::int64_t version_to_import(const Store& store, std::string_view name);

  /// Of the JSON file, even if the table is in RocksDB.
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] bool is_in_database() const { return is_in_database_; }
  /// It is unreadable only because this build cannot read its database, which may be sound.
  [[nodiscard]] bool is_unsupported() const { return is_unsupported_; }
  [[nodiscard]] Source source() const { return source_; }
  /// Why the file itself was not used; empty if it was.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  /// What only some releases accept in the text that was loaded.
  [[nodiscard]] const JsonRefusals& refusals() const { return refusals_; }
  /// Whether a broker that cannot read the file would fail at its .bak too.
  [[nodiscard]] bool has_unusable_backup() const;
  [[nodiscard]] nlohmann::json& document() { return whole_document(); }
  [[nodiscard]] const nlohmann::json& document() const { return whole_document(); }
  /// Visits the rows of its offset tables. A large file is not held as a document for that, which
  /// takes fifteen times its size.
  void for_each_offset_row(const VisitJsonRow& visit);

  /// Warns if the backup was used, and throws damaged if nothing was readable.
  void require_readable() const;

  /// Slaves and name servers take a table only if its version has changed.
  void advance_version();

  [[nodiscard]] std::string print() const;
  /// Adds document() as the file, and what was loaded from the file as its .bak.
  void print_with_backup(ConfigTexts& texts) const;
  /// Durably writes those two, as a broker does. Only the journal may replace an unusable file.
  void save();

 private:
  bool load(const Path& path, std::string& problem);
  [[nodiscard]] nlohmann::json& whole_document() const;
  void load_database(std::string_view name);
  /// How often a writer saves depends on how its input arrives. So in a reproducible store, all its
  /// saves count as one change, with one version and one .bak.
  [[nodiscard]] bool continues_change() const { return is_saved_ && store_.is_reproducible(); }

  const Store& store_;
  Path path_;
  Source source_ = Source::absent;
  bool is_in_database_, is_unsupported_ = false, is_saved_ = false;
  mutable bool are_rows_unparsed_ = false;  ///< They are only in `loaded_text_`.
  std::string problem_, loaded_text_;
  JsonRefusals refusals_;
  std::unique_ptr<nlohmann::json> document_;
};

/// What ConfigFile::Source::backup is called in a sentence.
[[nodiscard]] inline const char* backup_name(bool is_in_database) {
  return is_in_database ? "what is left of it" : "its .bak";
}

/// The file of a table, or its database.
[[nodiscard]] Path table_path(const Store& store, std::string_view name);

/// Visits the rows of "offsetTable" and "lmqOffsetTable".
void for_each_offset_row(nlohmann::json& document, const VisitJsonRow& visit);

/// Visits the members of `object[key]`, if that is an object.
void for_each_member(
    const nlohmann::json& object, const std::string& key,
    const std::function<void(const std::string& name, const nlohmann::json& value)>& visit);

/// `value` as a broker takes it for a whole number: also "5", or 5.0. Nothing beyond 64 bits.
[[nodiscard]] std::optional<std::int64_t> as_integer(const nlohmann::json& value);

/// `parent[name]`, made an empty object first unless it is an object.
[[nodiscard]] nlohmann::json& object_at(nlohmann::json& parent, const std::string& name);

[[nodiscard]] std::int64_t data_version_of(const nlohmann::json& document);

}  // namespace mqstore
