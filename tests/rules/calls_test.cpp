// How few calls a device's back end gets, and what happens when it refuses a stream.
#include <latch>

#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

// Its calls are dear for copies of one block.
struct Counting : Forwarder {
  using Forwarder::Forwarder;

  [[nodiscard]] BackendInfo info() const override {
    BackendInfo info = Forwarder::info();
    info.small_copy_bytes = block;
    info.failures_are_sticky = is_sticky;
    return info;
  }
  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    (route == Route::upload ? uploads : downloads).push_back(transfers.size());
    return Forwarder::copy(route, transfers, source);
  }
  Result<bool> query(Event event) override {
    ++queries;
    if (dies_with_task && event == last_recorded) return Error(Code::device_lost, "it fell off the bus");
    return Forwarder::query(event);
  }
  Result<Event> record(Stream stream) override {
    if (stream == unfit) return Error(refusal, "its stream is unfit");
    Result<Event> event = Forwarder::record(stream);
    if (event) last_recorded = *event;
    return event;
  }
  void recycle(Event event) override { recycled.push_back(event); }

  std::vector<std::size_t> uploads;  // The copies in each call.
  std::vector<std::size_t> downloads;
  std::size_t queries = 0;
  std::optional<Stream> unfit;
  Code refusal = Code::invalid_argument;
  bool is_sticky = true;
  bool dies_with_task = false;
  Event last_recorded = Event::none;
  std::vector<Event> recycled;
};

class Calls : public Rig {
 protected:
  void add_counting_device(std::size_t blocks, bool is_sticky = true) {
    ++devices;
    auto counting = std::make_unique<Counting>(sim.add_device());
    counting->is_sticky = is_sticky;
    device = context->add_device(std::move(counting), {.capacity_bytes = blocks * block, .lookahead = 1});
    backend = static_cast<Counting*>(&context->backend(device));
  }

  // Tasks that read the values 1, 2, 3..., parked behind a grant that fills the device.
  std::vector<Outcome*> park_readers(Outcome*& holder, const std::vector<std::size_t>& blocks) {
    holder = &hold(device, {write(wrap("filler", 0, usage(device).capacity_bytes / block)).discard_after()});
    std::vector<Outcome*> readers;
    for (const std::size_t each : blocks) {
      readers.push_back(&submit(device, {read(wrap("input", static_cast<int>(readers.size()) + 1, each))}));
    }
    return readers;
  }

  static void expect_own_values(const std::vector<Outcome*>& readers) {
    for (std::size_t index = 0; index < readers.size(); ++index) {
      EXPECT_TRUE(readers[index]->ok()) << readers[index]->message();
      EXPECT_THAT(readers[index]->saw, ElementsAre(index + 1));
    }
  }

  Place device;
  Counting* backend = nullptr;
};

TEST_F(Calls, TheSmallUploadsOfTasksThatWakeTogetherShareACall) {
  add_counting_device(100);
  Outcome* holder = nullptr;
  const std::vector<Outcome*> readers = park_readers(holder, std::vector<std::size_t>(100, 1));
  release(*holder);
  EXPECT_THAT(backend->uploads, ElementsAre(64, 36));
  expect_own_values(readers);
}

TEST_F(Calls, SmallUploadsDoNotWaitForALargeOne) {
  add_counting_device(8);
  Outcome* holder = nullptr;
  const std::vector<Outcome*> readers = park_readers(holder, {1, 1, 4, 1, 1});
  release(*holder);
  EXPECT_THAT(backend->uploads, ElementsAre(2, 1, 2));
  expect_own_values(readers);
}

TEST_F(Calls, ASharedUploadThatFailsIsTriedAgainForEveryTask) {
  add_counting_device(3);
  Outcome* holder = nullptr;
  const std::vector<Outcome*> readers = park_readers(holder, {1, 1, 1});
  sim.fail(0, Fault::upload);
  release(*holder);
  EXPECT_THAT(backend->uploads, ElementsAre(3, 3));
  expect_own_values(readers);
}

TEST_F(Calls, ASecondReaderWaitsForTheSharedUploadOfTheFirst) {
  add_counting_device(2);
  Outcome* holder = nullptr;
  park_readers(holder, {});
  const Data input = wrap("input", 5);
  const Outcome& first = submit(device, {read(input)});
  const Outcome& second = submit(device, {read(input)});
  sim.hold(0, Work::upload);
  release(*holder);
  EXPECT_THAT(second.saw, IsEmpty());
  resume(0, Work::upload);
  EXPECT_THAT(first.saw, ElementsAre(5));
  EXPECT_THAT(second.saw, ElementsAre(5));
}

TEST_F(Calls, TheSmallWriteBacksOfTasksThatWakeTogetherShareACall) {
  add_counting_device(4);
  const std::vector<Data> victims = dirty(device, 4);
  Outcome& holder = hold(device, {read(victims[0]), read(victims[1]), read(victims[2]), read(victims[3])});
  for (int task = 0; task < 4; ++task) submit(device, {read(wrap("input"))});
  release(holder);
  EXPECT_THAT(backend->downloads, ElementsAre(4));
}

TEST_F(Calls, ABacklogOfEndedTasksTakesFewQueries) {
  add_counting_device(1);
  const Data datum = wrap("datum");
  for (int task = 0; task < 200; ++task) submit(device, {write(datum)}, task, 1);
  while (sim.step()) {
  }
  EXPECT_TRUE(context->wait_idle());
  EXPECT_LE(backend->queries, 12);
}

TEST_F(Calls, AnUploadIsNotAskedAboutWhileItsBodyIsBeingQueued) {
  add_counting_device(1);
  const Data input = wrap("input");
  context->submit(device, {read(input)}, [&](const Launch& on) {
    while (sim.step()) {
    }
    context->poll();
    Simulator::launch(on.stream(), std::chrono::microseconds(1), [] {});
  });
  EXPECT_EQ(backend->queries, 0);
  while (sim.step()) {
  }
  EXPECT_TRUE(context->wait_idle());
  EXPECT_EQ(backend->queries, 1);
}

TEST_F(Calls, PollingEndsAlthoughABodyIsStillWithTheExecutor) {
  add_counting_device(1);
  Callback<void()> body;
  const Executor keep = [&](Callback<void()> job) { body = std::move(job); };
  context->submit(device, {read(wrap("input"))}, [](const Launch&) {}, {}, {.executor = &keep});
  int polls = 0;
  while (context->poll() && polls < 1000) ++polls;
  EXPECT_LT(polls, 1000);
  body();
}

TEST_F(Calls, APrefetchDoesNotWaitForTheBodyThatSharesItsUpload) {
  add_counting_device(1);
  const Data input = wrap("input");
  Callback<void()> body;
  const Executor keep = [&](Callback<void()> job) { body = std::move(job); };
  context->submit(device, {read(input)}, [](const Launch&) {}, {}, {.executor = &keep});
  Outcome& prefetched = outcomes.emplace_back();
  context->prefetch(device, {read(input)}, prefetched.done());
  while (sim.step()) {
  }
  context->poll();
  EXPECT_TRUE(prefetched.ok());
  body();
}

TEST_F(Calls, OneQueryAPollServesForATaskAndItsUpload) {
  add_counting_device(4);
  const Outcome& first = submit(device, {read(wrap("input"))});
  while (sim.step()) {
  }
  context->poll();
  EXPECT_TRUE(first.ok());
  EXPECT_EQ(backend->queries, 1);

  sim.hold(0, Work::upload);
  for (int task = 0; task < 3; ++task) submit(device, {read(wrap("input"))});
  context->poll();
  backend->queries = 0;
  context->poll();
  EXPECT_EQ(backend->queries, 1) << "no task can end before the first upload";
}

TEST_F(Calls, EveryEventIsAskedAboutIfAFailureCouldBeMissed) {
  add_counting_device(20, false);
  for (int task = 0; task < 20; ++task) submit(device, {read(wrap("input"))});
  while (sim.step()) {
  }
  EXPECT_TRUE(context->wait_idle());
  EXPECT_EQ(backend->queries, 40);
}

TEST_F(Calls, WorkOnAStreamThatCannotBeWaitedForKeepsItsMemory) {
  add_counting_device(1);
  Outcome& holder = hold(device, {write(wrap("output"))});
  backend->unfit = backend->compute_stream(1);
  backend->refusal = Code::busy;
  holder.grant.order(*backend->unfit);
  sim.hold(0, Work::kernel);
  Simulator::launch(*backend->unfit, std::chrono::microseconds(1));
  Outcome& release = outcomes.emplace_back();
  holder.grant.release(*backend->unfit, release.done());
  const Outcome& next = hold(device, {read(wrap("input"))});
  EXPECT_FALSE(next.ended());
  resume(0, Work::kernel);
  EXPECT_EQ(release.code(), Code::invalid_argument);
  EXPECT_TRUE(next.ok());
}

TEST_F(Calls, NoTaskIsReportedBeforeItsOwnEnd) {
  add_counting_device(1);
  const Data datum = wrap("datum");
  sim.hold(0, Work::kernel, 37);
  for (int task = 0; task < 100; ++task) submit(device, {write(datum)}, task, 1);
  while (sim.step()) {
  }
  settle();
  EXPECT_EQ(std::ranges::count_if(outcomes, &Outcome::ended), 37);
}

TEST_F(Calls, ARefusedStreamKeepsWhatWasUpdatedAndPoisonsWhatWasToBeOverwritten) {
  add_counting_device(2);
  const Data updated = wrap("updated", 3);
  const Data overwritten = wrap("overwritten", 4);
  sim.hold(0, Work::upload);
  Outcome& holder = hold(device, {update(updated).discard_after(), write(overwritten)}, {.name = "odd"});
  backend->unfit = backend->compute_stream(1);
  Outcome& release = outcomes.emplace_back();
  holder.grant.release(*backend->unfit, release.done());
  settle();
  EXPECT_FALSE(release.ended()) << "its upload is still running";
  resume(0, Work::upload);
  EXPECT_EQ(release.code(), Code::invalid_argument);
  EXPECT_THAT(release.message(), AllOf(HasSubstr("'odd'"), HasSubstr("unfit")));
  EXPECT_EQ(value_at(host, updated), 3);
  EXPECT_EQ(run(host, {read(overwritten)}).code(), Code::poisoned);
}

TEST_F(Calls, AWriteBackThatEndsInThePollThatFindsTheDeviceLostSavesItsValue) {
  add_counting_device(1);
  const std::vector<Data> data = dirty(device, 1);
  context->flush(data[0], [](const Status&) {});
  const Outcome& task = submit(device, {});
  while (sim.step()) {
  }
  backend->dies_with_task = true;
  settle();
  EXPECT_EQ(task.code(), Code::device_lost);
  EXPECT_EQ(value_at(host, data[0]), 1);
}

TEST_F(Calls, TheEventOfAGrantThatEndsOnALostDeviceIsGivenBack) {
  add_counting_device(1);
  Outcome& holder = hold(device, {});
  backend->dies_with_task = true;
  ASSERT_EQ(run(device, {}).code(), Code::device_lost);
  backend->recycled.clear();
  Simulator::launch(backend->compute_stream(0), std::chrono::microseconds(1));
  holder.grant.release(backend->compute_stream(0), [](const Status&) {});
  EXPECT_THAT(backend->recycled, ElementsAre(backend->last_recorded));
}

// The device is full, and its thread is kept in a callback just after a poll, while a kernel is still
// running.
class BusyDevice : public Calls {
 protected:
  BusyDevice() {
    context.emplace();
    add_counting_device(8);
    while (residents.size() < 8) {
      context->submit(device, {read(residents.emplace_back(wrap("resident")))}, [](const Launch&) {});
    }
    context->wait_idle().check();
    backend->uploads.clear();
    sim.hold(0, Work::kernel);
    const auto kernel = [](const Launch& on) {
      Simulator::launch(on.stream(), std::chrono::microseconds(1));
    };
    context->submit(device, {}, kernel, [this](const Status&) {
      thread_is_kept.count_down();
      thread_may_go.wait();
    });
    context->submit(device, {}, kernel);
    sim.hold(0, Work::kernel, 1);
    thread_is_kept.wait();
  }

  // Its position shows that the program can wait for a grant.
  Outcome& submit_reader(const Data& input) { return submit(device, {read(input)}, 0, 0, {.position = 100}); }

  void finish() {
    sim.resume(0, Work::kernel);
    thread_may_go.count_down();
    EXPECT_TRUE(context->wait_idle());
  }

  std::vector<Data> residents;
  std::latch thread_is_kept{1};
  std::latch thread_may_go{1};
};

TEST_F(BusyDevice, SmallUploadsWaitForItsNextPollAndShareACall) {
  std::vector<Outcome*> readers;
  for (int value = 1; value <= 5; ++value) readers.push_back(&submit_reader(wrap("input", value)));
  finish();
  EXPECT_THAT(backend->uploads, ElementsAre(5));
  expect_own_values(readers);
}

TEST_F(BusyDevice, ATaskWhoseUploadIsHeldBackCanBeCancelled) {
  const Data input = wrap("input", 5);
  const Outcome& reader = submit_reader(input);
  context->cancel(reader.ticket);
  EXPECT_EQ(reader.code(), Code::cancelled);
  const Outcome& next = submit_reader(input);
  finish();
  EXPECT_THAT(next.saw, ElementsAre(5));
}

TEST_F(BusyDevice, ATaskThatFindsFreeRoomIsGrantedDuringItsCall) {
  ASSERT_TRUE(context->discard(residents[0]));
  EXPECT_TRUE(submit_reader(wrap("input")).launched);
  finish();
}

TEST_F(BusyDevice, ALoopThatHasNeverHadToWaitIsStillGrantedDuringItsCalls) {
  const Data datum = wrap("datum");
  EXPECT_TRUE(submit(device, {update(datum)}).launched);
  EXPECT_TRUE(submit(device, {update(datum)}).launched);
  finish();
}

TEST_F(BusyDevice, ATaskDoesNotWaitForABatchThatItsOwnLargeUploadHasQueued) {
  for (const Data& each : std::span(residents).first(3)) ASSERT_TRUE(context->discard(each));
  const Data small = wrap("small");
  context->prefetch(device, {read(small)});
  ASSERT_THAT(backend->uploads, IsEmpty());
  EXPECT_TRUE(submit(device, {read(small), read(wrap("large", 0, 2))}).launched);
  finish();
}

TEST_F(BusyDevice, AnUploadThatIsHeldBackIsNeverStartedOnALostDevice) {
  Grant grant = context->acquire_blocking(device, {}).value();
  const Outcome& reader = submit_reader(wrap("input"));
  backend->unfit = backend->compute_stream(1);
  backend->refusal = Code::device_lost;
  grant.release(*backend->unfit, [](const Status&) {});
  EXPECT_EQ(reader.code(), Code::device_lost);
  EXPECT_THAT(backend->uploads, IsEmpty());
  thread_may_go.count_down();
  EXPECT_EQ(context->wait_idle().code(), Code::device_lost);
}

TEST_F(BusyDevice, ACopyIsNotRefilledUnderAWriteBackThatWasHeldBack) {
  const Place other = add_device(1);
  // The second oldest copy is dirty, so evicting the oldest cleans it ahead of need.
  context->acquire_blocking(device, {read(residents[0])})->release_now();
  context->acquire_blocking(device, {write(residents[1])})->release_now();
  for (const Data& younger : std::span(residents).subspan(2)) {
    context->acquire_blocking(device, {read(younger)})->release_now();
  }
  submit_reader(wrap("input"));
  ASSERT_EQ(usage(device).writing_back_bytes, block);
  ASSERT_THAT(backend->downloads, IsEmpty());
  context->acquire_blocking(other, {write(residents[1])})->release_now();
  submit_reader(residents[1]);
  EXPECT_THAT(backend->downloads, ElementsAre(1));
  finish();
}

TEST_F(BusyDevice, ABlockingCallDoesNotWaitForThatPoll) {
  context->acquire_blocking(device, {read(wrap("input"))}, {.position = 100})->release_now();
  EXPECT_THAT(backend->uploads, ElementsAre(1));
  finish();
}

}  // namespace
}  // namespace sluice::test
