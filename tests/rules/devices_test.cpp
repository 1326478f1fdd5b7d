#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Link = Simulator::Link;

class Devices : public Rig {
 protected:
  // The links are set after the devices exist, and before the context sees them.
  template <class SetLinks>
  std::vector<Place> add_devices(std::size_t count, std::size_t blocks, SetLinks set_links) {
    std::vector<std::unique_ptr<Backend>> backends;
    for (devices = 0; devices < count; ++devices) backends.push_back(sim.add_device());
    set_links();
    std::vector<Place> places;
    for (auto& backend : backends) {
      places.push_back(context->add_device(std::move(backend), {.capacity_bytes = blocks * block}));
    }
    return places;
  }
  std::vector<Place> add_devices(std::size_t count, std::size_t blocks) {
    return add_devices(count, blocks, [] {});
  }
};

TEST_F(Devices, ALinkIsUsedWhereThereIsOneAndTheHostWhereThereIsNot) {
  const std::vector<Place> gpu = add_devices(3, 2, [&] {
    sim.set_link(0, 2, Link::none);
    sim.set_link(1, 2, Link::none);
  });
  const std::vector<Data> data = dirty(gpu[0], 2);
  EXPECT_EQ(value_at(gpu[1], data[0]), 1);
  EXPECT_EQ(counters(gpu[1]).peer_bytes, block);
  EXPECT_EQ(counters(gpu[0]).stored_bytes, 0);
  EXPECT_EQ(value_at(gpu[2], data[1]), 2);
  EXPECT_EQ(counters(gpu[2]).peer_bytes, 0);
  EXPECT_EQ(counters(gpu[2]).loaded_bytes, block);
  EXPECT_EQ(counters(gpu[0]).stored_bytes, block);
  set(gpu[1], data[1], 5);
  EXPECT_EQ(value_at(gpu[0], data[1]), 5);
  EXPECT_EQ(counters(gpu[0]).peer_bytes, block);
}

TEST_F(Devices, ALinkThatGarblesIsTurnedOffAndSaysSo) {
  const std::vector<Place> gpu = add_devices(2, 1, [&] { sim.set_link(0, 1, Link::garbled); });
  EXPECT_THAT(context->link(gpu[0], gpu[1]).message(), HasSubstr("wrong bytes"));
  EXPECT_EQ(value_at(gpu[1], dirty(gpu[0], 1)[0]), 1);
  EXPECT_EQ(counters(gpu[1]).peer_bytes, 0);
}

TEST_F(Devices, TheCheapestSourceIsChosen) {
  const std::vector<Place> gpu = add_devices(4, 1, [&] {
    sim.set_link(0, 3, Link::slow);
    sim.set_link(2, 3, Link::slow);
  });
  const Data a = wrap("a");
  for (std::size_t index = 0; index < 3; ++index) run(gpu[index], {read(a)});
  sim.hold(3, Work::peer);
  run(gpu[3], {read(a)});
  EXPECT_EQ(usage(gpu[1]).in_use_bytes, block);
  EXPECT_EQ(usage(gpu[0]).in_use_bytes + usage(gpu[2]).in_use_bytes, 0);
}

TEST_F(Devices, DuplicateFetchesAreMerged) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = dirty(gpu[0], 1)[0];
  sim.hold(1, Work::peer);
  const Outcome& first = run(gpu[1], {read(a)});
  const Outcome& second = run(gpu[1], {read(a)});
  resume(1, Work::peer);
  EXPECT_THAT(first.saw, ElementsAre(1));
  EXPECT_THAT(second.saw, ElementsAre(1));
  EXPECT_EQ(counters(gpu[1]).peer_bytes, block);
}

TEST_F(Devices, APeerCopyIsBehindTheWriterAndAheadOfTheNext) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = wrap("a");
  sim.hold(0, Work::kernel);
  sim.hold(1, Work::peer);
  run(gpu[0], {write(a)}, 1, block);
  const Outcome& early = prefetch(gpu[1], read(a));
  EXPECT_EQ(counters(gpu[1]).peer_bytes, 0);
  resume(0, Work::kernel);
  EXPECT_EQ(counters(gpu[1]).peer_bytes, block);
  EXPECT_THAT(run(gpu[0], {write(a)}, 2, block).saw, IsEmpty());
  resume(1, Work::peer);
  EXPECT_TRUE(early.ended());
  EXPECT_EQ(value_at(gpu[1], a), 2);
}

TEST_F(Devices, AWriteDropsTheOtherDevicesCopies) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = wrap("a", 1);
  sim.hold(0, Work::kernel);
  const Outcome& old_reader = run(gpu[0], {read(a)});
  set(gpu[1], a, 2);
  const Outcome& new_reader = run(gpu[0], {read(a)});
  resume(0, Work::kernel);
  EXPECT_THAT(old_reader.saw, ElementsAre(1));
  EXPECT_THAT(new_reader.saw, ElementsAre(2));
  set(gpu[1], a, 3);
  EXPECT_EQ(usage(gpu[0]).free_bytes, block);
}

TEST_F(Devices, ASharedValueIsWrittenBackBeforeItsLastCopyGoes) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = dirty(gpu[0], 1)[0];
  run(gpu[1], {read(a)});
  submit(gpu[0], {read(wrap("b"))});
  run(gpu[1], {read(wrap("c"))});
  EXPECT_FALSE(is_on(gpu[0], a) || is_on(gpu[1], a));
  EXPECT_EQ(value_at(host, a), 1);
}

TEST_F(Devices, ASourceStaysPutUntilThePeerCopyEndsAndThatWakesItsDevice) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = wrap("a", 1);
  run(gpu[0], {read(a)});
  sim.hold(1, Work::peer);
  const Outcome& borrower = run(gpu[1], {read(a)});
  const Outcome& parked = run(gpu[0], {read(wrap("b", 2))});
  EXPECT_FALSE(parked.launched);
  resume(1, Work::peer);
  EXPECT_THAT(borrower.saw, ElementsAre(1));
  EXPECT_THAT(parked.saw, ElementsAre(2));
}

TEST_F(Devices, DataWhoseHomeIsADeviceSurviveAHostWriteAndATrim) {
  const Place gpu = add_device(1);
  char* home = buffers.emplace_back(2 * block, 1).data();  // Simulated device memory is host memory.
  const Data a = context->wrap_device(gpu, home, 2 * block, "a");
  EXPECT_EQ(value_at(gpu, a), 1) << "it lies outside the capacity";
  EXPECT_THAT(run(host, {update(a)}, 2, 2 * block).saw, ElementsAre(1));
  EXPECT_TRUE(context->release_all_memory_blocking());
  EXPECT_EQ(value_at(gpu, a), 2);
  set(host, a, 3);
  EXPECT_TRUE(retire(a, Retire::keep).ok());
  EXPECT_THAT(buffers[0], testing::Each(3));
}

TEST_F(Devices, AFailedFetchIsTriedAgainAndAtLastByAnotherWay) {
  const std::vector<Place> gpu = add_devices(2, 2);
  sim.fail(0, Fault::upload, 2);
  EXPECT_EQ(value_at(gpu[0], wrap("a", 4)), 4);
  sim.fail(1, Fault::peer, always);
  EXPECT_EQ(value_at(gpu[1], dirty(gpu[0], 1)[0]), 1);
  EXPECT_EQ(counters(gpu[1]).loaded_bytes, block);
}

TEST_F(Devices, AnUploadThatKeepsFailingFailsOnlyItsRequest) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 4);
  sim.fail(0, Fault::upload, always);
  EXPECT_EQ(run(gpu, {update(a)}).code(), Code::transfer_failed);
  EXPECT_EQ(counters(gpu).failed_copies, 3);
  sim.fail(0, Fault::upload, 0);
  EXPECT_EQ(value_at(gpu, a), 4);
}

TEST_F(Devices, ATaskIsNotFailedForTheAttemptsOfOneThatHasGone) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 4);
  sim.fail(0, Fault::upload, 3);
  const Outcome& first = submit(gpu, {read(a)});
  ASSERT_EQ(counters(gpu).failed_copies, 2);  // The last attempt is on the stager.
  context->cancel(first.ticket);
  EXPECT_EQ(value_at(gpu, a), 4);
  EXPECT_EQ(counters(gpu).failed_copies, 3);
}

TEST_F(Devices, WithNoStagingBufferCopiesStillArrive) {
  const Place gpu = add_device(1, {.pinnable_bytes = 0});
  sim.fail(0, Fault::staging, always);
  EXPECT_EQ(value_at(gpu, wrap("a", 4)), 4);
}

TEST_F(Devices, ALostDeviceFailsItsRequestsHandsOverAndSaysWhatWasLost) {
  const std::vector<Place> gpu = add_devices(2, 3);
  const std::vector<Data> data = dirty(gpu[0], 2);
  run(gpu[1], {read(data[0])});
  const Data intact = wrap("intact", 7);
  const Data big = wrap("big", 8, 3);
  sim.hold(0, Work::kernel);
  sim.hold(0, Work::download);
  const Outcome& running = run(gpu[0], {read(intact)});
  const Outcome& parked = run(gpu[0], {update(big)});
  sim.lose(0);
  settle();

  EXPECT_EQ(running.code(), Code::device_lost);
  EXPECT_EQ(parked.code(), Code::device_lost);
  EXPECT_EQ(run(gpu[0], {}).code(), Code::device_lost);
  EXPECT_EQ(context->health(gpu[0]).code(), Code::device_lost);
  EXPECT_THAT(context->lost_data(), ElementsAre("dirty1"));
  EXPECT_EQ(run(host, {read(data[1])}).code(), Code::data_lost);
  EXPECT_EQ(usage(gpu[1]).owned_bytes, block);
  EXPECT_EQ(value_at(gpu[1], big), 8) << "a task that never ran can run elsewhere";
  EXPECT_EQ(value_at(host, data[0]), 1);
  EXPECT_EQ(value_at(host, intact), 7);
}

TEST_F(Devices, ASourceThatDiesDuringAPeerCopyGivesAnErrorAndNotGarbage) {
  const std::vector<Place> gpu = add_devices(2, 1);
  const Data a = dirty(gpu[0], 1)[0];
  sim.hold(1, Work::peer);
  const Outcome& reader = run(gpu[1], {read(a)});
  sim.lose(0);
  resume(1, Work::peer);
  EXPECT_EQ(reader.code(), Code::data_lost);
  EXPECT_TRUE(context->health(gpu[1]));
}

TEST(Placement, OutgoingPushesOutForAnySuccessorThatNeedsTheHost) {
  const auto push = [](const std::vector<Successor>& successors, Network network = {}) {
    return needs_push_out(successors, network);
  };
  EXPECT_FALSE(push({}));
  EXPECT_FALSE(push({{}, {}}));
  EXPECT_TRUE(push({{}, {.has_device_body = false}, {}}));
  EXPECT_TRUE(push({{.linked = false}}));
  EXPECT_TRUE(push({{.remote = true}}));
  EXPECT_FALSE(push({{.has_device_body = false, .remote = true}}, {.reads_device_memory = true}));
  EXPECT_TRUE(push({{.remote = true}, {.has_device_body = false}}, {.reads_device_memory = true}));
}

TEST(Placement, IncomingGoesToADeviceOnlyIfNobodyNeedsTheHost) {
  constexpr Place gpu = Place::device(1);
  const auto where = [](const std::vector<Consumer>& consumers, Message message = {}, bool direct = true) {
    return receiving_place(consumers, {.writes_device_memory = direct}, message);
  };
  EXPECT_EQ(where({{}, {.place = gpu}, {.place = Place::device(0)}}), gpu);
  EXPECT_TRUE(where({}).is_host());
  EXPECT_TRUE(where({{}}).is_host());
  EXPECT_TRUE(where({{.place = gpu}}, {}, false).is_host());
  EXPECT_TRUE(where({{.place = gpu}}, {.packed = true}).is_host());
  EXPECT_TRUE(where({{.place = gpu}, {.has_device_body = false}}).is_host());
  EXPECT_TRUE(where({{.has_device_body = false}, {.place = gpu}}).is_host())
      << "no later consumer overrides the binding";
}

}  // namespace
}  // namespace sluice::test
