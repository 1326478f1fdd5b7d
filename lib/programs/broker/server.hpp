#pragma once

#include <functional>
#include <memory>

#include "broker/exchange.hpp"

namespace sluice::broker {

// An HTTP server on which no client can hold up another. One thread reads every request, within bounds of
// size and time, and only a request that has come whole gets a thread of its own.
class Server {
 public:
  // It runs on the request's own thread, and must not throw.
  using Route = std::function<void(Exchange&)>;

  // Port 0 is any that is free. Throws Error.
  Server(const std::string& address, int port);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  [[nodiscard]] int port() const;
  // Returns after stop(), once every route has returned.
  void run(Route route);
  // From any thread.
  void stop();

 private:
  class Listener;
  std::unique_ptr<Listener> listener_;
};

}  // namespace sluice::broker
