#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "libstore/producer/tally.hpp"
#include "libstore/replay/progress.hpp"
#include "libstore/replay/sorting.hpp"
#include "libstore/replay/source.hpp"
#include "mqstore/producer.hpp"

// Sends stored messages to a cluster, in two passes over the selection. The first only counts, so
// that whatever can be known to fail does so before anything is sent.
namespace mqstore::replay {

struct Acknowledgement {
  std::string_view topic;
  LogOffset source;
  const SendResult& result;
};

struct Options {
  ProducerOptions producer;  ///< Of auto_batch, only the two sizes count.
  TopicMap topic_map;
  std::filesystem::path resume_file;
  bool create_topics = false;
  std::string cluster;
  bool follow = false;
  bool keep_born_time = false;  ///< Batch only messages that were born in the same millisecond.
  double per_second = 0, speed = 0;

  /// Asked often, from any thread. True ends the replay once what is in flight has its replies.
  std::function<bool()> stop_asked;
  /// Called before each request, and may hold it back for a while.
  std::function<void()> before_request;
  /// Called once for each record that is not sent.
  std::function<void(const RecordView&, Skip)> on_skip;
  /// May be empty. Called on the network's thread, so it must neither wait nor throw.
  std::function<void(const Acknowledgement&)> on_acknowledged;
};

struct TopicPlan {
  std::int64_t messages = 0;  ///< Still to send.
  std::string source_topic;
  std::int32_t highest_queue_id = 0;
};

struct Plan {
  std::map<std::string, TopicPlan, std::less<>> topics;  ///< By target name, with the namespace.
  std::int64_t messages = 0, already_sent = 0, retries = 0;
  std::map<Skip, std::int64_t> skipped;
  Marks resume_from;
  LogOffset last_record{-1};
  SelectionSummary selected;
};

struct Outcome {
  producer::Tally tally;
  std::map<Skip, std::int64_t> skipped;  ///< The plan's included.
  SelectionSummary selected;
  bool stopped = false;  ///< Before the end of the selection.
  std::vector<std::string> created_topics;
};

/// Contacts nobody and writes nothing. Throws bad_input for a topic that no broker would take, and
/// for a resume file whose messages are not the first of this selection.
[[nodiscard]] Plan make_plan(Source& source, const Options& options);

/// Throws if the target lacks a topic. The first message that cannot be sent ends the replay; the
/// outcome then has its error, and the resume file all that was acknowledged.
[[nodiscard]] Outcome run(Source& source, const Options& options, const Plan& plan);

}  // namespace mqstore::replay
