/// @file
/// Leases from a `sluice-broker`, and a place among its consumers, for a program in another process.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "sluice/share/arbiter.hpp"

namespace sluice::share {

namespace detail {
class Remote;
}

/// For Client's constructor.
struct ClientOptions {
  /// The broker's token, if it has one.
  std::string token = {};
  /// How long the broker has to answer, beyond the time that a request asks to wait.
  std::chrono::milliseconds patience = std::chrono::seconds(10);
  /// Hears when an Engagement's work starts to fail, and when a kept lease is lost or cannot be released. It
  /// is called on any thread, and must not throw or end the engagement.
  std::function<void(const Error&)> on_trouble = {};
};

/// Work that a thread does for a client. It ends when the last copy is destroyed or reset, which blocks until
/// the thread has finished. It may outlive its client.
using Engagement = std::shared_ptr<const void>;

/// Talks to one broker over HTTP. Thread-safe. Every call blocks, and gives Code::io_error if the broker
/// cannot be reached or understood, Code::timed_out if it is too slow, and Code::invalid_argument for a wrong
/// token.
class Client {
 public:
  /// `url` is such as "http://127.0.0.1:7070". It contacts nothing. Throws Error if that is no URL.
  SLUICE_ABI explicit Client(const std::string& url, ClientOptions options = {});

  /// As Arbiter::lease().
  [[nodiscard]] SLUICE_ABI Result<Lease> lease(const LeaseRequest& request) const;
  /// As Arbiter::renew().
  SLUICE_ABI Result<Lease> renew(const std::string& id, std::optional<std::chrono::milliseconds> term = {},
                                 std::optional<std::size_t> used_bytes = {}) const;
  /// As Arbiter::release().
  SLUICE_ABI Status release(const std::string& id) const;

  /// Renews `lease` three times in each term, and releases it at the end. It rides out a restart of the
  /// broker.
  [[nodiscard]] SLUICE_ABI Engagement keep(const Lease& lease) const;
  /// Makes `consumer`, such as consumer_of() gives, one of the broker's until the end. It joins again if the
  /// broker restarts. What it has given up when it leaves is not given back. Gives Code::conflict if the name
  /// is taken.
  SLUICE_ABI Result<Engagement> join(Consumer consumer) const;

 private:
  std::shared_ptr<const detail::Remote> remote_;
};

}  // namespace sluice::share
