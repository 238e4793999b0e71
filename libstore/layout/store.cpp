#include "libstore/layout/store.hpp"

#include <algorithm>

#include "formats/failure.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/io/paths.hpp"
#include "libstore/io/read_errors.hpp"
#include "libstore/io/store_lock.hpp"
#include "libstore/layout/command_line.hpp"
#include "libstore/layout/conf_review.hpp"
#include "libstore/layout/log_paths.hpp"
#include "libstore/layout/recognise.hpp"
#include "libstore/runtime/environment.hpp"

namespace mqstore {
namespace {

/// As an operator leaves a replica that is to be filled again.
bool has_only_identity(const Path& root) {
  const auto is_identity = [&](const io::DirectoryEntry& entry) {
    return entry.name == "brokerIdentity" ||
           (entry.name.starts_with("dledger-") && io::is_present(root / entry.name / "currterm"));
  };
  const auto is_messages = [](const io::DirectoryEntry& entry) {
    return entry.name.starts_with("commitlog") || entry.name.ends_with("consumequeue");
  };
  const auto entries = io::list_directory(root);
  return std::any_of(entries.begin(), entries.end(), is_identity) &&
         std::none_of(entries.begin(), entries.end(), is_messages);
}

}  // namespace

Store::Store(Path root, StoreOptions options, Access access)
    : root_(std::move(root)), options_(std::move(options)) {
  if (root_.empty()) fail(ErrorKind::not_a_store, "the store's path is empty");
  while (!root_.has_filename() && root_.has_relative_path()) root_ = root_.parent_path();
  unfinished_copy_ = access == Access::finish_copy;
  if (!unfinished_copy_) refuse_unfinished_copy();
  const bool repairs = access == Access::repair || unfinished_copy_;
  const bool writes = access == Access::write || access == Access::create || repairs;
  if (writes) {
    stop_at_read_errors();
  } else if (options_.on_read_error) {
    read_errors_ = std::make_shared<io::ReadErrors>(
        [tell = options_.on_read_error](const Path& path, io::Extent range) {
          tell(path, range.begin);
        });
  }
  reload_settings();
  find_dledger();
  if (access == Access::source) find_logs_by_name();
  classify(access);
  if (writes) refuse_to_write(repairs ? Access::repair : access);
  if (access != Access::verify && options_.on_warning) warn_of_conf(access);
}

void Store::refuse_to_write(Access access) const {
  if (settings_.foreign_log_path) {
    fail(ErrorKind::bad_input,
         "{} puts the log in {}, outside {}, and its storePathRootDir is not that store. "
         "That log may belong to another store; correct storePathRootDir or storePathCommitLog",
         settings_.conf.path().native(), printable(settings_.foreign_log_path->native()),
         root_.native());
  }
  const BrokerConf& conf = settings_.conf;
  if (const auto why = why_unusable(conf, settings_.has_old_size_keys); !why.empty()) {
    fail(ErrorKind::bad_input, "{}: {}", conf.path().native(), why);
  }
  // An undo must stay possible.
  if (access == Access::repair) return;
  if (const auto wrong = find_wrong_log_path(*this)) {
    fail(ErrorKind::bad_input, "{}; {}", wrong->message, wrong->fix);
  }
}

void Store::warn_of_conf(Access access) const {
  const BrokerConf& conf = settings_.conf;
  const auto say = [&](std::string_view text) {
    warn(fmt::format("{}: {}", printable(conf.path().native()), text));
  };
  if (!options_.broker_conf.empty()) {
    const bool old_keys = settings_.has_old_size_keys;
    for (const std::string& remark : ignored_in(conf, old_keys)) say(remark);
    if (const auto why = why_unusable(conf, old_keys); !why.empty()) say(why);
    for (const SizeConflict& conflict : size_conflicts(conf, old_keys, sample_file_sizes(*this))) {
      say(conflict.message + "; mqstore follows the files, but a broker follows the conf");
    }
    for (const auto& conflict : {offsets_file_conflict(*this), queue_store_conflict(*this)}) {
      if (!conflict.empty()) say(conflict);
    }
  }
  if (const auto conflict = config_store_conflict(*this); !conflict.empty()) warn(conflict);
  // Whoever writes refuses instead, and says more.
  const bool reads = access == Access::read || access == Access::read_log;
  if (const auto wrong = reads && dledger_ ? find_wrong_log_path(*this) : std::nullopt) {
    warn(wrong->message);
  } else if (!settings_.unused_log_directories.empty()) {
    if (reads || settings_.is_from_another_host) warn(describe_unused_log_paths(*this));
  } else if (reads && !bare_log_ && !dledger_) {
    const auto all = log_directories();
    const bool has_log = std::any_of(all.begin(), all.end(), holds_segments);
    for (const Path& directory : settings_.log_directories) {
      if (has_log ? io::is_present(directory) : sample_file_sizes(*this).queues.empty()) continue;
      warn(fmt::format("the log directory {} {}; is its disk mounted?",
                       printable(directory.native()),
                       io::is_present(directory) ? "holds no segment" : "does not exist"));
    }
  }
}

void Store::refuse_unfinished_copy() const {
  Path root = io::normal(root_);
  // From dledger-ID/data/SEGMENT, which a reader of the log would take.
  for (int level = 0; level < 4; ++level, root = root.parent_path()) {
    if (!io::is_visible(unfinished_copy_mark(root))) continue;
    fail(ErrorKind::not_a_store,
         "{} is an unfinished copy, not a store. To finish it, run the same 'mqstore copy' or "
         "'mqstore repair --output' again",
         root.native());
  }
}

bool Store::has_read_errors() const { return read_errors_ && !read_errors_->empty(); }

void Store::stop_at_read_errors() {
  queue_database_.reset();  // It notes its read errors in the old place.
  const std::string rescue = command_for(*this, "repair", "--output DIR");
  read_errors_ = std::make_shared<io::ReadErrors>([rescue](const Path& path, io::Extent range) {
    fail(ErrorKind::io,
         "I/O error: the disk fails to read {} ({}). It may be intact, so it was not overwritten. "
         "Try again if the error may be temporary; otherwise rescue the store to another disk with "
         "'{}'",
         printable(path.native()), io::describe({&range, 1}), rescue);
  });
}

void Store::find_dledger() {
  const auto look_in = [this](const Path& parent, const std::string& id) {
    const std::string named = "dledger-" + id;
    for (const auto& entry : io::list_directory(parent, read_errors())) {
      const bool wanted = id.empty() ? entry.name.starts_with(named) : entry.name == named;
      if (!wanted || !io::is_present(parent / entry.name / "data")) continue;
      if (dledger_) {
        fail(ErrorKind::bad_input,
             "{} holds several DLedger logs; pass -c with the right dLegerSelfId", parent.native());
      }
      dledger_ = parent / entry.name;
    }
  };
  look_in(settings_.dledger_parent.value_or(root_), settings_.dledger_id);
  if (dledger_ || dledger_directory_in_conf(*this).empty()) return;
  look_in(root_, {});
  if (dledger_ && settings_.dledger_parent && is_of_another_host(settings_.conf)) {
    settings_.dledger_parent.reset();
    settings_.foreign_log_path.reset();
  }
}

/// Without a conf, only their names show that a log is spread over several directories.
void Store::find_logs_by_name() {
  const auto named = log_directories();
  if (std::any_of(named.begin(), named.end(), holds_segments) ||
      !io::status_of(root_).value_or(io::FileStatus{}).is_directory) {
    return;
  }
  for (const auto& entry : io::list_directory(root_, read_errors())) {
    if (!entry.is_directory || !entry.name.starts_with("commitlog")) continue;
    if (holds_segments(root_ / entry.name)) settings_.log_directories.push_back(root_ / entry.name);
  }
}

const std::string* Store::borrowed_table(std::string_view name) const {
  const auto found = borrowed_tables_.find(name);
  return found != borrowed_tables_.end() ? &found->second : nullptr;
}

void Store::classify(Access access) {
  // Asked first: another process may be filling an empty directory while we look.
  if (access == Access::create && is_vacant(root_)) {
    new_ = true;
    return;
  }
  const auto directories = log_directories();
  const bool has_log =
      dledger_ || std::any_of(directories.begin(), directories.end(), io::is_present);
  if (io::is_present(root_) && (has_log || is_store_without_messages(root_))) return;
  const bool checks_log = access == Access::verify || access == Access::plan ||
                          access == Access::repair || access == Access::source || unfinished_copy_;
  const bool can_undo = access == Access::repair && io::is_present(own_path("repair"));
  if (access == Access::repair && has_only_identity(root_)) return;
  if (can_undo || (checks_log && lacks_only_log(root_, !settings_.conf.path().empty()))) return;
  std::error_code ignored;
  bare_log_ =
      (access == Access::source && std::filesystem::is_regular_file(root_, ignored)) ||
      ((access == Access::read_log || access == Access::source) && is_log_or_segment(root_));
  if (bare_log_) return;
  const Path named = dledger_directory_in_conf(*this);
  fail(ErrorKind::not_a_store, "{}",
       explain_why_no_store(root_, named.empty() ? directories.front() : named));
}

std::vector<Path> Store::log_directories() const {
  std::vector<Path> all = settings_.log_directories;
  for (const Path& path : settings_.read_only_log_directories) {
    if (std::find(all.begin(), all.end(), path) == all.end()) all.push_back(path);
  }
  return all;
}

std::vector<Path> Store::segment_directories() const {
  std::vector<Path> all = log_directories();
  if (dledger_) all.push_back(dledger_data_directory());
  return all;
}

Path Store::directory_for_new_segment(LogOffset start, std::int64_t segment_bytes) const {
  std::vector<Path> all = settings_.log_directories;
  std::sort(all.begin(), all.end());
  return all[start.value / segment_bytes % std::ssize(all)];
}

Path Store::prepare_own_path(std::string_view name) const {
  if (io::make_directory(root_ / "mqstore")) io::sync_directory(root_);
  return own_path(name);
}

// From 5.4, a broker always creates this folder, even with every RocksDB option off.
bool Store::indexes_tags() const { return io::is_present(root_ / "rocksdbstore"); }

void Store::require_known_config() const {
  if (!settings_.config_store.is_guessed) return;
  fail(ErrorKind::bad_input, "{}. Pass the broker's conf with -c", config_store_conflict(*this));
}

void Store::require_plain_log() const {
  if (!dledger_) return;
  fail(ErrorKind::unsupported,
       "{} has a DLedger log, which mqstore does not write: it would differ from its replicas. "
       "Send messages to the running group, or let the node catch up from a replica",
       root_.native());
}

void Store::refuse_damage(std::string_view what) const {
  fail(ErrorKind::damaged, "{}. The log was left as it is; see the plan of '{}'", what,
       command_for(*this, "repair"));
}

bool Store::is_live() const {
  if (log_locked_) return false;
  const Path root = bare_log_ ? root_.parent_path() : root_;
  const io::Holder holder = io::lock_holder(root);
  // Where the lock cannot be tested, only a clean close shows that nobody is writing.
  return holder == io::Holder::unknown ? io::is_visible(root / "abort")
                                       : holder != io::Holder::nobody;
}

std::int64_t Store::now() const { return options_.fixed_time.value_or(runtime::now()); }

unsigned Store::thread_count() const { return runtime::thread_count(options_.jobs); }

Store Store::without_reports() const {
  Store copy = *this;
  copy.options_.on_warning = {};
  copy.options_.on_progress = {};
  return copy;
}

void Store::warn(std::string_view text) const {
  if (options_.on_warning) options_.on_warning(text);
}

void Store::report_progress(std::int64_t done_bytes, std::int64_t total_bytes) const {
  if (options_.on_progress) options_.on_progress(std::min(done_bytes, total_bytes), total_bytes);
}

}  // namespace mqstore
