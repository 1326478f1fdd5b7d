#pragma once

namespace sluice::detail {

// Carrying on with broken bookkeeping could lose the user's data, so these checks stay on in every build.
// The trap leaves `invariant` in the caller's frame for a debugger, and prints nothing.
inline void ensure(bool holds, [[maybe_unused]] const char* invariant) noexcept {
  if (!holds) [[unlikely]] {
    __builtin_trap();
  }
}

}  // namespace sluice::detail
