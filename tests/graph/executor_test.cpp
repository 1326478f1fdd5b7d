#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <cstring>
#include <random>

#include "common/hardware.hpp"
#include "graph/sample.hpp"

namespace sluice::graph {
namespace {

int pick(int least, int most) { return *rc::gen::inRange(least, most + 1); }
bool one_in(int count) { return *rc::gen::resize(100, rc::gen::inRange(0, count)) == count - 1; }

Sample random_sample(int devices) {
  Sample sample;
  std::vector<bool> has_value;
  for (int count = pick(1, 16); count > 0; --count) {
    has_value.push_back(!one_in(3));
    sample.add_data(std::size_t{8} * pick(1, 96), !has_value.back());
  }
  const bool timed = one_in(2);
  for (int count = pick(0, 80); count > 0; --count) {
    std::vector<Access> accesses;
    for (int flows = pick(0, 3) + (one_in(20) ? 0 : 1); flows > 0; --flows) {
      const int datum = *rc::gen::resize(100, rc::gen::inRange<int>(0, static_cast<int>(has_value.size())));
      accesses.push_back(
          {static_cast<DataId>(datum),
           has_value[datum] ? *rc::gen::element(Mode::read, Mode::update, Mode::write) : Mode::write});
    }
    for (const Access& access : accesses) has_value[static_cast<std::size_t>(access.data)] = true;
    Task& task = sample.add_task(accesses);
    task.cost = std::chrono::nanoseconds(timed ? pick(0, 100) : 0);
    if (one_in(8)) task.place = Place::device(pick(0, devices - 1));
    if (!task.place && one_in(8)) task.device_body = {};
  }
  return sample;
}

// Another runtime may run the steps in any order that respects their predecessors.
Plan shuffled(const Plan& plan, unsigned seed) {
  std::mt19937 random(seed);
  Plan result{plan.policy};
  std::vector<std::uint32_t> moved_to(plan.steps.size(), UINT32_MAX);
  while (result.steps.size() < plan.steps.size()) {
    const std::size_t index = random() % plan.steps.size();
    Step step = plan.steps[index];
    for (std::uint32_t& earlier : step.predecessors) earlier = moved_to[earlier];
    if (moved_to[index] != UINT32_MAX || std::ranges::count(step.predecessors, UINT32_MAX) > 0) continue;
    moved_to[index] = static_cast<std::uint32_t>(result.steps.size());
    result.steps.push_back(std::move(step));
  }
  return result;
}

void check_random_plan(tools::Kind kind) {
  const int devices = pick(1, 4);
  Sample sample = random_sample(devices);
  tools::Hardware hardware(kind, {.seed = pick(0, 1000)});
  const bool simulated = kind == tools::Kind::sim;
  Context context({.progress = simulated ? Progress::poll : Progress::thread});
  for (int device = 0; device < devices; ++device) {
    std::unique_ptr<Backend> backend = hardware.device(device);
    if (simulated && device > 0 && one_in(3)) {
      hardware.simulator()->set_link(0, device, Simulator::Link::none);
    }
    context.add_device(std::move(backend), {.capacity_bytes = 256 * pick(12, 24)});
  }
  const std::vector<Data> data = sample.wrap(context);
  const Plan plan =
      compile(sample.graph, machine_of(context),
              {*rc::gen::element(Policy::reorder, Policy::hints, Policy::lru, Policy::adaptive), one_in(3)});
  run(context, sample.graph, plan, data, {.host_workers = simulated ? 0 : 2, .leave_results = true}).check();
  sample.run_serially();
  for (const Plan& each : {plan, plan, shuffled(plan, pick(0, 1000))}) {
    run(context, sample.graph, each, data, {.host_workers = simulated ? 0 : 2}).check();
    sample.run_serially();
    RC_ASSERT(sample.is_right());
  }
}

TEST(PlanProperty, AnyPlanGivesTheValuesOfProgramOrderEveryTime) {
  EXPECT_TRUE(rc::check([] { check_random_plan(tools::Kind::sim); }));
}

TEST(PlanProperty, TheSameHoldsOnRealThreads) {
  EXPECT_TRUE(rc::check([] { check_random_plan(tools::Kind::host); }));
}

TEST(PlanProperty, ReorderingNeverMovesMoreThanProgramOrder) {
  EXPECT_TRUE(rc::check([] {
    const int devices = pick(1, 3);
    const Sample sample = random_sample(devices);
    const Machine machine{std::vector<std::size_t>(devices, std::size_t{256} * pick(12, 20))};
    RC_ASSERT(compile(sample.graph, machine).prediction.moved_bytes() <=
              compile(sample.graph, machine, {Policy::hints}).prediction.moved_bytes());
  }));
}

TEST(Frees, AFreedDatumIsRetiredWithItsValueAtHomeUnderEveryPolicy) {
  for (const Policy policy : {Policy::lru, Policy::adaptive, Policy::hints, Policy::reorder}) {
    Sample sample;
    const DataId early = sample.add_data(256);
    const DataId late = sample.add_data(256);
    sample.add_task({update(early)});
    sample.add_task({read(early), update(late)});
    sample.graph.data.front().freed_after = TaskId{0};
    Context context;
    const Place device = context.add_device(host_device(), {.capacity_bytes = KiB});
    const std::vector<Data> data = sample.wrap(context);
    ASSERT_TRUE(run(context, sample.graph, compile(sample.graph, machine_of(context), {policy}), data));
    sample.run_serially();
    EXPECT_TRUE(sample.is_right());
    EXPECT_EQ(context.usage(device).free_bytes, KiB - 256);
    EXPECT_THROW(compile(sample.graph, machine_of(context), {policy, true}), Error);
    sample.graph.data.front().freed_after = TaskId{2};
    EXPECT_THROW(compile(sample.graph, machine_of(context), {policy}), Error);
  }
}

class Running : public testing::Test {
 protected:
  Running() {
    context.add_device(simulator.add_device(), {.capacity_bytes = KiB});
    const DataId scratch = sample.add_data(256, true);
    const DataId result = sample.add_data(256);
    sample.add_task({write(scratch)});
    sample.add_task({read(scratch), update(result)});
    sample.add_task({update(result)});
    data = sample.wrap(context);
    plan = compile(sample.graph, machine_of(context));
  }
  Status go() { return run(context, sample.graph, plan, data, {.host_workers = 0}); }

  Sample sample;
  Simulator simulator;
  Context context{{.progress = Progress::poll}};
  std::vector<Data> data;
  Plan plan;
};

TEST_F(Running, ASuccessorThatLostItsDeviceBodyGetsItsInputPushedOut) {
  ASSERT_EQ(plan.steps[0].flows[0].push_out, PushOut::no);
  sample.graph.tasks[1].device_body = {};
  // With a push-out, the producer is only done once its value is on the host.
  std::vector<std::uint64_t> stored_at_each_end;
  const auto note = [&](std::size_t) {
    stored_at_each_end.push_back(context.counters(Place::device(0)).write_backs);
  };
  ASSERT_TRUE(run(context, sample.graph, plan, data, {.host_workers = 0, .on_progress = note}));
  EXPECT_EQ(stored_at_each_end.at(0), 1);
  sample.run_serially();
  EXPECT_TRUE(sample.is_right());
}

TEST_F(Running, TrafficIsAsPredicted) {
  ASSERT_TRUE(go());
  EXPECT_EQ(context.counters(Place::device(0)).loaded_bytes, plan.prediction.loaded_bytes);
  EXPECT_EQ(context.counters(Place::device(0)).stored_bytes, plan.prediction.stored_bytes);
  EXPECT_EQ(plan.prediction.moved_bytes(), 512);
}

TEST_F(Running, TheFirstFailureIsReturnedAndNotItsEchoes) {
  sample.graph.tasks[0].device_body = [](const Launch& on) {
    Simulator::launch(on.stream(), std::chrono::microseconds(1));  // Its failure then comes after the echo.
    throw std::runtime_error("boom");
  };
  EXPECT_THAT(go().message(), testing::HasSubstr("boom"));
  EXPECT_TRUE(context.wait_idle());
}

TEST_F(Running, WrongDataOrAPlanOfAnotherGraphAreRefused) {
  data[0] = data[1];
  EXPECT_THAT(go().message(), testing::HasSubstr("two of the graph's"));
  data[1] = {};
  EXPECT_THAT(go().message(), testing::HasSubstr("needs a handle to 256 bytes"));
  sample.graph.tasks[2].accesses[0].mode = Mode::read;
  EXPECT_THAT(go().message(), testing::HasSubstr("does not match"));
}

}  // namespace
}  // namespace sluice::graph
