// Two caches that hold no bytes, and only count what each of two policies would have moved. See duel.hpp.
#pragma once

#include <algorithm>
#include <boost/intrusive/unordered_set_hook.hpp>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "sluice/data.hpp"
#include "support/intrusive.hpp"

namespace sluice::detail {

class Datum;
struct ByAge;
struct ByGuess;

// What a device remembers of a datum that it has used lately, resident or not.
struct Trail : bi::unordered_set_base_hook<bi::link_mode<bi::normal_link>>,
               ListHook<ByAge>,
               ListHook<ByGuess> {
  // Its state in one of the shadows.
  enum class Seat : std::uint8_t { absent, clean, dirty };

  const Datum* datum = nullptr;  // Only a key, since the datum may have gone.
  std::size_t size_bytes = 0;
  std::uint64_t last_use = 0;
  std::uint64_t due = 0;  // When it is expected back, or 0.
  Seat by_age = Seat::absent;
  Seat by_guess = Seat::absent;
};

// What both shadows have: their trails in order of use, and the traffic so far.
template <class Tag, Trail::Seat Trail::* SeatIn>
class Shadow {
 public:
  std::uint64_t moved_bytes = 0;

  [[nodiscard]] static bool has(const Trail& trail) noexcept { return trail.*SeatIn != Trail::Seat::absent; }
  [[nodiscard]] std::size_t bytes() const noexcept { return bytes_; }
  [[nodiscard]] Trail& oldest() noexcept { return trails_.front(); }

  void use(Trail& trail, Mode mode) noexcept {
    if (has(trail)) {
      trails_.erase(trails_.iterator_to(trail));
    } else {
      bytes_ += trail.size_bytes;
      trail.*SeatIn = Trail::Seat::clean;
      if (reads(mode)) moved_bytes += trail.size_bytes;
    }
    // A store counts from when it is owed, or a policy could seem to lead by only putting stores off.
    if (writes(mode) && std::exchange(trail.*SeatIn, Trail::Seat::dirty) == Trail::Seat::clean) {
      moved_bytes += trail.size_bytes;
    }
    trails_.push_back(trail);
  }
  // For a value that need not be stored.
  void drop(Trail& trail) noexcept {
    if (trail.*SeatIn == Trail::Seat::dirty) {
      moved_bytes -= std::min<std::uint64_t>(moved_bytes, trail.size_bytes);
    }
    evict(trail);
  }
  void evict(Trail& trail) noexcept {
    if (std::exchange(trail.*SeatIn, Trail::Seat::absent) == Trail::Seat::absent) return;
    bytes_ -= trail.size_bytes;
    trails_.erase(trails_.iterator_to(trail));
  }

 protected:
  void pass_over_oldest() noexcept { trails_.splice(trails_.end(), trails_, trails_.begin()); }

 private:
  List<Trail, Tag> trails_;
  std::size_t bytes_ = 0;
};

using LruShadow = Shadow<ByAge, &Trail::by_age>;

// Evicts whichever is farthest off: the trail that is due last, or the oldest that is not expected.
class GuessingShadow : public Shadow<ByGuess, &Trail::by_guess> {
 public:
  // For one that it has. Throws std::bad_alloc.
  void expect(Trail& trail, std::uint64_t due) {
    trail.due = due;
    if (guesses_.size() >= sweep_at_) sweep();
    guesses_.emplace_back(due, &trail);
    std::ranges::push_heap(guesses_, {}, &Guess::first);
  }

  // Never one that was last used `now`, so there must be another. A few that are still expected are passed
  // over each time, which brings those that have failed to come to the front.
  Trail& victim(std::uint64_t now) noexcept {
    constexpr int most_passed = 2;
    for (; !guesses_.empty() && is_outdated(guesses_.front()); guesses_.pop_back()) {
      std::ranges::pop_heap(guesses_, {}, &Guess::first);
    }
    Trail* last_due = guesses_.empty() || guesses_.front().first <= now ? nullptr : guesses_.front().second;
    for (int passed = 0; oldest().due > now || oldest().last_use == now; ++passed) {
      if (last_due && passed == most_passed) return *last_due;
      pass_over_oldest();
    }
    return last_due && last_due->due - now > now - oldest().last_use ? *last_due : oldest();
  }

 private:
  using Guess = std::pair<std::uint64_t, Trail*>;

  static bool is_outdated(const Guess& guess) noexcept {
    return guess.second->due != guess.first || !has(*guess.second);
  }
  void sweep() noexcept {
    std::erase_if(guesses_, is_outdated);
    std::ranges::make_heap(guesses_, {}, &Guess::first);
    sweep_at_ = 2 * guesses_.size() + 64;
  }

  std::vector<Guess> guesses_;  // A heap, with the latest on top. Those that are outdated leave it lazily.
  std::size_t sweep_at_ = 0;
};

}  // namespace sluice::detail
