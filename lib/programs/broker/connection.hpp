#pragma once

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <thread>

#include "broker/server.hpp"

namespace sluice::broker {

// A client's connection, which carries one request. It is read, then served, then left to drain. All but the
// functions of Exchange run on the server's thread.
class Connection final : public Exchange, public std::enable_shared_from_this<Connection> {
 public:
  using Clock = std::chrono::steady_clock;

  // `on_end` is called once, when the socket is closed and the route has returned.
  Connection(boost::asio::ip::tcp::socket socket, Server::Route route,
             std::function<void(Connection&)> on_end);

  void start();
  // One that is being served ends when its route returns.
  void close();
  [[nodiscard]] bool is_being_served() const noexcept { return worker_.joinable(); }
  [[nodiscard]] Clock::time_point accepted() const noexcept { return accepted_; }

  [[nodiscard]] const Request& request() const override { return request_; }
  [[nodiscard]] std::stop_token hang_up() const override { return hang_up_.get_token(); }
  bool reply(const Response& response) override;
  bool begin_stream() override;
  bool send(std::string text) override;

 private:
  using ErrorCode = boost::system::error_code;

  void read_body(const ErrorCode& error);
  void serve(const ErrorCode& error);
  void refuse(const ErrorCode& error);
  void refuse(const Response& response);
  void write(std::string text, std::function<void(bool)> then);
  void watch_for_hang_up();
  void drain();
  void set_deadline(Clock::duration time, void (Connection::*action)());
  void stop_reading();

  boost::asio::ip::tcp::socket socket_;
  const boost::asio::ip::tcp::socket::executor_type server_thread_;
  boost::asio::steady_timer timer_;
  const Server::Route route_;
  std::function<void(Connection&)> on_end_;
  const Clock::time_point accepted_ = Clock::now();

  boost::beast::flat_buffer received_;
  boost::beast::http::request_parser<boost::beast::http::string_body> parser_;
  bool is_late_ = false;
  Request request_;
  std::string sending_;
  std::array<char, 1024> ignored_{};
  std::stop_source hang_up_;
  std::thread worker_;
};

}  // namespace sluice::broker
