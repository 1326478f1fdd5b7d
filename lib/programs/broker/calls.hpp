// The two ways to reach a consumer. Both are bounded in time and in size, and throw Error if there is no
// answer.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

namespace sluice::broker {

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
Answer call(const Url& url, const std::optional<std::string>& body, std::chrono::milliseconds patience);
// With no shell. A command that takes too long is killed. Its output is only kept if that is asked for, since
// a daemon that it started would otherwise write to a closed pipe.
Answer call(const Command& command, bool keeps_output, std::chrono::milliseconds patience);

}  // namespace sluice::broker
