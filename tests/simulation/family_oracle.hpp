// What each byte of a whole holds in a serial run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sluice/data.hpp"

namespace sluice::test {

using ByteString = std::vector<std::uint8_t>;

// Calls `visit` with the offset of each byte of the box.
template <class Visit>
void for_each_byte(const Box& box, Visit visit) {
  for (std::size_t plane = 0; plane < box.planes; ++plane) {
    for (std::size_t row = 0; row < box.rows; ++row) {
      const std::size_t first = box.offset_bytes + plane * box.plane_pitch_bytes + row * box.pitch_bytes;
      for (std::size_t column = 0; column < box.row_bytes; ++column) visit(first + column);
    }
  }
}

inline bool share_a_byte(const Box& a, const Box& b) {
  std::vector<std::size_t> offsets;
  for_each_byte(a, [&](std::size_t at) { offsets.push_back(at); });
  bool any = false;
  for_each_byte(b, [&](std::size_t at) { any = any || std::ranges::binary_search(offsets, at); });
  return any;
}

struct ByteOracle {
  enum class State : std::uint8_t { present, blank, poisoned };

  [[nodiscard]] bool has(const Box& box, State wanted) const {
    bool any = false;
    for_each_byte(box, [&](std::size_t at) { any |= states[at] == wanted; });
    return any;
  }
  [[nodiscard]] bool is_whole(const Box& box) const {
    return !has(box, State::blank) && !has(box, State::poisoned);
  }
  [[nodiscard]] ByteString read(const Box& box) const {
    ByteString found;
    for_each_byte(box, [&](std::size_t at) { found.push_back(bytes[at]); });
    return found;
  }
  void write(const Box& box, const ByteString& value) {
    auto next = value.begin();
    for_each_byte(box, [&](std::size_t at) { bytes[at] = *next++; });
  }
  void set(const Box& box, State state) {
    for_each_byte(box, [&](std::size_t at) { states[at] = state; });
    was_poisoned |= state == State::poisoned;
  }
  // A sum that is blank starts from zeros.
  void add(const Box& box, std::uint8_t share) {
    for_each_byte(box, [&](std::size_t at) {
      if (states[at] == State::blank) bytes[at] = 0;
      if (states[at] == State::blank) states[at] = State::present;
      bytes[at] += share;
    });
  }

  ByteString bytes;
  std::vector<State> states;
  bool was_poisoned = false;  // Anywhere, at any time.
};

}  // namespace sluice::test
