// The broker's log, on standard error. Names come from outside, so each line is made printable.
#pragma once

#include <string_view>

namespace sluice::broker {

// While one exists, a thread writes the lines, so a log that nobody reads cannot stop the broker. Past a few
// thousand unwritten lines the oldest are dropped.
class Logging {
 public:
  Logging();
  Logging(const Logging&) = delete;
  Logging& operator=(const Logging&) = delete;
  ~Logging();
};

void log_info(std::string_view text);
void log_warning(std::string_view text);

}  // namespace sluice::broker
