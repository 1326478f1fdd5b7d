// Updates that run one at a time, in any order.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Commuting = Rig;

TEST_F(Commuting, UpdatesWaitForEachOtherWithNoRoomAndNoConflict) {
  const Place gpu = add_device(4);
  const Data a = wrap("a", 1);
  Outcome& first = hold(host, {commute(a)});
  const Outcome& second = run(gpu, {commute(a)}, 3, block);
  EXPECT_FALSE(second.ended());
  EXPECT_EQ(usage(gpu).free_bytes, 4 * block);
  *first.grant.data<char>(0) = 2;
  release(first);
  EXPECT_THAT(second.saw, ElementsAre(2));
  EXPECT_EQ(value_at(host, a), 3);
}

TEST_F(Commuting, AnyOtherAccessConflictsWithThemEitherWay) {
  const Data a = wrap("a");
  for (const Flow other : {read(a), write(a), update(a), commute(a).discard_after()}) {
    Outcome& commuter = hold(host, {commute(a)});
    EXPECT_EQ(run(host, {other}).code(), Code::conflict);
    release(commuter);
  }
  Outcome& both = hold(host, {commute(a), read(a)});
  EXPECT_EQ(run(host, {commute(a)}).code(), Code::conflict);
  release(both);
  hold(host, {read(a)});
  EXPECT_EQ(run(host, {commute(a)}).code(), Code::conflict);
}

TEST_F(Commuting, TheTurnStaysWhereTheValueIsButNotForEver) {
  const std::array gpus = {add_device(2), add_device(2)};
  const Data a = wrap("a");
  Outcome& first = hold(gpus[0], {commute(a)});
  std::vector<std::uint32_t> order;
  for (std::uint32_t index = 1; index <= 80; ++index) {
    context->submit(gpus[index % 2], {commute(a)},
                    [&order, index](const Launch&) { order.push_back(index); });
  }
  release(first);
  ASSERT_EQ(order.size(), 80);
  EXPECT_EQ(order.front(), 2);
  EXPECT_LE(std::ranges::find(order, 1) - order.begin(), 16);
  EXPECT_LE(counters(gpus[0]).peer_bytes + counters(gpus[1]).peer_bytes, 8 * block);
}

TEST_F(Commuting, PrioritiesAndPositionsComeBeforeMemory) {
  const Place gpu = add_device(2);
  const Data a = wrap("a");
  Outcome& first = hold(gpu, {commute(a)});
  std::string order;
  const auto noting = [&](char name) { return [&order, name](const Launch&) { order += name; }; };
  context->submit(host, {commute(a)}, noting('b'), {}, {.position = 0});
  context->submit(gpu, {commute(a)}, noting('c'));
  context->submit(gpu, {commute(a)}, noting('a'), {}, {.priority = 1});
  release(first);
  EXPECT_EQ(order, "abc");
}

TEST_F(Commuting, ATaskThatWaitsForOneTurnKeepsNoOther) {
  const Data a = wrap("a");
  const Data b = wrap("b");
  for (const auto& [taken, free] : {std::pair(a, b), std::pair(b, a)}) {
    Outcome& holder = hold(host, {commute(taken)});
    const Outcome& both = run(host, {commute(a), commute(b)});
    EXPECT_TRUE(run(host, {commute(free)}).ok());
    EXPECT_FALSE(both.ended());
    release(holder);
    EXPECT_TRUE(both.ok());
  }
}

TEST_F(Commuting, OneThatWantsTwoTurnsIsNotStarvedByOthersThatTakeThemInTurn) {
  const std::array data = {wrap("a"), wrap("b")};
  std::array<Outcome*, 2> holders = {&hold(host, {commute(data[0])}), &hold(host, {commute(data[1])})};
  const Outcome& both = run(host, {commute(data[0]), commute(data[1])});
  for (std::size_t round = 0; round < 60 && !both.ended(); ++round) {
    Outcome& next = hold(host, {commute(data[round % 2])});
    release(*std::exchange(holders[round % 2], &next));
  }
  EXPECT_TRUE(both.ok());
}

TEST_F(Commuting, AWaiterCanBeWithdrawnOrTimeOut) {
  const Data a = wrap("a", 5);
  Outcome& holder = hold(host, {commute(a)});
  const Outcome& cancelled = run(host, {commute(a)});
  const Outcome& patient = run(host, {commute(a)});
  EXPECT_EQ(context->host_usage().parked_requests, 2);
  context->cancel(cancelled.ticket);
  EXPECT_EQ(cancelled.code(), Code::cancelled);
  EXPECT_THAT(context->acquire_blocking(host, {commute(a)}, {}, Timeout(0)).status().message(),
              HasSubstr("'a' was kept too long by other commuting updates"));
  release(holder);
  EXPECT_THAT(patient.saw, ElementsAre(5));
  EXPECT_EQ(context->host_usage().parked_requests, 0);
}

TEST_F(Commuting, ACallerThatKeepsGrantsBacksOffRatherThanWait) {
  const Data a = wrap("a");
  const Data b = wrap("b");
  const std::array<const Grant*, 1> holding = {&hold(host, {commute(a)}).grant};
  Outcome& other = hold(host, {commute(b)});
  EXPECT_EQ(run(host, {commute(b)}, 0, 0, {.holding = holding}).code(), Code::back_off);
  release(other);
  EXPECT_TRUE(run(host, {commute(b)}, 0, 0, {.holding = holding}).ok());
}

TEST_F(Commuting, AFlushComesAfterAllThatAreOpenAndAPushOutBeforeTheNext) {
  const Place gpu = add_device(2);
  const Data a = wrap("a");
  Outcome& holder = hold(gpu, {commute(a)});
  const Outcome& pushing = run(gpu, {commute(a).push_out()}, 2, block);
  const Outcome& last = run(gpu, {commute(a)}, 3, block);
  const Outcome& flushed = flush(a);
  sim.hold(0, Work::download);
  release(holder);
  EXPECT_TRUE(pushing.launched);
  EXPECT_FALSE(last.launched);
  resume(0, Work::download);
  EXPECT_TRUE(pushing.ok() && flushed.ok());
  EXPECT_EQ(buffers[0][0], 3);
}

TEST_F(Commuting, AFailurePoisonsThoseThatWaitAndOnlyWhatTheyWrite) {
  const Data a = wrap("a");
  const Data input = wrap("input", 4);
  const Data output = wrap("output");
  Outcome& holder = hold(host, {commute(a)});
  const Outcome& waiter = run(host, {read(input), commute(a), write(output)});
  holder.grant.fail();
  settle();
  EXPECT_EQ(waiter.code(), Code::poisoned);
  EXPECT_EQ(run(host, {read(output)}).code(), Code::poisoned);
  EXPECT_EQ(value_at(host, input), 4);
}

TEST_F(Commuting, OneThatCannotRunPoisonsTheValueOnceTheOthersHaveLeft) {
  const Data a = wrap("a");
  const Data ruined = wrap("ruined");
  context->poison(ruined).check();
  Outcome& holder = hold(host, {commute(a)});
  EXPECT_EQ(run(host, {commute(a), read(ruined)}).code(), Code::poisoned);
  release(holder);
  EXPECT_EQ(run(host, {read(a)}).code(), Code::poisoned);
}

TEST_F(Commuting, TheDestructorCancelsThoseThatWait) {
  const Place gpu = add_device(2);
  const Data a = wrap("a");
  hold(host, {commute(a)});
  const Outcome& waiter = run(gpu, {commute(a)});
  context.reset();
  EXPECT_EQ(waiter.code(), Code::cancelled);
}

}  // namespace
}  // namespace sluice::test
