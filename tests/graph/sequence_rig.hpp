#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <deque>

#include "common/hardware.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph {

// Simulated devices, and tiles that count their updates. A task takes a millisecond, and a copy a tenth of
// that.
class SequenceRig {
 public:
  static constexpr std::size_t tile_size = 1024;
  static constexpr double link_rate = 1e4 * tile_size;
  static constexpr std::chrono::milliseconds task_time{1};

  explicit SequenceRig(std::size_t room_tiles, SequenceOptions options = {}, std::size_t devices = 1)
      : simulator({.link_bytes_per_second = link_rate}),
        context({.progress = Progress::poll, .journal_entries = 100}) {
    while (context.device_count() < devices) add_device(room_tiles);
    options.link_bytes_per_second = link_rate;
    options.simulator = &simulator;
    tasks.emplace(context, options);
  }

  Place add_device(std::size_t room_tiles) {
    return context.add_device(simulator.add_device(), {.capacity_bytes = room_tiles * tile_size});
  }
  Data tile(std::string_view name = {}) {
    return context.wrap(homes_.emplace_back().data(), tile_size, name);
  }
  std::vector<Data> tiles(std::size_t count) {
    std::vector<Data> made(count);
    std::ranges::generate(made, [&] { return tile(); });
    return made;
  }

  // Adds 1 to its first flow.
  static void increment(const Launch& on) {
    if (!on.stream().handle) return static_cast<void>(++*on.data<int>(0));
    Simulator::launch(on.stream(), task_time, [cell = on.data<int>(0)] { ++*cell; });
  }
  static void work(const Launch& on) { Simulator::launch(on.stream(), task_time); }

  int value_of(const Data& data) {
    return *tasks->acquire_blocking(Context::host(), {sluice::read(data)})->data<int>(0);
  }
  Code code_of(const Data& data) {
    return tasks->acquire_blocking(Context::host(), {sluice::read(data)}).status().code();
  }
  [[nodiscard]] std::uint64_t loads() const {
    return tools::total_counters(context).loaded_bytes / tile_size;
  }
  [[nodiscard]] std::uint64_t stores() const {
    return tools::total_counters(context).stored_bytes / tile_size;
  }

 private:
  std::deque<std::array<int, tile_size / sizeof(int)>> homes_;

 public:
  Simulator simulator;
  Context context;
  std::optional<Sequence> tasks;
};

}  // namespace sluice::graph
