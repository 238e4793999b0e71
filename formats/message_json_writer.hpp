#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/buffer.hpp"
#include "formats/property_list.hpp"
#include "formats/record.hpp"

namespace mqstore {

/// Writes records as the message object of `dump`, one line each. It keeps scratch space between
/// calls, so it allocates nothing per record; use one per thread.
class MessageJsonWriter {
 public:
  struct Body {
    std::string_view bytes;
    bool force_base64 = false;
  };

  /// `body` is what to print for it, usually plain_body(); absent leaves it out. `extra_fields` is
  /// JSON text to add, such as `,"due":5`.
  void write(Buffer& out, const RecordView& record, std::optional<Body> body,
             std::string_view extra_fields = {});

 private:
  /// Hosts rarely change from one record to the next, so the last one's forms are kept.
  struct HostText {
    void update(std::string_view host);

    std::string stored, text, hex;
  };

  void collect_properties(std::string_view encoded);
  char* put_shortcuts(char* out, const RecordView& record) const;
  char* put_numbers_and_hosts(char* out, const RecordView& record) const;
  char* put_properties(char* out) const;

  PropertyList properties_;
  std::string_view unique_key_, tags_, keys_;
  HostText born_host_, store_host_;
};

}  // namespace mqstore
