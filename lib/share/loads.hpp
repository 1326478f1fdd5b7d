#pragma once

#include <map>

#include "share/choice.hpp"

namespace sluice::share::detail {

// The room that is kept for consumers that have been told to load again. One may allocate long after it
// answers, so its room is kept until the card's free figure has fallen by as much, or its time is up.
class Loads {
 public:
  // A consumer that resizes may free all that it has before it allocates again, so while the call lasts its
  // whole new size is kept.
  void begin(const std::string& name, std::size_t kept_bytes, std::size_t added_bytes,
             std::size_t free_bytes) {
    loads_[name] = {kept_bytes, added_bytes, free_bytes};
  }
  void await(const std::string& name, Clock::time_point until) { loads_.at(name).until = until; }
  void forget(const std::string& name) { loads_.erase(name); }

  void catch_up(std::size_t free_bytes) {
    for (auto& [name, load] : loads_) {
      load.taken_bytes = std::min(minus(load.free_before, free_bytes), load.added_bytes);
    }
    std::erase_if(loads_, [](const auto& each) {
      const Load& load = each.second;
      return load.until && (load.taken_bytes >= most_of(load.added_bytes) || Clock::now() >= *load.until);
    });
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
  // How much of `claimed_bytes` the card bears out. A service may say that it is up before it has allocated.
  [[nodiscard]] std::size_t real_bytes(const std::string& name, std::size_t claimed_bytes) const {
    const auto found = loads_.find(name);
    if (found == loads_.end()) return claimed_bytes;
    return std::min(claimed_bytes, sum({found->second.kept_bytes, found->second.taken_bytes}));
  }

 private:
  struct Load {
    std::size_t kept_bytes = 0;
    std::size_t added_bytes = 0;
    std::size_t free_before = 0;
    std::size_t taken_bytes = 0;
    std::optional<Clock::time_point> until = {};  // Empty while the call lasts.

    [[nodiscard]] std::size_t room_bytes() const noexcept {
      return until ? added_bytes - taken_bytes : sum({kept_bytes, added_bytes});
    }
  };

  std::map<std::string, Load> loads_;
};

}  // namespace sluice::share::detail
