#pragma once

#include <memory>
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

// Throws Error for one that makes no sense.
void check_consumer(const Consumer& consumer, bool is_name_taken = false);

inline void interrupt(const Consumer& consumer) {
  static_cast<void>(attempt([&] {
    consumer.interrupt();
    return Status();
  }));
}

// The consumers, and what each was last known to hold. Thread-safe; its lock is never held across a call.
class Roster {
 public:
  struct Entry {
    std::shared_ptr<const Consumer> consumer;  // A call may outlast its place on the roster.
    Holding holding = {};
    Clock::time_point last_used = {};
    Clock::time_point as_of = {};
    std::string probe_failure = {};

    [[nodiscard]] const std::string& name() const noexcept { return consumer->name; }
  };

  // What is known of a name that stays is kept. Throws Error, and then changes nothing.
  void replace(std::vector<Consumer> consumers);

  // Asks them all at once. A probe that fails leaves the last belief.
  void probe(milliseconds patience);
  [[nodiscard]] std::vector<Entry> entries() const;
  [[nodiscard]] std::optional<Entry> find(const std::string& name) const;

  void note_promise(const std::string& name, std::size_t bytes);
  void note_use(const std::string& name);

 private:
  void probe_one(const Consumer& consumer, milliseconds patience);
  // Null if there is none. The lock must be held.
  Entry* entry_of(const std::string& name) noexcept;

  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace sluice::share::detail
