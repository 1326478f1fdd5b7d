// What a serial run says that each datum holds.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sluice/sluice.hpp"

namespace sluice::test {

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

  static std::byte pattern(std::uint64_t value, std::size_t index) {
    return static_cast<std::byte>((value * 0x9E3779B97F4A7C15 >> (index % 7 * 8)) + index / 7);
  }
  void fill(std::uint64_t value) const {
    for_each([&](std::byte& byte, std::size_t index) { byte = pattern(value, index); });
  }
  [[nodiscard]] bool holds(std::uint64_t value) const {
    bool same = true;
    for_each([&](std::byte byte, std::size_t index) { same &= byte == pattern(value, index); });
    return same;
  }
};

struct Expected {
  [[nodiscard]] bool is_free() const { return !writer && readers == 0; }
  [[nodiscard]] Bytes home_bytes() { return {home.data(), layout}; }

  Data data;
  Pitched layout;
  std::vector<std::byte> home;  // Empty for a temporary.
  bool home_is_on_host = false;
  bool is_temporary = false;
  std::string file;  // If its home is there, from `offset` on.
  std::size_t offset = 0;
  std::uint64_t value = 0;
  Code missing = Code::ok;  // Why it has no value.
  bool discard_pending = false;
  bool writer = false;  // The accesses that are open.
  int readers = 0;
};

}  // namespace sluice::test
