// Commuting updates, reductions and workspaces, through the compiler and a Sequence.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "graph/replaying.hpp"
#include "graph/sequence_rig.hpp"

namespace sluice::graph {
namespace {

using testing::HasSubstr;
using tools::Kind;

// Modes come in runs, so that phases have several tasks.
std::string random_trace(unsigned seed) {
  std::mt19937 random(seed);
  const std::array<std::string, 8> modes = {"r", "r", "w", "rw", "c", "c", "add", "add"};
  std::vector<std::string> latest(3 + random() % 20);
  std::string text;
  for (std::size_t datum = 0; datum < latest.size(); ++datum) {
    if (random() % 3 > 0) latest[datum] = "r";
    text += fmt::format("data d{} {} {}\n", datum, random() % 1025, latest[datum].empty() ? "temp" : "");
  }
  for (int task = 0; task < 150; ++task) {
    text += fmt::format("task t us={} scratch={} {}", random() % 5, random() % 5 == 0 ? random() % 900 : 0,
                        random() % 10 == 0 ? "on=host" : "");
    for (std::size_t flows = 1 + random() % 3, datum = random(); flows > 0; --flows) {
      std::string& mode = latest[++datum % latest.size()];
      if (mode.empty()) {
        mode = random() % 2 == 0 ? "w" : "add";
      } else if (random() % 5 < 2) {
        mode = modes[random() % modes.size()];
      }
      text += fmt::format(" {}:d{}", mode, datum % latest.size());
    }
    text += "\n";
  }
  return text;
}

constexpr RandomTraces unordered_traces{.text_of = random_trace,
                                        .tasks = 150,
                                        .capacity_bytes = 5 * KiB,
                                        .bounded_host_bytes = 4 * KiB,
                                        .windows = {7, 100}};

TEST(Unordered, RandomProgramsGiveTheRightValuesOnSimulatedDevices) {
  verify_traces(unordered_traces, Kind::sim, 12, 3);
}
TEST(Unordered, RandomProgramsGiveTheRightValuesOnHostDevices) {
  verify_traces(unordered_traces, Kind::host, 12, 3);
}

TEST(Unordered, RandomProgramsGiveTheRightValuesOnCards) {
  if (!tools::is_present(tools::Kind::cuda)) GTEST_SKIP() << "there is no card";
  verify_traces(unordered_traces, Kind::cuda, 4, 1);
}

// A block product whose tasks come in no useful order.
std::string shuffled_product(std::string_view mode) {
  constexpr int side = 24;
  std::string text;
  std::vector<std::string> tasks;
  for (int row = 0; row < side; ++row) {
    text += fmt::format("data x{0} 1MiB\ndata y{0} 1MiB\n", row);
    for (int column = 0; column < side; ++column) {
      tasks.push_back(fmt::format("task t r:x{} {}:y{}\n", column, mode, row));
    }
  }
  std::ranges::shuffle(tasks, std::mt19937(1));
  for (const std::string& task : tasks) text += task;
  return text;
}

TEST(Unordered, TheCompilerAndASequenceUseTheFreedomToCommute) {
  for (const std::optional<std::size_t> window :
       {std::optional<std::size_t>(), std::optional<std::size_t>(1000)}) {
    tools::ReplaySettings settings{.backend = Kind::sim, .capacity_bytes = 10 * MiB};
    settings.window = window;
    const auto loads = [&](std::string_view mode) {
      return replay_text(shuffled_product(mode), settings).counters.loaded_bytes;
    };
    EXPECT_LT(loads("c"), loads("rw") / 2);
  }
}

void nothing(const Launch& /*on*/) {}

TEST(Unordered, AnOfferedOrderMayPermuteARunAndNothingElse) {
  Graph graph;
  const DataId a = graph.add_data({256, "a"});
  for (const Access access : {commute(a), commute(a), add(a), add(a), read(a)}) {
    graph.add_task({.accesses = {access}, .device_body = nothing});
  }
  const auto offer = [&](std::vector<TaskId> order) {
    return compile(graph, {{1024}}, {.policy = Policy::hints, .order = order});
  };
  const Plan plan = offer({TaskId{1}, TaskId{0}, TaskId{3}, TaskId{2}, TaskId{4}});
  EXPECT_EQ(plan.steps[0].task, TaskId{1});
  EXPECT_THAT(plan.steps[1].predecessors, testing::ElementsAre(0));
  EXPECT_THAT(plan.steps[3].predecessors, testing::ElementsAre(1));
  EXPECT_THAT(to_dot(graph, plan), testing::AllOf(HasSubstr("commute a"), HasSubstr("add a")));
  EXPECT_THAT([&] { offer({TaskId{0}, TaskId{2}, TaskId{1}, TaskId{3}, TaskId{4}}); },
              testing::ThrowsMessage<TaskError>(HasSubstr("task 2 is offered before task 1")));
}

TEST(Unordered, TheCompilerRefusesMisuseAndCountsAWorkspace) {
  Graph graph;
  const DataId a = graph.add_data({256, "a"});
  graph.add_task({.accesses = {update(a)}, .device_body = nothing, .workspace_bytes = 300});
  EXPECT_THAT(compile(graph, {{1024}}).prediction.peak_bytes, testing::ElementsAre(768));
  EXPECT_THAT([&] { compile(graph, {{512}}); },
              testing::ThrowsMessage<TaskError>(HasSubstr("needs 768 bytes")));
  graph.add_task({.accesses = {read(a), add(a)}, .device_body = nothing});
  EXPECT_THAT([&] { compile(graph, {{1024}}); },
              testing::ThrowsMessage<TaskError>(HasSubstr("'a' is added into")));
}

Data counter(Context& context) {
  const auto launch = [](const Launch& on, auto kernel) {
    on.stream().handle ? Simulator::launch(on.stream(), std::chrono::microseconds(5), kernel) : kernel();
  };
  Data sum = context.temporary(SequenceRig::tile_size);
  context.set_reduction(sum, {[=](const Launch& on) { launch(on, [cell = on.data<int>(0)] { *cell = 0; }); },
                              [=](const Launch& on) {
                                launch(on,
                                       [cell = on.data<int>(0), more = on.data<int>(1)] { *cell += *more; });
                              }});
  return sum;
}

TEST(Unordered, EachRunStartsATemporarySumAfresh) {
  SequenceRig rig(4);
  Graph graph;
  const DataId sum = graph.add_data({SequenceRig::tile_size, "sum", true});
  for (int task = 0; task < 3; ++task) {
    graph.add_task({.accesses = {add(sum)}, .device_body = SequenceRig::increment});
  }
  const Plan plan = compile(graph, machine_of(rig.context), {Policy::lru});
  const std::array data = {counter(rig.context)};
  for (int round = 0; round < 2; ++round) run(rig.context, graph, plan, data, {.host_workers = 0}).check();
  EXPECT_EQ(rig.value_of(data[0]), 3);
}

TEST(Unordered, ASequenceRefusesMisuseAtInsert) {
  SequenceRig rig(2);
  const Data plain = rig.tile("plain");
  const Data sum = counter(rig.context);
  const auto refusal = [&](std::string_view cause) {
    return testing::ThrowsMessage<Error>(HasSubstr(std::string(cause)));
  };
  EXPECT_THAT([&] { rig.tasks->insert({sluice::add(plain)}, nothing); },
              refusal("'plain' has no merge body"));
  EXPECT_THAT([&] { rig.tasks->insert({sluice::read(sum), sluice::add(sum)}, nothing); },
              refusal("is added into"));
  EXPECT_THAT([&] { rig.tasks->insert({sluice::read(plain)}, nothing, {.workspace_bytes = 1025}); },
              refusal("cannot fit"));
}

TEST(Unordered, InASequenceACommutingUpdatePassesOneThatIsHeldUp) {
  SequenceRig rig(4);
  const Data gate = rig.tile();
  const Data total = rig.tile();
  Result<Grant> held = rig.tasks->acquire_blocking(Context::host(), {sluice::update(gate)});
  const Data mark = rig.tile();
  rig.tasks->insert({sluice::commute(total), sluice::read(gate)}, SequenceRig::increment);
  rig.tasks->insert({sluice::commute(total), sluice::write(mark)}, SequenceRig::increment);
  EXPECT_TRUE(
      rig.tasks->acquire_blocking(Context::host(), {sluice::read(mark)}, {}, std::chrono::seconds(5)));
  held->release_now();
  EXPECT_EQ(rig.value_of(total), 2);
}

// The dot products of a solver: each iteration's sum is read on the host, and by the next iteration's tasks.
std::chrono::nanoseconds time_of_dot_products(bool by_hand) {
  constexpr std::uint32_t devices = 4;
  SequenceRig rig(32, {}, devices);
  const std::vector<Data> panels = rig.tiles(16);
  Data previous = rig.tile();
  for (int iteration = 0; iteration < 5; ++iteration) {
    const Data sum = counter(rig.context);
    std::vector<Data> partials = rig.tiles(devices);
    for (std::uint32_t panel = 0; panel < panels.size(); ++panel) {
      const Flow share = by_hand ? sluice::update(partials[panel % devices]) : sluice::add(sum);
      rig.tasks->insert({share, sluice::read(panels[panel]), sluice::read(previous)}, SequenceRig::increment,
                        {.place = Place::device(panel % devices), .cost = SequenceRig::task_time});
    }
    if (by_hand) {
      std::vector<Flow> flows = {sluice::write(sum)};
      for (const Data& partial : partials) flows.push_back(sluice::read(partial));
      const auto total = [](const Launch& on) {
        *on.data<int>(0) = *on.data<int>(1) + *on.data<int>(2) + *on.data<int>(3) + *on.data<int>(4);
      };
      rig.tasks->insert(flows, total, {.place = Context::host()});
    }
    EXPECT_EQ(rig.value_of(sum), 16);
    previous = sum;
  }
  return rig.simulator.now();
}

TEST(Unordered, ReductionsOnFourDevicesAreAboutAsQuickAsPartialSumsByHand) {
  const double ratio =
      std::chrono::duration<double>(time_of_dot_products(false)) / time_of_dot_products(true);
  RecordProperty("ratio", std::to_string(ratio));
  EXPECT_LE(ratio, 1.10);
}

}  // namespace
}  // namespace sluice::graph
