#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "libstore/layout/store.hpp"

namespace mqstore {

/// One of the broker's JSON tables in config/, loaded as a broker would: from the file, or from its
/// .bak if the file is missing, empty or unparsable.
class ConfigFile {
 public:
  enum class Source {
    file,
    backup,
    absent,      ///< Neither exists; the document is an empty object.
    unreadable,  ///< Neither is usable, though one exists; the document is an empty object.
  };

  /// Never writes, and never fails for what the files hold.
  ConfigFile(const Store& store, std::string_view name);
  ConfigFile(ConfigFile&&) noexcept;
  ~ConfigFile();

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] Source source() const { return source_; }
  /// Why the file itself was not used; empty if it was.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] nlohmann::json& document() { return *document_; }
  [[nodiscard]] const nlohmann::json& document() const { return *document_; }

  /// Warns if the backup was used, and throws damaged if nothing was readable.
  void require_readable() const;

  /// Durably replaces the file with document(). What was loaded becomes the .bak, and an unusable
  /// file is first kept under STORE/mqstore/saved/.
  void save();

 private:
  bool load(const Path& path, std::string& problem);

  const Store& store_;
  Path path_;
  Source source_ = Source::absent;
  std::string problem_, loaded_text_;
  std::unique_ptr<nlohmann::json> document_;
};

/// Visits the members of `object[key]`, if that is an object.
void for_each_member(
    const nlohmann::json& object, const std::string& key,
    const std::function<void(const std::string& name, const nlohmann::json& value)>& visit);

/// `value` if it is a whole number that fits 64 bits.
[[nodiscard]] std::optional<std::int64_t> as_integer(const nlohmann::json& value);

/// `parent[name]`, made an empty object first unless it is an object.
[[nodiscard]] nlohmann::json& object_at(nlohmann::json& parent, const std::string& name);

/// Slaves and name servers take a table only if its version has changed.
void advance_data_version(nlohmann::json& document);

}  // namespace mqstore
