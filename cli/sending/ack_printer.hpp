#pragma once

#include <condition_variable>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "cli/framework/console.hpp"
#include "mqstore/producer.hpp"

namespace mqstore::cli {

/// Prints the lines of --ack from a thread of its own. On the network's thread, a slow reader of
/// standard output would make sends time out.
class AckPrinter {
 public:
  explicit AckPrinter(Console& console);
  ~AckPrinter();
  AckPrinter(const AckPrinter&) = delete;
  AckPrinter& operator=(const AckPrinter&) = delete;

  /// Never waits.
  void add(std::string_view topic, const SendResult& result, std::optional<LogOffset> source = {});
  /// Waits while much is unprinted.
  void wait_for_room();
  /// Whether standard output has failed.
  [[nodiscard]] bool has_failed();
  /// Prints the rest. Returns why that failed, or nothing.
  std::string close();

 private:
  void keep_printing();

  Console& console_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string lines_, error_;
  bool closing_ = false;
  std::thread printer_;
};

}  // namespace mqstore::cli
