#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Waiters : public Rig {
 protected:
  std::vector<Outcome*> hold_blocks(Place device, int count) {
    std::vector<Outcome*> holders;
    for (int index = 0; index < count; ++index) {
      const std::string name = "held" + std::to_string(index);
      holders.push_back(&hold(device, {read(wrap(name))}, {.name = "holder"}));
    }
    return holders;
  }

  static long granted(const std::vector<Outcome*>& requests) {
    return std::ranges::count_if(requests, &Outcome::ok);
  }
};

TEST_F(Waiters, ATaskThatCannotFitIsRefusedAtOnceWithItsFigures) {
  const Place gpu = add_device(4);
  const Outcome& one_big = submit(gpu, {read(wrap("x", 0, 5))}, 0, 0, {.name = "big"});
  const Outcome& many =
      submit(gpu, {read(wrap("a")), read(wrap("b")), read(wrap("c")), read(wrap("d")), read(wrap("e"))});
  for (const Outcome* refused : {&one_big, &many}) {
    ASSERT_EQ(refused->code(), Code::too_large);
    EXPECT_EQ(refused->error().shortage().needed_bytes, 5 * block);
    EXPECT_EQ(refused->error().shortage().capacity_bytes, 4 * block);
  }
  EXPECT_THAT(one_big.message(), AllOf(HasSubstr("'big'"), HasSubstr("1280"), HasSubstr("1024")));
  EXPECT_EQ(counters(gpu).parks, 0);
  EXPECT_TRUE(run(gpu, {read(wrap("f"))}).ok());
}

TEST_F(Waiters, SizesAreRoundedUpBeforeTheyAreAdded) {
  const Place gpu = add_device(1);
  EXPECT_EQ(run(gpu, {write(context->temporary(1)), write(context->temporary(1))}).code(), Code::too_large);
}

TEST_F(Waiters, ATaskOfNoBytesRunsOnAFullDevice) {
  const Place gpu = add_device(1);
  hold_blocks(gpu, 1);
  const Outcome& parked = run(gpu, {read(wrap("parked"))});
  const Data zero = context->wrap(static_cast<void*>(nullptr), 0, "zero");
  EXPECT_TRUE(run(gpu, {update(zero)}).ok());
  EXPECT_EQ(zero.version(), 1);
  EXPECT_TRUE(run(host, {read(zero)}).ok());
  EXPECT_FALSE(parked.launched);
  EXPECT_EQ(counters(gpu).evictions, 0);
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
}

TEST_F(Waiters, AStallNamesTheGrantsToBlameAndEndsWithARelease) {
  const Place gpu = add_device(2);
  const std::vector<Outcome*> holders = hold_blocks(gpu, 2);
  EXPECT_FALSE(context->stall_report());
  const Data c = wrap("c");
  const Outcome& parked = run(gpu, {read(c)}, 0, 0, {.name = "T"});
  EXPECT_FALSE(context->poll()) << "a stalled task is not work";

  const std::optional<Error> stall = context->stall_report();
  ASSERT_TRUE(stall);
  EXPECT_EQ(stall->task(), "T");
  EXPECT_THAT(stall->what(), AllOf(HasSubstr("'held0'"), HasSubstr("'held1'"), HasSubstr("'holder'")));
  const Result<Grant> timed = context->acquire_blocking(gpu, {read(c)}, {}, std::chrono::nanoseconds(0));
  EXPECT_EQ(timed.status().code(), Code::timed_out);
  EXPECT_THAT(timed.status().message(), HasSubstr("'held0'"));
  EXPECT_THAT(context->wait_idle(std::chrono::nanoseconds(0)).message(), HasSubstr("'held1'"));
  EXPECT_EQ(counters(gpu).wakeups, 0);

  release(*holders[0]);
  EXPECT_TRUE(parked.ok());
  EXPECT_FALSE(context->stall_report());
}

TEST_F(Waiters, ThereIsNoStallWhileWorkIsInFlight) {
  const Place gpu = add_device(1);
  sim.hold(0, Work::kernel);
  run(gpu, {read(wrap("a"))});
  EXPECT_FALSE(run(gpu, {read(wrap("b"))}).launched);
  EXPECT_FALSE(context->stall_report());
}

TEST_F(Waiters, AStallTellsFragmentationFromAFullDevice) {
  const Place gpu = add_device(8);
  const std::vector<Outcome*> holders = hold_blocks(gpu, 8);
  for (const std::size_t index : {1, 3, 5, 7}) release(*holders[index]);
  const Outcome& parked = run(gpu, {read(wrap("pair", 0, 2))});
  const Shortage figures = context->stall_report()->shortage();
  EXPECT_EQ(figures.needed_bytes, 2 * block);
  EXPECT_EQ(figures.free_bytes, 4 * block);
  EXPECT_EQ(figures.largest_hole_bytes, block);
  ASSERT_EQ(figures.holders.size(), 4);
  EXPECT_THAT(figures.holders[1].data, ElementsAre("held2"));
  release(*holders[2]);
  EXPECT_TRUE(parked.ok());
}

TEST_F(Waiters, ReleasingKBlocksWakesKWaitersInOrderAndNoMore) {
  const Place gpu = add_device(6);
  const std::vector<Outcome*> holders = hold_blocks(gpu, 6);
  const std::vector<Outcome*> waiters = hold_blocks(gpu, 6);
  for (std::size_t freed = 1; freed <= 4; ++freed) {
    release(*holders[6 - freed]);
    EXPECT_EQ(granted(waiters), freed);
    EXPECT_TRUE(waiters[freed - 1]->ok());
    EXPECT_EQ(counters(gpu).wakeups, freed);
  }
  EXPECT_EQ(counters(gpu).parks, 6);
  EXPECT_EQ(counters(gpu).futile_wakeups, 0);
}

TEST_F(Waiters, WritingBackKBlocksWakesKWaitersAndNoMore) {
  const Place gpu = add_device(6);
  const std::vector<Data> data = dirty(gpu, 6);
  sim.hold(0, Work::download);
  const std::vector<Outcome*> waiters = hold_blocks(gpu, 6);
  sim.hold(0, Work::download, 3);
  settle();
  EXPECT_EQ(counters(gpu).reclaimed_copies, 3);
  EXPECT_EQ(granted(waiters), 3);
  EXPECT_EQ(counters(gpu).wakeups, 3);
  EXPECT_EQ(counters(gpu).futile_wakeups, 0);
}

TEST_F(Waiters, FreedBytesArePromisedToOneWaiter) {
  const Place gpu = add_device(8);
  const std::vector<Data> data = dirty(gpu, 8);
  sim.hold(0, Work::download);
  const Outcome& big = hold(gpu, {read(wrap("big", 0, 4))});
  const Outcome& small = hold(gpu, {read(wrap("small"))});
  EXPECT_EQ(usage(gpu).writing_back_bytes, 5 * block);
  resume(0, Work::download);
  EXPECT_TRUE(big.ok() && small.ok());
  EXPECT_EQ(counters(gpu).futile_wakeups, 0);
}

TEST_F(Waiters, AStreamOfSmallTasksCannotStarveALargeOne) {
  const Place gpu = add_device(8);
  const std::vector<Data> data = dirty(gpu, 8);
  const Outcome& big = submit(gpu, {read(wrap("big", 0, 6))});
  int submitted = 0;
  for (; submitted < 1000 && !big.launched; ++submitted) {
    submit(gpu, {read(data[submitted % 8])});
    if (submitted % 2 == 0) context->poll();  // They arrive faster than they end.
  }
  EXPECT_LT(submitted, 200);
}

TEST_F(Waiters, TheyAreServedByPriorityAndThenByArrival) {
  const Place gpu = add_device(1);
  Outcome* holder = hold_blocks(gpu, 1)[0];
  Outcome& low = hold(gpu, {read(wrap("low"))}, {.priority = -1});
  Outcome& first = hold(gpu, {read(wrap("first"))});
  Outcome& second = hold(gpu, {read(wrap("second"))});
  Outcome& high = hold(gpu, {read(wrap("high"))}, {.priority = 5});
  for (Outcome* next : {&high, &first, &second, &low}) {
    EXPECT_FALSE(next->ended());
    release(*std::exchange(holder, next));
    EXPECT_TRUE(next->ok());
  }
}

TEST_F(Waiters, AHigherPriorityTakesOverAWindowThatIsBeingCleared) {
  const Place gpu = add_device(1);
  const std::vector<Data> data = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Outcome& low = hold(gpu, {read(wrap("low"))});
  const Outcome& high = hold(gpu, {read(wrap("high"))}, {.priority = 1});
  resume(0, Work::download);
  EXPECT_TRUE(high.ok());
  EXPECT_FALSE(low.ended());
}

TEST_F(Waiters, AnyNumberMayPassOneThatOnlyHeldGrantsBlock) {
  const Place gpu = add_device(2);
  hold_blocks(gpu, 1);
  for (int index = 0; index < 100; ++index) submit(gpu, {read(wrap("big", 0, 2))});
  for (int index = 0; index < 20; ++index) ASSERT_TRUE(run(gpu, {read(wrap("small"))}).ok());
  EXPECT_EQ(usage(gpu).parked_requests, 100);
}

TEST_F(Waiters, OneDoesNotWaitForItsWindowWhenOtherRoomIsFreed) {
  const Place gpu = add_device(2);
  Outcome* holder = hold_blocks(gpu, 1)[0];
  const std::vector<Data> data = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Outcome& parked = run(gpu, {read(wrap("next"))});
  EXPECT_FALSE(parked.launched);
  release(*holder);
  EXPECT_TRUE(parked.ok());
}

TEST_F(Waiters, AParkedTaskEvictsNothingAndAnchorsNothing) {
  const Place gpu = add_device(3);
  hold_blocks(gpu, 1);
  const Data resident = wrap("resident");
  const Data bystander = wrap("bystander");
  run(gpu, {read(resident), read(bystander)});
  EXPECT_FALSE(run(gpu, {read(resident), read(wrap("x")), read(wrap("y"))}).launched);
  EXPECT_EQ(usage(gpu).in_use_bytes, block);
  EXPECT_TRUE(is_on(gpu, resident) && is_on(gpu, bystander));
}

TEST_F(Waiters, CancellingOneGivesItsWindowToTheNext) {
  const Place gpu = add_device(1);
  const std::vector<Data> data = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Data a = wrap("a", 3);
  const Outcome& first = run(gpu, {update(a)});
  const Outcome& second = run(gpu, {read(wrap("b"))});
  context->cancel(first.ticket);
  context->cancel(first.ticket);
  EXPECT_EQ(first.code(), Code::cancelled);
  resume(0, Work::download);
  EXPECT_TRUE(second.ok());
  EXPECT_EQ(value_at(host, a), 3);
}

TEST_F(Waiters, OneWhoseResidentCopyWentStaleMeanwhileFindsRoomForItAgain) {
  const Place gpu = add_device(2);
  const Data kept = wrap("kept");
  run(gpu, {read(kept)});
  const std::vector<Data> data = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Data missing = wrap("missing", 1);
  Outcome& outcome = outcomes.emplace_back();
  context->prefetch(gpu, {read(kept), read(missing)}, outcome.done());
  set(host, kept, 2);
  resume(0, Work::download);
  EXPECT_TRUE(outcome.ok());
  EXPECT_TRUE(is_on(gpu, kept) && is_on(gpu, missing));
  EXPECT_EQ(value_at(gpu, kept), 2);
}

TEST_F(Waiters, ADeepQueueDoesNotAnchorTheWholeDevice) {
  const Place gpu = add_device(16, {}, {.lookahead = 0.25});
  sim.hold(0, Work::kernel);
  for (int index = 0; index < 16; ++index) run(gpu, {read(wrap("a"))});
  EXPECT_EQ(usage(gpu).in_use_bytes, 4 * block);
  resume(0, Work::kernel);
  EXPECT_EQ(counters(gpu).tasks, 16);
}

TEST_F(Waiters, TheLookaheadAlsoHoldsBackTasksThatNeedNoSearch) {
  const Place gpu = add_device(4, {}, {.lookahead = 0.5});
  const std::array data = {wrap("a"), wrap("b"), wrap("c"), wrap("d"), wrap("missing")};
  for (const Data& each : std::span(data).first(4)) run(gpu, {read(each)});
  sim.hold(0, Work::kernel);
  EXPECT_TRUE(run(gpu, {read(data[0])}).launched && run(gpu, {read(data[1])}).launched);
  for (const Data& third : {data[2], data[4]}) {
    const Outcome& task = run(gpu, {read(third)});
    EXPECT_FALSE(task.launched) << third.name();
    context->cancel(task.ticket);
  }
}

TEST_F(Waiters, AHigherPriorityIsNotKeptFromTheWindowOfALaterWaiter) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = dirty(gpu, 2);
  sim.hold(0, Work::download);
  const Outcome& low = run(gpu, {read(wrap("low"))});
  const Outcome& high = run(gpu, {read(wrap("high"))}, 0, 0, {.priority = 1});
  sim.hold(0, Work::download, 1);
  sim.hold(0, Work::kernel);
  settle();
  EXPECT_TRUE(high.launched);
  EXPECT_FALSE(low.launched);
}

TEST_F(Waiters, OneWithAPositionNeverOvertakes) {
  const Place gpu = add_device(2);
  const std::vector<Data> victim = dirty(gpu, 1);
  const Data resident = wrap("resident");
  run(gpu, {read(resident)});
  sim.hold(0, Work::download);
  EXPECT_FALSE(run(gpu, {read(wrap("missing"))}).launched);
  EXPECT_TRUE(run(gpu, {read(resident)}).launched);
  EXPECT_FALSE(run(gpu, {read(resident)}, 0, 0, {.position = 9}).launched);
}

TEST_F(Waiters, TwoThatLackTheSameDatumShareOneCopyAndEvictOnce) {
  const Place gpu = add_device(2);
  const std::vector<Data> victims = dirty(gpu, 2);
  const Data shared = wrap("shared", 7);
  sim.hold(0, Work::download);
  const Outcome& first = run(gpu, {read(shared)});
  const Outcome& second = run(gpu, {read(shared)});
  sim.resume(0, Work::download);
  while (sim.step()) {
  }
  settle();
  EXPECT_THAT(first.saw, ElementsAre(7));
  EXPECT_THAT(second.saw, ElementsAre(7));
  EXPECT_EQ(counters(gpu).evictions, 1);
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
}

}  // namespace
}  // namespace sluice::test
