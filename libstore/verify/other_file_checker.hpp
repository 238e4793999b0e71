#pragma once

#include "formats/text.hpp"
#include "formats/utf8.hpp"
#include "libstore/io/directory.hpp"
#include "libstore/verify/other_files.hpp"

namespace mqstore {

/// The first file that keeps a broker from loading the directory, as a chain of files of one size.
[[nodiscard]] inline std::optional<Path> unloadable_file(const Path& directory,
                                                         std::int64_t file_bytes,
                                                         io::ReadErrors* errors) {
  for (const auto& entry : io::list_directory(directory, errors)) {
    if (!entry.is_directory && (entry.size != file_bytes || !parse_decimal(entry.name))) {
      return directory / entry.name;
    }
  }
  return std::nullopt;
}

/// What the checkers behind check_other_files() share. Each adds to the same list of faults.
class OtherFileChecker {
 public:
  OtherFileChecker(const Reconciliation& survey, std::vector<OtherFault>& faults)
      : survey_(survey), store_(survey.store), conf_(store_.settings().conf), faults_(faults) {}

 protected:
  /// Without the broker's conf, the files show what it has turned on.
  [[nodiscard]] bool is_on(std::string_view key, bool by_default = false) const {
    return conf_.flag(key).value_or(by_default || store_.options().broker_conf.empty());
  }

  [[nodiscard]] std::string name_of(const Path& path) const {
    return printable(path.lexically_proximate(store_.root()).native());
  }

  OtherFault& add_error(const char* code, const Path& file, std::string message,
                        std::string fix = {}) {
    return faults_.emplace_back(OtherFault{
        {Severity::error, code, file, std::nullopt, std::move(message), std::move(fix)}});
  }

  void stop_broker(const Path& file, BrokerVersion from = {}) {
    faults_.back().obstacle = "it cannot load " + name_of(file);
    faults_.back().stops_from = from;
  }

  const Reconciliation& survey_;
  const Store& store_;
  const BrokerConf& conf_;
  io::ReadErrors* errors_ = store_.read_errors();
  std::vector<OtherFault>& faults_;
};

void check_ext_files(const Reconciliation& reconciled, std::vector<OtherFault>& faults);
/// Does nothing for a plain log.
void check_dledger_files(const Reconciliation& reconciled, std::vector<OtherFault>& faults);
void check_compaction(const Reconciliation& reconciled, std::vector<OtherFault>& faults);

}  // namespace mqstore
