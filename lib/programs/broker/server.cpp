#include "broker/server.hpp"

#include <fmt/format.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>
#include <list>

#include "broker/connection.hpp"
#include "sluice/error.hpp"

namespace sluice::broker {

class Server::Listener {
 public:
  Listener(const std::string& address, int port)
      : acceptor_(events_, {boost::asio::ip::make_address(address), static_cast<std::uint16_t>(port)}),
        port_(acceptor_.local_endpoint().port()) {}

  [[nodiscard]] int port() const { return port_; }

  void run(Route route) {
    route_ = std::move(route);
    accept();
    events_.run();
  }

  void stop() {
    boost::asio::post(events_, [this] {
      acceptor_.close();
      for (const std::shared_ptr<Connection>& each : std::list(connections_)) {
        if (!each->is_being_served()) each->close();
      }
      end_if_idle();
    });
  }

 private:
  // Well above the requests that may wait and the consumers that may join, and well below the usual limit on
  // open files.
  static constexpr std::size_t most_connections = 256;
  // Enough for any client that sends its request at once.
  static constexpr std::chrono::milliseconds least_time_to_send{100};

  void accept() {
    if (!acceptor_.is_open()) return;
    if (connections_.size() >= most_connections && !drop_the_slowest()) return accept_later();
    acceptor_.async_accept(
        [this](const boost::system::error_code& error, boost::asio::ip::tcp::socket socket) {
          if (!acceptor_.is_open()) return;
          if (error) {  // There may be no descriptor left.
            drop_the_slowest();
            return accept_later();
          }
          const auto forget = [this](Connection& ended) {
            connections_.remove_if([&](const auto& each) { return each.get() == &ended; });
            end_if_idle();
          };
          connections_.emplace_back(std::make_shared<Connection>(std::move(socket), route_, forget))->start();
          accept();
        });
  }

  void accept_later() {
    pause_.expires_after(least_time_to_send / 4);
    pause_.async_wait([this](const boost::system::error_code& /*cancelled*/) { accept(); });
  }

  bool drop_the_slowest() {
    const auto oldest = std::ranges::find(connections_, false, &Connection::is_being_served);
    if (oldest == connections_.end() ||
        Connection::Clock::now() < (*oldest)->accepted() + least_time_to_send) {
      return false;
    }
    std::shared_ptr(*oldest)->close();
    return true;
  }

  void end_if_idle() {
    if (!acceptor_.is_open() && connections_.empty()) running_.reset();
  }

  boost::asio::io_context events_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> running_{events_.get_executor()};
  boost::asio::ip::tcp::acceptor acceptor_;
  boost::asio::steady_timer pause_{events_};
  int port_;
  Route route_;
  std::list<std::shared_ptr<Connection>> connections_;  // Oldest first.
};

Server::Server(const std::string& address, int port) try
    : listener_(std::make_unique<Listener>(address, port)) {
} catch (const boost::system::system_error& error) {
  throw Error(Code::unavailable,
              fmt::format("port {} of {} cannot be listened on: {}", port, address, error.code().message()));
}

Server::~Server() = default;

int Server::port() const { return listener_->port(); }
void Server::run(Route route) { listener_->run(std::move(route)); }
void Server::stop() { listener_->stop(); }

}  // namespace sluice::broker
