// The problem that the oneTBB and OpenMP examples solve: heat spreading around a ring of tiles. Each step
// reads one generation and writes the other, and the device has room for a quarter of the tiles.
#pragma once

#include <array>
#include <atomic>
#include <cstdio>
#include <sluice/sluice.hpp>
#include <vector>

class Heat {
 public:
  static constexpr int tiles = 12;
  static constexpr int steps = 20;

  Heat() : cells_(2 * tiles) {
    for (int tile = 0; tile < tiles; ++tile) cells_[tile].fill(tile * tile);
    expected_ = cells_;
    for (Tile& tile : cells_) data_.push_back(context.wrap(&tile, sizeof tile));
  }

  // The tiles that a task reads, and last the one that it writes.
  static std::array<int, 4> tiles_of(int step, int tile) {
    const int from = step % 2 * tiles;
    return {from + (tile + tiles - 1) % tiles, from + tile, from + (tile + 1) % tiles, tiles - from + tile};
  }

  [[nodiscard]] std::array<sluice::Flow, 4> flows(int step, int tile) const {
    const auto [left, middle, right, next] = tiles_of(step, tile);
    return {read(data_[left]), read(data_[middle]), read(data_[right]), write(data_[next])};
  }

  static void launch(const sluice::Launch& on) {
    sluice::host_launch(on.stream(),
                        [left = on.data<Tile>(0), middle = on.data<Tile>(1), right = on.data<Tile>(2),
                         next = on.data<Tile>(3)] { spread(*left, *middle, *right, *next); });
  }

  // A runtime passes each task's outcome here.
  void note(const sluice::Status& outcome) {
    if (!outcome && failures_++ == 0) std::fprintf(stderr, "%s\n", outcome.message().c_str());
  }

  // Compares with a serial run, and returns the program's exit status.
  int check() {
    for (const sluice::Data& tile : data_) note(context.retire_blocking(tile));
    for (int step = 0; step < steps; ++step) {
      for (int tile = 0; tile < tiles; ++tile) {
        const auto [left, middle, right, next] = tiles_of(step, tile);
        spread(expected_[left], expected_[middle], expected_[right], expected_[next]);
      }
    }
    const bool right = failures_ == 0 && cells_ == expected_;
    std::printf("%sthe result is %s\n", context.report(sluice::Report::counters_table).c_str(),
                right ? "right" : "WRONG");
    return right ? 0 : 1;
  }

 private:
  using Tile = std::array<double, 4096>;

  static void spread(const Tile& left, const Tile& middle, const Tile& right, Tile& next) {
    for (std::size_t cell = 0; cell < next.size(); ++cell) {
      const double before = cell > 0 ? middle[cell - 1] : left.back();
      const double after = cell + 1 < next.size() ? middle[cell + 1] : right.front();
      next[cell] = (before + after) / 4 + middle[cell] / 2;
    }
  }

  std::vector<Tile> cells_;  // Declared before the context, so that it outlives it.
  std::vector<Tile> expected_;
  std::vector<sluice::Data> data_;
  std::atomic<int> failures_ = 0;

 public:
  sluice::Context context;
  const sluice::Place device =
      context.add_device(sluice::host_device(), {.capacity_bytes = tiles / 2 * sizeof(Tile)});
};
