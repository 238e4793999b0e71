#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/selection.hpp"
#include "mqstore/store_options.hpp"

// The fast way out of a store: nothing is allocated per message, and text is formatted on all of
// the store's threads. Reader::select() gives messages that own their bytes instead.
namespace mqstore {

/// A message that the broker holds back, and where it will go.
struct Pending {
  enum class Kind { delay, timer, half };

  Kind kind = Kind::delay;
  std::string_view real_topic;  ///< Borrowed from the record. It may be a retry or system topic.
  std::int32_t real_queue_id = 0;
  std::optional<Timestamp> due;  ///< A half message has none.
};

[[nodiscard]] constexpr std::string_view name_of(Pending::Kind kind) {
  if (kind == Pending::Kind::delay) return "delay";
  return kind == Pending::Kind::timer ? "timer" : "half";
}

/// Valid only during the call that receives it.
struct MessageView {
  std::string_view topic;
  std::int32_t queue_id = 0;
  std::optional<QueueOffset> queue_offset;  ///< A prepared or rollback message has none.
  LogOffset log_offset;
  std::int32_t store_size = 0;
  Timestamp store_timestamp = 0;
  std::string_view tags, keys;
  std::string_view body;           ///< Decompressed, and converted from Selection::encoding.
  std::optional<Pending> pending;  ///< Set if the selection asks for pending messages.
};

/// Set either `write` or `visit`; with neither, messages are only counted. They are called in log
/// order, one call at a time but not always on the caller's thread. False stops the dump.
struct DumpOptions {
  enum class Format {
    json_lines,  ///< The message object of mqstore-dump(1).
    bodies,      ///< Each body, and a line break.
    raw,         ///< The exact bytes of each body, with nothing between them.
    csv,         ///< A header, then rows that are safe to open in a spreadsheet.
    long_form,   ///< Each message whole, for people.
  };

  Format format = Format::json_lines;
  bool with_bodies = true;  ///< False leaves them out of JSON lines and views.
  /// Gets one or more whole messages in `format`. The text is valid only during the call.
  std::function<bool(std::string_view text)> write;
  std::function<bool(const MessageView&)> visit;
  /// If set, the dump then waits for new messages, as Reader::follow() does.
  std::function<bool()> keep_waiting;

  /// The keys of each JSON line, or the columns of the CSV; see mqstore-dump(1). Empty is the
  /// usual.
  std::vector<std::string> fields;
  /// Puts filler in place of bodies, keys, ids, the user's property values and addresses.
  bool redact = false;
};

/// `store` may also be a bare commit log directory, or one segment. Never writes. Throws Error.
MQSTORE_API SelectionReport dump_messages(const std::filesystem::path& store,
                                          const Selection& selection, const DumpOptions& options,
                                          const StoreOptions& store_options = {});

}  // namespace mqstore
