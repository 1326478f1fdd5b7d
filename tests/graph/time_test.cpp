// Knowing more never costs time. All times here are the simulator's, so they are the same on every machine.
#include <gtest/gtest.h>

#include <random>
#include <ranges>
#include <unordered_map>

#include "sluice/graph.hpp"
#include "sluice/simulator.hpp"

namespace sluice::graph {
namespace {

constexpr double link_bytes_per_ns = 50;

Task timed_task(std::vector<Access> accesses, double ns) {
  const std::chrono::nanoseconds cost(static_cast<std::int64_t>(ns));
  return {.accesses = std::move(accesses),
          .device_body = [cost](const Launch& on) { Simulator::launch(on.stream(), cost); },
          .cost = cost};
}

// One simulated device, and data whose homes are never touched.
class Stage {
 public:
  Stage(const Graph& graph, std::size_t capacity_bytes) : graph_(graph) {
    context_.add_device(simulator_.add_device(), {.capacity_bytes = capacity_bytes});
    std::uintptr_t home = alignment_bytes;
    for (const Datum& datum : graph.data) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      data_.push_back(context_.wrap(reinterpret_cast<void*>(std::exchange(home, home + datum.size_bytes)),
                                    datum.size_bytes));
    }
  }

  [[nodiscard]] Plan plan(const CompileOptions& options) const {
    return compile(graph_, machine_of(context_), options);
  }
  double ns_of(const Plan& plan, const RunOptions& options = {}) {
    const std::chrono::nanoseconds start = simulator_.now();
    run(context_, graph_, plan, data_, options).check();
    return static_cast<double>((simulator_.now() - start).count());
  }
  [[nodiscard]] Counters counters() const { return context_.counters(Place::device(0)); }

 private:
  const Graph& graph_;
  Simulator simulator_{{.holds_bytes = false}};
  Context context_{{.progress = Progress::poll}};
  std::vector<Data> data_;
};

// What a runtime would say by itself: each datum's next use, and nothing else.
Plan with_next_uses_alone(Plan plan) {
  std::unordered_map<DataId, Position> next;
  for (Step& step : plan.steps | std::views::reverse) {
    for (PlannedFlow& flow : step.flows) flow.next_use = next.try_emplace(flow.data, never).first->second;
    for (const PlannedFlow& flow : step.flows) next[flow.data] = step.position;
  }
  plan.planned = false;
  return plan;
}

// Loops, drifting neighbourhoods and random picks, over sizes that differ up to 32 times.
Graph random_program(std::mt19937& random) {
  const auto below = [&](std::size_t limit) { return random() % limit; };
  Graph graph;
  const std::size_t count = 60 + below(100);
  for (const std::size_t octaves = 1 + below(5); graph.data.size() < count;) {
    graph.add_data({footprint((MiB + below(MiB)) << below(octaves))});
  }
  const std::size_t shape = below(3);
  const std::size_t writers_in_four = below(5);
  const double body_over_copy = static_cast<double>(1 + below(20)) / 10;
  for (std::size_t task = 0; task < 400; ++task) {
    std::size_t first = task;
    if (shape > 0) first = shape == 1 ? task / 4 + below(count / 3) : below(count);
    const auto output = static_cast<DataId>(first % count);
    const auto input = static_cast<DataId>((first + 1 + (shape == 0 ? count / 2 : below(count / 3))) % count);
    graph.add_task(
        timed_task({below(4) < writers_in_four ? update(output) : read(output), read(input)},
                   body_over_copy * static_cast<double>(graph[output].size_bytes) / link_bytes_per_ns));
  }
  return graph;
}

TEST(Time, HintsNeverTakeLongerThanNoneOnRandomProgramsWithMixedSizes) {
  double best_gain = 1;
  for (unsigned seed = 1; seed <= 24; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Graph graph = random_program(random);
    std::size_t all_bytes = 0;
    for (const Datum& datum : graph.data) all_bytes += datum.size_bytes;
    const std::size_t capacity_bytes = all_bytes / 10 * (2 + random() % 7);
    const auto ns_of = [&](const Plan& plan) { return Stage(graph, capacity_bytes).ns_of(plan); };
    const Stage planner(graph, capacity_bytes);
    const Plan plain = planner.plan({Policy::lru});
    const double with_none = ns_of(plain);
    const double with_next_uses = ns_of(with_next_uses_alone(plain));
    EXPECT_LE(with_next_uses, 1.05 * with_none) << "a device knows no costs, and cannot rehearse";
    EXPECT_LE(ns_of(planner.plan({Policy::hints})), 1.02 * with_none);
    best_gain = std::min(best_gain, with_next_uses / with_none);
  }
  EXPECT_LT(best_gain, 0.7);
}

// Half of the layers fit, and a body takes a little over half of a copy.
constexpr std::size_t layers = 80;
constexpr double body_ns = 0.55 * 32 * MiB / link_bytes_per_ns;
constexpr std::size_t half_the_layers_bytes = layers / 2 * 32 * MiB + MiB;

Graph scan(std::size_t passes) {
  Graph graph;
  while (graph.data.size() < layers) graph.add_data({32 * MiB});
  const DataId state = graph.add_data({KiB});
  for (std::size_t task = 0; task < passes * layers; ++task) {
    graph.add_task(timed_task({read(static_cast<DataId>(task % layers)), update(state)}, body_ns));
  }
  return graph;
}

TEST(Time, APlannedScanHidesItsCopiesBehindItsBodies) {
  const Graph graph = scan(20);
  Stage stage(graph, half_the_layers_bytes);
  EXPECT_LE(stage.ns_of(stage.plan({Policy::hints})), 1.25 * 20 * layers * body_ns);
}

TEST(Time, APlanThatRepeatsKeepsWhatItsNextRunNeedsAndLeavesItsResults) {
  const Graph graph = scan(1);
  Stage stage(graph, half_the_layers_bytes);
  const Plan plan = stage.plan({.policy = Policy::hints, .repeats = true});
  stage.ns_of(plan, {.leave_results = true});
  stage.ns_of(plan, {.leave_results = true});
  const std::uint64_t loaded_before = stage.counters().loaded_bytes;
  const double third_ns = stage.ns_of(plan, {.leave_results = true});
  EXPECT_EQ(plan.prediction.loaded_bytes, stage.counters().loaded_bytes - loaded_before);
  EXPECT_LE(third_ns, 1.25 * layers * body_ns);
  for (int later = 0; later < 20; ++later) {
    EXPECT_LE(stage.ns_of(plan, {.leave_results = true}), 1.25 * layers * body_ns);
  }
  EXPECT_EQ(stage.counters().stored_bytes, 0);
  stage.ns_of(plan);
  EXPECT_EQ(stage.counters().stored_bytes, KiB);
}

}  // namespace
}  // namespace sluice::graph
