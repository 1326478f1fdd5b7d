// One HTTP request and the way to answer it, as a route sees them.
#pragma once

#include <map>
#include <optional>
#include <stop_token>
#include <string>

#include "common/json_text.hpp"

namespace sluice::broker {

struct Request {
  std::string peer;  // The client's address.
  std::string method;
  std::string path;
  std::map<std::string, std::string> headers;  // By their names in lower case.
  std::string body;

  [[nodiscard]] std::optional<std::string> header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? std::nullopt : std::optional(found->second);
  }
};

struct Response {
  int status = 0;
  std::string body;
  std::string type = "application/json";
};

inline Response json_response(int status, const tools::Json& body) { return {status, tools::to_text(body)}; }
inline tools::Json error_json(std::string_view code, const std::string& message) {
  return {{"error", code}, {"message", message}};
}
inline Response error_response(int status, std::string_view code, const std::string& message) {
  return json_response(status, error_json(code, message));
}

// Writing blocks for a few seconds at most, and returns whether it worked.
class Exchange {
 public:
  Exchange() = default;
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const Request& request() const = 0;
  // Stops when the client has gone.
  [[nodiscard]] virtual std::stop_token hang_up() const = 0;
  virtual bool reply(const Response& response) = 0;
  // In place of reply(): an answer of status 200 that goes on until the route returns.
  virtual bool begin_stream() = 0;
  virtual bool send(std::string text) = 0;
};

}  // namespace sluice::broker
