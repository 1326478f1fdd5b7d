#pragma once

#include <array>

namespace sluice::detail {

// A copy of the text, because a core dump leaves out the read-only pages that the original lies in.
extern std::array<char, 256> broken_invariant;

// Tells the embedding program's handler, and traps.
[[noreturn, gnu::cold]] void stop_for_broken(const char* invariant) noexcept;

// Carrying on with broken bookkeeping could lose the user's data, so these checks stay on in every build.
inline void ensure(bool holds, const char* invariant) noexcept {
  if (!holds) [[unlikely]] {
    stop_for_broken(invariant);
  }
}

}  // namespace sluice::detail
