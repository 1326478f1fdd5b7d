// Who may pass whom, and that a waiter which is put aside is not forgotten.
#include <random>
#include <set>

#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Fairness = Rig;

TEST_F(Fairness, APrefetchThatWaitsForTheLookaheadHoldsNoTaskBack) {
  const Place gpu = add_device(8, {}, {.lookahead = 0.5});
  sim.hold(0, Work::kernel);
  for (int task = 0; task < 2; ++task) run(gpu, {read(wrap("running"))});
  const Outcome& guess = prefetch(gpu, read(wrap("guess", 0, 3)).next_use(100));
  EXPECT_TRUE(run(gpu, {read(wrap("small"))}).launched);
  EXPECT_FALSE(guess.ended());
  resume(0, Work::kernel);
  EXPECT_TRUE(guess.ok());
}

TEST_F(Fairness, ATaskTakesTheWindowThatAPrefetchIsClearing) {
  const Place gpu = add_device(1);
  const std::vector<Data> victim = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Outcome& guess = prefetch(gpu, read(wrap("guess")).next_use(100));
  const Outcome& task = hold(gpu, {read(wrap("input"))});
  resume(0, Work::download);
  EXPECT_TRUE(task.ok());
  EXPECT_NE(guess.code(), Code::ok);
}

TEST_F(Fairness, APrefetchThatItsOwnTaskHasOvertakenLoadsNothing) {
  const Place gpu = add_device(8, {}, {.lookahead = 0.5});
  sim.hold(0, Work::kernel);
  for (int task = 0; task < 2; ++task) run(gpu, {read(wrap("running"))});
  const Outcome& guess = prefetch(gpu, read(wrap("guess", 0, 3)).next_use(2));
  run(gpu, {}, 0, 0, {.position = 2});
  resume(0, Work::kernel);
  EXPECT_EQ(guess.code(), Code::skipped);
  EXPECT_EQ(counters(gpu).loaded_bytes, 2 * block);
}

TEST_F(Fairness, APrefetchThatLosesItsWindowToAnAcquireEndsBeforeThatIsReleased) {
  const Place gpu = add_device(1);
  const std::vector<Data> victim = dirty(gpu, 1);
  sim.hold(0, Work::download);
  const Outcome& guess = prefetch(gpu, read(wrap("guess")).next_use(100));
  const Outcome& task = hold(gpu, {write(wrap("output"))});
  resume(0, Work::download);
  EXPECT_TRUE(task.ok());
  EXPECT_EQ(guess.code(), Code::skipped);
}

TEST_F(Fairness, TwoPrefetchesThatWantTheSameWindowBothEnd) {
  const Place gpu = add_device(2);
  const std::vector<Data> victims = dirty(gpu, 2);
  sim.hold(0, Work::download);
  const Outcome& first = prefetch(gpu, read(wrap("first")).next_use(20));
  const Outcome& second = prefetch(gpu, read(wrap("second")).next_use(21));
  run(gpu, {read(victims[0]).next_use(5)});
  resume(0, Work::download);
  EXPECT_TRUE(first.ended() && second.ended());
}

TEST_F(Fairness, ATenantThatStreamsWithinItsShareCannotStarveTheFirstWaiter) {
  restart({.tenants = {{.name = "waiting", .reserved = 0.25}, {.name = "streaming", .quota = 0.75}}});
  const Place gpu = add_device(8, {.compute_streams = 1});
  std::vector<Data> tiles;
  while (tiles.size() < 6) run(gpu, {read(tiles.emplace_back(wrap("tile")))}, 0, 0, {.tenant = 1});
  const std::array own = {wrap("a"), wrap("b")};
  run(gpu, {read(own[0]), read(own[1])});

  Position streamed = 0;
  const std::function<void()> stream = [&] {
    if (streamed == 500) return;
    const Position position = streamed++;
    context->submit(
        gpu, {read(tiles[position % 6]).next_use(position + 6)},
        [](const Launch& on) { Simulator::launch(on.stream(), std::chrono::milliseconds(1)); },
        [&](const Status&) { stream(); }, {.position = position, .tenant = 1});
  };
  stream();
  stream();
  while (streamed < 20) context->poll();
  Position ran_at = never;
  context->submit(gpu, {read(own[0]), read(own[1]), read(wrap("new"))},
                  [&](const Launch&) { ran_at = streamed; });
  settle();
  EXPECT_LT(ran_at, 40);
}

TEST_F(Fairness, AWaiterThatItsOwnCopyBlocksHidesNoOtherOfItsSizes) {
  const Place gpu = add_device(4);
  const std::array row = {wrap("own"), wrap("freed"), wrap("held"), wrap("freed too")};
  for (const Data& each : row) run(gpu, {read(each)});
  hold(gpu, {read(row[2])});
  Outcome& freed = hold(gpu, {read(row[1]), read(row[3])});
  for (int filler = 0; filler < 4; ++filler) run(gpu, {read(wrap("whole pool", 0, 4))});
  run(gpu, {read(row[0]), read(wrap("wide", 0, 2))});
  const Outcome& other = run(gpu, {read(wrap("narrow")), read(wrap("wide", 0, 2))});
  release(freed);
  EXPECT_TRUE(other.ok());
}

TEST_F(Fairness, ABlockedWaiterRunsOnceAnotherTenantHasLoadedItsDatum) {
  restart({.tenants = {{.name = "high", .quota = 0.5, .priority = 1},
                       {.name = "low", .quota = 0.5, .reserved = 0.25},
                       {.name = "holder", .quota = 0.5, .reserved = 0.25}}});
  const Place gpu = add_device(4);
  const std::array data = {wrap("own"), wrap("own too"), wrap("wanted")};
  run(gpu, {read(data[0]), read(data[1])});
  hold(gpu, {read(wrap("held")), read(wrap("held too"))}, {.tenant = 2});
  for (int filler = 0; filler < 4; ++filler) run(gpu, {read(wrap("filler"))}, 0, 0, {.tenant = 1});
  const Outcome& waiter = run(gpu, {read(data[2])}, 0, 0, {.tenant = 1});
  ASSERT_FALSE(waiter.ended());
  run(gpu, {read(data[2])});
  EXPECT_TRUE(waiter.ok());
}

TEST_F(Fairness, ATenantWithinItsShareDoesNotWaitForAnothersBacklog) {
  restart({.tenants = {{.name = "batch", .quota = 0.5}, {.name = "other", .quota = 0.5}}});
  const Place gpu = add_device(8, {}, {.lookahead = 0.25});
  const Data resident = wrap("resident");
  run(gpu, {read(resident)}, 0, 0, {.tenant = 1});
  sim.hold(0, Work::kernel);
  for (int task = 0; task < 50; ++task) submit(gpu, {read(wrap("backlog"))});
  ASSERT_EQ(usage(gpu).parked_requests, 48);
  EXPECT_TRUE(run(gpu, {read(resident)}, 0, 0, {.tenant = 1}).launched);
  EXPECT_TRUE(run(gpu, {read(wrap("missing"))}, 0, 0, {.tenant = 1}).launched);
  EXPECT_EQ(usage(gpu).parked_requests, 48);
}

TEST_F(Fairness, ManyBlockedWaitersAreStillServedByPriorityAndThenByArrival) {
  const Place gpu = add_device(2);
  Outcome* holder = &hold(gpu, {read(wrap("first", 0, 2))});
  std::array<std::vector<Outcome*>, 3> by_priority;
  for (int index = 0; index < 30; ++index) {
    const Data one = wrap("one", 0, index % 2 == 0 ? 2 : 1);
    const Data other = wrap("other", 0, index % 2 == 0 ? 0 : 1);
    by_priority.at(index % 3).push_back(&hold(gpu, {read(one), read(other)}, {.priority = -(index % 3)}));
  }
  for (const std::vector<Outcome*>& waiters : by_priority) {
    for (Outcome* next : waiters) {
      release(*std::exchange(holder, next));
      ASSERT_TRUE(next->ok());
    }
  }
}

// With data of one size, a request fits exactly when those that no grant holds fit the rest of the pool.
TEST_F(Fairness, NoWaiterIsLeftThatWouldFitWhateverDataTheyShare) {
  constexpr std::size_t capacity = 6;
  const Place gpu = add_device(capacity);
  std::vector<Data> data;
  while (data.size() < 16) data.push_back(wrap("d"));
  std::vector<std::pair<Outcome*, std::set<std::size_t>>> requests;
  std::mt19937 random(1);
  std::size_t most_parked = 0;
  for (int step = 0; step < 1500; ++step) {
    if (requests.size() < 40 && random() % 3 != 0) {
      const std::array chosen = {random() % 2, random() % data.size(), random() % data.size()};
      requests.emplace_back(&hold(gpu, {read(data[chosen[0]]), read(data[chosen[1]]), read(data[chosen[2]])}),
                            std::set<std::size_t>(chosen.begin(), chosen.end()));
    } else if (!requests.empty()) {
      std::swap(requests[random() % requests.size()], requests.back());
      context->cancel(requests.back().first->ticket);
      release(*requests.back().first);
      requests.pop_back();
    }
    std::set<std::size_t> held;
    for (const auto& [outcome, used] : requests) {
      if (outcome->ok()) held.insert(used.begin(), used.end());
    }
    for (auto [outcome, together] : requests) {
      together.insert(held.begin(), held.end());
      ASSERT_TRUE(outcome->ok() || together.size() > capacity) << "at step " << step;
    }
    most_parked = std::max(most_parked, usage(gpu).parked_requests);
  }
  EXPECT_GT(most_parked, 20);
}

}  // namespace
}  // namespace sluice::test
