// Which three tiles each iteration of an overhead benchmark uses. sluice and StarPU get the same ones.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sluice::bench {

enum class Case : std::uint8_t { resident, evict_clean, evict_dirty };

struct NamedCase {
  const char* name;
  Case value;
};
inline constexpr std::array<NamedCase, 3> cases = {
    {{"resident", Case::resident}, {"evict_clean", Case::evict_clean}, {"evict_dirty", Case::evict_dirty}}};

class TilePattern {
 public:
  TilePattern(Case which, std::size_t resident)
      : case_(which), tiles_(which == Case::resident ? resident : 2 * resident) {}

  [[nodiscard]] std::size_t tiles() const noexcept { return tiles_; }

  // Two to read and one to update. An evicting case keeps two tiles hot, and cycles through the rest.
  std::array<std::size_t, 3> next() noexcept {
    if (case_ == Case::resident) return {step(0), step(0), step(0)};
    const std::size_t cold = step(2);
    return case_ == Case::evict_clean ? std::array<std::size_t, 3>{cold, 0, 1}
                                      : std::array<std::size_t, 3>{0, 1, cold};
  }

  // How many iterations pass before `tile` comes up again.
  [[nodiscard]] std::size_t period(std::size_t tile) const noexcept {
    if (case_ == Case::resident) return tiles_ / 3;
    return tile < 2 ? 1 : tiles_ - 2;
  }

 private:
  std::size_t step(std::size_t first) noexcept {
    if (++cursor_ == tiles_) cursor_ = first;
    return cursor_;
  }

  Case case_;
  std::size_t tiles_;
  std::size_t cursor_ = 1;
};

}  // namespace sluice::bench
