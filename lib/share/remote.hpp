#pragma once

#include <condition_variable>
#include <nlohmann/json.hpp>

#include "share/connection.hpp"
#include "sluice/share/client.hpp"

namespace sluice::share::detail {

using Json = nlohmann::json;

inline double in_seconds(std::chrono::milliseconds time) {
  return std::chrono::duration<double>(time).count();
}
inline std::chrono::milliseconds from_seconds(const Json& seconds) {
  return std::chrono::round<std::chrono::milliseconds>(std::chrono::duration<double>(seconds.get<double>()));
}

// Returns false if it was stopped.
inline bool rest_for(std::chrono::milliseconds time, const std::stop_token& stop) {
  std::mutex unshared;
  std::unique_lock lock(unshared);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

// A broker, as its clients see it.
class Remote {
 public:
  Remote(const std::string& url, ClientOptions options);

  // These throw Error, which is the broker's own if it refuses.
  Json call(const std::string& method, const std::string& route, const Json& body,
            std::chrono::milliseconds wait = {}, const std::stop_token& stop = {}) const;
  // Returns when the broker has agreed, with the answer's body still to be read.
  [[nodiscard]] std::unique_ptr<Connection> open(const std::string& method, const std::string& route,
                                                 const Json& body, std::chrono::milliseconds wait,
                                                 const std::stop_token& stop) const;

  // Turns what `action` throws into its result.
  template <class Action>
  auto attempt(Action action) const -> decltype(action()) {
    try {
      return action();
    } catch (const Error& error) {
      return error;
    } catch (const std::exception& error) {
      return Error(Code::io_error, "talking to the broker at " + address_.url + " failed: " + error.what());
    }
  }

  void report(const Error& trouble) const {
    if (options_.on_trouble) options_.on_trouble(trouble);
  }

 private:
  Address address_;
  ClientOptions options_;
};

// In membership.cpp. Throws Error.
Engagement join(std::shared_ptr<const Remote> remote, Consumer consumer);

}  // namespace sluice::share::detail
