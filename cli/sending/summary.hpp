#pragma once

#include <string_view>
#include <vector>

#include "cli/framework/console.hpp"
#include "cli/framework/json_report.hpp"
#include "cli/text/table.hpp"
#include "libstore/producer/tally.hpp"

namespace mqstore::cli {

/// The report with which `send` and `replay` end. They may add to it.
struct SendSummary {
  explicit SendSummary(const producer::Tally& counted);

  /// Prints it. With --ack, standard output holds JSON lines only, so the text is left out.
  /// If there is a `failure`, then throws it, saying how far the command got.
  void finish(Console& console, bool json, bool ack, std::string_view failure) const;

  producer::Tally tally;
  Json::Fields fields;
  std::vector<Fact> facts;
};

}  // namespace mqstore::cli
