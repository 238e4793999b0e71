#include "cli/sending/sending_options.hpp"

#include <charconv>
#include <fstream>

#include "cli/framework/console.hpp"
#include "cli/text/environment.hpp"
#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "formats/text.hpp"
#include "formats/utf8.hpp"

namespace mqstore::cli {
namespace {

constexpr std::int64_t kMaxFileBytes = 64 * kKiB;

// Read as a stream, so that it may be a pipe from a secret store.
std::string read_text(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  stream.read(text.data(), kMaxFileBytes);
  if (stream) fail(ErrorKind::bad_input, "{} is too large to be an ACL file", file.native());
  if (!stream.eof()) fail_with_errno("read", file.native());
  text.resize(stream.gcount());
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

/// Quotes are YAML's, and so is a comment after a space.
std::string_view bare_value(std::string_view value) {
  value = trim(value);
  if (value.starts_with('"') || value.starts_with('\'')) {
    const std::size_t closing = value.find(value.front(), 1);
    if (closing != std::string_view::npos) return value.substr(1, closing - 1);
  }
  return trim(value.substr(0, value.find(" #")));
}

/// From `file` or, if that is empty, from the environment. No error shows what either holds.
Credentials load_credentials(const std::filesystem::path& file) {
  if (file.empty()) {
    const auto value = [](const char* name) {
      return std::string(trim(environment_variable(name)));
    };
    return {value("MQSTORE_ACCESS_KEY"), value("MQSTORE_SECRET_KEY"),
            value("MQSTORE_SECURITY_TOKEN")};
  }
  Credentials found;
  for_each_piece(read_text(file), '\n', [&](std::string_view line) {
    const std::size_t separator = line.find_first_of(":=");
    const std::string_view name = trim(line.substr(0, separator));
    std::string* target = name == "accessKey"       ? &found.access_key
                          : name == "secretKey"     ? &found.secret_key
                          : name == "securityToken" ? &found.security_token
                                                    : nullptr;
    if (target == nullptr || separator == std::string_view::npos) return;
    if (!target->empty()) fail(ErrorKind::bad_input, "{} has {} twice", file.native(), name);
    *target = bare_value(line.substr(separator + 1));
  });
  if (found.access_key.empty() || found.secret_key.empty()) {
    fail(ErrorKind::bad_input, "{} needs the lines 'accessKey: ...' and 'secretKey: ...', in UTF-8",
         file.native());
  }
  return found;
}

/// Milliseconds, as in RocketMQ's settings. A bare number so small was surely meant as seconds.
std::chrono::milliseconds parse_timeout(std::string_view text) {
  constexpr std::int64_t kLeastBareMs = 100;
  const std::size_t unit_at = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string_view number = text.substr(0, unit_at), unit = text.substr(unit_at);
  if (unit == "s") return std::chrono::milliseconds(parse_seconds(number));
  const auto count = parse_decimal(number);
  if (!count || (unit != "ms" && !(unit.empty() && *count >= kLeastBareMs))) {
    reject_value(text, "a time with its unit, such as 500ms or 3s");
  }
  return std::chrono::milliseconds(*count);
}

}  // namespace

double parse_positive(std::string_view text) {
  constexpr double kLeast = 1e-6, kMost = 1e12;
  double value = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, value).ptr != end || !(value >= kLeast && value <= kMost)) {
    reject_value(text, "a number above zero");
  }
  return value;
}

void SendingOptions::declare(Options& declared) {
  declare_cluster(declared);
  declared.choice<Mode>("--mode",
                        "Wait for each reply, send more while waiting, or ask for no reply", mode,
                        {{"sync", Mode::sync}, {"async", Mode::async}, {"oneway", Mode::oneway}});
  declared.parsed("--timeout", "TIME",
                  "Time limit for all attempts to send one message, such as 500ms or 3s",
                  producer.timeout, parse_timeout);
  declared.number<int>("--retries", "N", "Number of retries after the first attempt",
                       producer.retries);
  declared.flag("--latency-fault", "Avoid slow and failed brokers", producer.avoid_slow_brokers);
  declared.flag("--batch", "Send many messages in one request", producer.auto_batch.enabled);
  declared.number<std::size_t>("--batch-size", "N", "At most N messages in a request (1024)",
                               batch_messages_, 1, 32'768);
  declared.parsed("--rate", "N", "At most N messages a second", per_second, parse_positive);
  declared.flag("--ack", "Print a JSON line for each message that a broker has stored", ack);
  declare_security(declared);
}

void SendingOptions::declare_cluster(Options& declared) {
  ClientOptions& client = producer.client;
  declared.text("-n,--namesrv", "HOST:PORT[;...]", "The name servers (default: $NAMESRV_ADDR)",
                client.name_servers);
  declared.text_or_empty("--address-server", "URL", "A web page that lists the name servers",
                         client.address_server);
  declared.text_or_empty("--producer-group", "GROUP", "The producer group (mqstore)",
                         producer.group);
  declared.text_or_empty("--namespace", "NAME", "Put NAME% before topics and the group",
                         producer.name_space);
}

void SendingOptions::declare_security(Options& declared) {
  TlsOptions& tls = producer.client.tls;
  declared.text_or_empty("--acl-file", "FILE",
                         "Holds accessKey and secretKey (default: $MQSTORE_ACCESS_KEY and "
                         "$MQSTORE_SECRET_KEY)",
                         acl_file_);
  declared.flag("--tls", "Use TLS, and verify the servers", tls.enabled);
  const auto file = [&](const char* name, const char* help, std::string& target) {
    declared.parsed(name, "FILE", help, target, [this, name](const std::string& text) {
      if (text.empty()) empty_tls_option_ = name;
      return text;
    });
  };
  file("--tls-ca", "Trust these certificate authorities, not the system's", tls.ca_file);
  file("--tls-cert", "Use this client certificate", tls.certificate_file);
  file("--tls-key", "The key of that certificate", tls.key_file);
  declared.flag("--tls-insecure", "Use TLS, but accept any server", tls_insecure_);
}

ProducerOptions SendingOptions::for_producer() const {
  ProducerOptions options = producer;
  options.probe_failed_brokers = options.avoid_slow_brokers;
  options.client.credentials = load_credentials(acl_file_);
  if (batch_messages_) options.auto_batch = {.enabled = true, .max_messages = *batch_messages_};

  TlsOptions& tls = options.client.tls;
  tls.verify_server = !tls_insecure_;
  // Whoever names any of these does not mean to send in the clear.
  tls.enabled = tls != TlsOptions{};
  if (!tls.enabled && !empty_tls_option_.empty()) {
    fail(ErrorKind::bad_input,
         "{}: the value is empty, so the messages would be sent without TLS; name a file, add "
         "--tls, or remove the option",
         empty_tls_option_);
  }
  if (tls_insecure_ && !tls.ca_file.empty()) {
    fail(ErrorKind::bad_input, "--tls-insecure would ignore --tls-ca; give only one of them");
  }
  if (mode == Mode::oneway && (ack || options.auto_batch.enabled)) {
    fail(ErrorKind::bad_input, "--mode oneway gets no replies, so it cannot take --ack or --batch");
  }
  return options;
}

}  // namespace mqstore::cli
