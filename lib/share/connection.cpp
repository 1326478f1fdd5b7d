#include "share/connection.hpp"

#include <fmt/format.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <charconv>
#include <optional>

#include "sluice/data.hpp"
#include "sluice/error.hpp"

namespace sluice::share::detail {

namespace asio = boost::asio;
namespace http = boost::beast::http;

Address parse_address(const std::string& url) {
  std::string_view rest = url;
  if (rest.starts_with("http://")) rest.remove_prefix(std::string_view("http://").size());
  const std::string_view authority = rest.substr(0, rest.find('/'));
  std::string_view root = rest.substr(authority.size());
  while (root.ends_with('/')) root.remove_suffix(1);
  const std::size_t colon = authority.rfind(':');
  std::string_view host = authority.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string_view port = colon == std::string_view::npos ? "" : authority.substr(colon + 1);

  std::uint16_t number = 0;
  const auto [end, error] = std::from_chars(port.data(), port.data() + port.size(), number);
  const bool is_plain = std::ranges::all_of(url, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (host.empty() || error != std::errc{} || end != port.data() + port.size() || !is_plain) {
    throw Error(
        Code::invalid_argument,
        fmt::format("'{}' is not a broker's URL, such as http://127.0.0.1:7070 (there is no TLS)", url));
  }
  return {std::string(host), std::string(port), std::string(root), url};
}

class Connection::Wire {
 public:
  using Clock = std::chrono::steady_clock;

  Wire(Address to, std::chrono::milliseconds patience, const std::stop_token& stop)
      : address(std::move(to)), deadline(Clock::now() + patience), stop_(stop), wake_(stop, Waker{&events_}) {
    answer.body_limit(longest_answer_bytes);
  }

  // Runs one operation of Asio's, which `start` begins with the handler that it is given.
  template <class Start>
  void await(Start start) {
    outcome_.reset();
    events_.restart();
    if (!stop_.stop_requested()) {
      start([this](const boost::system::error_code& error, const auto& /*result*/) { outcome_ = error; });
      events_.run_until(deadline);
    }
    if (!outcome_ && stop_.stop_requested()) throw Error(Code::cancelled, "the request was withdrawn");
    if (!outcome_) {
      throw Error(Code::timed_out, fmt::format("the broker at {} took too long to answer", address.url));
    }
    check(*outcome_);
  }

  void check(const boost::system::error_code& error) const {
    if (!error) return;
    throw Error(Code::io_error,
                fmt::format("the broker at {} gave no answer: {}", address.url, error.message()));
  }

  auto unread() { return asio::dynamic_buffer(received, longest_answer_bytes); }

  const Address address;
  Clock::time_point deadline;
  http::request<http::string_body> request;
  http::response_parser<http::string_body> answer;
  std::string received;

 private:
  static constexpr std::size_t longest_answer_bytes = 16 * MiB;

  struct Waker {
    asio::io_context* events;
    void operator()() const { events->stop(); }
  };

  asio::io_context events_;
  std::optional<boost::system::error_code> outcome_;
  std::stop_token stop_;
  std::stop_callback<Waker> wake_;

 public:
  asio::ip::tcp::socket socket{events_};
};

Connection::Connection(const Address& address, std::chrono::milliseconds patience,
                       const std::stop_token& stop)
    : wire_(std::make_unique<Wire>(address, patience, stop)) {
  boost::system::error_code error;
  const auto endpoints =
      asio::ip::tcp::resolver(wire_->socket.get_executor()).resolve(address.host, address.port, error);
  wire_->check(error);
  wire_->await([&](auto done) { asio::async_connect(wire_->socket, endpoints, done); });
  // A program that this one starts must not keep the connection open after this one has gone.
  fcntl(wire_->socket.native_handle(), F_SETFD, FD_CLOEXEC);
}

Connection::~Connection() = default;

int Connection::send(const std::string& method, const std::string& route, const std::string& token,
                     std::string body) {
  constexpr unsigned version_with_no_chunks = 10;
  const Address& address = wire_->address;
  http::request<http::string_body>& request = wire_->request;
  request.version(version_with_no_chunks);
  request.method_string(method);
  request.target(address.root + route);
  const bool needs_brackets = address.host.find(':') != std::string::npos;
  request.set(http::field::host,
              (needs_brackets ? "[" + address.host + "]" : address.host) + ":" + address.port);
  request.set(http::field::content_type, "application/json");
  if (!token.empty()) request.set(http::field::authorization, "Bearer " + token);
  request.body() = std::move(body);
  request.prepare_payload();
  wire_->await([&](auto done) { http::async_write(wire_->socket, request, done); });
  auto unread = wire_->unread();
  wire_->await([&](auto done) { http::async_read_header(wire_->socket, unread, wire_->answer, done); });
  return static_cast<int>(wire_->answer.get().result_int());
}

std::string Connection::read_body() {
  auto unread = wire_->unread();
  wire_->await([&](auto done) { http::async_read(wire_->socket, unread, wire_->answer, done); });
  return wire_->answer.get().body();
}

std::string Connection::read_line() {
  wire_->deadline = Wire::Clock::time_point::max();
  wire_->await([&](auto done) { asio::async_read_until(wire_->socket, wire_->unread(), '\n', done); });
  std::string line = wire_->received.substr(0, wire_->received.find('\n'));
  wire_->received.erase(0, line.size() + 1);
  return line;
}

}  // namespace sluice::share::detail
