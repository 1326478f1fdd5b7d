// What a Sequence runs, when, and with how much traffic.
#include "graph/sequence_rig.hpp"

namespace sluice::graph {
namespace {

using namespace std::chrono_literals;
using Rig = SequenceRig;

TEST(Sequence, ALoopOfUpdatesIsRightAtAnyCapacity) {
  for (const std::size_t room : {1, 2, 7, 8}) {
    Rig rig(room);
    const std::vector<Data> tiles = rig.tiles(8);
    for (int round = 0; round < 10; ++round) {
      for (const Data& tile : tiles) rig.tasks->insert({update(tile)}, Rig::increment);
    }
    EXPECT_TRUE(rig.tasks->wait());
    for (const Data& tile : tiles) EXPECT_EQ(rig.value_of(tile), 10);
  }
}

TEST(Sequence, AnIdleDeviceStartsAtOnce) {
  Rig rig(2);
  rig.tasks->insert({update(rig.tile())}, Rig::increment);
  EXPECT_EQ(rig.context.counters(Place::device(0)).tasks, 1);
}

TEST(Sequence, AFullWindowBlocksTheInserter) {
  Rig rig(4, {.window = 20});
  const Data shared = rig.tile();
  std::size_t unfinished = 0;
  std::size_t most = 0;
  for (int task = 0; task < 200; ++task) {
    ++unfinished;
    rig.tasks->insert({read(shared)}, Rig::work, {.done = [&](const Status&) { --unfinished; }});
    most = std::max(most, unfinished);
  }
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(most, 20);
}

void insert_pairs(Rig& rig, const std::vector<Data>& rows, const std::vector<Data>& columns) {
  for (const Data& row : rows) {
    for (const Data& column : columns) rig.tasks->insert({read(row), read(column)}, Rig::work);
  }
}

TEST(Sequence, EachPolicyMovesLessThanTheLast) {
  std::vector<std::uint64_t> loads;
  for (const Policy policy : {Policy::lru, Policy::hints, Policy::reorder}) {
    Rig rig(12, {.policy = policy});
    insert_pairs(rig, rig.tiles(30), rig.tiles(30));
    EXPECT_TRUE(rig.tasks->wait());
    loads.push_back(rig.loads());
  }
  EXPECT_THAT(loads, testing::ElementsAre(testing::Gt(900), testing::Lt(700), testing::Lt(150)));
}

TEST(Sequence, AWindowIsPlannedWhileTheProgramDoesOtherThings) {
  Rig rig(12);
  insert_pairs(rig, rig.tiles(30), rig.tiles(30));
  EXPECT_TRUE(rig.context.wait_idle());
  EXPECT_EQ(rig.context.counters(Place::device(0)).tasks, 900);
  EXPECT_LT(rig.loads(), 150);
  EXPECT_GT(rig.tasks->planning_time(), 0ns);
}

TEST(Sequence, DataThatFitAreNotPlanned) {
  Rig rig(60);
  insert_pairs(rig, rig.tiles(30), rig.tiles(30));
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.tasks->planning_time(), 0ns);
  EXPECT_LE(rig.simulator.now(), 901ms);
}

TEST(Sequence, APlanBeginsWithWhatIsResident) {
  Rig rig(90);
  const std::vector<Data> tiles = rig.tiles(100);
  for (int pass = 0; pass < 11; ++pass) {
    for (const Data& tile : tiles) rig.tasks->insert({read(tile)}, Rig::work);
    EXPECT_TRUE(rig.tasks->wait());
  }
  EXPECT_LE(rig.loads(), 100 + 10 * 15);
}

TEST(Sequence, ALoopKeepsItsDataEvenIfEachPassBeginsWithNoPlan) {
  Rig rig(90);
  const std::vector<Data> tiles = rig.tiles(100);
  for (int pass = 0; pass < 40; ++pass) {
    for (const Data& tile : tiles) {
      rig.tasks->insert({read(tile)}, Rig::work);
      if (&tile < &tiles[pass % 3 == 0 ? 2 : 30]) rig.context.wait_idle().check();  // The device keeps pace.
    }
    EXPECT_TRUE(rig.tasks->wait());
  }
  EXPECT_LE(rig.loads(), 0.25 * 40 * 100);
}

TEST(Sequence, LoadsHideBehindBodies) {
  Rig rig(16, {.window = 200});
  const std::vector<Data> tiles = rig.tiles(50);
  for (int task = 0; task < 1000; ++task) {
    rig.tasks->insert({update(tiles[task % 50])}, Rig::increment, {.cost = Rig::task_time});
  }
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_LE(rig.simulator.now(), 1010ms);
}

TEST(Sequence, TasksWithNoPlaceAreSharedAmongTheDevices) {
  for (const Policy policy : {Policy::lru, Policy::reorder}) {
    Rig rig(8, {.policy = policy}, 3);
    const std::vector<Data> tiles = rig.tiles(12);
    for (int task = 0; task < 600; ++task) {
      rig.tasks->insert({update(tiles[task % 12])}, Rig::increment, {.cost = Rig::task_time});
    }
    EXPECT_TRUE(rig.tasks->wait());
    EXPECT_LE(rig.simulator.now(), 210ms);
  }
}

TEST(Sequence, ATaskGoesToTheDeviceThatHasItsOutput) {
  Rig rig(8, {.policy = Policy::adaptive}, 2);
  const std::vector<Data> tiles = rig.tiles(6);
  for (const Data& tile : tiles) {
    rig.tasks->insert({update(tile)}, Rig::increment, {.place = Place::device(1)});
  }
  EXPECT_TRUE(rig.tasks->wait());
  for (const Data& tile : tiles) rig.tasks->insert({update(tile)}, Rig::increment);
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.context.counters(Place::device(1)).tasks, 12);
}

TEST(Sequence, ATaskRunsWhereItIsPlacedOrWhereItCan) {
  Rig rig(1, {}, 2);
  const std::vector<Data> tiles = rig.tiles(2);
  std::vector<std::string> ran;
  const auto says = [&](const char* which) {
    return [&ran, which](const Launch& on) {
      ran.push_back(which + std::string(on.stream().handle ? " on a device" : ""));
    };
  };
  rig.tasks->insert({update(tiles[0])}, says("body"),
                    {.place = Place::device(1), .host_body = says("host body")});
  rig.tasks->insert({update(tiles[0])}, says("body"), {.place = Context::host()});
  rig.tasks->insert({update(tiles[0])}, {}, {.host_body = says("host body")});
  rig.tasks->insert({update(tiles[0]), read(tiles[1])}, says("body"), {.host_body = says("host body")});
  rig.tasks->insert({update(tiles[0]), read(tiles[0])}, says("body"), {.place = rig.add_device(1)});
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_THAT(ran,
              testing::ElementsAre("body on a device", "body", "host body", "host body", "body on a device"));
  EXPECT_EQ(rig.context.counters(Place::device(0)).tasks, 0);
}

TEST(Sequence, ADeviceGoesOnWhileItsNextTaskWaitsForTheHost) {
  Rig rig(8);
  const std::vector<Data> tiles = rig.tiles(2);
  rig.tasks->insert({update(tiles[0])}, Rig::increment, {.place = Context::host(), .cost = 50ms});
  rig.tasks->insert({update(tiles[0])}, Rig::increment);
  for (int task = 0; task < 40; ++task) rig.tasks->insert({update(tiles[1])}, Rig::increment);
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_LE(rig.simulator.now(), 52ms);
}

TEST(Sequence, AReadWaitsOnlyForTheTasksThatMakeItsValue) {
  for (const std::size_t room : {4, 100}) {
    Rig rig(room);
    const std::vector<Data> others = rig.tiles(10);
    const Data wanted = rig.tile();
    for (int task = 0; task < 500; ++task) {
      rig.tasks->insert({update(task % 100 == 99 ? wanted : others[task % 10])}, Rig::increment);
    }
    EXPECT_EQ(rig.value_of(wanted), 5);
    EXPECT_LE(rig.simulator.now(), 15ms);
    EXPECT_EQ(rig.value_of(others[0]), 50);
  }
}

TEST(Sequence, ResultsStayOnTheirDeviceUntilTheyAreAskedFor) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(2);
  for (const Data& tile : tiles) rig.tasks->insert({update(tile)}, Rig::increment);
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.stores(), 0);
  EXPECT_EQ(rig.value_of(tiles[1]), 1);
  EXPECT_EQ(rig.stores(), 1);
}

TEST(Sequence, ADroppedTemporaryIsNeverWrittenBack) {
  for (const std::size_t window : {1, 5, 1000}) {
    Rig rig(3, {.window = window});
    Data latest = rig.tile();
    for (int task = 0; task < 100; ++task) {
      Data next = rig.context.temporary(Rig::tile_size);
      rig.tasks->insert({write(next), read(latest)}, Rig::work);
      latest = std::move(next);
    }
    latest = {};
    EXPECT_TRUE(rig.tasks->wait());
    EXPECT_EQ(rig.stores(), 0) << window;
    EXPECT_EQ(rig.context.usage(Place::device(0)).owned_bytes, 0);
  }
}

TEST(Sequence, AValueThatWillBeOverwrittenIsNotWrittenBack) {
  Rig rig(4, {.policy = Policy::hints});
  const std::vector<Data> scratch = rig.tiles(10);
  for (int task = 0; task < 200; ++task) {
    rig.tasks->insert({write(scratch[task % 10])}, Rig::work);
    rig.tasks->insert({read(scratch[task % 10])}, Rig::work);
  }
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_LE(rig.stores(), 12) << "the last values, and two from before the first plan";
}

TEST(Sequence, AFlowsCommandsHold) {
  Rig rig(2);
  const std::vector<Data> tiles = rig.tiles(2);
  rig.tasks->insert({update(tiles[0]).push_out()}, Rig::increment);
  rig.tasks->insert({read(tiles[1])}, Rig::work, {.place = Place::device(0)});
  rig.tasks->insert({read(tiles[1]).discard_after()}, [](const Launch&) {}, {.place = Context::host()});
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_EQ(rig.stores(), 1);
  EXPECT_EQ(rig.code_of(tiles[1]), Code::no_value);
}

TEST(Sequence, ItsOwnRequestsAreNotInARecordedTrace) {
  Rig rig(1);
  const Data tile = rig.tile("A");
  rig.tasks->insert({update(tile)}, Rig::increment, {.name = "only"});
  EXPECT_TRUE(rig.tasks->wait());
  EXPECT_THAT(rig.context.report(Report::trace),
              testing::MatchesRegex("data A.0 1024\ntask only us=[0-9.]+ rw:A.0\n"));
}

}  // namespace
}  // namespace sluice::graph
