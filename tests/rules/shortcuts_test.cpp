// A task that finds nobody waiting skips the search for room, which must make no difference. With a tenant,
// even one that has the whole pool, nothing is skipped. The tasks are planned, since a tenant also turns off
// guessing and clearing ahead.
#include <random>

#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

// Its work ends before the call that queues it returns.
class Synchronous final : public Forwarder {
 public:
  Synchronous(std::unique_ptr<Backend> inner, Simulator& simulator)
      : Forwarder(std::move(inner)), simulator_(simulator) {}

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    const Result<Event> queued = Forwarder::copy(route, transfers, source);
    return queued ? record_all() : queued;
  }
  Result<Event> record(Stream /*stream*/) override { return record_all(); }
  Result<Event> record_all() override {
    while (simulator_.step()) {
    }
    return Event::none;
  }

 private:
  Simulator& simulator_;
};

class Shortcuts : public Rig, public testing::WithParamInterface<bool> {
 protected:
  Place add(std::size_t blocks) {
    if (!GetParam()) return add_device(blocks);
    ++devices;
    return context->add_device(std::make_unique<Synchronous>(sim.add_device(), sim),
                               {.capacity_bytes = blocks * block});
  }

  // Everything that a random program sees.
  std::vector<std::uint64_t> observe(std::vector<Tenant> tenants) {
    restart({.tenants = std::move(tenants)});
    const Place gpu = add(6);
    std::vector<Data> data;
    for (int index = 0; index < 12; ++index) data.push_back(wrap("d", index, index < 10 ? 1 : 2));
    std::mt19937 random(1);
    std::vector<std::uint64_t> seen;
    for (int task = 0; task < 400; ++task) {
      const auto any = [&] { return data[random() % data.size()]; };
      const std::array chosen = {any(), any(), any()};
      const Flow first = task % 5 == 0 ? read(chosen[0]).next_use(task + random() % 9) : read(chosen[0]);
      const Outcome& outcome = run(gpu, {first, read(chosen[1]), update(chosen[2])}, task % 100,
                                   chosen[2].size_bytes(), {.planned = true});
      EXPECT_TRUE(outcome.ok()) << outcome.message();
      const Counters now = counters(gpu);
      seen.insert(seen.end(), outcome.saw.begin(), outcome.saw.end());
      seen.insert(seen.end(),
                  {now.hits, now.evictions, now.loaded_bytes, now.stored_bytes, usage(gpu).owned_bytes});
    }
    EXPECT_GT(counters(gpu).evictions, 400);
    return seen;
  }
};

TEST_P(Shortcuts, ValuesVictimsAndCountersAreThoseOfTheSearch) {
  EXPECT_EQ(observe({}), observe({{.name = "all"}}));
}

TEST_P(Shortcuts, AnUploadThatFailsAfterASwapIsTriedAgain) {
  const Place gpu = add(1);
  const Data old = wrap("old", 1);
  EXPECT_EQ(value_at(gpu, old), 1);
  sim.fail(0, Fault::upload);
  EXPECT_EQ(value_at(gpu, wrap("new", 2)), 2);
  EXPECT_EQ(counters(gpu).evictions, 1);
  EXPECT_EQ(counters(gpu).failed_copies, 1);
}

TEST_P(Shortcuts, AWaiterThatNeedsAnUploadIsStillGrantedBeforeALessUrgentOneThatNeedsNone) {
  const Place gpu = add(2);
  Outcome& holder = hold(gpu, {read(wrap("filler", 0, 2))});
  std::vector<int> order;
  context->submit(gpu, {write(wrap("output"))}, [&](const Launch&) { order.push_back(0); });
  context->submit(gpu, {read(wrap("input"))}, [&](const Launch&) { order.push_back(1); }, {},
                  {.priority = 1});
  release(holder);
  EXPECT_THAT(order, ElementsAre(1, 0));
}

INSTANTIATE_TEST_SUITE_P(Copies, Shortcuts, testing::Bool(),
                         [](const auto& each) { return each.param ? "EndAtOnce" : "TakeTime"; });

}  // namespace
}  // namespace sluice::test
