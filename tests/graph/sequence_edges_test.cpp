// A Sequence with failures, held grants, callbacks, threads and plain requests, and at its end.
#include <stdexcept>
#include <thread>

#include "graph/sequence_rig.hpp"

namespace sluice::graph {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using Rig = SequenceRig;

void give_up(const Launch& /*on*/) { throw std::runtime_error("singular"); }

TEST(SequenceFailure, PoisonsWhatDependsOnItAndTheRestRuns) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(4);
  rig.tasks->insert({update(tiles[0])}, give_up, {.name = "factor"});
  rig.tasks->insert({update(tiles[1]), read(tiles[0])}, Rig::increment, {.name = "solve"});
  rig.tasks->insert({update(tiles[2])}, Rig::increment);
  rig.tasks->insert({update(tiles[3])}, give_up, {.name = "later"});
  const Status outcome = rig.tasks->wait();
  EXPECT_EQ(outcome.code(), Code::task_failed);
  EXPECT_THAT(outcome.message(), AllOf(HasSubstr("'factor'"), HasSubstr("singular")));
  EXPECT_EQ(rig.code_of(tiles[1]), Code::poisoned);
  EXPECT_EQ(rig.value_of(tiles[2]), 1);
  EXPECT_TRUE(rig.tasks->wait()) << "it has been reported";
}

TEST(SequenceFailure, OfATaskWithNoNameGivesItsNumber) {
  Rig rig(2);
  rig.tasks->insert({}, Rig::work);
  rig.tasks->insert({}, Rig::work, {.done = [](const Status&) { throw std::runtime_error("oops"); }});
  EXPECT_THAT(rig.tasks->wait().message(), AllOf(HasSubstr("task 1 of the sequence"), HasSubstr("oops")));
}

TEST(SequenceFailure, ATaskThatIsRefusedLaterLeavesNoOldValue) {
  Rig rig(2);
  const Data output = rig.tile();
  rig.tasks->insert({update(output), read(rig.context.temporary(8, "unwritten"))}, Rig::increment);
  EXPECT_EQ(rig.tasks->wait().code(), Code::no_value);
  EXPECT_EQ(rig.context.flush_blocking(output).code(), Code::poisoned);
}

TEST(SequenceFailure, ATaskThatCanNeverRunIsRefusedAtOnceAndChangesNothing) {
  Rig rig(1);
  Context other;
  const int constant = 0;
  const std::vector<Data> tiles = rig.tiles(2);
  const auto refusal = [&](Flows flows, Body body = Rig::increment, TaskOptions options = {}) -> std::string {
    options.name = "t";
    try {
      rig.tasks->insert(flows, std::move(body), std::move(options));
    } catch (const Error& error) {
      return error.what();
    }
    return "accepted";
  };
  EXPECT_EQ(refusal({update(tiles[0]), read(tiles[1])}),
            "task 't' cannot fit: it needs 2048 bytes, and 1024 are available");
  EXPECT_THAT(refusal({update(tiles[0])}, {}), HasSubstr("has no body"));
  EXPECT_THAT(refusal({update(tiles[0])}, Rig::work, {.place = Place::device(3)}),
              HasSubstr("bound to device 3"));
  EXPECT_THAT(refusal({update(tiles[0])}, Rig::work, {.cost = -1ns}), HasSubstr("negative cost"));
  EXPECT_THAT(refusal({update(tiles[0]).push_out().discard_after()}),
              HasSubstr("both pushed out and discarded"));
  EXPECT_THAT(refusal({read(Data())}), HasSubstr("empty"));
  EXPECT_THAT(refusal({write(other.temporary(8))}), HasSubstr("another context"));
  EXPECT_THAT(refusal({write(rig.context.wrap(&constant, 4, "c"))}), HasSubstr("'c' is read-only"));
  EXPECT_EQ(rig.value_of(tiles[0]), 0);

  EXPECT_TRUE(rig.context.set_capacity_blocking(Place::device(0), 2 * Rig::tile_size));
  EXPECT_EQ(refusal({update(tiles[0]), read(tiles[1])}), "accepted");
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_THROW(Sequence(other, {.window = 0}), Error);
}

TEST(SequenceFailure, ADeviceThatShrinksFailsOnlyTheTasksThatNoLongerFit) {
  Rig rig(3);
  const std::vector<Data> tiles = rig.tiles(6);
  for (int task = 0; task < 24; ++task) rig.tasks->insert({update(tiles[task % 4])}, Rig::increment);
  rig.tasks->insert({update(tiles[4]), read(tiles[5])}, Rig::increment, {.name = "wide"});
  rig.context.set_capacity(Place::device(0), Rig::tile_size, {});
  const Status outcome = rig.tasks->wait();
  ASSERT_EQ(outcome.code(), Code::too_large);
  EXPECT_EQ(outcome.error().task(), "wide");
  EXPECT_EQ(rig.value_of(tiles[3]), 6);
  EXPECT_EQ(rig.code_of(tiles[4]), Code::poisoned);
}

TEST(SequenceFailure, ALostDeviceGetsNoMoreTasks) {
  Rig rig(2, {}, 2);
  rig.tasks->insert({update(rig.tile())}, Rig::increment, {.place = Place::device(0)});
  rig.simulator.lose(0);
  EXPECT_EQ(rig.tasks->wait().code(), Code::device_lost);
  const std::vector<Data> tiles = rig.tiles(6);
  for (int task = 0; task < 60; ++task) rig.tasks->insert({update(tiles[task % 6])}, Rig::increment);
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.value_of(tiles[0]), 10);
}

TEST(SequenceFailure, QueuedAndNewTasksAvoidALostDevice) {
  Rig rig(1, {.policy = Policy::adaptive});
  const Place large = rig.add_device(2);
  const std::vector<Data> tiles = rig.tiles(8);
  Grant held = rig.tasks->acquire_blocking(Context::host(), {update(tiles[0])}).value();
  for (int task = 0; task < 6; ++task) rig.tasks->insert({read(tiles[0])}, Rig::work);
  rig.context.submit(large, {update(tiles[7])}, Rig::increment);
  rig.simulator.lose(1);
  while (rig.context.health(large)) rig.context.poll();
  held = {};
  rig.tasks->insert({update(tiles[1]), read(tiles[2])}, Rig::increment, {.host_body = Rig::increment});
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.context.counters(Place::device(0)).tasks, 6);
  EXPECT_EQ(rig.value_of(tiles[1]), 1);
}

TEST(SequenceFailure, ATaskIsJudgedByTheCapacityThatThereIsNow) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(2);
  EXPECT_TRUE(rig.context.set_capacity_blocking(Place::device(0), Rig::tile_size));
  EXPECT_THROW(rig.tasks->insert({update(tiles[0]), read(tiles[1])}, Rig::increment), Error);
  rig.tasks->insert({update(tiles[0]), read(tiles[1])}, Rig::increment, {.host_body = Rig::increment});
  EXPECT_EQ(rig.value_of(tiles[0]), 1);
}

TEST(SequenceGrant, ThatTimesOutLeavesNothingBehind) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(2);
  const Grant held = rig.tasks->acquire_blocking(Context::host(), {write(tiles[0])}).value();
  const Result<Grant> late =
      rig.tasks->acquire_blocking(Context::host(), {read(tiles[0]), write(tiles[1])}, {}, 0ns);
  EXPECT_EQ(late.status().code(), Code::timed_out);
  EXPECT_TRUE(rig.tasks->wait(0ns));
  EXPECT_TRUE(rig.tasks->acquire_blocking(Context::host(), {read(tiles[1])}, {}, 0ns));
}

TEST(SequenceGrant, ThatTakesTheRoomStopsNeitherItsThreadNorTheDestructor) {
  Rig rig(1, {.window = 2});
  const std::vector<Data> tiles = rig.tiles(2);
  Grant held =
      rig.tasks->acquire_blocking(Place::device(0), {read(tiles[0])}, {.arrival = Arrival::landed}).value();
  for (int task = 0; task < 5; ++task) rig.tasks->insert({update(tiles[1])}, Rig::increment);
  rig.tasks.reset();
  held.release_now();
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_EQ(*rig.context.acquire_blocking(Context::host(), {read(tiles[1])})->data<int>(0), 5);
}

TEST(SequenceGrant, OfAnotherThreadDoesNotLetTheWindowOverflow) {
  int cell = 0;
  Context context;
  const Data data = context.wrap(&cell, sizeof cell);
  Sequence tasks(context, {.window = 8});
  Grant held = tasks.acquire_blocking(Context::host(), {read(data)}).value();
  std::atomic<int> inserted = 0;
  std::thread producer([&] {
    for (; inserted < 100; ++inserted) {
      tasks.insert({update(data)}, Rig::increment, {.place = Context::host()});
    }
  });
  while (inserted < 8) std::this_thread::yield();
  for (int chance = 0; chance < 1000; ++chance) EXPECT_FALSE(tasks.wait(0ns));
  EXPECT_EQ(inserted, 8);
  held = {};
  producer.join();
  EXPECT_EQ(*tasks.acquire_blocking(Context::host(), {read(data)})->data<int>(0), 100);
}

TEST(SequenceGrant, ThatFillsTheHostLetsTheWindowOverflow) {
  Context context({.mirror_budget_bytes = sizeof(int)});
  Sequence tasks(context, {.window = 2});
  const Data first = context.temporary(sizeof(int));
  Grant held = tasks.acquire_blocking(Context::host(), {write(first).discard_after()}).value();
  const Data second = context.temporary(sizeof(int));
  tasks.insert({write(second)}, [](const Launch& on) { *on.data<int>(0) = 0; }, {.place = Context::host()});
  for (int task = 0; task < 5; ++task) {
    tasks.insert({update(second)}, Rig::increment, {.place = Context::host()});
  }
  held.release_now();
  EXPECT_EQ(*tasks.acquire_blocking(Context::host(), {read(second)})->data<int>(0), 5);
}

TEST(SequenceGrant, HoldsBackOnlyTheTasksThatConflictWithIt) {
  Rig rig(2, {.window = 2});
  const std::vector<Data> tiles = rig.tiles(2);
  Grant held = rig.tasks->acquire_blocking(Context::host(), {update(tiles[0])}).value();
  for (int task = 0; task < 10; ++task) rig.tasks->insert({update(tiles[task % 2])}, Rig::increment);
  EXPECT_EQ(rig.value_of(tiles[1]), 5);
  EXPECT_THAT(rig.tasks->wait(0ns).message(), AllOf(HasSubstr("5 of"), HasSubstr("behind a grant")));
  *held.data<int>(0) = 100;
  held.release_now();
  EXPECT_EQ(rig.value_of(tiles[0]), 105);
}

TEST(SequenceGrant, ThatTimesOutLeavesTheOthersInOrder) {
  Rig rig(2);
  const Data tile = rig.tile();
  Grant held = rig.tasks->acquire_blocking(Context::host(), {read(tile)}).value();
  rig.tasks->insert({update(tile)}, Rig::increment);
  EXPECT_EQ(rig.tasks->acquire_blocking(Context::host(), {write(tile)}, {}, 0ns).status().code(),
            Code::timed_out);
  rig.tasks->insert({update(tile)}, Rig::increment);
  held = {};
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.value_of(tile), 2);
}

TEST(SequenceCallback, ABodyMayInsertPastAFullWindowButMayNotBlock) {
  Rig rig(2, {.window = 1});
  const Data tile = rig.tile();
  rig.tasks->insert({update(tile)}, [&](const Launch& on) {
    for (int task = 0; task < 5; ++task) rig.tasks->insert({update(tile)}, Rig::increment);
    EXPECT_EQ(rig.tasks->wait().code(), Code::would_block);
    EXPECT_EQ(rig.code_of(tile), Code::would_block);
    Rig::increment(on);
  });
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.value_of(tile), 6);
}

TEST(SequenceCallback, ABodyMayAskToHearOfItsRelease) {
  Rig rig(2);
  const Data tile = rig.tile();
  int heard = 0;
  for (int task = 0; task < 3; ++task) {
    rig.tasks->insert({update(tile)}, [&](const Launch& on) {
      on.after_release([&] { ++heard; });
      Rig::increment(on);
    });
  }
  EXPECT_EQ(rig.value_of(tile), 3);
  EXPECT_EQ(heard, 3);
}

TEST(SequenceThreads, EachThreadsTasksKeepTheirOrder) {
  constexpr int rounds = 1000;
  struct Cells {
    std::array<int, 64> count = {};
  };
  std::array<Cells, 9> cells;
  Context context;
  for (int device = 0; device < 2; ++device) {
    context.add_device(host_device(), {.capacity_bytes = 3 * sizeof(Cells)});
  }
  const Data total = context.wrap(&cells[8], sizeof(Cells));
  Sequence tasks(context, {.window = 64});
  std::atomic<int> wrong = 0;
  const auto program = [&](std::size_t thread) {
    const std::array own = {context.wrap(&cells[2 * thread], sizeof(Cells)),
                            context.wrap(&cells[2 * thread + 1], sizeof(Cells))};
    for (int round = 0; round < rounds; ++round) {
      tasks.insert({update(own[round % 2]), update(total)}, [&, round](const Launch& on) {
        host_launch(on.stream(), [&, round, mine = on.data<int>(0), all = on.data<int>(1)] {
          if ((*mine)++ != round / 2) ++wrong;
          ++*all;
        });
      });
      if (round % 100 != 0) continue;
      EXPECT_EQ(*tasks.acquire_blocking(Context::host(), {read(own[0])})->data<int>(0), round / 2 + 1);
    }
    EXPECT_TRUE(tasks.wait());
  };
  std::vector<std::thread> threads;
  while (threads.size() < 4) threads.emplace_back(program, threads.size());
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(*tasks.acquire_blocking(Context::host(), {read(total)})->data<int>(0), 4 * rounds);
}

TEST(SequenceBeside, PlainRequestsShareTheDeviceAndSeeEndedTasks) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(4);
  for (int task = 0; task < 30; ++task) rig.tasks->insert({update(tiles[task % 3])}, Rig::increment);
  rig.context.submit(Place::device(0), {update(tiles[3])}, Rig::increment);
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_TRUE(rig.context.wait_idle());
  rig.context.submit(Place::device(0), {update(tiles[0])}, Rig::increment);
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_EQ(rig.value_of(tiles[0]), 11);
  EXPECT_EQ(rig.value_of(tiles[3]), 1);
}

TEST(SequenceBeside, ATaskThatMeetsAPlainGrantFailsAndLeavesNoOldValue) {
  Rig rig(2);
  const Data tile = rig.tile();
  Grant plain = rig.context.acquire_blocking(Context::host(), {read(tile)}).value();
  rig.tasks->insert({update(tile)}, Rig::increment);
  const Status outcome = rig.tasks->wait();
  EXPECT_EQ(outcome.code(), Code::conflict);
  EXPECT_THAT(outcome.message(), HasSubstr("graph::Sequence"));
  EXPECT_EQ(*plain.data<int>(0), 0);
  plain = {};
  EXPECT_EQ(rig.code_of(tile), Code::poisoned);
}

TEST(SequenceBeside, APlainWriterThatIsParkedDoesNotHideThatFailure) {
  Rig rig(1);
  const std::vector<Data> tiles = rig.tiles(2);
  rig.context.submit(Place::device(0), {update(tiles[0])}, Rig::increment);
  rig.context.submit(Place::device(0), {update(tiles[1])}, Rig::increment);
  rig.tasks->insert({update(tiles[1])}, Rig::increment);
  EXPECT_EQ(rig.tasks->wait().code(), Code::conflict);
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_EQ(rig.code_of(tiles[1]), Code::poisoned);
}

TEST(SequenceEnd, RunsWhatIsPendingAndPassesOnAFailure) {
  Rig rig(1);
  const std::vector<Data> tiles = rig.tiles(3);
  for (int task = 0; task < 20; ++task) rig.tasks->insert({update(tiles[task % 2])}, Rig::increment);
  rig.tasks->insert({update(tiles[2])}, give_up, {.name = "factor"});
  rig.tasks.reset();
  EXPECT_EQ(rig.context.counters(Place::device(0)).tasks, 21);
  EXPECT_THAT(rig.context.wait_idle().message(), HasSubstr("'factor'"));
}

TEST(SequenceEnd, TasksBehindAHeldGrantRunWhenItEnds) {
  Rig rig(1);
  const Data tile = rig.tile();
  Grant held = rig.tasks->acquire_blocking(Context::host(), {read(tile)}).value();
  rig.tasks->insert({update(tile)}, Rig::increment);
  rig.tasks.reset();
  held = {};
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_EQ(*rig.context.acquire_blocking(Context::host(), {read(tile)})->data<int>(0), 1);
}

TEST(SequenceEnd, AHostTaskThatFailsAfterwardsIsStillReported) {
  Rig rig(1);
  const Data tile = rig.tile();
  Grant held = rig.tasks->acquire_blocking(Context::host(), {read(tile)}).value();
  rig.tasks->insert({update(tile)}, give_up, {.name = "late", .place = Context::host(), .cost = 1ms});
  rig.tasks.reset();
  held = {};
  EXPECT_THAT(rig.context.wait_idle().message(), HasSubstr("'late'"));
}

TEST(SequenceEnd, MayComeInACallbackThatRunsDuringInsert) {
  Context context;
  auto tasks = std::make_unique<Sequence>(context, SequenceOptions{.host_workers = 0});
  tasks->insert({}, [](const Launch&) {},
                {.place = Context::host(), .done = [&](const Status&) { tasks.reset(); }});
  EXPECT_FALSE(tasks);
}

TEST(SequenceEnd, TheyAreCancelledIfTheContextGoesFirst) {
  Grant held;
  Code heard = Code::ok;
  {
    Rig rig(1);
    const Data tile = rig.tile();
    held = rig.tasks->acquire_blocking(Context::host(), {read(tile)}).value();
    rig.tasks->insert({update(tile)}, Rig::increment,
                      {.done = [&](const Status& outcome) { heard = outcome.code(); }});
  }
  EXPECT_EQ(heard, Code::cancelled);
}

TEST(SequenceEnd, InACallbackLeavesTheTasksToRunOn) {
  Rig rig(1);
  const Data tile = rig.tile();
  rig.tasks->insert({update(tile)}, Rig::increment, {.done = [&](const Status&) { rig.tasks.reset(); }});
  for (int task = 0; task < 20; ++task) rig.tasks->insert({update(tile)}, Rig::increment);
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_FALSE(rig.tasks);
  EXPECT_EQ(*rig.context.acquire_blocking(Context::host(), {read(tile)})->data<int>(0), 21);
}

}  // namespace
}  // namespace sluice::graph
