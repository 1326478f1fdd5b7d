// What a simulated machine charges.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <sstream>

#include "replay/replay.hpp"

namespace sluice::tools {
namespace {

double microseconds_of(const std::string& text, ReplaySettings settings) {
  std::istringstream input(text);
  Trace trace = read_trace(input, {});
  settings.backend = Kind::sim;
  return replay(trace, settings).simulated_seconds.value() * 1e6;
}

TEST(SimulatedHost, WorksBesideTheDevices) {
  const std::string data = "data A 1MiB\ndata B 1MiB\n";
  const std::string on_host = "task h us=100000 on=host rw:A\n";
  const std::string on_device = "task d1 us=50000 rw:B\ntask d2 us=50000 rw:B\n";
  for (const graph::Policy policy : {graph::Policy::lru, graph::Policy::reorder}) {
    for (const std::string& tasks : {on_host + on_device, on_device + on_host}) {
      EXPECT_NEAR(microseconds_of(data + tasks, {.capacity_bytes = MiB, .policy = policy}), 100'000, 100);
    }
  }
}

TEST(SimulatedHost, LetsADeviceEvictMeanwhile) {
  std::string text = "data H 1MiB\ntask h us=100000 on=host rw:H\n";
  for (int index = 0; index < 10; ++index) {
    text += fmt::format("data B{0} 1MiB\ntask d us=9000 rw:B{0}\n", index);
  }
  EXPECT_NEAR(microseconds_of(text, {.capacity_bytes = MiB, .policy = graph::Policy::lru}), 100'000, 100);
}

TEST(SimulatedHost, RunsOneTaskAtATimeAndHoldsBackItsSuccessors) {
  const std::string text =
      "data A 0\ndata B 0\ntask a us=10 on=host rw:A\ntask b us=20 on=host rw:B\ntask c us=5 r:A r:B";
  EXPECT_DOUBLE_EQ(microseconds_of(text, {}), 35);
}

TEST(SimulatedMachines, ALargeCopyGoesAtTheLinksRate) {
  const std::string text = "data A 1100000000\ntask a r:A";
  EXPECT_NEAR(microseconds_of(text, {.machine = SimulatedMachine::ideal}), 22'000, 1);
  EXPECT_NEAR(microseconds_of(text, {.machine = SimulatedMachine::pcie4}), 44'000, 200);
  EXPECT_NEAR(microseconds_of(text, {.machine = SimulatedMachine::pcie5}), 20'000, 200);
  EXPECT_NEAR(microseconds_of(text, {.machine = SimulatedMachine::pcie5, .link_gbps = 11}), 100'000, 200);
}

TEST(SimulatedMachines, SmallCopiesAndLaunchesCostTheirCalls) {
  std::string copies;
  std::string launches = "data A 0\n";
  for (int index = 0; index < 1000; ++index) {
    copies += fmt::format("data A{0} 256\ntask a r:A{0}\n", index);
    launches += "task a r:A\n";
  }
  const ReplaySettings pcie5{.policy = graph::Policy::lru, .machine = SimulatedMachine::pcie5};
  EXPECT_LT(microseconds_of(copies, {.policy = graph::Policy::lru}), 10);
  EXPECT_NEAR(microseconds_of(copies, pcie5), 3000, 700);
  EXPECT_NEAR(microseconds_of(launches, pcie5), 1700, 100);
}

TEST(SimulatedMachines, ASpillPaysForPinningItsMirror) {
  const std::string text = "data T 110000000 temp\ndata U 110000000 temp\ntask a w:T\ntask b w:U\ntask c r:T";
  const ReplaySettings settings{
      .capacity_bytes = 128 * MiB, .policy = graph::Policy::lru, .machine = SimulatedMachine::pcie5};
  // Two mirrors are pinned, in 11 ms each, and three copies take 2 ms each.
  EXPECT_NEAR(microseconds_of(text, settings), 28'000, 500);
}

TEST(SimulatedMachines, APollerNoticesALongKernelsEndLate) {
  const std::string text = "data A 0\ntask a us=10000 rw:A";
  EXPECT_DOUBLE_EQ(microseconds_of(text, {}), 10'000);
  EXPECT_NEAR(microseconds_of(text, {.machine = SimulatedMachine::pcie5}), 10'125, 5);
}

}  // namespace
}  // namespace sluice::tools
