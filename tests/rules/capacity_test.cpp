#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Capacity = Rig;

TEST_F(Capacity, ReleasingMemoryWritesBackAndTheNextTaskTakesItAgain) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = dirty(gpu, 2);
  EXPECT_TRUE(context->release_memory_blocking(gpu));
  EXPECT_EQ(sim.allocated_bytes(0), 0);
  EXPECT_EQ(value_at(gpu, data[1]), 2);
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
}

TEST_F(Capacity, BusyTouchesNothingAndOtherDevicesAreStillAsked) {
  const Place busy = add_device(2);
  add_device(2);
  const std::vector<Data> data = dirty(busy, 2);
  hold(busy, {read(data[0])});
  EXPECT_EQ(context->release_all_memory_blocking().code(), Code::busy);
  EXPECT_EQ(usage(busy).owned_bytes, block);
  EXPECT_EQ(counters(busy).stored_bytes, 0);
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
  EXPECT_EQ(sim.allocated_bytes(1), 0);
}

TEST_F(Capacity, ShrinkingWaitsForTasksKeepsDataAndFailsWaitersThatNoLongerFit) {
  const Place gpu = add_device(4, without_mapping);
  const std::vector<Data> data = dirty(gpu, 4);
  Outcome& holder = hold(gpu, {read(data[0])});
  const Outcome& big = run(gpu, {read(wrap("big", 0, 4))});
  const Outcome& shrunk = resize(gpu, 2);
  const Outcome& small = run(gpu, {read(data[3])});
  EXPECT_FALSE(shrunk.ended() || small.launched);
  release(holder);
  EXPECT_TRUE(shrunk.ok());
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
  EXPECT_EQ(big.code(), Code::too_large);
  EXPECT_THAT(small.saw, ElementsAre(4));
}

TEST_F(Capacity, AGrownPoolServesOneDatumOfItsWholeSize) {
  const Place gpu = add_device(1);
  const std::vector<Data> data = dirty(gpu, 1);
  Outcome grown;
  context->set_capacity(gpu, 4 * block, grown.done());
  EXPECT_EQ(value_at(gpu, wrap("whole", 3, 4)), 3);
  EXPECT_TRUE(grown.ok());
}

TEST_F(Capacity, AFailedRegrowthIsRolledBackAndALaterOneWorks) {
  const Place gpu = add_device(8);
  const std::vector<Data> data = dirty(gpu, 8);
  EXPECT_TRUE(resize(gpu, 0).ok());
  sim.set_memory(0, 4 * block);
  const Outcome& refused = resize(gpu, 8);
  ASSERT_EQ(refused.code(), Code::out_of_device_memory);
  EXPECT_EQ(refused.error().shortage().free_bytes, 4 * block);
  EXPECT_EQ(sim.allocated_bytes(0), 0);
  EXPECT_EQ(usage(gpu).capacity_bytes, 0);
  sim.set_memory(0, 8 * block);
  EXPECT_TRUE(resize(gpu, 8).ok());
  for (int index = 0; index < 8; ++index) EXPECT_EQ(value_at(gpu, data[index]), index + 1);
}

TEST_F(Capacity, IfEvenTheOldPoolIsGoneTheDeviceRunsOnWithLess) {
  const Place gpu = add_device(8, without_mapping);
  sim.set_memory(0, 4 * block);
  EXPECT_THAT(resize(gpu, 16).message(), HasSubstr("its capacity is now 1024 bytes"));
  EXPECT_EQ(value_at(gpu, wrap("a", 2, 4)), 2);
}

TEST_F(Capacity, APoolThatCannotBeTakenAgainFailsItsTasksWithFigures) {
  const Place gpu = add_device(2);
  EXPECT_TRUE(context->release_memory_blocking(gpu));
  sim.set_memory(0, block);
  const Data a = wrap("a", 2);
  EXPECT_THAT(run(gpu, {read(a)}).message(), AllOf(HasSubstr("512 bytes"), HasSubstr("(256 bytes) free")));
  sim.set_memory(0, 2 * block);
  EXPECT_EQ(value_at(gpu, a), 2);
}

TEST_F(Capacity, UnderALimitATaskThatFitsTheCapacityWaitsAndASmallerOneRuns) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = dirty(gpu, 4);
  ASSERT_TRUE(context->limit_pool_blocking(gpu, 2 * block));
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
  const Outcome& large = run(gpu, {read(data[0]), read(data[1]), read(data[2])});
  EXPECT_EQ(run(gpu, {read(wrap("huge", 0, 5))}).code(), Code::too_large);
  EXPECT_EQ(value_at(gpu, data[3]), 4);
  ASSERT_TRUE(context->limit_pool_blocking(gpu, 0));
  EXPECT_EQ(sim.allocated_bytes(0), 0);

  sim.set_memory(0, block);
  EXPECT_EQ(context->limit_pool_blocking(gpu, SIZE_MAX).code(), Code::out_of_device_memory);
  settle();
  EXPECT_EQ(sim.allocated_bytes(0), block) << "it takes what there is";
  EXPECT_FALSE(large.ended()) << "a stranger has the memory, and the task goes on waiting";
  sim.set_memory(0, 4 * block);
  ASSERT_TRUE(context->limit_pool_blocking(gpu, SIZE_MAX));
  settle();
  EXPECT_THAT(large.saw, ElementsAre(1, 2, 3));
}

TEST_F(Capacity, ALimitOutlastsAResizeAndTakesNoPoolThatWasReleased) {
  const Place gpu = add_device(4);
  ASSERT_TRUE(context->release_memory_blocking(gpu));
  ASSERT_TRUE(context->limit_pool_blocking(gpu, 2 * block));
  EXPECT_EQ(sim.allocated_bytes(0), 0);
  EXPECT_TRUE(resize(gpu, 8).ok());
  EXPECT_EQ(sim.allocated_bytes(0), 2 * block);
  ASSERT_TRUE(context->limit_pool_blocking(gpu, SIZE_MAX));
  EXPECT_EQ(sim.allocated_bytes(0), 8 * block);
}

TEST_F(Capacity, ACancelledResizeLetsTasksGoOn) {
  const Place gpu = add_device(2, without_mapping);
  hold(gpu, {read(wrap("held"))});
  const Outcome& shrunk = resize(gpu, 1);
  const Outcome& task = run(gpu, {read(wrap("a"))});
  EXPECT_EQ(context->stall_report()->shortage().holders.size(), 1);
  context->cancel(shrunk.ticket);
  settle();
  EXPECT_EQ(shrunk.code(), Code::cancelled);
  EXPECT_TRUE(task.ok());
}

TEST_F(Capacity, AnExplicitCapacityIsAllOrNothingAndTheDefaultAdapts) {
  const SimulatedDeviceOptions small{.memory_bytes = 100 * block};
  EXPECT_EQ(thrown_by([&] { add_device(101, small); }).code(), Code::out_of_device_memory);
  EXPECT_EQ(usage(context->add_device(sim.add_device(small))).capacity_bytes, 90 * block);
}

TEST_F(Capacity, AResizeGoesOnDuringTheReleaseThatItWaitedFor) {
  const Place gpu = add_device(2, without_mapping);
  const Data input = wrap("input");
  Outcome& holder = hold(gpu, {read(input)}, {.arrival = Arrival::landed});
  const Outcome& resized = resize(gpu, 3);
  ASSERT_FALSE(resized.ended());
  holder.grant.release_now();
  EXPECT_TRUE(resized.ok());
}

TEST_F(Capacity, EachResizeTriesAStuckCopyAgain) {
  const Place gpu = add_device(1, without_mapping);
  const std::vector<Data> data = dirty(gpu, 1);
  sim.fail(0, Fault::download, 3);
  EXPECT_EQ(resize(gpu, 2).code(), Code::transfer_failed);
  EXPECT_TRUE(resize(gpu, 2).ok());
  EXPECT_EQ(value_at(host, data[0]), 1);
}

TEST_F(Capacity, ResizesThatComeAndGoWhileTheDriverIsBeingCalledWaitForIt) {
  const Place gpu = add_device(1);
  const Data input = wrap("input", 4, 3);
  Outcome& first = outcomes.emplace_back();
  Outcome& cancelled = outcomes.emplace_back();
  Outcome& last = outcomes.emplace_back();
  // The driver is not called before this callback returns.
  context->submit(host, {}, [&](const Launch&) {
    context->set_capacity(gpu, 2 * block, first.done());
    context->cancel(context->set_capacity(gpu, 9 * block, cancelled.done()));
    context->set_capacity(gpu, 3 * block, last.done());
  });
  settle();
  EXPECT_TRUE(first.ok() && last.ok());
  EXPECT_EQ(cancelled.code(), Code::cancelled);
  EXPECT_EQ(sim.allocated_bytes(0), 3 * block);
  EXPECT_EQ(value_at(gpu, input), 4);
}

TEST_F(Capacity, LiftingALimitOfNothingOnlyBringsBackAPoolThatWasWanted) {
  const Place gpu = add_device(2, {}, {.allocate_at_first_use = true});
  const auto bytes_after_a_limit = [&] {
    EXPECT_TRUE(context->limit_pool_blocking(gpu, 0));
    EXPECT_TRUE(context->limit_pool_blocking(gpu, SIZE_MAX));
    return sim.allocated_bytes(0);
  };
  EXPECT_EQ(bytes_after_a_limit(), 0);
  run(gpu, {read(wrap("a"))});
  EXPECT_EQ(bytes_after_a_limit(), 2 * block);
  EXPECT_TRUE(context->release_memory_blocking(gpu));
  EXPECT_EQ(bytes_after_a_limit(), 0);
}

TEST_F(Capacity, APrefetchDoesNotWaitForALimitToBeLifted) {
  const Place gpu = add_device(2);
  Outcome& holder = hold(gpu, {read(wrap("held"))});
  context->limit_pool(gpu, 0, [](const Status&) {});
  const Outcome& during = prefetch(gpu, read(wrap("during")));
  release(holder);
  EXPECT_EQ(during.code(), Code::skipped);
  EXPECT_EQ(prefetch(gpu, read(wrap("after"))).code(), Code::skipped);
}

TEST_F(Capacity, ATaskThatExceedsALimitHoldsNobodyBackOnABusyDevice) {
  const Place gpu = add_device(16, {}, {.lookahead = 0.75});
  ASSERT_TRUE(context->limit_pool_blocking(gpu, 8 * block));
  const Outcome& large = run(gpu, {read(wrap("large", 0, 9))});
  sim.hold(0, Work::kernel);
  for (int task = 0; task < 3; ++task) EXPECT_TRUE(run(gpu, {read(wrap("small"))}).launched) << task;
  context->cancel(large.ticket);
}

}  // namespace
}  // namespace sluice::test
