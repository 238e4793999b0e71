#include <array>
#include <cstdlib>
#include <optional>
#include <thread>
#include <utility>  // Boost 1.74's Asio uses std::exchange without it.
#include <vector>

#include <boost/asio/connect.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/host_name.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>

#include "formats/bytes.hpp"
#include "formats/failure.hpp"
#include "libstore/producer/network.hpp"

namespace mqstore::producer {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// OpenSSL looks where the distribution that built it keeps them. In the static executable, that
/// need not be the one that it runs on.
void trust_system_authorities(asio::ssl::context& context) {
  context.set_default_verify_paths();
  if (std::getenv(X509_get_default_cert_file_env()) != nullptr ||
      std::getenv(X509_get_default_cert_dir_env()) != nullptr) {
    return;
  }
  for (const char* bundle : {
           X509_get_default_cert_file(),
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch, Alpine
           "/etc/pki/tls/certs/ca-bundle.crt",                   // RHEL up to 9, Amazon Linux
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Later RHEL, Fedora
           "/etc/ssl/ca-bundle.pem",                             // SUSE
       }) {
    error_code absent;
    context.load_verify_file(bundle, absent);
    if (!absent) return;
  }
}

asio::ssl::context make_tls_context(const TlsOptions& options) {
  asio::ssl::context context(asio::ssl::context::tls_client);
  context.set_verify_mode(options.verify_server ? asio::ssl::verify_peer : asio::ssl::verify_none);
  // Otherwise OpenSSL would ask the terminal for the password of an encrypted key.
  context.set_password_callback([](std::size_t, auto) { return std::string(); });
  error_code error;
  const auto check = [&](std::string_view what, const std::string& file) {
    if (!error) return;
    fail(ErrorKind::bad_input, "cannot use {} as the TLS {}: it must be a readable PEM file ({})",
         file, what, error.message());
  };
  if (!options.ca_file.empty()) {
    context.load_verify_file(options.ca_file, error);
    check("authority", options.ca_file);
  } else if (options.verify_server) {
    trust_system_authorities(context);
  }
  if (!options.certificate_file.empty()) {
    context.use_certificate_chain_file(options.certificate_file, error);
    check("certificate", options.certificate_file);
    const std::string& key = options.key_file.empty() ? options.certificate_file : options.key_file;
    context.use_private_key_file(key, asio::ssl::context::pem, error);
    check("key", key);
  }
  return context;
}

/// Kept alive by its pending operations, which may outlast the Connection that closed it.
class Socket : public std::enable_shared_from_this<Socket> {
 public:
  Socket(asio::io_context& io, asio::ssl::context* tls, Connection::Events events)
      : resolver_(io), socket_(io), events_(std::move(events)) {
    if (tls != nullptr) tls_.emplace(socket_, *tls);
  }

  void open(const Endpoint& endpoint) {
    if (tls_) expect_host(endpoint.host);
    resolver_.async_resolve(
        endpoint.host, std::to_string(endpoint.port), tcp::resolver::numeric_service,
        [self = shared_from_this()](error_code error, const tcp::resolver::results_type& found) {
          if (self->survives(error, "cannot resolve the host")) self->connect(found);
        });
  }

  void write(std::string bytes, Task written) {
    if (queued_.bytes.empty()) {
      queued_.bytes = std::move(bytes);
    } else {
      queued_.bytes += bytes;
    }
    if (written) queued_.written.push_back(std::move(written));
    write_queued();
  }

  void close() {
    closed_ = true;
    resolver_.cancel();
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  struct Output {
    std::string bytes;
    std::vector<Task> written;
  };

  void expect_host(std::string host) {
    SSL* ssl = tls_->native_handle();
    SSL_set1_host(ssl, host.c_str());
    error_code not_an_address;
    asio::ip::make_address(host, not_an_address);
    if (not_an_address) {
      SSL_ctrl(ssl, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, host.data());
    }
  }

  void connect(const tcp::resolver::results_type& addresses) {
    asio::async_connect(socket_, addresses,
                        [self = shared_from_this()](error_code error, const tcp::endpoint&) {
                          if (self->survives(error, "cannot connect")) self->shake_hands();
                        });
  }

  void shake_hands() {
    error_code ignored;
    socket_.set_option(tcp::no_delay(true), ignored);
    if (!tls_) return begin();
    tls_->async_handshake(asio::ssl::stream_base::client,
                          [self = shared_from_this()](error_code error) {
                            if (self->survives(error, self->handshake_failure())) self->begin();
                          });
  }

  std::string handshake_failure() {
    SSL* ssl = tls_->native_handle();
    const long verdict = SSL_get_verify_result(ssl);
    if (verdict == X509_V_OK || SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE) {
      return "the TLS handshake failed";
    }
    return fmt::format("its TLS certificate is not trusted ({})",
                       X509_verify_cert_error_string(verdict));
  }

  void begin() {
    ready_ = true;
    events_.connected();
    read();
    write_queued();
  }

  void read() {
    if (closed_) return;
    auto on_read = [self = shared_from_this()](error_code error, std::size_t bytes) {
      if (!self->survives(error, "the connection was closed")) return;
      self->events_.received({self->input_.data(), bytes});
      self->read();
    };
    if (tls_) return tls_->async_read_some(asio::buffer(input_), std::move(on_read));
    socket_.async_read_some(asio::buffer(input_), std::move(on_read));
  }

  void write_queued() {
    if (!ready_ || closed_ || !writing_.bytes.empty() || queued_.bytes.empty()) return;
    writing_ = std::exchange(queued_, {});
    auto on_written = [self = shared_from_this()](error_code error, std::size_t) {
      if (!self->survives(error, "the connection was closed")) return;
      const Output done = std::exchange(self->writing_, {});
      for (const Task& written : done.written) {
        if (!self->closed_) written();
      }
      self->write_queued();
    };
    if (tls_) return asio::async_write(*tls_, asio::buffer(writing_.bytes), std::move(on_written));
    asio::async_write(socket_, asio::buffer(writing_.bytes), std::move(on_written));
  }

  /// Whether to go on after an operation. Reports the first error.
  bool survives(error_code error, std::string_view failure) {
    if (error && !closed_) {
      close();
      events_.closed(error == asio::error::eof ? std::string(failure)
                                               : fmt::format("{}: {}", failure, error.message()));
    }
    return !closed_;
  }

  tcp::resolver resolver_;
  tcp::socket socket_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  Connection::Events events_;
  std::array<char, 64 * kKiB> input_{};
  Output writing_, queued_;
  bool ready_ = false, closed_ = false;
};

class SocketConnection final : public Connection {
 public:
  explicit SocketConnection(std::shared_ptr<Socket> socket) : socket_(std::move(socket)) {}
  ~SocketConnection() override { socket_->close(); }
  void write(std::string bytes, Task written) override {
    socket_->write(std::move(bytes), std::move(written));
  }

 private:
  std::shared_ptr<Socket> socket_;
};

class SteadyTimer final : public Timer {
 public:
  SteadyTimer(asio::io_context& io, Millis delay, Task task)
      : timer_(io, delay), task_(std::make_shared<Task>(std::move(task))) {
    // Asio still runs a handler that was already due when its timer was destroyed.
    timer_.async_wait([wanted = std::weak_ptr(task_)](error_code) {
      if (const auto run = wanted.lock()) (*run)();
    });
  }

 private:
  asio::steady_timer timer_;
  std::shared_ptr<Task> task_;
};

class AsioNetwork final : public SocketNetwork {
 public:
  explicit AsioNetwork(const TlsOptions& tls) {
    if (tls.enabled) tls_.emplace(make_tls_context(tls));
    thread_ = std::thread([this] {
      const auto keep_running = asio::make_work_guard(io_);
      io_.run();
    });
  }
  ~AsioNetwork() override { stop(); }

  void stop() override {
    io_.stop();
    if (thread_.joinable()) thread_.join();
  }

  bool on_network_thread() const override { return std::this_thread::get_id() == thread_.get_id(); }
  std::string host_name() const override { return asio::ip::host_name(); }

  Millis now() const override {
    return std::chrono::duration_cast<Millis>(std::chrono::steady_clock::now().time_since_epoch());
  }

  void post(Task task) override { asio::post(io_, std::move(task)); }

  std::unique_ptr<Timer> after(Millis delay, Task task) override {
    return std::make_unique<SteadyTimer>(io_, delay, std::move(task));
  }

  std::unique_ptr<Connection> connect(const Endpoint& endpoint, Security security,
                                      Connection::Events events) override {
    asio::ssl::context* tls = tls_ && security == Security::as_configured ? &*tls_ : nullptr;
    auto socket = std::make_shared<Socket>(io_, tls, std::move(events));
    socket->open(endpoint);
    return std::make_unique<SocketConnection>(std::move(socket));
  }

 private:
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<SocketNetwork> SocketNetwork::start(const TlsOptions& tls) {
  return std::make_unique<AsioNetwork>(tls);
}

}  // namespace mqstore::producer
