#include "libstore/config/config_file.hpp"

#include <nlohmann/json.hpp>

#include "formats/broker_json.hpp"
#include "formats/failure.hpp"
#include "formats/invariant.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/file.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

constexpr std::int64_t kMaxConfigBytes = 256 * kMiB;

Path with_suffix(Path path, std::string_view suffix) { return path += suffix; }

}  // namespace

ConfigFile::ConfigFile(const Store& store, std::string_view name)
    : store_(store),
      path_(store.config_path(name)),
      document_(std::make_unique<nlohmann::json>(nlohmann::json::object())) {
  if (name.empty()) return;
  const Path backup = with_suffix(path_, ".bak");
  std::string backup_problem;
  if (load(path_, problem_)) {
    source_ = Source::file;
  } else if (load(backup, backup_problem)) {
    source_ = Source::backup;
  } else if (io::is_present(path_) || io::is_present(backup)) {
    source_ = Source::unreadable;
  }
}

ConfigFile::ConfigFile(ConfigFile&&) noexcept = default;
ConfigFile::~ConfigFile() = default;

bool ConfigFile::load(const Path& path, std::string& problem) {
  auto text = io::read_file(path, kMaxConfigBytes);
  if (!text || all_zero(*text)) {
    problem = !text ? "it is missing" : text->empty() ? "it is empty" : "it holds only zeros";
    return false;
  }
  try {
    *document_ = parse_broker_json(*text);
  } catch (const Error& error) {
    problem = error.what();
    return false;
  }
  loaded_text_ = std::move(*text);
  return true;
}

void ConfigFile::require_readable() const {
  if (source_ == Source::unreadable) {
    fail(ErrorKind::damaged,
         "{} cannot be used ({}), and it has no usable .bak; run 'mqstore repair'", path_.native(),
         problem_);
  }
  // A running broker rewrites these files in place every few seconds.
  if (source_ == Source::backup && !store_.is_live()) {
    store_.warn(fmt::format("{} cannot be used ({}); using its .bak, which may be older",
                            path_.native(), problem_));
  }
}

std::string ConfigFile::print() const { return print_broker_json(*document_); }

void ConfigFile::print_with_backup(ConfigTexts& texts) const {
  texts[path_.filename()] = print();
  if (source_ == Source::file) texts[with_suffix(path_.filename(), ".bak")] = loaded_text_;
}

void ConfigFile::save() {
  assert_that(source_ == Source::file || !io::is_present(path_), "no unusable file is overwritten");
  if (io::make_directory(path_.parent_path(), io::Links::follow)) io::sync_directory(store_.root());
  const Path draft = with_suffix(path_, ".tmp");  // The broker's own name for it.
  if (source_ == Source::file) io::replace_file(with_suffix(path_, ".bak"), loaded_text_, draft);
  loaded_text_ = print();
  io::replace_file(path_, loaded_text_, draft);
  source_ = Source::file;
  problem_.clear();
}

void for_each_member(const nlohmann::json& object, const std::string& key,
                     const std::function<void(const std::string&, const nlohmann::json&)>& visit) {
  const auto found = object.find(key);
  if (found == object.end() || !found->is_object()) return;
  for (const auto& member : found->items()) visit(member.key(), member.value());
}

std::optional<std::int64_t> as_integer(const nlohmann::json& value) {
  const bool too_large = value.is_number_unsigned() && value.get<std::uint64_t>() > INT64_MAX;
  if (!value.is_number_integer() || too_large) return std::nullopt;
  return value.get<std::int64_t>();
}

nlohmann::json& object_at(nlohmann::json& parent, const std::string& name) {
  nlohmann::json& member = parent[name];
  if (!member.is_object()) member = nlohmann::json::object();
  return member;
}

void advance_data_version(nlohmann::json& document) {
  nlohmann::json& version = object_at(document, "dataVersion");
  version["counter"] = std::min(as_integer(version["counter"]).value_or(0), INT64_MAX - 1) + 1;
  version["timestamp"] = runtime::now();
}

}  // namespace mqstore
