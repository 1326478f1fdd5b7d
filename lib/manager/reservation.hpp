#pragma once

#include <cstddef>

#include <vector>

#include "manager/window_search.hpp"

namespace sluice::detail {

// Finds room for all of a request's flows, or for none. A *claim* marks the windows that the missing flows
// will use, and keeps the resident ones from being evicted. It evicts nothing and pins nothing until it is
// committed.
class Reservation {
 public:
  // What stands between a claim and its commit.
  enum class Obstacle : std::uint8_t { none, write_back, running_work, stuck_copy };

  explicit Reservation(Device& device) noexcept : device_(device) {}

  // With nobody waiting, gives a task's one missing flow the room of the best victim, if that is clean and of
  // its size. That is what a claim would come to. Otherwise it does nothing, and returns false.
  bool swap_in(Request& request, FlowState& missing, std::size_t room_bytes);

  // Finds the request's resident copies. Returns the bytes that pinning all its flows would add to those in
  // use.
  std::size_t look_up(Request& request, bool& all_resident);

  // Follows look_up(). `may_move` allows it to evict the request's own copies if they split the arena.
  bool claim(Request& request, bool may_move, bool through_stuck = false);
  void unclaim(Request& request);
  // Starts the write-backs that the claim needs.
  Obstacle clear_the_way(Request& request);
  // Whether every flow still has a copy or a window. A copy that was kept can go stale and be dropped.
  [[nodiscard]] static bool is_complete(const Request& request) noexcept;
  // Another task may have loaded one of the missing flows since the claim was made, which then needs no room.
  void refresh(Request& request);

  // Evicts the claimed windows, and gives the missing flows copies in them, which the caller must pin.
  void commit(Request& request);

 private:
  enum class Layout : std::uint8_t { window_each, one_window, one_window_moving_residents };

  bool claim_within(Request& request, Reach reach, bool may_move, bool spares_reserves);
  bool lay_out(Request& request, Layout layout, const Reach& reach);
  bool place(Request& request, std::size_t size_bytes, const Reach& reach, std::uint32_t& window);
  [[nodiscard]] Reach reach_of(const Request& request, bool through_stuck) const;
  void evict(Request& request, Copy& victim);
  void count_eviction(Request& request, const Copy& victim);

  Device& device_;
  std::vector<FlowState*> missing_;
};

}  // namespace sluice::detail
