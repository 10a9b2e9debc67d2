// HTTP/1.1 on Beast. A connection is one coroutine, which reads a request, waits for its reply and
// writes it.
#include "tools/server/listener.h"

#include <atomic>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/use_future.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/server/grpc/transport.h"
#include "tools/server/http/routes.h"
#include "tools/server/protocol/errors.h"

namespace limber::server {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;

// A body that takes memory as its bytes arrive, whatever length its header promises.
struct GrowingBody : http::string_body {
  struct reader : http::string_body::reader {
    using http::string_body::reader::reader;
    void init(const boost::optional<uint64_t>&, beast::error_code& error) { error = {}; }
  };
};

using Parser = http::request_parser<GrowingBody>;

constexpr uint32_t kMostHeaderBytes = 16 << 10;
constexpr int64_t kLargeBody = 64 << 10;
constexpr int kCoresPerThread = 4;
constexpr auto kWait = asio::as_tuple(asio::use_awaitable);

// What the connections share.
struct Shared {
  const Options& options;
  Service* service = nullptr;
  asio::thread_pool* decoders = nullptr;  // For large bodies, which would hold up every connection.
  std::atomic<int64_t> body_bytes = 0;
  std::atomic<int64_t> reply_bytes = 0;
  std::atomic<int64_t> connections = 0;
  std::atomic<int64_t> unanswered = 0;
  std::atomic<bool> is_draining = false;
};

// Adds to a total for as long as it lives.
class Held {
 public:
  Held(std::atomic<int64_t>& total, int64_t amount) : total_(total) { Set(amount); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { total_ -= amount_; }

  void Set(int64_t amount) {
    others_ = total_.fetch_add(amount - amount_) - amount_;
    amount_ = amount;
  }

  // One that is alone always fits.
  bool Exceeds(int64_t limit) const {
    return amount_ > 0 && others_ > 0 && amount_ > limit - others_;
  }

 private:
  std::atomic<int64_t>& total_;
  int64_t amount_ = 0;
  int64_t others_ = 0;  // When the amount was last set.
};

std::string Text(const tcp::endpoint& endpoint) {
  const std::string host = endpoint.address().to_string();
  return absl::StrCat(endpoint.address().is_v6() ? "[" + host + "]" : host, ":", endpoint.port());
}

HttpRequest View(const Parser::value_type& message) {
  return {message.method_string(),
          message.target(),
          message[http::field::authorization],
          message[http::field::origin],
          message[http::field::content_encoding],
          message[kJsonLengthHeader],
          message.body()};
}

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Shared& shared)
      : stream_(std::move(socket)), shared_(shared), place_(shared.connections, 1) {}

  static asio::awaitable<void> Serve(std::shared_ptr<Connection> self) {
    if (self->place_.Exceeds(self->shared_.options.max_connections)) {
      const std::string why = absl::StrCat("the server is at its limit of ",
                                           self->shared_.options.max_connections, " connections");
      co_await self->Write(ErrorReply(absl::UnavailableError(why)), false, false);
      co_await self->Linger();
      co_return;
    }
    while (co_await self->ServeOne()) continue;
  }

 private:
  void StartClock() { stream_.expires_at(DeadlineAfter(shared_.options.idle_seconds)); }

  std::shared_ptr<Exchange> Begin(const Parser::value_type& message) {
    auto exchange = std::make_shared<Exchange>();
    if (shared_.options.access_log.empty()) return exchange;
    beast::error_code ignored;
    const std::string_view target = message.target();
    exchange->transport = "http";
    exchange->peer = Text(stream_.socket().remote_endpoint(ignored));
    exchange->call =
        std::string(message.method_string()).append(" ").append(target.substr(0, target.find('?')));
    return exchange;
  }

  // Returns whether the connection goes on.
  asio::awaitable<bool> ServeOne() {
    Parser parser;
    parser.header_limit(kMostHeaderBytes);
    parser.body_limit(shared_.options.max_body_bytes);
    StartClock();
    beast::error_code error =
        std::get<0>(co_await http::async_read_header(stream_, buffer_, parser, kWait));
    const std::shared_ptr<Exchange> exchange = Begin(parser.get());
    const Held unanswered(shared_.unanswered, error ? 0 : 1);
    Held body(shared_.body_bytes, 0);
    absl::Status refusal = error ? absl::OkStatus() : Admit(*shared_.service, View(parser.get()));
    if (!error && refusal.ok() && !parser.is_done()) {
      const int64_t limit = shared_.options.max_held_bytes;
      const bool has_room = shared_.reply_bytes <= limit;
      if (has_room) error = co_await ReadBody(parser, body);
      if (!has_room || body.Exceeds(limit)) {
        refusal = absl::UnavailableError(absl::StrCat("the server is at its limit of ", limit,
                                                      " bytes of bodies or unsent replies"));
      }
    }
    if (error == http::error::body_limit) {
      refusal = absl::OutOfRangeError(absl::StrCat("the body is larger than the limit of ",
                                                   shared_.options.max_body_bytes, " bytes"));
    } else if (error.category() == make_error_code(http::error::bad_method).category() &&
               error != http::error::end_of_stream) {
      refusal = absl::InvalidArgumentError("the request is not valid HTTP: " + error.message());
    } else if (error) {
      co_return false;
    }
    if (!refusal.ok()) {
      std::string().swap(parser.get().body());
      body.Set(0);
      LogAccess(*shared_.service, *exchange, ErrorReply(refusal));
      co_await Write(ErrorReply(refusal), false, false);
      co_await Linger();
      co_return false;
    }

    const bool keeps_alive = parser.keep_alive();
    const bool is_head = parser.get().method() == http::verb::head;
    co_await Answer(parser, exchange);
    LogAccess(*shared_.service, *exchange, *reply_);
    co_return co_await Write(*std::exchange(reply_, {}), keeps_alive && !shared_.is_draining,
                             is_head);
  }

  // Charges `held` for a large body as it arrives, and stops early if that exceeds the limit.
  asio::awaitable<beast::error_code> ReadBody(Parser& parser, Held& held) {
    if (beast::iequals(parser.get()[http::field::expect], "100-continue")) {
      static constexpr std::string_view kGoOn = "HTTP/1.1 100 Continue\r\n\r\n";
      co_await asio::async_write(stream_, asio::buffer(kGoOn), kWait);
    }
    if (parser.content_length().value_or(kLargeBody) >= kLargeBody) buffer_.reserve(kLargeBody);
    parser.eager(true);
    beast::error_code error;
    while (!error && !parser.is_done() && !held.Exceeds(shared_.options.max_held_bytes)) {
      error = std::get<0>(co_await http::async_read_some(stream_, buffer_, parser, kWait));
      if (const int64_t size = std::ssize(parser.get().body()); size >= kLargeBody) held.Set(size);
    }
    co_return error;
  }

  // Leaves the reply in `reply_`, and meanwhile cancels the work if the client leaves.
  asio::awaitable<void> Answer(Parser& parser, std::shared_ptr<Exchange> exchange) {
    const bool is_heavy = parser.get().body().size() >= kLargeBody ||
                          parser.get().count(http::field::content_encoding) > 0;
    auto route = [self = shared_from_this(), message = parser.release(), exchange] {
      Route(*self->shared_.service, self->shared_.options, View(message), exchange,
            [self](HttpReply reply) {
              asio::post(self->stream_.get_executor(), [self, reply = std::move(reply)]() mutable {
                self->reply_ = std::move(reply);
                self->replied_.cancel();
              });
            });
    };
    if (is_heavy) {
      asio::post(*shared_.decoders, std::move(route));
    } else {
      std::invoke(decltype(route)(std::move(route)));  // The copy frees the body at once.
    }
    WatchForLeaving({exchange, &exchange->cancellation});
    replied_.expires_at(asio::steady_timer::time_point::max());
    co_await replied_.async_wait(kWait);
    beast::error_code ignored;
    stream_.socket().cancel(ignored);
  }

  // A client that sends more is still there, and what it sends stays unread until its turn.
  void WatchForLeaving(std::shared_ptr<Cancellation> cancellation) {
    stream_.socket().async_receive(
        asio::buffer(&peeked_, 1), tcp::socket::message_peek,
        [self = shared_from_this(), cancellation = std::move(cancellation)](beast::error_code error,
                                                                            size_t) {
          if (error) cancellation->Cancel();
        });
  }

  asio::awaitable<bool> Write(HttpReply reply, bool keeps_alive, bool is_head) {
    http::response<http::string_body> response(static_cast<http::status>(reply.status), 11,
                                               std::move(reply.body));
    response.set(http::field::content_type, reply.content_type);
    if (reply.json_length) response.set(kJsonLengthHeader, absl::StrCat(*reply.json_length));
    if (response.result() == http::status::unauthorized)
      response.set(http::field::www_authenticate, "Bearer");
    response.set(http::field::connection, keeps_alive ? "keep-alive" : "close");
    response.prepare_payload();
    if (is_head) response.body().clear();
    const Held unsent(shared_.reply_bytes, std::ssize(response.body()));
    StartClock();
    co_return !std::get<0>(co_await http::async_write(stream_, response, kWait)) && keeps_alive;
  }

  // Closing with a body unread would reset the connection, and the client would miss the refusal.
  asio::awaitable<void> Linger() {
    beast::error_code error;
    stream_.socket().shutdown(tcp::socket::shutdown_send, error);
    stream_.expires_after(std::chrono::seconds(2));
    buffer_.clear();
    while (!error)
      error = std::get<0>(co_await stream_.async_read_some(buffer_.prepare(64 << 10), kWait));
  }

  beast::tcp_stream stream_;
  Shared& shared_;
  const Held place_;
  beast::flat_buffer buffer_{2 * kLargeBody};  // A chunk's header has no other limit.
  asio::steady_timer replied_{stream_.get_executor()};
  std::optional<HttpReply> reply_;
  char peeked_ = 0;
};

asio::awaitable<void> Accept(tcp::acceptor& acceptor, asio::io_context& context,
                             std::function<void(tcp::socket)> adopt) {
  while (acceptor.is_open()) {
    tcp::socket socket(asio::make_strand(context));
    auto [error] = co_await acceptor.async_accept(socket, kWait);
    if (!error) socket.set_option(tcp::no_delay(true), error);
    if (!error) {
      adopt(std::move(socket));
    } else if (acceptor.is_open()) {
      // With no descriptor left, trying again at once would only spin.
      asio::steady_timer pause(context, std::chrono::milliseconds(10));
      co_await pause.async_wait(kWait);
    }
  }
}

}  // namespace

struct Listener::State {
  tcp::acceptor Listen(int port) try {
    return {strand,
            *tcp::resolver(context).resolve(shared.options.host, absl::StrCat(port)).begin()};
  } catch (const boost::system::system_error& error) {
    Refuse("cannot listen on %s, port %d: %s", shared.options.host, port, error.code().message());
  }

  Shared shared;
  asio::io_context context = asio::io_context();
  asio::strand<asio::io_context::executor_type> strand = asio::make_strand(context);
  tcp::acceptor http = Listen(shared.options.http_port);
  tcp::acceptor grpc = Listen(shared.options.grpc_port);
  asio::thread_pool decoders{(shared.options.threads + kCoresPerThread - 1) /
                             size_t{kCoresPerThread}};
  std::vector<std::jthread> threads = {};
};

Listener::Listener(const Options& options) : state_(new State{{options}}) {}

Listener::~Listener() { state_->context.stop(); }

bool Listener::is_loopback() const { return state_->http.local_endpoint().address().is_loopback(); }
std::string Listener::http_address() const { return Text(state_->http.local_endpoint()); }
std::string Listener::grpc_address() const { return Text(state_->grpc.local_endpoint()); }

void Listener::Start(Service& service, GrpcTransport& grpc) {
  State& state = *state_;
  state.shared.service = &service;
  state.shared.decoders = &state.decoders;
  const auto serve_http = [&state](tcp::socket socket) {
    const auto executor = socket.get_executor();
    asio::co_spawn(executor,
                   Connection::Serve(std::make_shared<Connection>(std::move(socket), state.shared)),
                   asio::detached);
  };
  const auto serve_grpc = [&grpc](tcp::socket socket) {
    socket.native_non_blocking(true);
    grpc.Adopt(socket.release());
  };
  asio::co_spawn(state.strand, Accept(state.http, state.context, serve_http), asio::detached);
  asio::co_spawn(state.strand, Accept(state.grpc, state.context, serve_grpc), asio::detached);
  for (int cores = 0; cores < state.shared.options.threads; cores += kCoresPerThread) {
    state.threads.emplace_back([&state] { state.context.run(); });
  }
}

void Listener::StopAccepting() {
  state_->shared.is_draining = true;
  const auto close = [this] {
    state_->http.close();
    state_->grpc.close();
  };
  asio::post(state_->strand, asio::use_future(close)).wait();
}

void Listener::Stop(std::chrono::steady_clock::time_point deadline) {
  while (state_->shared.unanswered > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  state_->context.stop();
  state_->threads.clear();
  state_->decoders.join();
}

}  // namespace limber::server
