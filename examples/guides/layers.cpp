// Decodes tokens with a model of 24 layers, on a device with room for 18. It runs on the simulator, so its
// figures are the same everywhere.
#include <chrono>
#include <cstdio>
#include <sluice/graph.hpp>
#include <sluice/simulator.hpp>
#include <vector>

namespace graph = sluice::graph;

constexpr std::size_t layers = 24;
constexpr std::size_t layer_bytes = 4 * sluice::MiB;
constexpr std::size_t state_bytes = 16 * sluice::KiB;
constexpr std::chrono::microseconds layer_time(40);

int main() {
  const std::vector<char> weights(layers * layer_bytes);
  std::vector<char> state_home(state_bytes);
  sluice::Simulator simulator({.holds_bytes = false});
  sluice::Context context({.progress = sluice::Progress::poll});
  const sluice::Place device =
      context.add_device(simulator.add_device(), {.capacity_bytes = 18 * layer_bytes + state_bytes});
  const auto apply_layer = [](const sluice::Launch& on) {
    sluice::Simulator::launch(on.stream(), layer_time);
  };

  context.pin(weights.data(), weights.size()).check();
  std::vector<sluice::Data> data = {context.wrap(state_home.data(), state_bytes)};
  for (std::size_t i = 0; i < layers; ++i) {
    data.push_back(context.wrap(&weights[i * layer_bytes], layer_bytes));
  }

  graph::Graph pass;
  const graph::DataId state = pass.add_data({.size_bytes = state_bytes});
  for (std::size_t i = 0; i < layers; ++i) {
    const graph::DataId layer = pass.add_data({.size_bytes = layer_bytes});
    pass.add_task({.accesses = {read(layer), update(state)}, .device_body = apply_layer, .cost = layer_time});
  }
  const graph::Plan plan = compile(pass, graph::machine_of(context), {.repeats = true});

  for (int token = 1; token <= 4; ++token) {
    const auto start = simulator.now();
    const std::uint64_t loaded_before = context.counters(device).loaded_bytes;
    run(context, pass, plan, data, {.leave_results = true}).check();
    std::printf("token %d loaded %2zu layers and took %.2f ms\n", token,
                (context.counters(device).loaded_bytes - loaded_before) / layer_bytes,
                std::chrono::duration<double, std::milli>(simulator.now() - start).count());
  }
}
