#pragma once

#include <chrono>
#include <memory>
#include <stop_token>
#include <string>

namespace sluice::share::detail {

struct Address {
  std::string host;
  std::string port;
  std::string root;  // What comes before each route.
  std::string url;   // As it was given, for messages.
};
// Throws Error.
Address parse_address(const std::string& url);

// One HTTP request and its answer. Each function throws Error, and the connection is then of no more use.
class Connection {
 public:
  // All but read_line() must be done within `patience`. A stop ends any of them with Code::cancelled.
  Connection(const Address& address, std::chrono::milliseconds patience, const std::stop_token& stop);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  // Returns the answer's status.
  int send(const std::string& method, const std::string& route, const std::string& token, std::string body);
  std::string read_body();
  // For a body that has no end.
  std::string read_line();

 private:
  class Wire;
  std::unique_ptr<Wire> wire_;
};

}  // namespace sluice::share::detail
