#pragma once

#include <algorithm>
#include <map>

#include "share/choice.hpp"

namespace sluice::share::detail {

// What a consumer has been told to load.
struct Growth {
  std::size_t held_bytes = 0;
  std::size_t added_bytes = 0;
  // It may free all that it has before it allocates again, so its whole new size must be kept for it.
  bool resizes = false;

  [[nodiscard]] std::size_t new_bytes() const noexcept { return sum({held_bytes, added_bytes}); }
};

// The room that is kept for consumers that have been told to load again. One may allocate long after it
// answers, so its room is kept until it is seen to have done so, or its time is up. That takes both its own
// word, since others allocate too, and the card's, since a service may say that it is up before it is.
class Loads {
 public:
  void begin(const std::string& name, const Growth& growth, std::size_t free_bytes) {
    loads_[name] = {growth, free_bytes, growth.held_bytes};
  }
  // Its call has returned.
  void await(const std::string& name, Clock::time_point until) { loads_.at(name).until = until; }
  void forget(const std::string& name) { loads_.erase(name); }

  void catch_up(std::size_t free_bytes, const Roster& roster) {
    for (auto each = loads_.begin(); each != loads_.end();) {
      const std::optional<Roster::Entry> entry = roster.find(each->first);
      Load& load = each->second;
      const Growth& growth = load.growth;
      const std::size_t by_the_card = minus(sum({growth.held_bytes, load.free_before}), free_bytes);
      load.real_bytes = std::clamp(std::min(entry ? entry->holding.bytes : 0, by_the_card),
                                   growth.resizes ? 0 : growth.held_bytes, growth.new_bytes());
      const bool has_loaded = load.real_bytes >= sum({growth.held_bytes, most_of(growth.added_bytes)});
      const bool is_over = load.until && (!entry || has_loaded || Clock::now() >= *load.until);
      each = is_over ? loads_.erase(each) : std::next(each);
    }
  }

  [[nodiscard]] std::size_t room_bytes(const std::string& name) const {
    const auto found = loads_.find(name);
    return found == loads_.end() ? 0 : found->second.room_bytes();
  }
  [[nodiscard]] std::size_t all_room_bytes() const noexcept {
    std::size_t bytes = 0;
    for (const auto& [name, load] : loads_) bytes = sum({bytes, load.room_bytes()});
    return bytes;
  }
  // How much of `claimed_bytes` the card bears out.
  [[nodiscard]] std::size_t real_bytes(const std::string& name, std::size_t claimed_bytes) const {
    const auto found = loads_.find(name);
    return found == loads_.end() ? claimed_bytes : std::min(claimed_bytes, found->second.real_bytes);
  }

 private:
  struct Load {
    Growth growth;
    std::size_t free_before = 0;
    std::size_t real_bytes = 0;
    std::optional<Clock::time_point> until = {};  // Empty while the call lasts.

    [[nodiscard]] std::size_t room_bytes() const noexcept {
      if (until) return growth.new_bytes() - real_bytes;
      return growth.resizes ? growth.new_bytes() : growth.added_bytes;
    }
  };

  std::map<std::string, Load> loads_;
};

}  // namespace sluice::share::detail
