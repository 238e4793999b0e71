#include "libstore/search/stored_message.hpp"

#include "formats/compression.hpp"
#include "formats/failure.hpp"
#include "formats/host.hpp"
#include "formats/properties.hpp"

namespace mqstore {

StoredMessage to_message(const RecordView& record) {
  try {
    std::string scratch;
    return to_message(record, plain_body(record.sys_flag(), record.body(), scratch));
  } catch (const Error& error) {
    fail(ErrorKind::damaged, "log offset {}: {}", record.log_offset().value, error.what());
  }
}

StoredMessage to_message(const RecordView& record, std::string_view body) {
  StoredMessage message;
  message.body = body;
  message.topic = record.topic();
  message.queue_id = record.queue_id();
  message.properties = decode_properties(record.properties());
  message.flag = record.flag();
  message.sys_flag = record.sys_flag();
  message.born_timestamp = record.born_timestamp();
  message.born_host = Host::from_stored(record.born_host()).text();
  message.reconsume_times = record.reconsume_times();
  message.prepared_transaction_offset = record.prepared_offset();
  message.queue_offset = record.queue_offset();
  message.log_offset = record.log_offset();
  message.store_size = record.size();
  message.body_crc = record.body_crc();
  message.store_timestamp = record.store_timestamp();
  message.store_host = Host::from_stored(record.store_host()).text();
  message.offset_msg_id = offset_msg_id_of(record);
  return message;
}

}  // namespace mqstore
