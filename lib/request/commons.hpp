#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>

#include "coherence/herald.hpp"
#include "coherence/registry.hpp"
#include "dispatch/lifetime.hpp"
#include "memory/host_memory.hpp"
#include "observe/journal.hpp"
#include "parts/families.hpp"
#include "request/reducer.hpp"
#include "request/ties.hpp"
#include "request/turnstile.hpp"
#include "sluice/options.hpp"
#include "support/failure.hpp"
#include "support/signal.hpp"

namespace sluice::detail {

// What the places of one context share. Thread-safe.
class Commons : public Lifetime {
 public:
  explicit Commons(ContextOptions options)
      : options_(std::move(options)), host_memory_(options_, lifeline()) {
    static_cast<void>(bare_failure(Code::out_of_host_memory));
  }

  [[nodiscard]] const ContextOptions& options() const noexcept { return options_; }
  // Null unless the context keeps one.
  [[nodiscard]] Journal* journal() const noexcept { return journal_.get(); }
  void note_dropped(const Datum& datum) const noexcept {
    if (journal_ && datum.shape().home() != Home::workspace) journal_->drop_datum(&datum);
  }
  // The journal hears first, while the datum is sure to be alive.
  void drop_user(Datum& datum) const {
    if (journal_ && datum.has_one_user()) note_dropped(datum);
    datum.drop_user();
  }
  [[nodiscard]] HostMemory& host_memory() noexcept { return host_memory_; }
  [[nodiscard]] Registry& registry() noexcept { return registry_; }
  [[nodiscard]] Herald& herald() noexcept { return herald_; }
  [[nodiscard]] Ties& ties() noexcept { return ties_; }
  [[nodiscard]] Turnstile& turnstile() noexcept { return turnstile_; }
  [[nodiscard]] virtual Reducer& reducer() noexcept = 0;
  [[nodiscard]] Families& families() noexcept { return families_; }
  [[nodiscard]] virtual Hauler& hauler() noexcept = 0;
  [[nodiscard]] bool owns(const Datum& datum) const noexcept { return &datum.herald() == &herald_; }
  // Wakes the threads that are in a blocking call.
  [[nodiscard]] Signal& signal() noexcept { return signal_; }

  // Rises when a device is added, resized or lost.
  [[nodiscard]] std::atomic<std::uint64_t>& device_epoch() noexcept { return device_epoch_; }

  [[nodiscard]] bool host_is_bounded() const noexcept { return options_.mirror_budget_bytes != SIZE_MAX; }
  // While it is: the place after the last task that any device admitted. It only steers the host's evictions.
  [[nodiscard]] std::atomic<Position>& next_position() noexcept { return next_position_; }

  // Tells a runtime that polls that it must. Needs an open Scope, and is safe with a token held.
  void announce_work();
  [[nodiscard]] bool is_announcing() const noexcept { return running_hooks_ > 0; }

  // Keeps the first failure that no callback was there to hear, for wait_idle().
  void note_unheard(const Status& failure);
  Status take_unheard();

 private:
  const ContextOptions options_;
  const std::unique_ptr<Journal> journal_ = options_.journal_entries > 0
                                                ? std::make_unique<Journal>(options_.journal_entries)
                                                : nullptr;
  HostMemory host_memory_;
  Registry registry_;
  Herald herald_{*this, registry_};
  Families families_{registry_, journal_.get(), lifeline()};
  Ties ties_{lifeline()};
  Turnstile turnstile_{lifeline()};
  Signal signal_;
  std::atomic<unsigned> running_hooks_ = 0;
  std::atomic<std::uint64_t> device_epoch_ = 0;
  std::atomic<Position> next_position_ = 0;

  std::mutex mutex_;  // Guards what follows.
  Status unheard_;
};

}  // namespace sluice::detail
