// What a serial run says that each datum holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sluice/sluice.hpp"

namespace sluice::test {

// A pattern, or zeros for 0, with `weight` added to each byte.
struct Contents {
  std::uint64_t pattern = 0;
  std::uint8_t weight = 0;
  bool operator==(const Contents&) const = default;
};

struct Bytes {
  std::byte* base = nullptr;
  Pitched layout;

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t row = 0; row < layout.rows; ++row) {
      for (std::size_t column = 0; column < layout.row_bytes; ++column) {
        visit(base[row * layout.pitch_bytes + column], row * layout.row_bytes + column);
      }
    }
  }

  static std::byte pattern(Contents value, std::size_t index) {
    const std::uint64_t base = (value.pattern * 0x9E3779B97F4A7C15 >> (index % 7 * 8)) + index / 7;
    return static_cast<std::byte>((value.pattern == 0 ? 0 : base) + value.weight);
  }
  void fill(Contents value) const {
    for_each([&](std::byte& byte, std::size_t index) { byte = pattern(value, index); });
  }
  template <class Share>
  void add(Share share_at) const {
    for_each([&](std::byte& byte, std::size_t index) {
      byte = static_cast<std::byte>(std::to_integer<unsigned>(byte) + static_cast<unsigned>(share_at(index)));
    });
  }
  [[nodiscard]] std::byte at(std::size_t index) const {
    return base[index / layout.row_bytes * layout.pitch_bytes + index % layout.row_bytes];
  }
  [[nodiscard]] bool holds(Contents value) const {
    bool same = true;
    for_each([&](std::byte byte, std::size_t index) { same &= byte == pattern(value, index); });
    return same;
  }
};

struct Expected {
  [[nodiscard]] bool is_free() const { return accesses == 0; }
  [[nodiscard]] bool admits(Mode wanted) const {
    return !discard_pending && (is_free() || (wanted == mode && mode != Mode::write && mode != Mode::update));
  }
  [[nodiscard]] Bytes home_bytes() { return {home.data(), layout}; }

  Data data;
  Pitched layout;
  std::vector<std::byte> home;  // Empty for a temporary.
  bool home_is_on_host = false;
  bool is_temporary = false;
  std::string file;  // If its home is there, from `offset` on.
  std::size_t offset = 0;
  Contents value;
  Code missing = Code::ok;  // Why it has no value.
  bool discard_pending = false;
  bool is_spoilt = false;  // It is poisoned by the time that its open writers have left.
  bool has_been_added_into = false;
  Mode mode = Mode::read;  // Of the accesses that are open.
  int accesses = 0;
};

}  // namespace sluice::test
