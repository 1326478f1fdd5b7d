#include "broker/connection.hpp"

#include <fmt/format.h>

#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/http/read.hpp>
#include <future>

#include "common/text.hpp"
#include "sluice/sluice.hpp"

namespace sluice::broker {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;

constexpr std::size_t longest_header_bytes = 16 * KiB;
constexpr std::size_t longest_body_bytes = 8 * KiB;
constexpr std::chrono::seconds time_to_send{5};
constexpr std::chrono::seconds time_to_receive{5};
constexpr std::chrono::seconds time_to_drain{1};

std::string head_of(int status, std::string_view type) {
  return fmt::format("HTTP/1.1 {} {}\r\nConnection: close\r\nContent-Type: {}\r\n{}", status,
                     std::string(http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)))),
                     type, status == 401 ? "WWW-Authenticate: Bearer\r\n" : "");
}

std::string text_of(const Response& response, bool with_body = true) {
  return fmt::format("{}Content-Length: {}\r\n\r\n{}", head_of(response.status, response.type),
                     response.body.size(), with_body ? response.body : "");
}

}  // namespace

Connection::Connection(asio::ip::tcp::socket socket, Server::Route route,
                       std::function<void(Connection&)> on_end)
    : socket_(std::move(socket)),
      server_thread_(socket_.get_executor()),
      timer_(server_thread_),
      route_(std::move(route)),
      on_end_(std::move(on_end)),
      received_(longest_header_bytes + longest_body_bytes) {
  parser_.header_limit(longest_header_bytes);
  parser_.body_limit(longest_body_bytes);
}

void Connection::start() {
  ErrorCode gone;
  request_.peer = socket_.remote_endpoint(gone).address().to_string();
  set_deadline(time_to_send, &Connection::stop_reading);
  http::async_read_header(
      socket_, received_, parser_,
      [self = shared_from_this()](const ErrorCode& error, std::size_t) { self->read_body(error); });
}

void Connection::read_body(const ErrorCode& error) {
  if (error) return refuse(error);
  for (const auto& field : parser_.get()) {
    request_.headers.emplace(tools::lower_case(std::string(field.name_string())), field.value());
  }
  if (tools::lower_case(request_.header("expect").value_or("")) == "100-continue") {
    ErrorCode seen_by_the_read;
    socket_.write_some(asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")), seen_by_the_read);
  }
  http::async_read(
      socket_, received_, parser_,
      [self = shared_from_this()](const ErrorCode& failure, std::size_t) { self->serve(failure); });
}

void Connection::serve(const ErrorCode& error) {
  if (error) return refuse(error);
  if (!socket_.is_open()) return;
  timer_.expires_at(Clock::time_point::max());
  const std::string target(parser_.get().target());
  request_.method = std::string(parser_.get().method_string());
  request_.path = target.substr(0, target.find('?'));
  request_.body = parser_.get().body();
  try {
    worker_ = std::thread([self = shared_from_this()]() mutable {
      self->route_(*self);
      const auto server_thread = self->server_thread_;
      asio::post(server_thread, [self = std::move(self)] {
        self->worker_.join();
        self->drain();
      });
    });
  } catch (const std::system_error& failure) {
    return refuse(
        error_response(500, "failed", fmt::format("no thread could be started: {}", failure.what())));
  }
  watch_for_hang_up();
}

void Connection::refuse(const ErrorCode& error) {
  const auto refuse_with = [this](int status, const std::string& why) {
    refuse(error_response(status, "bad_request", why));
  };
  if (is_late_) {
    return refuse_with(408, fmt::format("a request must arrive within {} s", time_to_send.count()));
  }
  if (error == http::error::header_limit || error == http::error::buffer_overflow) {
    return refuse_with(431, fmt::format("the headers are longer than {} bytes", longest_header_bytes));
  }
  if (error == http::error::body_limit) {
    return refuse_with(413, fmt::format("the body is longer than {} bytes", longest_body_bytes));
  }
  refuse_with(400, "the request could not be read: " + error.message());
}

void Connection::refuse(const Response& response) {
  write(text_of(response), [this](bool /*worked*/) {
    drain();
    watch_for_hang_up();
  });
}

void Connection::write(std::string text, std::function<void(bool)> then) {
  sending_ = std::move(text);
  set_deadline(time_to_receive, &Connection::close);
  asio::async_write(socket_, asio::buffer(sending_),
                    [self = shared_from_this(), then = std::move(then)](const ErrorCode& error, std::size_t) {
                      self->timer_.expires_at(Clock::time_point::max());
                      then(!error);
                    });
}

// A client that has only shut its own half cannot be told from one that has gone.
void Connection::watch_for_hang_up() {
  socket_.async_read_some(asio::buffer(ignored_),
                          [self = shared_from_this()](const ErrorCode& error, std::size_t) {
                            if (!error) return self->watch_for_hang_up();
                            self->hang_up_.request_stop();
                            if (!self->is_being_served()) self->close();
                          });
}

// Closing with bytes unread would reset the connection, and the client could lose the answer.
void Connection::drain() {
  if (hang_up_.stop_requested()) return close();
  ::shutdown(socket_.native_handle(), SHUT_WR);
  set_deadline(time_to_drain, &Connection::close);
}

void Connection::close() {
  ErrorCode gone;
  socket_.close(gone);  // NOLINT(bugprone-unused-return-value): it returns `gone` again.
  timer_.expires_at(Clock::time_point::max());
  hang_up_.request_stop();
  if (!is_being_served() && on_end_) std::exchange(on_end_, nullptr)(*this);
}

// A timer that has already run out cannot be cancelled, so it looks at whether it is still the one that
// counts.
void Connection::set_deadline(Clock::duration time, void (Connection::*action)()) {
  timer_.expires_after(time);
  timer_.async_wait([self = shared_from_this(), action](const ErrorCode& cancelled) {
    if (!cancelled && self->timer_.expiry() <= Clock::now()) std::invoke(action, *self);
  });
}

void Connection::stop_reading() {
  is_late_ = true;
  ::shutdown(socket_.native_handle(), SHUT_RD);
  set_deadline(time_to_drain, &Connection::close);
}

bool Connection::reply(const Response& response) {
  return send(text_of(response, request_.method != "HEAD"));
}

bool Connection::begin_stream() { return send(head_of(200, "application/x-ndjson") + "\r\n"); }

bool Connection::send(std::string text) {
  const auto outcome = std::make_shared<std::promise<bool>>();
  std::future<bool> worked = outcome->get_future();
  asio::post(server_thread_, [this, outcome, text = std::move(text)]() mutable {
    write(std::move(text), [outcome](bool well) { outcome->set_value(well); });
  });
  return worked.get();
}

}  // namespace sluice::broker
