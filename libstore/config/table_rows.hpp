#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/layout/config_store.hpp"

namespace mqstore {

/// One of the broker's tables as rows of RocksDB, and as the document that its JSON file would
/// hold.
///
///   Form   Key                                                  Value
///   v1     topic, group, or topic@group                         JSON
///   v2     H, length (2), topic or group                        01, JSON
///   v2     H, length (2), group, 01, length (2), topic, 01,     offset (8)
///          queue id (4)
///
/// H is 01, the table's number (2), 02. In v1 the table's version and what groups are forbidden
/// have column families of their own. In v2 the version is one more row.
class TableRows {
 public:
  struct Range {
    std::string family, prefix;
  };
  using Put =
      std::function<void(std::string_view family, std::string_view key, std::string_view value)>;

  /// `name` is that of the JSON file, for which `kind` must have a database.
  TableRows(ConfigStore::Kind kind, std::string_view name);

  /// All rows of the table lie in these.
  [[nodiscard]] std::vector<Range> ranges() const;
  [[nodiscard]] const std::string& version_family() const { return version_.family; }

  [[nodiscard]] nlohmann::json empty_document() const;
  [[nodiscard]] bool is_empty(const nlohmann::json& document) const;
  /// Adds a row from one of the ranges. Throws bad_input if a broker could not read it.
  void decode(std::string_view family, std::string_view key, std::string_view value,
              nlohmann::json& document) const;
  void encode(const nlohmann::json& document, const Put& put) const;

 private:
  void decode_v2(std::string_view key, std::string_view value, nlohmann::json& rows) const;
  void encode_v2(const std::string& name, const nlohmann::json& row, const Put& put) const;

  bool is_v2_, has_offsets_, has_forbidden_;
  std::string member_;
  Range data_, version_;
};

}  // namespace mqstore
