#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "request/request.hpp"

namespace sluice::detail {

// Waiters are served by priority, and then by arrival.
struct Sooner {
  using Rank = std::pair<std::int64_t, std::uint64_t>;

  static Rank rank(const Request& request) noexcept {
    return {-std::int64_t{request.priority}, request.parking.arrival};
  }
  static Rank rank(Rank rank) noexcept { return rank; }
  bool operator()(const auto& a, const auto& b) const noexcept { return rank(a) < rank(b); }
};

using Line = Multiset<Request, Parked, Sooner>;

// Each tenant's tasks wait in one line, and its prefetches in another. A pass walks them all together in
// order of rank, and can leave a line that is stuck without stepping over those in it.
class Lines {
 public:
  struct Walk {
    Line* line;
    Line::iterator next;
    Request* ahead = nullptr;  // The first delayed waiter of this line.

    void step_past(Sooner::Rank rank) { next = line->upper_bound(rank, Sooner{}); }
    void stop() { next = line->end(); }
  };

  explicit Lines(std::size_t tenants) : lines_(2 * std::max<std::size_t>(tenants, 1)) {
    walks_.reserve(lines_.size());
  }

  void insert(Request& request) {
    ListedLine& line = line_of(request);
    if (line.empty()) occupied_.push_back(line);
    line.insert(request);
  }
  void erase(Request& request) {
    ListedLine& line = line_of(request);
    line.erase(Line::s_iterator_to(request));
    if (line.empty()) line.unlink();
  }

  [[nodiscard]] bool has_priority_below(int priority) const noexcept {
    return std::ranges::any_of(occupied_,
                               [&](const Line& line) { return line.rbegin()->priority < priority; });
  }
  void append_to(std::pmr::vector<Request*>& all) {
    for (Line& line : occupied_) {
      for (Request& request : line) all.push_back(&request);
    }
  }

  void begin_walks() {
    walks_.clear();
    for (Line& line : occupied_) walks_.push_back({&line, line.begin()});
  }
  // The walk whose next waiter is the soonest, or null when they have all ended.
  Walk* soonest() noexcept {
    Walk* best = nullptr;
    for (Walk& walk : walks_) {
      if (walk.next != walk.line->end() && (!best || Sooner{}(*walk.next, *best->next))) best = &walk;
    }
    return best;
  }

 private:
  struct Occupied;
  struct ListedLine : Line, LooseHook<Occupied> {};

  ListedLine& line_of(const Request& request) noexcept {
    return lines_[2 * std::size_t{request.tenant} + (request.is_task() ? 0 : 1)];
  }

  std::vector<ListedLine> lines_;
  LooseList<ListedLine, Occupied> occupied_;
  std::vector<Walk> walks_;
};

}  // namespace sluice::detail
