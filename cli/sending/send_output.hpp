#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "cli/framework/console.hpp"
#include "cli/text/table.hpp"
#include "mqstore/sending.hpp"

namespace mqstore::cli {

/// Prints the lines of --ack from a thread of its own. On the network's thread, a slow reader of
/// standard output would make sends time out.
class AckPrinter {
 public:
  explicit AckPrinter(Console& console);
  ~AckPrinter();
  AckPrinter(const AckPrinter&) = delete;
  AckPrinter& operator=(const AckPrinter&) = delete;

  /// Makes the job stop on a signal or when standard output fails and, with `print_acks`, report
  /// here and wait while much is unprinted.
  void attach(SendOptions& options, bool print_acks);
  /// Prints the rest. Returns why that failed, or nothing.
  std::string close();

 private:
  void add(const Acknowledgement& ack);
  void wait_for_room();
  [[nodiscard]] bool has_failed();
  void keep_printing();

  Console& console_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string lines_, error_;
  bool closing_ = false;
  std::thread printer_;
};

[[nodiscard]] std::vector<Fact> facts_of(const SendTotals& totals);

/// Ends `send` or `replay`: warns, and prints `report`. If the totals have an error, it then throws
/// that, saying how far the command got.
void finish_sending(Console& console, const SendTotals& totals, std::string_view report);

}  // namespace mqstore::cli
