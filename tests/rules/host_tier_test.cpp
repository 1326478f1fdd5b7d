// The host as a cache of mirrors, with no disk below it.
#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class HostTier : public Rig {
 protected:
  void limit_host(std::size_t blocks) { restart({.mirror_budget_bytes = blocks * block}); }
  HostUsage tiers() { return context->host_usage(); }

  static constexpr std::size_t slab_blocks = 2 * MiB / block;
};

TEST_F(HostTier, AStaleMirrorIsTakenBack) {
  limit_host(3);
  const Place gpu = add_device(8);
  const std::vector<Data> data = temporaries(gpu, 10);
  for (int task = 0; task < 30; ++task) {
    const Outcome& outcome = run(gpu, {update(data[task % 10])}, task % 10 + 11, block);
    ASSERT_THAT(outcome.saw, ElementsAre(task % 10 + (task < 10 ? 1 : 11))) << outcome.message();
  }
  EXPECT_EQ(tiers().peak_mirror_bytes, 3 * block);
  EXPECT_EQ(tiers().mirror_bytes, 2 * block);
}

TEST_F(HostTier, AMirrorWhoseValueIsOnADeviceIsTakenBackAndTheDeviceThenOwnsIt) {
  limit_host(1);
  const Place gpu = add_device(1);
  const Data first = temporaries(host, 1)[0];
  EXPECT_EQ(value_at(gpu, first), 1);
  const Data second = context->temporary(block);
  set(host, second, 2);
  EXPECT_EQ(tiers().evictions, 1);
  EXPECT_EQ(usage(gpu).owned_bytes, block);
  ASSERT_TRUE(context->discard(second));
  EXPECT_EQ(value_at(host, first), 1);
}

TEST_F(HostTier, ADeviceKeepsEvenADeadCopyIfNothingElseCanAndDoesNotSendItStraightBack) {
  limit_host(1);
  const Place gpu = add_device(2);
  const std::vector<Data> data = {context->temporary(block), context->temporary(block)};
  for (const Data& each : data) run(gpu, {write(each).next_use(never)}, 7, block);
  for (const Data& each : data) EXPECT_EQ(value_at(host, each), 7);
  EXPECT_LE(counters(gpu).write_backs, 4);
}

TEST_F(HostTier, TheOnlyCopyIsNeverTakenBackAndTheErrorNamesTheTierTheBytesAndTheSetting) {
  limit_host(2);
  const std::vector<Data> data = temporaries(host, 2);
  const Outcome& refused = run(host, {write(context->temporary(block, "third"))});
  ASSERT_EQ(refused.code(), Code::out_of_host_memory);
  EXPECT_THAT(refused.message(),
              AllOf(HasSubstr("host memory"), HasSubstr("'third'"), HasSubstr("256 more bytes"),
                    HasSubstr("mirror_budget_bytes: 512 of 512"), HasSubstr("spill_folder")));
  EXPECT_EQ(value_at(host, data[0]), 1);
  EXPECT_EQ(value_at(host, data[1]), 2);
}

TEST_F(HostTier, ARequestParksWhileATransferIsInItsWay) {
  limit_host(1);
  const Place gpu = add_device(1);
  const Data first = temporaries(host, 1)[0];
  sim.hold(0, Work::upload);
  const Outcome& reader = run(gpu, {read(first)});
  const Outcome& parked = run(host, {write(context->temporary(block))});
  EXPECT_FALSE(parked.ended());
  EXPECT_EQ(tiers().parked_requests, 1);
  EXPECT_FALSE(context->stall_report());
  resume(0, Work::upload);
  EXPECT_TRUE(parked.ok());
  EXPECT_THAT(reader.saw, ElementsAre(1));
  EXPECT_EQ(tiers().parks, 1);
}

TEST_F(HostTier, ARequestParksBehindAGrantThatWillFreeItsRoomAndSaysWhose) {
  limit_host(2);
  const Data first = temporaries(host, 1)[0];
  Outcome& holder = hold(host, {read(first).discard_after()}, {.name = "holder"});
  const Data large = context->temporary(2 * block);
  const Outcome& parked = run(host, {write(large)}, 0, 0, {.name = "parked"});
  EXPECT_TRUE(run(host, {write(context->temporary(block))}).ok()) << "a smaller one passes";
  EXPECT_THAT(context->stall_report().value().what(),
              AllOf(HasSubstr("'parked' is stalled on the host"), HasSubstr("'holder'")));
  const Data late = context->temporary(2 * block);
  EXPECT_THAT(context->acquire_blocking(host, {write(late)}, {}, std::chrono::seconds(0)).status().message(),
              HasSubstr("timed out waiting for room on the host"));
  release(holder);
  EXPECT_TRUE(parked.ok());
}

TEST_F(HostTier, OneThatIsKeptWaitingOnlyByNamedGrantsBacksOff) {
  limit_host(2);
  const std::vector<Data> data = temporaries(host, 2);
  Outcome& first = hold(host, {read(data[0]).discard_after()});
  Outcome& second = hold(host, {read(data[1]).discard_after()});
  const auto take_more = [&](const Outcome& holder) -> Outcome& {
    const Grant* named = &holder.grant;
    return hold(host, {write(context->temporary(block))}, {.holding = {&named, 1}});
  };
  const Outcome& earlier = take_more(first);
  EXPECT_FALSE(earlier.ended());
  const Outcome& later = take_more(second);
  EXPECT_TRUE(earlier.code() == Code::back_off || later.code() == Code::back_off);
  release(first);
  release(second);
  EXPECT_TRUE(earlier.ended() && later.ended());
}

TEST_F(HostTier, TheBudgetCountsTheDatasOwnBytesWhateverTheirPaddingAndOrder) {
  restart({.mirror_budget_bytes = 1000});
  std::vector<Data> data;
  for (int index = 0; index < 10; ++index) set(host, data.emplace_back(context->temporary(100)), index);
  for (int index = 0; index < 10; index += 2) data[index] = {};
  const Data large = context->temporary(500);
  set(host, large, 77);
  EXPECT_EQ(run(host, {write(context->temporary(1))}).code(), Code::out_of_host_memory);
  for (int index = 1; index < 10; index += 2) EXPECT_EQ(value_at(host, data[index]), index);
  EXPECT_EQ(tiers().peak_mirror_bytes, 1000);
}

TEST_F(HostTier, AWriterHoldsNoRoomWhileItWaitsForAPushOutThatNeedsSome) {
  limit_host(1);
  const Place gpu = add_device(2);
  const Data first = context->temporary(block);
  const Data second = context->temporary(block);
  const Outcome& pusher = submit(gpu, {write(first).push_out(), write(second).push_out()});
  const Outcome& writer = run(host, {write(second)});
  EXPECT_TRUE(pusher.ok()) << pusher.message();
  EXPECT_TRUE(writer.ok()) << writer.message();
}

TEST_F(HostTier, APrefetchThatAWriterOvertakesLetsGoOfItsRoom) {
  limit_host(1);
  const Place gpu = add_device(1);
  for (const Place writers : {gpu, host}) {
    const Data data = temporaries(gpu, 1)[0];
    sim.hold(0, Work::download);
    const Outcome& fetched = prefetch(host, read(data));
    Outcome& writer = hold(writers, {write(data)});
    resume(0, Work::download);
    EXPECT_TRUE(fetched.ended());
    release(writer);
  }
}

TEST_F(HostTier, ADeviceEvictsSomethingElseWhileAGrantKeepsTheMirrorOfItsBestVictim) {
  limit_host(1);
  const Place gpu = add_device(2);
  const Data held = temporaries(host, 1)[0];
  Outcome& holder = hold(host, {read(held).discard_after()});
  const Data oldest = temporaries(gpu, 1)[0];
  run(gpu, {read(wrap("clean"))});
  const Data other = wrap("other", 4);
  EXPECT_EQ(value_at(gpu, other), 4);
  const Outcome& whole = run(gpu, {read(wrap("whole", 5, 2))});
  const Outcome& shrunk = resize(gpu, 0);
  EXPECT_FALSE(whole.ended() || shrunk.ended());
  EXPECT_THAT(context->stall_report().value().what(), HasSubstr("on the host"));
  context->cancel(shrunk.ticket);
  release(holder);
  EXPECT_THAT(whole.saw, ElementsAre(5));
  EXPECT_EQ(value_at(host, oldest), 1);
}

TEST_F(HostTier, NobodyIsRefusedWhileMoreLettersAreUnreadThanOneVisitTakes) {
  constexpr int count = 300;
  limit_host(count);
  const std::vector<Data> data = temporaries(host, count);
  const Data whole = context->temporary(count * block);
  ASSERT_EQ(run(host, {write(whole)}).code(), Code::out_of_host_memory);
  std::vector<Flow> flows;
  for (const Data& each : data) flows.push_back(read(each).discard_after());
  Outcome& holder = hold(host, flows);
  const Outcome& parked = run(host, {write(whole)});
  release(holder);
  EXPECT_TRUE(parked.ok()) << parked.message();
}

TEST_F(HostTier, AGrantIsOnlyNamedWhileTheRequestThatNamedItWaits) {
  limit_host(1);
  const Place gpu = add_device(1);
  const Data held = temporaries(host, 1)[0];
  Outcome& holder = hold(host, {read(held).discard_after()});
  const Grant* named = &holder.grant;
  const Data dirty = context->temporary(block);
  ASSERT_TRUE(run(gpu, {write(dirty)}, 0, 0, {.holding = {&named, 1}}).ok());
  const Outcome& parked = run(gpu, {read(wrap("other"))});
  EXPECT_FALSE(parked.ended());
  release(holder);
  EXPECT_TRUE(parked.ok());
}

TEST_F(HostTier, AWaiterThatLacksLittleIsNotHiddenByManySmallerOnesThatLackMore) {
  limit_host(10);
  const Data large = temporaries(host, 1, 8)[0];
  const Data small = temporaries(host, 1, 2)[0];
  hold(host, {read(large).discard_after()});
  Outcome& holder = hold(host, {read(small).discard_after()});
  for (int count = 0; count < 40; ++count) run(host, {write(context->temporary(3 * block))});
  const Outcome& sharing = run(host, {read(large), write(context->temporary(block))});
  EXPECT_FALSE(sharing.ended());
  release(holder);
  EXPECT_TRUE(sharing.ok());
}

// Reaches only what it has pinned.
class Pinning final : public Forwarder {
 public:
  using Forwarder::Forwarder;

  bool reaches(const void* host, std::size_t size_bytes) override {
    return inner().reaches(host, size_bytes);
  }
  Status pin(const void* host, std::size_t size_bytes) override {
    ++pins;
    placed_first &= std::exchange(placed_, nullptr) == host;
    return inner().pin(host, size_bytes);
  }
  void unpin(const void* host) override { inner().unpin(host); }
  void place_near(void* host, std::size_t /*size_bytes*/) override { placed_ = host; }

  int pins = 0;
  bool placed_first = true;

 private:
  const void* placed_ = nullptr;
};

TEST_F(HostTier, SlabsArePlacedPinnedOnceAndReusedByMirrorsOfAnySize) {
  auto backend = std::make_unique<Pinning>(sim.add_device({.pinnable_bytes = GiB}));
  const Pinning& card = *backend;
  const Place gpu = context->add_device(std::move(backend), {.capacity_bytes = MiB});
  const auto round = [&] {
    for (const std::size_t blocks : {slab_blocks / 2, slab_blocks / 3, slab_blocks / 7}) {
      temporaries(gpu, 8, blocks);
    }
  };
  round();
  const int pins = card.pins;
  const HostUsage warm = tiers();
  const std::uint64_t staged_bytes = counters(gpu).staged_bytes;
  round();
  EXPECT_GT(pins, 0);
  EXPECT_EQ(card.pins, pins);
  EXPECT_TRUE(card.placed_first);
  EXPECT_EQ(tiers().mapped_bytes, warm.mapped_bytes);
  EXPECT_EQ(counters(gpu).staged_bytes, staged_bytes);
}

TEST_F(HostTier, SlabsThatNoMirrorIsInAreGivenBack) {
  const Place gpu = add_device(slab_blocks, {.pinnable_bytes = GiB});
  std::vector<Data> data = temporaries(gpu, 5, slab_blocks);
  ASSERT_EQ(tiers().pinned_bytes, 8 * MiB);
  const Data survivor = data[1];
  data.clear();
  ASSERT_TRUE(context->release_memory_blocking(host));
  EXPECT_EQ(tiers().pinned_bytes, 2 * MiB);
  EXPECT_EQ(value_at(gpu, survivor), 2);
  ASSERT_TRUE(context->discard(survivor));
  ASSERT_TRUE(context->release_all_memory_blocking());
  EXPECT_EQ(tiers().pinned_bytes + tiers().mapped_bytes, 0);
  EXPECT_EQ(value_at(host, temporaries(gpu, 2, slab_blocks)[0]), 1);
}

TEST_F(HostTier, AGrantThatOutlivesItsContextKeepsItsBytes) {
  const Data data = temporaries(host, 1)[0];
  const char* bytes = hold(host, {read(data)}).grant.data<char>(0);
  context.reset();
  EXPECT_EQ(*bytes, 1);
}

}  // namespace
}  // namespace sluice::test
