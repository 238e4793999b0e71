#pragma once

#include <filesystem>
#include <optional>

#include "cli/framework/options.hpp"
#include "mqstore/producer.hpp"

namespace mqstore::cli {

/// The options that `send` and `replay` share.
struct SendingOptions {
  enum class Mode { sync, async, oneway };

  void declare(Options& declared);

  /// With the ACL keys read. Throws bad_input if the options contradict each other.
  [[nodiscard]] ProducerOptions for_producer() const;

  ProducerOptions producer{.group = "mqstore"};
  Mode mode = Mode::sync;
  double per_second = 0;
  bool ack = false;

 private:
  void declare_cluster(Options& declared);
  void declare_security(Options& declared);

  std::filesystem::path acl_file_;
  std::optional<std::size_t> batch_messages_;
  std::string_view empty_tls_option_;
  bool tls_insecure_ = false;
};

/// A number above zero, which may have a fraction.
[[nodiscard]] double parse_positive(std::string_view text);

}  // namespace mqstore::cli
