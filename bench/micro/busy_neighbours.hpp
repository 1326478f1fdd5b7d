#pragma once

#include <benchmark/benchmark.h>

#include <stop_token>
#include <thread>
#include <vector>

namespace sluice::bench {

// Runs a benchmark while every core is kept busy, as other programs would keep it.
inline void beside_busy_neighbours(benchmark::State& state, void (*run)(benchmark::State&)) {
  std::vector<std::jthread> neighbours;
  while (state.thread_index() == 0 && neighbours.size() < std::thread::hardware_concurrency()) {
    neighbours.emplace_back([](const std::stop_token& stop) {
      while (!stop.stop_requested()) {
      }
    });
  }
  run(state);
}

}  // namespace sluice::bench
