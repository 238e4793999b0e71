#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "mqstore/error.hpp"
#include "mqstore/export.hpp"
#include "mqstore/message.hpp"

// Sends messages to a running RocketMQ cluster. Link mqstore::producer.
namespace mqstore {

/// Requests are signed when an access key is set. With ACL 2.0 the keys are user and password.
struct Credentials {
  std::string access_key;
  std::string secret_key;
  std::string security_token;

  friend bool operator==(const Credentials&, const Credentials&) = default;
};

/// Covers name servers and brokers alike. Files are PEM.
struct TlsOptions {
  bool enabled = false;
  bool verify_server = true;     ///< Its certificate chain, and that it names the host dialled.
  std::string ca_file;           ///< Empty: the system's authorities.
  std::string certificate_file;  ///< For servers that ask the client for a certificate.
  std::string key_file;          ///< Empty: the key is in certificate_file.

  friend bool operator==(const TlsOptions&, const TlsOptions&) = default;
};

/// Producers with equal ClientOptions share one client: its thread, connections and routes.
struct ClientOptions {
  /// "host:port;host:port". Empty: ask address_server or, without one, read NAMESRV_ADDR.
  std::string name_servers;
  std::string address_server;  ///< An http:// URL that answers with such a list.
  std::string instance_name;   ///< The part of the client id after "@". Empty: a unique one.
  Credentials credentials;
  TlsOptions tls;
  std::chrono::milliseconds route_refresh_interval{30'000};
  std::chrono::milliseconds heartbeat_interval{30'000};  ///< Brokers hang up after 120 s without.

  friend bool operator==(const ClientOptions&, const ClientOptions&) = default;
};

/// Joins single messages for one topic or queue into batches. They take the first one's born time.
struct AutoBatchOptions {
  bool enabled = false;
  std::chrono::milliseconds max_delay{10};
  std::size_t max_messages = 1024;
  std::size_t max_bytes = std::size_t{128} << 10;  ///< As the broker will store them.
};

struct ProducerOptions {
  ClientOptions client;
  std::string group;       ///< Required. Use one that no transactional application uses.
  std::string name_space;  ///< Topics and the group become "NAMESPACE%name".

  std::chrono::milliseconds timeout{3'000};  ///< For the route look-up and all tries together.
  int retries = 2;                           ///< Tries after the first.
  bool retry_when_not_durable = false;       ///< Also store it elsewhere, unless the status is ok.
  bool avoid_slow_brokers = false;           ///< RocketMQ's latency fault tolerance.
  bool probe_failed_brokers = false;         ///< Go on avoiding a broker until it answers a probe.

  Compression compression = Compression::zlib;  ///< For single bodies of 4 KiB and more.
  std::size_t max_body_bytes = std::size_t{4} << 20;
  AutoBatchOptions auto_batch;

  /// A send waits while this much is unacknowledged.
  std::size_t max_pending_messages = 10'000;
  std::size_t max_pending_bytes = std::size_t{100} << 20;
};

/// Narrows where a message goes. With a key, or with Message::queue_id, it is bound to one queue:
/// such messages are stored in the order of the calls, and are never retried elsewhere.
struct Destination {
  std::string broker;              ///< Only this broker's queues.
  std::optional<std::string> key;  ///< Picks the queue as Java's SelectMessageQueueByHash does.
};

struct BrokerQueue {
  std::string broker;
  std::int32_t queue_id = 0;
};

/// With the three in the middle the master has the message, but less safely than it was set to.
enum class SendStatus { ok, flush_timeout, no_replica, replica_timeout, failed };

struct SendResult {
  SendStatus status = SendStatus::failed;
  BrokerQueue queue;
  QueueOffset queue_offset;
  std::string msg_id;         ///< The message's UNIQ_KEY.
  std::string offset_msg_id;  ///< The broker's address and the log offset, in hex.
  int tries = 0;
  int unanswered_tries = 0;  ///< Each may have stored a copy, whatever the status.
  std::string error;         ///< On failure: the cause, the tries, the time and the brokers.
};

class MQSTORE_API SendError : public Error {
 public:
  explicit SendError(SendResult result)
      : Error(ErrorKind::send_failed, result.error), result_(std::move(result)) {}
  [[nodiscard]] const SendResult& result() const noexcept { return result_; }

 private:
  SendResult result_;
};

/// Every member may be called from any thread. A message that cannot be valid is refused at once
/// with bad_input; the blocking calls throw SendError when the cluster does not take it.
class MQSTORE_API Producer {
 public:
  enum class State { created, start_failed, running, shut_down };

  /// Runs on the client's thread, so it should be quick. Of the calls that send or wait it may make
  /// only send_async, and it must not destroy a producer. What it throws is dropped.
  using Callback = std::function<void(const SendResult&)>;

  explicit Producer(ProducerOptions options);
  ~Producer();  ///< Shuts down.
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  /// Checks the options and joins the client, where the group must not be in use. Once only.
  void start();
  /// Waits for every pending message, then unregisters. Does nothing unless running.
  void shutdown();
  [[nodiscard]] State state() const;
  [[nodiscard]] std::string client_id() const;

  /// Where `topic` can be written now.
  [[nodiscard]] std::vector<BrokerQueue> queues(const std::string& topic);

  SendResult send(Message message, const Destination& to = {});
  /// `done` is called exactly once, unless this throws.
  void send_async(Message message, Callback done, const Destination& to = {});
  /// Returns once the message is written to a socket. Nothing tells whether it was stored.
  void send_oneway(Message message, const Destination& to = {});
  /// One request, stored as a whole at consecutive offsets of one queue. The messages must agree
  /// in topic and queue id, and none may be delayed. They take the first one's born time.
  std::vector<SendResult> send_batch(std::vector<Message> messages, const Destination& to = {});

  /// Sends the batches being gathered, and waits until no message is pending.
  void flush();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace mqstore
