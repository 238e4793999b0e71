#include "libstore/config/config_file.hpp"

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "formats/failure.hpp"
#include "formats/filter/java_numbers.hpp"
#include "formats/invariant.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/config/table_database.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kMaxConfigBytes = 256 * kMiB, kLargeTableBytes = 256 * kKiB;

Path with_suffix(Path path, std::string_view suffix) { return path += suffix; }

void require_value(bool is_right, const std::string& name, std::string_view wanted) {
  if (is_right) return;
  fail(ErrorKind::bad_input, "the value of '{}' is not {}", printable(name.substr(0, 200)), wanted);
}

void check_offset_row(const std::string& name, const nlohmann::json& row) {
  require_value(row.is_object(), name, "a table");
  for (const auto& queue : row.items()) {
    require_value(parse_java_long(queue.key()) && as_integer(queue.value()), name,
                  "a table of numbers");
  }
}

/// A broker gives up the whole file at one value that it cannot convert.
void check_types(const nlohmann::json& document, bool has_delay_levels) {
  using nlohmann::json;
  for (const char* table : {"offsetTable", "lmqOffsetTable", "topicConfigTable"}) {
    const auto found = document.find(table);
    require_value(found == document.end() || found->is_null() || found->is_object(), table,
                  "a table");
  }
  for_each_member(document, "offsetTable", [&](const std::string& name, const json& row) {
    has_delay_levels ? require_value(as_integer(row).has_value(), name, "a number")
                     : check_offset_row(name, row);
  });
  for_each_member(document, "topicConfigTable", [](const std::string& name, const json& topic) {
    require_value(topic.is_object(), name, "a table");
    for (const char* field : {"readQueueNums", "writeQueueNums", "perm"}) {
      const auto found = topic.find(field);
      if (found == topic.end() || found->is_null() || as_integer(*found)) continue;
      require_value(false, fmt::format("{}.{}", name, field), "a number");
    }
  });
}

/// With `visit`, the offset rows go there.
nlohmann::json parse_table(const Path& path, std::string_view text, JsonRefusals& refusals,
                           const VisitJsonRow& visit = {}) {
  nlohmann::json document = parse_without_offset_rows(text, visit, &refusals);
  if (!refusals.by_fastjson1.empty() && !refusals.by_fastjson2.empty()) {
    fail(ErrorKind::bad_input, "not JSON: it has {}, and {}", refusals.by_fastjson1,
         refusals.by_fastjson2);
  }
  check_types(document, path.filename().native().starts_with(kDelayFile));
  return document;
}

/// Whether it is a large and sound table of consumer offsets in which no row or table replaces an
/// earlier one, so that its rows can be taken one by one.
bool can_be_read_by_rows(const Path& path, std::string_view text, JsonRefusals& refusals) try {
  const auto comes_twice = [text](std::string_view name) {
    return text.find(name) != text.rfind(name);
  };
  if (std::ssize(text) < kLargeTableBytes ||
      path.filename().native().find("onsumerOffset") == std::string::npos ||
      comes_twice("offsetTable") || comes_twice("lmqOffsetTable")) {
    return false;
  }
  std::vector<std::size_t> names;
  std::ignore =
      parse_table(path, text, refusals, [&](const auto& table, const auto& name, const auto& row) {
        if (table == "offsetTable") check_offset_row(name, row);
        names.push_back(std::hash<std::string>()(name) + table.size());
      });
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) == names.end();
} catch (const Error&) {
  return false;
}

/// Whether the file begins and ends as a JSON object does. It reads only the two ends.
bool seems_whole(const Path& path, io::ReadErrors* errors) {
  const io::File file = io::File::open(path, errors);
  std::string head(kKiB, '\0'), tail(kKiB, '\0');
  file.read_at(0, head);
  file.read_at(std::max<std::int64_t>(file.size() - kKiB, 0), tail);
  return trim(head).starts_with('{') && trim(tail).ends_with('}');
}

}  // namespace

ConfigFile::ConfigFile(const Store& store, std::string_view name)
    : store_(store),
      path_(store.config_path(name)),
      is_in_database_(!store.settings().config_store.database_of(name).empty()),
      document_(std::make_unique<nlohmann::json>(nlohmann::json::object())) {
  if (name.empty()) return;
  const Path backup = with_suffix(path_, ".bak");
  std::string backup_problem;
  if (const std::string* borrowed = store.borrowed_table(name)) {
    *document_ = parse_table(path_, *borrowed, refusals_);
    source_ = Source::backup;
  } else if (is_in_database_) {
    load_database(name);
  } else if (load(path_, problem_)) {
    source_ = Source::file;
  } else if (load(backup, backup_problem)) {
    source_ = Source::backup;
  } else if (io::status_of(path_, store_.read_errors()) ||
             io::status_of(backup, store_.read_errors())) {
    source_ = Source::unreadable;
  }
}

ConfigFile::ConfigFile(ConfigFile&&) noexcept = default;
ConfigFile::~ConfigFile() = default;

bool ConfigFile::load(const Path& path, std::string& problem) {
  auto [text, unread, is_too_large] =
      io::try_read_file(path, kMaxConfigBytes, store_.read_errors());
  // A broker may be able to load it, so it must not be replaced as a damaged table is.
  if (is_too_large && seems_whole(path, store_.read_errors())) {
    fail(ErrorKind::bad_input, "{} seems to be a whole table, but mqstore cannot read it: {}",
         printable(path.native()), unread);
  }
  if (!unread.empty()) {
    problem = std::move(unread);
    return false;
  }
  if (store_.has_read_errors() && store_.read_errors()->has(path)) {
    problem = "the disk fails to read it";
    return false;
  }
  if (!text || all_zero(*text)) {
    problem = !text ? "it is missing" : text->empty() ? "it is empty" : "it holds only zeros";
    return false;
  }
  try {
    are_rows_unparsed_ = can_be_read_by_rows(path, *text, refusals_);
    if (!are_rows_unparsed_) *document_ = parse_table(path, *text, refusals_);
  } catch (const Error& error) {
    problem = error.what();
    return false;
  }
  loaded_text_ = std::move(*text);
  return true;
}

nlohmann::json& ConfigFile::whole_document() const {
  if (std::exchange(are_rows_unparsed_, false)) *document_ = parse_broker_json(loaded_text_);
  return *document_;
}

void ConfigFile::for_each_offset_row(const VisitJsonRow& visit) {
  if (!are_rows_unparsed_) return mqstore::for_each_offset_row(*document_, visit);
  std::ignore = parse_without_offset_rows(loaded_text_, visit);
}

ConfigFile ConfigFile::beside_database(const Store& store, std::string_view name) {
  return {store, io::absolute(store.config_path(name)).native()};
}

std::int64_t ConfigFile::version_to_import(const Store& store, std::string_view name) {
  if (store.settings().config_store.kind == ConfigStore::Kind::v2) return -1;
  const ConfigFile file = beside_database(store, name);
  return file.source() == Source::file ? data_version_of(file.document()) : -1;
}

void ConfigFile::load_database(std::string_view name) {
  using State = TableInDatabase::State;
  const ConfigStore form = store_.settings().config_store;
  TableInDatabase stored(path_.parent_path(), form, name, *document_, store_.read_errors());
  try {
    check_types(*document_, false);
  } catch (const Error& error) {
    *document_ = nlohmann::json::object();
    stored.state = State::damaged;
    stored.problem = error.what();
  }
  problem_ = std::move(stored.problem);
  is_unsupported_ = stored.state == State::unsupported;
  source_ = stored.state == State::whole     ? Source::file
            : stored.state == State::partial ? Source::backup
            : stored.state == State::absent  ? Source::absent
                                             : Source::unreadable;
  if (is_unsupported_ || form.kind == ConfigStore::Kind::v2) return;

  const ConfigFile file = beside_database(store_, name);
  if (file.source() != Source::file) return;
  const bool is_imported = (stored.has_version || store_.indexes_tags()) &&
                           data_version_of(file.document()) > data_version_of(*document_);
  if (source_ == Source::absent) {
    source_ = is_imported ? Source::file : Source::backup;
    problem_ = is_imported ? "" : "it is missing, and a broker imports no JSON file of version 0";
  } else if (source_ == Source::unreadable) {
    source_ = Source::backup;
  } else if (!is_imported) {
    return;
  }
  // An import adds and overwrites rows, and removes none.
  for (const auto& member : file.document().items()) {
    if (member.value().is_object()) object_at(*document_, member.key()).update(member.value());
  }
}

bool ConfigFile::has_unusable_backup() const {
  const auto [text, unread, is_too_large] =
      io::try_read_file(with_suffix(path_, ".bak"), kMaxConfigBytes, store_.read_errors());
  if (!unread.empty()) return true;
  if (!text || text->empty()) return false;
  try {
    JsonRefusals of_backup;
    std::ignore = parse_table(path_, *text, of_backup);
    return (!of_backup.by_fastjson1.empty() && !refusals_.by_fastjson1.empty()) ||
           (!of_backup.by_fastjson2.empty() && !refusals_.by_fastjson2.empty());
  } catch (const Error&) {
    return true;
  }
}

void ConfigFile::require_readable() const {
  if (is_unsupported_) fail(ErrorKind::unsupported, "{}", problem_);
  const Path home = is_in_database_ ? table_path(store_, path_.filename().native()) : path_;
  if (source_ == Source::unreadable) {
    fail(ErrorKind::damaged, "{} cannot be used ({}){}; run 'mqstore repair'", home.native(),
         problem_, is_in_database_ ? "" : ", and it has no usable .bak");
  }
  // A running broker rewrites these files in place every few seconds.
  if (source_ == Source::backup && !store_.is_live()) {
    store_.warn(fmt::format("{} cannot be used ({}); using {}, which may be older", home.native(),
                            problem_, backup_name(is_in_database_)));
  }
}

void ConfigFile::advance_version() {
  if (continues_change()) return;
  const std::int64_t counter = std::min(data_version_of(document()), INT64_MAX - 1) + 1;
  nlohmann::json& version = object_at(*document_, "dataVersion");
  version["counter"] = counter;
  version["timestamp"] = store_.now();
}

std::string ConfigFile::print() const { return print_broker_json(document()); }

void ConfigFile::print_with_backup(ConfigTexts& texts) const {
  texts[path_.filename()] = print();
  if (source_ == Source::file) texts[with_suffix(path_.filename(), ".bak")] = loaded_text_;
}

void ConfigFile::save() {
  const std::string name = path_.filename();
  assert_that(source_ == Source::file ||
                  (is_in_database_ ? source_ == Source::absent : !io::is_present(path_)),
              "no unusable table is overwritten");
  if (io::make_directory(path_.parent_path(), io::Links::follow)) io::sync_directory(store_.root());
  if (is_in_database_) {
    put_table_rows(store_, name, *document_);
    source_ = Source::file;
    return;
  }
  const Path draft = with_suffix(path_, ".tmp");  // The broker's own name for it.
  if (source_ == Source::file && !continues_change()) {
    io::replace_file(with_suffix(path_, ".bak"), loaded_text_, draft);
  }
  loaded_text_ = print();
  io::replace_file(path_, loaded_text_, draft);
  source_ = Source::file;
  is_saved_ = true;
  problem_.clear();
}

Path table_path(const Store& store, std::string_view name) {
  const std::string_view database = store.settings().config_store.database_of(name);
  return store.config_path(database.empty() ? name : database);
}

void for_each_offset_row(nlohmann::json& document, const VisitJsonRow& visit) {
  for (const std::string table : {"offsetTable", "lmqOffsetTable"}) {
    if (!document.contains(table) || !document[table].is_object()) continue;
    for (const auto& row : document[table].items()) visit(table, row.key(), row.value());
  }
}

void for_each_member(const nlohmann::json& object, const std::string& key,
                     const std::function<void(const std::string&, const nlohmann::json&)>& visit) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_object()) return;
  for (const auto& member : found->items()) visit(member.key(), member.value());
}

std::optional<std::int64_t> as_integer(const nlohmann::json& value) {
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (value.is_string()) {
    std::string digits = value.get<std::string>();
    std::erase(digits, ',');
    return parse_java_long(digits);
  }
  if (value.is_number_float() && std::abs(value.get<double>()) < 0x1p63) {
    return static_cast<std::int64_t>(value.get<double>());
  }
  const bool too_large = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  if (!value.is_number_integer() || too_large) return std::nullopt;
  return value.get<std::int64_t>();
}

nlohmann::json& object_at(nlohmann::json& parent, const std::string& name) {
  nlohmann::json& member = parent[name];
  if (!member.is_object()) member = nlohmann::json::object();
  return member;
}

std::int64_t data_version_of(const nlohmann::json& document) {
  const nlohmann::json::json_pointer counter("/dataVersion/counter");
  return document.contains(counter) ? as_integer(document[counter]).value_or(0) : 0;
}

}  // namespace mqstore
