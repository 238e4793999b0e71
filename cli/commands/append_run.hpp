#pragma once

#include <deque>

#include "cli/input/block_parser.hpp"
#include "libstore/write/appender.hpp"

namespace mqstore::cli {

/// Carries the input into a store: blocks are read in turn, prepared on all cores, and appended in
/// their order. While one waits for the disk, the next ones are written, and then share a sync.
class AppendRun {
 public:
  AppendRun(const InputArguments& input, Appender& appender, const RecordRules& rules,
            bool acknowledge, Console& console)
      : input_(input),
        appender_(appender),
        rules_(rules),
        acknowledge_(acknowledge),
        console_(console) {}

  void run(unsigned threads);

  [[nodiscard]] std::int64_t skipped() const { return bad_lines_.skipped(); }

 private:
  struct alignas(128) Lane {
    explicit Lane(const InputArguments& input) : parser(input) {}

    BlockParser parser;
    InputBlock block;
    ParsedBlock parsed;
    PreparedRecords records;
    std::vector<std::int64_t> line_of_record;
    LogOffset log_end;
    Buffer acknowledgements;
  };

  void prepare(Lane& lane) const;
  bool append(Lane& lane);
  void acknowledge(Lane& lane);

  const InputArguments& input_;
  Appender& appender_;
  RecordRules rules_;
  bool acknowledge_;
  Console& console_;
  BlockReader reader_{input_};
  BadLineReport bad_lines_{input_, console_};
  std::int64_t bytes_done_ = 0;
};

}  // namespace mqstore::cli
