#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Eviction : public Rig {
 protected:
  // Clean copies, side by side from the start of the arena.
  std::vector<Data> load(Place device, int count) {
    std::vector<Data> data;
    for (int index = 0; index < count; ++index) run(device, {read(data.emplace_back(wrap("clean", index)))});
    return data;
  }

  std::vector<Data> load_with_next_uses(Place device, const std::vector<Position>& next_uses) {
    std::vector<Data> data;
    for (const Position next : next_uses) {
      run(device, {read(data.emplace_back(wrap("hinted"))).next_use(next)});
    }
    return data;
  }

  std::vector<bool> resident(Place device, const std::vector<Data>& data) {
    std::vector<bool> flags;
    for (const Data& datum : data) flags.push_back(is_on(device, datum));
    return flags;
  }
};

TEST_F(Eviction, TakesTheLeastRecentlyUsed) {
  const Place gpu = add_device(3);
  const std::vector<Data> data = load(gpu, 3);
  run(gpu, {read(data[0])});
  run(gpu, {read(wrap("new"))});
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, false, true));
  EXPECT_EQ(counters(gpu).hits, 1);
}

TEST_F(Eviction, TakesAnOldDirtyCopyBeforeARecentCleanOne) {
  const Place gpu = add_device(2);
  const Data old = dirty(gpu, 1)[0];
  const Data hot = load(gpu, 1)[0];
  run(gpu, {read(wrap("new"))});
  EXPECT_THAT(resident(gpu, {old, hot}), ElementsAre(false, true));
  EXPECT_EQ(value_at(gpu, old), 1);
}

TEST_F(Eviction, AFlushDoesNotMakeACopyYounger) {
  const Place gpu = add_device(2);
  const Data old = dirty(gpu, 1)[0];
  const Data hot = load(gpu, 1)[0];
  flush(old);
  run(gpu, {read(wrap("new"))});
  EXPECT_THAT(resident(gpu, {old, hot}), ElementsAre(false, true));
}

TEST_F(Eviction, PassesOverACopyThatAKernelIsReading) {
  const Place gpu = add_device(3);
  const std::vector<Data> data = dirty(gpu, 3);
  sim.hold(0, Work::kernel);
  run(gpu, {read(data[0])});
  for (const Data& younger : {data[1], data[2]}) release(hold(gpu, {read(younger)}));
  EXPECT_TRUE(run(gpu, {read(wrap("new"))}).launched);
  EXPECT_THAT(resident(host, data), ElementsAre(false, true, false));
  EXPECT_EQ(counters(gpu).stored_bytes, block);
}

TEST_F(Eviction, ReusesABlockOnlyAfterItsKernelHasEnded) {
  const Place gpu = add_device(1);
  sim.hold(0, Work::kernel);
  const Outcome& first = run(gpu, {read(wrap("a", 1))});
  const Outcome& second = run(gpu, {read(wrap("b", 2))});
  EXPECT_TRUE(first.launched);
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
  resume(0, Work::kernel);
  EXPECT_THAT(first.saw, ElementsAre(1));
  EXPECT_THAT(second.saw, ElementsAre(2));
}

TEST_F(Eviction, TakesTheCheapestWindowAndNotTheOldestCopies) {
  const Place gpu = add_device(6);
  const std::vector<Data> data = load(gpu, 6);
  for (const std::size_t index : {3, 1, 5}) run(gpu, {read(data[index])});
  run(gpu, {read(wrap("pair", 0, 2))});
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, true, false, false, true, true));
}

TEST_F(Eviction, FindsAWindowAmongThousandsOfCopies) {
  constexpr int count = 2100;
  const Place gpu = add_device(count);
  std::vector<Data> data;
  for (int index = 0; index < count; ++index) {
    context->acquire_blocking(gpu, {write(data.emplace_back(wrap("small")))})->release_now();
  }
  context->acquire_blocking(gpu, {read(data[1])})->release_now();
  ASSERT_TRUE(context->acquire_blocking(gpu, {read(wrap("three", 0, 3))}, {.arrival = Arrival::landed}));
  EXPECT_THAT(resident(gpu, {data.begin(), data.begin() + 6}),
              ElementsAre(true, true, false, false, false, true));
}

TEST_F(Eviction, MovesATasksOwnCopiesWhenTheySplitTheArena) {
  const Place gpu = add_device(3);
  const std::vector<Data> data = dirty(gpu, 3);
  const Outcome& task = run(gpu, {read(data[1]), read(wrap("pair", 9, 2))});
  EXPECT_THAT(task.saw, ElementsAre(2, 9));
  EXPECT_EQ(counters(gpu).futile_wakeups, 0);
}

TEST_F(Eviction, AWriteLoadsNothing) {
  const Place gpu = add_device(1);
  set(gpu, wrap("a"), 1);
  EXPECT_EQ(counters(gpu).loaded_bytes, 0);
}

TEST_F(Eviction, TakesTheFarthestNextUseWhetherCleanOrDirty) {
  const Place gpu = add_device(3);
  std::vector<Data> data = load_with_next_uses(gpu, {20, 10});
  run(gpu, {write(data.emplace_back(wrap("dirty"))).next_use(30)}, 4, block);
  const Data newcomer = load_with_next_uses(gpu, {5})[0];
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, true, false));
  load_with_next_uses(gpu, {6});
  EXPECT_THAT(resident(gpu, data), ElementsAre(false, true, false));
}

TEST_F(Eviction, PricesAWindowByNextUse) {
  const Place gpu = add_device(5);
  const std::vector<Data> data = load_with_next_uses(gpu, {never, 6, 90, 80, 7});
  run(gpu, {read(wrap("pair", 0, 2))});
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, true, false, false, true));
}

TEST_F(Eviction, AWrongHintDoesNotKeepACopyForEver) {
  const Place gpu = add_device(2);
  const Data squatter = load_with_next_uses(gpu, {1})[0];
  const std::vector<Data> others = load(gpu, 6);
  EXPECT_FALSE(is_on(gpu, squatter));
}

TEST_F(Eviction, APrefetchMakesTheTaskAHit) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 3);
  EXPECT_TRUE(prefetch(gpu, read(a)).ok());
  EXPECT_EQ(value_at(gpu, a), 3);
  EXPECT_EQ(counters(gpu).hits, 1);
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
}

TEST_F(Eviction, APrefetchNeverDisplacesDataThatAreNeededSooner) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = load_with_next_uses(gpu, {10, 20});
  const Data a = wrap("a");
  EXPECT_EQ(prefetch(gpu, read(a).next_use(21)).code(), Code::skipped);
  EXPECT_EQ(prefetch(gpu, read(a)).code(), Code::skipped);
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, true));
  EXPECT_TRUE(prefetch(gpu, read(a).next_use(15)).ok());
  EXPECT_THAT(resident(gpu, data), ElementsAre(true, false));
}

TEST_F(Eviction, APrefetchWaitsForAnOpenWriterAndDoesNotConflict) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  Outcome& writer = hold(host, {write(a)});
  const Outcome& early = prefetch(gpu, read(a));
  EXPECT_FALSE(early.ended());
  std::memset(writer.grant.data(0), 8, block);
  release(writer);
  EXPECT_TRUE(early.ok());
  EXPECT_EQ(value_at(gpu, a), 8);
}

TEST_F(Eviction, ASchedulerCanAskWhatIsMissingAndWhatIsCheapest) {
  const Place gpu = add_device(4);
  const Data here = load(gpu, 1)[0];
  const Data small = wrap("small");
  const Data large = wrap("large", 0, 2);
  EXPECT_EQ(context->missing_bytes(gpu, {read(here), read(large), update(large), write(small)}), 2 * block);
  const std::vector<Flow> dear = {read(large)};
  const std::vector<Flow> cheap = {read(here), read(small)};
  const std::vector<Flows> tasks = {dear, cheap, cheap};
  EXPECT_EQ(context->cheapest(gpu, tasks), 1);
  EXPECT_EQ(context->cheapest(gpu, {}), std::nullopt);
}

}  // namespace
}  // namespace sluice::test
