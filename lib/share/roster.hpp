#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "sluice/share/consumer.hpp"
#include "support/exception_text.hpp"

namespace sluice::share::detail {

using Clock = std::chrono::steady_clock;
using std::chrono::milliseconds;

// Calls one of the user's functions, for which throwing is one more way to fail.
template <class Function, class... Arguments>
auto attempt(const Function& function, const Arguments&... arguments) -> decltype(function(arguments...)) {
  try {
    return function(arguments...);
  } catch (const Error& error) {
    return error;
  } catch (...) {
    return Error(Code::task_failed, sluice::detail::exception_text());
  }
}

// The consumers, and what each was last known to hold. Thread-safe; its lock is never held across a call.
class Roster {
 public:
  struct Entry {
    const Consumer* consumer;
    Holding holding = {};
    Clock::time_point last_used = {};
    Clock::time_point as_of = {};
    std::string probe_failure = {};
  };

  // Throws Error.
  explicit Roster(std::vector<Consumer> consumers);

  // Asks them all at once. A probe that fails leaves the last belief.
  void probe(milliseconds patience);
  [[nodiscard]] std::vector<Entry> entries();
  // Null if there is none.
  [[nodiscard]] const Consumer* find(const std::string& name) const noexcept;

  void note_promise(const Consumer& consumer, std::size_t bytes);
  void note_use(const std::string& name);

 private:
  void probe_one(Entry& entry, milliseconds patience);

  const std::vector<Consumer> consumers_;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace sluice::share::detail
