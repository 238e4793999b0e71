#include "libstore/config/table_rows.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/config_file.hpp"
#include "libstore/rocks/database.hpp"

namespace mqstore {
namespace {

using nlohmann::json;

constexpr const char *kForbiddenFamily = "forbidden", *kForbiddenMember = "forbiddenTable",
                     *kOffsetsMember = "offsetTable", *kVersionMember = "dataVersion";
constexpr std::array kVersionFields{"stateVersion", "timestamp", "counter"};
constexpr std::string_view kSeparator = "\1", kIsJson = "\1";

[[noreturn]] void reject_row() {
  fail(ErrorKind::bad_input, "a row does not belong to this table");
}

std::string_view take_bytes(std::string_view& bytes, std::size_t count) {
  if (bytes.size() < count) reject_row();
  return std::exchange(bytes, bytes.substr(count)).substr(0, count);
}

template <typename Integer>
Integer take_integer(std::string_view& bytes) {
  return load_be<Integer>(take_bytes(bytes, sizeof(Integer)).data());
}

std::string as_row_name(std::string_view name) {
  if (!is_utf8(name)) reject_row();
  return std::string(name);
}

std::string take_row_name(std::string_view& key) {
  return as_row_name(take_bytes(key, take_integer<std::uint16_t>(key)));
}

void append_row_name(std::string& key, std::string_view name) {
  if (name.size() > INT16_MAX) {
    fail(ErrorKind::bad_input, "the name '{}...' is too long for RocksDB",
         printable(name.substr(0, 80)));
  }
  append_be(key, static_cast<std::int16_t>(name.size()));
  key += name;
}

std::string compact_text(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

}  // namespace

TableRows::TableRows(ConfigStore::Kind kind, std::string_view name)
    : is_v2_(kind == ConfigStore::Kind::v2),
      has_offsets_(name != kTopicsFile && name != kGroupsFile),
      has_forbidden_(name == kGroupsFile && !is_v2_),
      member_(has_offsets_          ? kOffsetsMember
              : name == kTopicsFile ? "topicConfigTable"
                                    : "subscriptionGroupTable"),
      data_{std::string(rocks::kDefaultFamily)},
      version_{"kvDataVersion", "kvDataVersionKey"} {
  if (kind == ConfigStore::Kind::v1_single) {
    data_.family = has_offsets_ ? "consumerOffset" : has_forbidden_ ? "subscriptionGroup" : "topic";
    version_.family = data_.family + "Version";
  } else if (is_v2_) {
    const std::string head{'\1', '\0', has_offsets_ ? '\1' : name == kTopicsFile ? '\3' : '\4'};
    data_.prefix = head + '\2';
    version_ = {data_.family, head + '\1' + "data_version"};
  }
}

std::vector<TableRows::Range> TableRows::ranges() const {
  std::vector<Range> all{data_, version_};
  if (has_forbidden_) all.push_back({kForbiddenFamily});
  return all;
}

json TableRows::empty_document() const { return {{member_, json::object()}}; }

bool TableRows::is_empty(const json& document) const { return document.at(member_).empty(); }

void TableRows::decode(std::string_view family, std::string_view key, std::string_view value,
                       json& document) const {
  if (family == version_.family && key.starts_with(version_.prefix)) {
    if (!is_v2_) {
      document[kVersionMember] = parse_broker_json(value);
      return;
    }
    for (const char* field : kVersionFields) {
      document[kVersionMember][field] = take_integer<std::int64_t>(value);
    }
  } else if (is_v2_) {
    decode_v2(key.substr(data_.prefix.size()), value, document[member_]);
  } else {
    json row = parse_broker_json(value);
    document[family == kForbiddenFamily ? kForbiddenMember : member_][as_row_name(key)] =
        std::move(has_offsets_ ? object_at(row, kOffsetsMember) : row);
  }
}

void TableRows::decode_v2(std::string_view key, std::string_view value, json& rows) const {
  const std::string name = take_row_name(key);
  if (!has_offsets_) {
    if (!key.empty() || take_bytes(value, 1) != kIsJson) reject_row();
    rows[name] = parse_broker_json(value);
    return;
  }
  if (take_bytes(key, 1) != kSeparator) reject_row();
  const std::string topic = take_row_name(key);
  if (take_bytes(key, 1) != kSeparator) reject_row();
  const auto queue_id = take_integer<std::int32_t>(key);
  rows[topic + '@' + name][std::to_string(queue_id)] = take_integer<std::int64_t>(value);
}

void TableRows::encode(const json& document, const Put& put) const {
  for_each_member(document, member_, [&](const std::string& name, const json& row) {
    if (is_v2_) return encode_v2(name, row, put);
    put(data_.family, name, compact_text(has_offsets_ ? json{{kOffsetsMember, row}} : row));
  });
  if (has_forbidden_) {
    for_each_member(document, kForbiddenMember, [&](const std::string& name, const json& row) {
      put(kForbiddenFamily, name, compact_text(row));
    });
  }
  const auto version = document.find(kVersionMember);
  if (version == document.end() || !version->is_object()) return;
  if (!is_v2_) return put(version_.family, version_.prefix, compact_text(*version));
  std::string numbers;
  for (const char* field : kVersionFields) {
    append_be(numbers, as_integer(version->value(field, json())).value_or(0));
  }
  put(version_.family, version_.prefix, numbers);
}

void TableRows::encode_v2(const std::string& name, const json& row, const Put& put) const {
  std::string key = data_.prefix;
  if (!has_offsets_) {
    append_row_name(key, name);
    return put(data_.family, key, std::string(kIsJson) + compact_text(row));
  }
  std::string_view group = name;
  const std::string_view topic = take_until(group, '@');
  for (const std::string_view part : {group, topic}) {
    append_row_name(key, part);
    key += kSeparator;
  }
  for (const auto& queue : row.items()) {
    const auto queue_id = parse_decimal<std::int32_t>(queue.key());
    const auto offset = as_integer(queue.value());
    if (!queue_id || !offset) continue;
    std::string whole_key = key, value;
    append_be(whole_key, *queue_id);
    append_be(value, *offset);
    put(data_.family, whole_key, value);
  }
}

}  // namespace mqstore
