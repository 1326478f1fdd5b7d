// What a device does when the best victim is still running, or dirty.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Pacing : public Rig {
 protected:
  Data kept(const std::string& name) { return data.emplace_back(wrap(name)); }
  // Fills the device with data that are used again at 100, 101 and so on.
  void fill(Mode mode) {
    for (Position index = 0; index < 16; ++index) {
      run(device, {Flow(kept("d"), mode).next_use(100 + index)}, 1, writes(mode) ? block : 0);
    }
  }
  void keep_the_best_victim_running() {
    sim.hold(0, Work::kernel);
    run(device, {read(data[15]).next_use(1000)});
  }

  const Place device = add_device(16);
  std::vector<Data> data;
};

TEST_F(Pacing, WithItsLinkIdleATaskSettlesForTheBestVictimThatIsIdle) {
  fill(Mode::read);
  keep_the_best_victim_running();
  EXPECT_TRUE(run(device, {read(kept("new")).next_use(50)}).launched);
  EXPECT_FALSE(is_on(device, data[14]));
}

TEST_F(Pacing, APlannedTaskWaitsForTheVeryBest) {
  fill(Mode::read);
  keep_the_best_victim_running();
  const Outcome& task = run(device, {read(kept("new")).next_use(50)}, 0, 0, {.planned = true});
  EXPECT_FALSE(task.launched);
  resume(0, Work::kernel);
  EXPECT_TRUE(task.ok() && is_on(device, data[14]));
}

TEST_F(Pacing, APlannedTaskDoesNotWaitWhileCopiesFromBeforeItsPlanAreIdle) {
  for (int index = 0; index < 15; ++index) run(device, {read(kept("earlier"))});
  const auto scan = [&]() -> const Outcome& {
    return run(device, {read(kept("scanned")).next_use(never)}, 0, 0, {.planned = true});
  };
  scan();
  scan();
  EXPECT_TRUE(is_on(device, data[0])) << "a dead copy that is idle is the better victim";
  sim.hold(0, Work::kernel);
  scan();
  EXPECT_TRUE(scan().launched);
  EXPECT_FALSE(is_on(device, data[0]));
}

TEST_F(Pacing, APlannedTaskDoesNotTryEveryEarlierCopyWhileWriteBacksFail) {
  const auto scan = [&]() -> const Outcome& {
    return run(device, {read(kept("scanned")).next_use(never)}, 0, 0, {.planned = true});
  };
  sim.fail(0, Fault::download, always);
  for (int index = 0; index < 15; ++index) run(device, {write(kept("earlier"))}, 1, block);
  sim.hold(0, Work::kernel);
  scan();
  const std::uint64_t before = counters(device).failed_copies;
  const Outcome& task = scan();
  EXPECT_LT(counters(device).failed_copies - before, 15);
  resume(0, Work::kernel);
  EXPECT_TRUE(task.ok());
  sim.fail(0, Fault::download, 0);
}

TEST_F(Pacing, WhileItsLinkHasWorkATaskWaitsForABetterVictim) {
  fill(Mode::read);
  sim.hold(0, Work::upload);
  run(device, {read(kept("first")).next_use(1000)});
  run(device, {read(kept("second")).next_use(1001)});
  const Outcome& third = run(device, {read(kept("third")).next_use(1002)});
  EXPECT_FALSE(third.launched);
  EXPECT_EQ(counters(device).evictions, 2);
  resume(0, Work::upload);
  EXPECT_TRUE(third.ok());
}

TEST_F(Pacing, NobodySettlesForAVictimThatIsNeededAtOnce) {
  fill(Mode::read);
  keep_the_best_victim_running();
  for (std::size_t index = 0; index < 15; ++index) prefetch(device, read(data[index]).next_use(19));
  EXPECT_FALSE(run(device, {read(kept("new")).next_use(50)}).launched);
}

TEST_F(Pacing, TheNextVictimIsCleanedAheadAndStaysTheChoice) {
  fill(Mode::write);
  run(device, {write(kept("first")).next_use(1000)}, 1, block);
  sim.hold(0, Work::download);
  EXPECT_TRUE(run(device, {write(kept("second")).next_use(1001)}, 1, block).ok());
  EXPECT_FALSE(is_on(device, data[14]));
}

}  // namespace
}  // namespace sluice::test
