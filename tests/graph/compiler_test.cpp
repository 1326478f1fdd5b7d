#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/workloads.hpp"

namespace sluice::graph {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using namespace std::chrono_literals;

constexpr std::size_t tile = 32 * MiB;

void nothing(const Launch& /*on*/) {}
Machine machine(std::size_t tiles, std::size_t devices = 1) { return {std::vector(devices, tiles * tile)}; }
std::uint64_t tiles_moved(const Graph& graph, const Machine& target, Policy policy = Policy::reorder) {
  return compile(graph, target, {policy}).prediction.moved_bytes() / tile;
}
double seconds(const Plan& plan) {
  return std::chrono::duration<double>(plan.prediction.duration.value()).count();
}

// The references are an ideal LRU cache, Belady's rule, and Belady's rule on an expert's square-blocked
// order.
TEST(Compiler, TrafficMatchesTheIdealCacheForEachPolicy) {
  const Graph cholesky = tools::cholesky_graph(32, tile);
  EXPECT_NEAR(static_cast<double>(tiles_moved(cholesky, machine(132), Policy::lru)), 10809, 10809 * 0.02);
  EXPECT_NEAR(static_cast<double>(tiles_moved(cholesky, machine(132), Policy::hints)), 7084, 7084 * 0.02);
  const std::size_t reordered = tiles_moved(cholesky, machine(132));
  EXPECT_LE(reordered, 1655 * 1.05);
  EXPECT_GE(reordered, 2 * 528) << "each tile goes in and out at least once";
  EXPECT_LE(tiles_moved(tools::gemm_graph(16, tile), machine(96)), 1472 * 1.05);
}

// These times are the simulator's, and so are the same on every machine.
TEST(Compiler, TransfersHideBehindCompute) {
  const double share = seconds(compile(tools::gemm_graph(16, tile, 312us), machine(192))) / (4096 * 312e-6);
  EXPECT_GE(share, 1);
  EXPECT_LE(share, 1.05);
}

TEST(Compiler, FourDevicesShareAFactorisation) {
  const Graph cholesky = tools::cholesky_graph(48, tile, 312us);
  const double compute_seconds = 48 * 48 * 48 / 6.0 * 312e-6;
  EXPECT_GE(compute_seconds / seconds(compile(cholesky, machine(200, 4))), 3.4);
}

TEST(Compiler, AStencilIsTiledInTime) {
  const Graph stencil = tools::stencil_graph(16, tile, 8);
  EXPECT_LT(5 * tiles_moved(stencil, machine(128)), 4 * tiles_moved(stencil, machine(128), Policy::hints));
}

TEST(Compiler, NamesAndTheOrderOfDeclarationsDoNotSteerIt) {
  const Graph plain = tools::cholesky_graph(10, tile);
  Graph disguised = plain;
  for (Datum& datum : disguised.data) datum.name = "same";
  for (Task& task : disguised.tasks) {
    task.name = "potrf";
    for (Access& access : task.accesses) {
      access.data = static_cast<DataId>(99 - static_cast<int>(access.data));
    }
  }
  EXPECT_TRUE(std::ranges::equal(compile(plain, machine(12)).steps, compile(disguised, machine(12)).steps, {},
                                 &Step::task, &Step::task));
}

TEST(Compiler, APlanCarriesDependenciesHintsAndCommands) {
  Graph graph;
  const DataId input = graph.add_data({tile, "input"});
  const DataId scratch = graph.add_data({tile, "scratch", true});
  const DataId result = graph.add_data({tile, "result"});
  graph.add_task({.accesses = {read(input), write(scratch)}, .device_body = nothing});
  graph.add_task({.accesses = {read(scratch)}, .host_body = nothing});
  graph.add_task({.accesses = {read(input), read(scratch), write(result)}, .device_body = nothing});
  const Plan plan = compile(graph, machine(8), {Policy::hints});

  EXPECT_EQ(plan.steps[0].flows[0].next_use, 1);
  EXPECT_EQ(plan.steps[0].flows[1].push_out, PushOut::for_successor);
  EXPECT_TRUE(plan.steps[1].place.is_host());
  EXPECT_FALSE(plan.steps[1].flows[0].discard_after);
  EXPECT_EQ(plan.steps[2].flows[0].next_use, never);
  EXPECT_TRUE(plan.steps[2].flows[1].discard_after);
  EXPECT_EQ(plan.steps[2].flows[2].push_out, PushOut::final_result);
  EXPECT_THAT(plan.steps[2].predecessors, ElementsAre(0, 1)) << "the discard follows every other reader";
  EXPECT_EQ(plan.prediction.loaded_bytes, tile);
  EXPECT_EQ(plan.prediction.stored_bytes, 2 * tile);
  EXPECT_THAT(plan.prediction.peak_bytes, ElementsAre(3 * tile));

  for (const Step& step : compile(graph, machine(8), {Policy::lru}).steps) {
    for (const PlannedFlow& flow : step.flows) {
      EXPECT_FALSE(flow.next_use || flow.discard_after || flow.push_out != PushOut::no);
    }
  }
}

TEST(Compiler, PrefetchesComeBeforeTheStepsThatNeedThem) {
  const Plan plan = compile(tools::gemm_graph(12, tile, 312us), machine(108));
  std::size_t prefetches = 0;
  for (const Step& step : plan.steps) {
    for (const Prefetch& prefetch : step.prefetches) {
      ++prefetches;
      EXPECT_GT(prefetch.next_use, step.position);
      EXPECT_THAT(plan.steps.at(prefetch.next_use).flows,
                  testing::Contains(testing::Field(&PlannedFlow::data, prefetch.data)));
    }
  }
  EXPECT_GT(prefetches, 0);
}

TEST(Compiler, ABadTaskIsRefusedByIdAndName) {
  const auto refusal = [](Task task, bool temporary = false) -> std::string {
    Graph graph;
    graph.add_data({2 * tile, "big", temporary});
    graph.add_task({.device_body = nothing});
    task.name = "bad";
    graph.add_task(std::move(task));
    try {
      compile(graph, machine(1));
    } catch (const TaskError& error) {
      EXPECT_EQ(error.task_id(), TaskId{1});
      return error.what();
    }
    return "accepted";
  };
  EXPECT_THAT(refusal({.accesses = {read(DataId{0})}, .device_body = nothing}),
              AllOf(HasSubstr("'bad'"), HasSubstr("67108864"), HasSubstr("33554432")));
  EXPECT_EQ(refusal({.accesses = {read(DataId{0})}, .device_body = nothing, .host_body = nothing}),
            "accepted");
  EXPECT_THAT(refusal({.accesses = {update(DataId{0})}, .host_body = nothing}, true),
              HasSubstr("never written"));
  EXPECT_THAT(refusal({.accesses = {read(DataId{7})}, .host_body = nothing}), HasSubstr("not in the graph"));
  EXPECT_THAT(refusal({}), HasSubstr("no body"));
  EXPECT_THAT(refusal({.device_body = nothing, .place = Place::device(1)}), HasSubstr("device 1"));
}

TEST(Compiler, AnEmptyGraphHasAnEmptyPlan) { EXPECT_THAT(compile({}, machine(1, 2)).steps, IsEmpty()); }

TEST(Dot, NamesStayText) {
  Graph graph;
  const DataId datum = graph.add_data({1, "a\\N&lt;\n"});
  graph.add_task({.name = "x\"]; evil [", .accesses = {update(datum)}, .device_body = nothing});
  graph.add_task({.name = "чтение", .accesses = {read(datum)}, .device_body = nothing});
  EXPECT_THAT(to_dot(graph, compile(graph, machine(1))),
              AllOf(HasSubstr(R"(label="x\"]; evil [\n)"), HasSubstr(R"(a\\N&amp;lt; )"), HasSubstr("чтение"),
                    HasSubstr("s0 -> s1")));
}

}  // namespace
}  // namespace sluice::graph
