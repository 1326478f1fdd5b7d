#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>

#include "cache/duel.hpp"
#include "cache/racks.hpp"

namespace sluice::detail {

// Gives next uses to flows that have none, while the duel says that guessing pays. There is only a duel while
// the pool is short of room: it begins with an eviction, and ends after many tasks with none.
class Guesser {
 public:
  Guesser(Arena& arena, bool is_enabled) noexcept : arena_(arena), is_enabled_(is_enabled) {}

  [[nodiscard]] bool is_awake() const noexcept { return duel_.has_value(); }
  void sleep() noexcept {
    duel_.reset();
    has_begun_ = false;
  }

  void note_evicted(const Copy& victim) noexcept {
    quiet_tasks_ = 0;
    if (is_enabled_ && !has_begun_ && !victim.is_hinted) wake(victim);
  }
  void note_dropped(const Copy& stale) noexcept {
    if (duel_) duel_->forget(*stale.datum);
  }
  // For the task that was just admitted at `clock` and `position`, while it is awake.
  template <class Flows>
  void guess(const Flows& flows, std::uint64_t clock, Position position, Racks& racks) noexcept try {
    if (!has_begun_) begin();
    for (const auto& flow : flows) {
      if (flow.hinted || !flow.copy->in_pool()) continue;
      const std::uint64_t gap = duel_->use(*flow.copy, flow.mode, clock);
      if (gap > 0 && gap < never - position) racks.set_hint(*flow.copy, position + gap);
    }
    duel_->end_task(clock);
    if (++quiet_tasks_ > most_quiet_tasks()) sleep();
  } catch (const std::bad_alloc&) {
    sleep();
  }

 private:
  void wake(const Copy& victim) noexcept;
  void begin();
  // Long enough to pay for beginning again, and to outlast the hits of a loop.
  [[nodiscard]] std::size_t most_quiet_tasks() const noexcept { return 1024 + 16 * duel_->trails(); }

  Arena& arena_;
  const bool is_enabled_;
  bool has_begun_ = false;
  std::size_t quiet_tasks_ = 0;
  std::optional<Duel> duel_;
};

}  // namespace sluice::detail
