#pragma once

#include <cstdint>

namespace sluice::detail {

// A datum's answer to most questions. Anything after `in_family` is a refusal.
enum class Verdict : std::uint8_t {
  go,
  wait,       // The subscriber, if one was given, will hear of the next change.
  in_family,  // Ask there.
  conflict,
  retired,
  read_only,
  // Why there is no value.
  unwritten,
  discarded,
  poisoned,
  lost,
};

// Whether there is no value, and no failure is to blame.
constexpr bool is_blank(Verdict presence) noexcept {
  return presence == Verdict::unwritten || presence == Verdict::discarded;
}

}  // namespace sluice::detail
