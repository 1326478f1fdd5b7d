#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "sluice/graph.hpp"
#include "sluice/host.hpp"

namespace sluice::graph {

using Words = std::vector<std::uint64_t>;

// Mixes the task's inputs into its outputs, so that any wrong order or value changes the results.
inline void mix(const std::vector<Access>& accesses, const std::vector<std::uint64_t*>& words,
                std::uint64_t seed) {
  for (std::size_t flow = 0; flow < words.size(); ++flow) {
    seed = seed * 1'000'003 + (reads(accesses[flow].mode) ? *words[flow] : 0);
  }
  for (std::size_t flow = 0; flow < words.size(); ++flow) {
    if (writes(accesses[flow].mode)) *words[flow] = seed + flow;
  }
}

inline std::function<void(const Launch&)> mixing_body(const std::vector<Access>& accesses,
                                                      std::uint64_t seed) {
  return [=](const Launch& on) {
    std::vector<std::uint64_t*> words;
    for (std::size_t flow = 0; flow < accesses.size(); ++flow) words.push_back(on.data<std::uint64_t>(flow));
    on.stream().handle ? host_launch(on.stream(), [=] { mix(accesses, words, seed); })
                       : mix(accesses, words, seed);
  };
}

// A graph, its data, and what program order makes of them.
struct Sample {
  DataId add_data(std::size_t size_bytes, bool temporary = false) {
    homes.emplace_back(size_bytes / 8, homes.size());
    serial.push_back(homes.back()[0]);
    return graph.add_data({size_bytes, {}, temporary});
  }
  Task& add_task(const std::vector<Access>& accesses) {
    const auto body = mixing_body(accesses, graph.tasks.size());
    graph.add_task({.accesses = accesses, .device_body = body, .host_body = body});
    return graph.tasks.back();
  }

  void run_serially() {
    for (std::size_t task = 0; task < graph.tasks.size(); ++task) {
      std::vector<std::uint64_t*> words;
      for (const Access& access : graph.tasks[task].accesses) {
        words.push_back(&serial[static_cast<std::size_t>(access.data)]);
      }
      mix(graph.tasks[task].accesses, words, task);
    }
  }
  std::vector<Data> wrap(Context& context) {
    std::vector<Data> data(homes.size());
    for (std::size_t index = 0; index < homes.size(); ++index) {
      if (!graph.data[index].temporary) {
        data[index] = context.wrap(homes[index].data(), graph.data[index].size_bytes);
      }
    }
    return data;
  }
  [[nodiscard]] bool is_right() const {
    for (std::size_t index = 0; index < homes.size(); ++index) {
      if (!graph.data[index].temporary && homes[index][0] != serial[index]) return false;
    }
    return true;
  }

  Graph graph;
  std::vector<Words> homes;
  Words serial;
};

}  // namespace sluice::graph
