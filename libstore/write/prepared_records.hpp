#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/buffer.hpp"
#include "formats/dispatch_facts.hpp"
#include "formats/message_draft.hpp"
#include "formats/record_encoder.hpp"
#include "libstore/write/append_hints.hpp"
#include "libstore/write/parking.hpp"

namespace mqstore {

/// How one store wants its records, and how large they may be.
struct RecordRules {
  std::int64_t max_body_bytes = 0, segment_bytes = 0;
  Compression compression = Compression::none;
  Host store_host;
  bool keep_store_time = false;  ///< Take store time and host from drafts that have them.
  bool by_key = false;
  bool property_crc = false;
  bool lmq_enabled = false;
  std::optional<ParkingRules> as_broker;
  std::optional<Timestamp> fixed_time;  ///< Of a reproducible store.
};

/// Messages checked, compressed and encoded, lacking only their place. This is most of the work of
/// an append, and needs no lock. Reuse it to avoid allocation.
class PreparedRecords {
 public:
  struct Item {
    std::size_t at = 0, size = 0;
    std::uint32_t topic_at = 0, topic_bytes = 0;
    std::optional<std::int32_t> queue_id;
    std::optional<std::int32_t> key_hash;  ///< Of the sharding key, or else of the first key.
    std::optional<Timestamp> store_timestamp;
    std::int32_t offsets_taken = 1;  ///< 0 for a prepared or rollback message.
    /// If it is parked, its queue in the broker's topic. The other choices are for its real topic.
    std::optional<std::int32_t> parking_queue_id;
    bool is_inner_batch = false, fans_out = false;
    bool has_sharding_key = false, has_id_placeholder = false;
  };

  void clear();
  /// Throws bad_input, and adds nothing, for a message that a broker would not take or serve.
  void add(const MessageDraft& draft, const RecordRules& rules);

  [[nodiscard]] std::span<const Item> items() const { return items_; }
  /// The most that the records can take in the log.
  [[nodiscard]] std::int64_t most_bytes() const {
    return static_cast<std::int64_t>(bytes_.size() + growth_);
  }
  [[nodiscard]] std::string_view record(const Item& item) const {
    return bytes_.view().substr(item.at, item.size);
  }
  [[nodiscard]] std::string_view topic(const Item& item) const {
    return record(item).substr(item.topic_at, item.topic_bytes);
  }
  /// Of a parked item.
  [[nodiscard]] std::string_view real_topic(const Item& item) const;
  [[nodiscard]] const AppendHints& hints() const { return hints_; }

 private:
  void choose_body(const MessageDraft& draft, const RecordRules& rules, RecordContent& content);
  void choose_key(const DispatchProperties& properties, std::string_view sharding_key,
                  const RecordRules& rules, Item& item);

  Buffer bytes_;
  std::vector<Item> items_;
  std::string compressed_, properties_;
  PropertyList parked_properties_;
  AppendHints hints_;
  std::size_t growth_ = 0;
  Timestamp now_ = 0;
};

}  // namespace mqstore
