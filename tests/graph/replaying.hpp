// Replays traces that tests make up.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <sstream>
#include <string>

#include "replay/replay.hpp"

namespace sluice::graph {

inline tools::ReplayReport replay_text(const std::string& text, const tools::ReplaySettings& settings) {
  std::istringstream input(text);
  tools::Trace trace = tools::read_trace(input);
  return tools::replay(trace, settings);
}

struct RandomTraces {
  std::string (*text_of)(unsigned seed);
  std::size_t tasks;  // In each.
  std::size_t capacity_bytes;
  std::size_t bounded_host_bytes;
  std::array<std::size_t, 2> windows;
};

// Verifies each one in program order, reordered, and in a sequence.
inline void verify_traces(const RandomTraces& traces, tools::Kind kind, unsigned seeds,
                          std::size_t most_devices) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(seed);
    const std::string text = traces.text_of(seed);
    tools::ReplaySettings settings{.backend = kind,
                                   .devices = 1 + seed % most_devices,
                                   .capacity_bytes = traces.capacity_bytes,
                                   .verify = true};
    if (seed % 4 == 3) settings.host = {traces.bounded_host_bytes, testing::TempDir()};
    for (const Policy policy : {Policy::lru, Policy::reorder}) {
      settings.policy = policy;
      EXPECT_EQ(replay_text(text, settings).tasks, traces.tasks);
    }
    settings.window = traces.windows[seed % 2];
    EXPECT_EQ(replay_text(text, settings).tasks, traces.tasks);
  }
}

}  // namespace sluice::graph
