// Where a request is in its life. Its place moves it on, with the token held.
//
//   stage        what it waits for                                     next
//   opening      its turn: open accesses, flushes or commuting tasks   parked, supplying, irrevocable
//   parked       room; a resize: the pool to drain                     supplying, irrevocable
//   supplying    its values                                            granted
//   granted      the caller, who ends the grant from any thread        running
//   running      the device                                            pushing
//   pushing      its push-outs to reach the host
//   irrevocable  a retire or a resize that cannot go back: its end
//
// A request can end in any stage but `granted`, with exactly one callback. It can be withdrawn in the first
// three.
#pragma once

#include <cstdint>

#include "support/check.hpp"

namespace sluice::detail {

class Stage {
 public:
  [[nodiscard]] bool is_opening() const noexcept { return name_ == Name::opening; }
  [[nodiscard]] bool is_parked() const noexcept { return name_ == Name::parked; }
  [[nodiscard]] bool is_supplying() const noexcept { return name_ == Name::supplying; }
  [[nodiscard]] bool is_granted() const noexcept { return name_ == Name::granted; }
  [[nodiscard]] bool is_pushing() const noexcept { return name_ == Name::pushing; }
  [[nodiscard]] bool is_irrevocable() const noexcept { return name_ == Name::irrevocable; }
  [[nodiscard]] bool can_withdraw() const noexcept { return name_ < Name::granted; }

  void park() noexcept { move(is_opening(), Name::parked); }
  void admit() noexcept { move(name_ <= Name::parked, Name::supplying); }
  void grant() noexcept { move(is_supplying(), Name::granted); }
  void run() noexcept { move(is_granted(), Name::running); }
  void push() noexcept { move(name_ == Name::running, Name::pushing); }
  void make_irrevocable() noexcept { move(name_ <= Name::parked, Name::irrevocable); }

 private:
  enum class Name : std::uint8_t { opening, parked, supplying, granted, running, pushing, irrevocable };

  void move(bool is_legal, Name next) noexcept {
    ensure(is_legal, "a request takes its stages in order");
    name_ = next;
  }

  Name name_ = Name::opening;
};

}  // namespace sluice::detail
