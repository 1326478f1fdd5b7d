// The two ways to reach a consumer. Both are bounded in time and in size, and throw Error if there is no
// answer.
#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/error.hpp"

namespace sluice::broker {

// How long one or more calls may take in all, and a way to end them sooner.
struct Patience {
  Patience(std::chrono::milliseconds time, std::stop_token interruption = {})
      : deadline(std::chrono::steady_clock::now() + time), stop(std::move(interruption)) {}

  [[nodiscard]] bool is_over() const {
    return stop.stop_requested() || std::chrono::steady_clock::now() >= deadline;
  }
  // At least a millisecond.
  [[nodiscard]] std::chrono::milliseconds left() const;
  // With Code::cancelled or Code::timed_out.
  [[nodiscard]] Error given_up(const std::string& subject) const;

  std::chrono::steady_clock::time_point deadline;
  std::stop_token stop;
};

struct Url {
  std::string origin;  // The scheme, the host and the port.
  std::string path;
};
Url parse_url(const std::string& text);

using Command = std::vector<std::string>;

struct Answer {
  std::string subject;  // What was called, for messages.
  bool succeeded;
  int status;
  std::string text;

  // Throws Error unless it succeeded.
  void check() const;
};

// A GET, or with a body a POST of JSON. It follows no redirection.
Answer call(const Url& url, const std::optional<std::string>& body, const Patience& patience);
// With no shell. A command that takes too long is killed. Its output is only kept if that is asked for, since
// a daemon that it started would otherwise write to a closed pipe.
Answer call(const Command& command, bool keeps_output, const Patience& patience);

}  // namespace sluice::broker
