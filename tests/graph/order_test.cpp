// The compiler's order against an expert's. Times are the simulator's or a model's, and the same on every
// machine.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <map>
#include <numeric>
#include <random>

#include "common/workloads.hpp"

namespace sluice::graph {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using namespace std::chrono_literals;

constexpr std::size_t tile_bytes = 32 * MiB;

Machine cards(std::size_t count, std::size_t tiles) { return {std::vector(count, tiles * tile_bytes)}; }
double moved(const Plan& plan) { return static_cast<double>(plan.prediction.moved_bytes()) / tile_bytes; }
double duration_of(const Plan& plan) { return static_cast<double>(plan.prediction.duration.value().count()); }

// A graph of tiles, with the order in which an expert would run it.
class Nest {
 public:
  using Key = std::array<int, 3>;

  explicit Nest(std::chrono::nanoseconds cost = {}) : cost_(cost) {}

  // The arrays with small letters are temporary.
  DataId at(char array, int index) {
    const auto [entry, is_new] = tiles_.try_emplace({array, index});
    if (is_new) entry->second = graph.add_data({.size_bytes = tile_bytes, .temporary = array >= 'a'});
    return entry->second;
  }
  void add(std::vector<Access> accesses, Key key) {
    by_key_.emplace(
        key, graph.add_task(
                 {.accesses = std::move(accesses), .device_body = [](const Launch&) {}, .cost = cost_}));
  }
  [[nodiscard]] std::vector<TaskId> by_hand() const {
    std::vector<TaskId> order;
    for (const auto& [key, task] : by_key_) order.push_back(task);
    return order;
  }

  Graph graph;

 private:
  std::chrono::nanoseconds cost_;
  std::map<std::pair<char, int>, DataId> tiles_;
  std::multimap<Key, TaskId> by_key_;
};

Nest shuffled_pairs(int side, int rows_held, std::chrono::nanoseconds cost = {}) {
  std::vector<int> points(static_cast<std::size_t>(side) * side);
  std::iota(points.begin(), points.end(), 0);
  std::shuffle(points.begin(), points.end(), std::mt19937(1));
  Nest nest(cost);
  for (const int point : points) {
    const int row = point / side;
    const int column = point % side;
    const int band = row / rows_held;
    nest.add({read(nest.at('A', row)), read(nest.at('B', column))},
             {band, band % 2 == 0 ? column : -column, row});
  }
  return nest;
}

Nest batches_through_layers(int side, int batches_held, std::chrono::nanoseconds cost = {}) {
  Nest nest(cost);
  for (int batch = 0; batch < side; ++batch) {
    for (int layer = 0; layer < side; ++layer) {
      nest.add({read(nest.at('W', layer)), update(nest.at('X', batch))},
               {batch / batches_held, layer, batch});
    }
  }
  return nest;
}

Nest butterflies(std::chrono::nanoseconds cost = {}) {
  Nest nest(cost);
  for (int level = 0; level < 8; ++level) {
    for (int index = 0; index < 256; ++index) {
      if ((index >> level) % 2 == 1) continue;
      nest.add({update(nest.at('A', index)), update(nest.at('A', index + (1 << level)))},
               {level / 4, level < 4 ? index / 16 : index % 16});
    }
  }
  return nest;
}

Nest stencil_through_temporaries() {
  constexpr int width = 96;
  constexpr int steps = 16;
  Nest nest;
  for (int step = 0; step < steps; ++step) {
    for (int index = 0; index < width; ++index) {
      std::vector accesses = {write(nest.at(step + 1 < steps ? 't' : 'Z', (step + 1) * width + index))};
      for (int near = std::max(index - 1, 0); near <= std::min(index + 1, width - 1); ++near) {
        accesses.push_back(read(nest.at(step > 0 ? 't' : 'A', step * width + near)));
      }
      nest.add(accesses, {step / 8, step + index, step});
    }
  }
  return nest;
}

void expect_an_experts_traffic(const Nest& nest, std::size_t tiles) {
  const Machine machine = cards(1, tiles);
  const double by_hand =
      moved(compile(nest.graph, machine, {.policy = Policy::hints, .order = nest.by_hand()}));
  EXPECT_LE(moved(compile(nest.graph, machine)), 1.15 * by_hand);
  EXPECT_GT(moved(compile(nest.graph, machine, {Policy::hints})), 2 * by_hand);
}

TEST(Order, PairsAreBlockedEvenWhenShuffled) { expect_an_experts_traffic(shuffled_pairs(48, 16), 20); }
TEST(Order, LoopsAreInterchanged) { expect_an_experts_traffic(batches_through_layers(40, 14), 18); }
TEST(Order, ButterfliesAreGrouped) { expect_an_experts_traffic(butterflies(), 20); }
TEST(Order, AStencilIsSkewed) { expect_an_experts_traffic(stencil_through_temporaries(), 24); }

TEST(Order, AFactorisationBeatsSquareBlocks) {
  const Graph cholesky = tools::cholesky_graph(32, tile_bytes);
  EXPECT_LE(moved(compile(cholesky, cards(1, 132))), 0.95 * 1655);
  EXPECT_LE(moved(compile(cholesky, cards(1, 66))), 0.95 * 2290);
}

TEST(Order, AHugeGraphIsOrderedInAHurryAndStillWell) {
  constexpr int side = 504;
  const Nest nest = batches_through_layers(side, 1);
  const Plan plan = compile(nest.graph, cards(1, 100));
  std::vector<int> next_layer(side);
  for (const Step& step : plan.steps) {
    const auto task = static_cast<int>(step.task);
    ASSERT_EQ(task % side, next_layer[task / side]++);
  }
  EXPECT_THAT(next_layer, testing::Each(side));
  EXPECT_LE(moved(plan), 1.15 * (6 + 2) * side) << "six passes over the layers, and each batch in and out";
}

TEST(Order, FourDevicesShareProgramsOfSeveralShapes) {
  for (const Nest& nest :
       {shuffled_pairs(48, 1, 600us), batches_through_layers(40, 1, 600us), butterflies(2ms)}) {
    EXPECT_GE(duration_of(compile(nest.graph, cards(1, 20))) / duration_of(compile(nest.graph, cards(4, 20))),
              3.2);
  }
}

TEST(Order, ADeviceGoesOnWhileItWaitsForTheHost) {
  Nest nest(1ms);
  for (int job = 0; job < 40; ++job) {
    for (int stage = 0; stage < 3; ++stage) nest.add({update(nest.at('A', job))}, {});
    Task& middle = nest.graph.tasks[3 * job + 1];
    middle.host_body = std::exchange(middle.device_body, {});
  }
  const Machine machine = cards(1, 16);
  EXPECT_LE(duration_of(compile(nest.graph, machine)),
            0.8 * duration_of(compile(nest.graph, machine, {Policy::hints})));
}

TEST(Order, ALoadCannotStartBeforeItsTaskIsRequested) {
  constexpr int rounds = 100'000;  // Too many to rehearse, so the prediction is the model's.
  Nest nest(1ms);
  for (int round = 0; round < rounds; ++round) {
    nest.add({update(nest.at('A', 0))}, {});
    Task& on_host = nest.graph.tasks.back();
    on_host.host_body = std::exchange(on_host.device_body, {});
    nest.add({write(nest.at('A', 0)), read(nest.at('B', round))}, {});
  }
  const Machine machine{.capacity_bytes = {4 * tile_bytes}, .link_bytes_per_second = 1e3 * tile_bytes};
  const Plan plan = compile(nest.graph, machine, {Policy::hints});
  ASSERT_FALSE(plan.prediction.rehearsed);
  EXPECT_NEAR(duration_of(plan) / rounds, 4e6, 1e3) << "the host, the load, the body and the store, in a row";
}

TEST(Order, HeadroomIsLeftSoThatCopiesHideBehindBodies) {
  const Plan plan = compile(tools::gemm_graph(16, tile_bytes, 312us), cards(1, 96));
  EXPECT_LE(plan.prediction.peak_bytes.front(), 92 * tile_bytes);
  EXPECT_LE(duration_of(plan), 1.05 * 4096 * 312e3);
}

TEST(Order, DataThatFitNeedNoRehearsal) {
  const Plan plan = compile(tools::gemm_graph(12, tile_bytes, 312us), cards(1, 3 * 144));
  EXPECT_FALSE(plan.prediction.rehearsed);
  EXPECT_EQ(moved(plan), 4 * 144);
  EXPECT_GE(duration_of(plan), 12 * 144 * 312e3);
}

TEST(Order, TheSameGraphGivesTheSamePlan) {
  const Nest nest = shuffled_pairs(40, 1, 300us);
  for (const std::size_t count : {1, 3}) {
    EXPECT_EQ(to_dot(nest.graph, compile(nest.graph, cards(count, 12))),
              to_dot(nest.graph, compile(nest.graph, cards(count, 12))));
  }
}

TEST(OfferedOrder, WinsWhenItIsBetterAndLosesWhenItIsWorse) {
  const Nest nest = shuffled_pairs(48, 24);
  const Machine machine = cards(1, 26);
  const double unaided = moved(compile(nest.graph, machine));
  EXPECT_LT(moved(compile(nest.graph, machine, {.order = nest.by_hand()})), unaided);
  EXPECT_EQ(moved(compile(nest.graph, machine, {.order = shuffled_pairs(48, 1).by_hand()})), unaided);
}

TEST(OfferedOrder, IsFollowedUnderTheOtherPolicies) {
  const Nest nest = butterflies();
  const std::vector<TaskId> order = nest.by_hand();
  for (const Policy policy : {Policy::lru, Policy::adaptive, Policy::hints}) {
    const Plan plan = compile(nest.graph, cards(1, 20), {.policy = policy, .order = order});
    EXPECT_TRUE(std::ranges::equal(plan.steps, order, {}, &Step::task));
  }
}

TEST(OfferedOrder, IsSharedOutAmongSeveralDevices) {
  const Nest nest = batches_through_layers(40, 14, 600us);
  const std::vector<TaskId> order = nest.by_hand();
  const Plan plan = compile(nest.graph, cards(2, 18), {.policy = Policy::hints, .order = order});
  EXPECT_TRUE(std::ranges::equal(plan.steps, order, {}, &Step::task));
  EXPECT_EQ(std::ranges::count(plan.steps, Place::device(1), &Step::place), 800);
}

TEST(OfferedOrder, IsRefusedByNameIfItIsNotAValidOrder) {
  Nest nest;
  nest.add({read(nest.at('A', 0))}, {});
  nest.add({write(nest.at('A', 0))}, {});
  nest.graph.tasks[0].name = "reader";
  nest.graph.tasks[1].name = "writer";
  const auto refusal = [&](const std::vector<TaskId>& order) -> std::string {
    try {
      compile(nest.graph, cards(1, 4), {.order = order});
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), Code::invalid_argument);
      return error.what();
    }
    return "accepted";
  };
  EXPECT_EQ(refusal({TaskId{0}, TaskId{1}}), "accepted");
  EXPECT_THAT(refusal({TaskId{1}, TaskId{0}}), HasSubstr("task 'writer' is offered before task 'reader'"));
  EXPECT_THAT(refusal({TaskId{0}, TaskId{0}}), AllOf(HasSubstr("'reader'"), HasSubstr("twice")));
  EXPECT_THAT(refusal({TaskId{0}}), HasSubstr("'writer' is not in the offered order"));
  EXPECT_THAT(refusal({TaskId{0}, TaskId{2}}), HasSubstr("task 2, which is not in the graph"));
}

}  // namespace
}  // namespace sluice::graph
