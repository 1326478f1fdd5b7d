// Random programs that are large enough, and tight enough, for every part of the search to act on them.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

#include "graph/sample.hpp"
#include "sluice/simulator.hpp"

namespace sluice::graph {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : random_(seed) {}
  std::size_t below(std::size_t limit) { return random_() % limit; }

 private:
  std::mt19937 random_;
};

// Tasks lie on a grid, and use data by row, by column, by diagonal and at random.
std::size_t datum_for(Dice& dice, std::size_t pattern, std::size_t task, std::size_t side) {
  const std::array choices = {task / side, task % side, task / side + task % side, task + 1,
                              dice.below(side)};
  return pattern * side + choices[pattern] % side;
}

Sample grid_sample(Dice& dice, std::size_t devices) {
  constexpr std::size_t patterns = 5;
  const std::size_t side = 8 + dice.below(32);
  const std::size_t sizes = 1 + dice.below(8);
  Sample sample;
  std::vector<bool> has_value;
  while (has_value.size() < patterns * side) {
    has_value.push_back(dice.below(4) > 0);
    sample.add_data(256 * (1 + dice.below(sizes)), !has_value.back());
  }
  const std::size_t first_pattern = dice.below(patterns);
  const std::size_t writes_in_eight = dice.below(6);
  const std::size_t most_ns = dice.below(2) * 50;
  for (std::size_t index = 0; index < side * side; ++index) {
    std::vector<Access> accesses;
    for (std::size_t flow = dice.below(50) == 0 ? 3 : dice.below(2); flow < 3; ++flow) {
      const std::size_t datum = datum_for(dice, (first_pattern + flow) % patterns, index, side);
      Mode mode = flow == 2 && dice.below(8) < writes_in_eight ? Mode::update : Mode::read;
      if (!has_value[datum] || dice.below(100) == 0) mode = Mode::write;
      has_value[datum] = true;
      accesses.push_back({static_cast<DataId>(datum), mode});
    }
    Task& task = sample.add_task(accesses);
    task.cost = std::chrono::nanoseconds(dice.below(most_ns + 1));
    if (dice.below(20) == 0) task.place = Place::device(static_cast<std::uint32_t>(dice.below(devices)));
    if (dice.below(40) == 0) task.place = Context::host();
  }
  return sample;
}

// Each access sees as many writes before it as in program order, and each write as many accesses.
bool keeps_the_dependencies(const Graph& graph, const Plan& plan) {
  using Counts = std::pair<std::size_t, std::size_t>;
  const auto seen_by_each = [&](auto task_at) {
    std::vector<Counts> so_far(graph.data.size());
    std::vector<std::vector<std::size_t>> seen(graph.tasks.size());
    for (std::size_t index = 0; index < graph.tasks.size(); ++index) {
      const auto task = static_cast<std::size_t>(task_at(index));
      for (const Access& access : graph.tasks[task].accesses) {
        auto& [accesses, written] = so_far[static_cast<std::size_t>(access.data)];
        seen[task].push_back(writes(access.mode) ? accesses : written);
        ++accesses;
        if (writes(access.mode)) ++written;
      }
    }
    return seen;
  };
  return seen_by_each([](std::size_t index) { return index; }) ==
         seen_by_each([&](std::size_t index) { return plan.steps.at(index).task; });
}

TEST(OrderProperty, AnOrderIsValidGivesTheSameValuesAndIsNoWorseThanProgramOrder) {
  int improved = 0;
  for (unsigned seed = 240; seed < 270; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const std::size_t devices = dice.below(2) == 0 ? 1 : 2 + dice.below(3);
    Sample sample = grid_sample(dice, devices);
    Simulator simulator;
    Context context({.progress = Progress::poll});
    while (context.device_count() < devices) {
      context.add_device(simulator.add_device(), {.capacity_bytes = 256 * (24 + dice.below(24))});
    }
    const Plan plan = compile(sample.graph, machine_of(context));
    EXPECT_TRUE(keeps_the_dependencies(sample.graph, plan));
    run(context, sample.graph, plan, sample.wrap(context), {.host_workers = 0}).check();
    sample.run_serially();
    EXPECT_TRUE(sample.is_right());

    const Prediction hinted = compile(sample.graph, machine_of(context), {Policy::hints}).prediction;
    EXPECT_LE(plan.prediction.moved_bytes(), hinted.moved_bytes());
    if (std::ranges::any_of(sample.graph.tasks, [](const Task& task) { return task.cost.count() > 0; })) {
      EXPECT_LE(plan.prediction.duration.value(), 1.02 * hinted.duration.value());
    }
    if (plan.prediction.moved_bytes() < hinted.moved_bytes() / 10 * 9) ++improved;
  }
  EXPECT_GE(improved, 8);
}

}  // namespace
}  // namespace sluice::graph
