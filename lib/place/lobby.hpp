#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory_resource>
#include <optional>
#include <utility>

#include "request/request.hpp"

namespace sluice::detail {

// Those who wait for mirrors: requests on the host, and data whose transfers need one. They are served in
// *line*, by priority and then by arrival. One that the caller's grants block stands *aside*, and is passed.
class Lobby {
 public:
  struct Waiter {
    // Nothing is known of whom a transfer is for.
    [[nodiscard]] bool may_be_in_deadlock() const noexcept { return !request || request->names_any_grant; }

    Request* request = nullptr;
    Datum* datum = nullptr;  // The one that asks, if no request does. That counts as a review of it.
    std::size_t size_bytes = 0;
    std::pair<std::int64_t, std::uint64_t> rank = {};
    std::optional<std::uint64_t> retried_after =
        {};  // How many releases, when it last tried the stuck mirrors.
    bool is_counted = false;
  };

  explicit Lobby(Lifeline& lifeline) noexcept
      : line_(&lifeline), aside_{Aside(&lifeline), Aside(&lifeline)} {}

  [[nodiscard]] std::size_t size() const noexcept {
    return line_.size() + aside_[0].size() + aside_[1].size();
  }
  [[nodiscard]] std::uint64_t parks() const noexcept { return parks_; }
  // These two give null if there is none.
  [[nodiscard]] Waiter* first() noexcept { return line_.empty() ? nullptr : &line_.begin()->second; }
  [[nodiscard]] const Waiter* any_aside() const noexcept {
    const Aside& some = aside_[aside_[0].empty() ? 1 : 0];
    return some.empty() ? nullptr : &some.begin()->second;
  }

  void add(Request& request) {
    request.parking.arrival = ++arrivals_;
    line_.emplace(rank_of(request), Waiter{&request, nullptr, request.room_bytes, rank_of(request)});
  }
  void add(Datum& datum) {
    const Rank rank(0, ++arrivals_);
    line_.emplace(rank, Waiter{nullptr, &datum, datum.shape().size_bytes(), rank});
  }
  void remove(const Request& request) {
    line_.erase(rank_of(request));
    for (Aside& some : aside_) some.erase({request.parking.unheld_bytes, rank_of(request)});
  }

  // These three are for the first.
  Waiter take_first() { return line_.extract(line_.begin()).mapped(); }
  void count_park() noexcept { parks_ += std::exchange(first()->is_counted, true) ? 0 : 1; }
  // `unheld_bytes` is what it needs beside the mirrors that are held.
  void put_aside(std::size_t unheld_bytes) {
    count_park();
    const Waiter waiter = take_first();
    if (waiter.request) waiter.request->parking.unheld_bytes = unheld_bytes;
    aside_[waiter.may_be_in_deadlock() ? 1 : 0].emplace(std::pair(unheld_bytes, waiter.rank), waiter);
  }

  // Sends the few that need least back into line, so that a change costs the same however many are blocked.
  // If any of them leaves, that is another change.
  void recall() {
    constexpr int most_recalled = 8;
    for (Aside& some : aside_) {
      for (int count = 0; count < most_recalled && !some.empty(); ++count) {
        const Waiter waiter = some.extract(some.begin()).mapped();
        line_.emplace(waiter.rank, waiter);
      }
    }
  }

 private:
  using Rank = decltype(Waiter::rank);
  using Aside = std::pmr::map<std::pair<std::size_t, Rank>, Waiter>;

  static Rank rank_of(const Request& request) noexcept {
    return {-std::int64_t{request.priority}, request.parking.arrival};
  }

  std::pmr::map<Rank, Waiter> line_;
  std::array<Aside, 2>
      aside_;  // The second has those that may be in a deadlock, so that the others never hide them.
  std::uint64_t arrivals_ = 0;
  std::uint64_t parks_ = 0;
};

}  // namespace sluice::detail
