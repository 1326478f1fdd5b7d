#pragma once

#include "parts/haul_plan.hpp"

namespace sluice::detail {

// One look at a claim that has had its turn. It finds the piece that serves it, or else what must happen
// first: a haul of its own, or the end of another claim's. The claim is then looked at afresh.
//
// A task takes the first of these that it can.
//   1. A piece of just its box that has the value. For a reader, one that is on its device comes first,
//   2. and then a *view*: an address and a pitch within a larger piece that is there.
//   3. A new home piece, if the bytes are in the home and its device does not have most of them.
//   4. A piece of its box that is on its device and lacks little, once that has been patched.
//   5. A new temporary, gathered from the authors.
class Serving {
 public:
  // Its functions throw std::bad_alloc, as HaulPlan's do.
  Serving(Claim& claim, const Hauler& hauler) noexcept;

  // `go`, `wait`, or why there is no value. After `wait` there is a haul to start, or a leader to follow.
  Verdict look();
  [[nodiscard]] Claim* leader() const noexcept { return leader_; }

 private:
  enum class Answer : std::uint8_t { no, yes, later };

  // In serving.cpp.
  Verdict serve_task();
  Verdict serve_anew();
  Answer find_guard();
  Answer take_match(bool only_here);
  Answer take_view();
  Answer take_home();
  Answer take_device_home();
  Answer patch_match();
  Answer gather();
  Answer take(Piece& piece, bool is_view = false);
  [[nodiscard]] bool suits(const Piece& piece) const noexcept;
  [[nodiscard]] Piece* container() const;
  [[nodiscard]] bool must_use_home() const noexcept;
  [[nodiscard]] bool would_use_home() const;

  // In serving_homes.cpp.
  Verdict serve_flush();
  Answer bring_home();
  Answer bring_to_device_home();
  Answer clean(const Family::Pieces& homes);
  Answer make_exclusive(const Piece* kept, bool at_any_cost);
  Answer bring_to_rest(const Family::Pieces& homes);
  Answer follow_haulers(const Family::Pieces& pieces);
  [[nodiscard]] Family::Pieces home_pieces(const Piece* except = nullptr) const;

  [[nodiscard]] bool is_whole() const noexcept { return &claim_.member == &claim_.member.kin.whole; }
  // A sum may be anywhere, since its tasks only see their partials.
  [[nodiscard]] bool needs_host_home() const noexcept {
    return is_whole() && device_ == no_device && family_.has_home_pieces() && !claim_.is_adder();
  }
  [[nodiscard]] bool needs_device_home() const noexcept {
    return is_whole() && family_.device_home() != nullptr && !claim_.is_adder();
  }
  [[nodiscard]] bool is_large(const Piece& piece) const noexcept {
    return piece.size_bytes() > 2 * box_.size_bytes();
  }

  Claim& claim_;
  Family& family_;
  const Box box_;
  const DeviceId device_;
  HaulPlan plan_;
  bool needs_value_;
  Claim* leader_ = nullptr;
};

}  // namespace sluice::detail
