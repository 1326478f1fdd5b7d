// The caller's OpenCL queues, and commands that are refused or that fail.
#include <future>

#include "contract/opencl_rig.hpp"
#include "measure/link.hpp"

namespace sluice::test {
namespace {

// Holds a queue back until it is opened.
class Gate {
 public:
  Gate(cl_context context, Stream stream) : event_(clCreateUserEvent(context, nullptr)) {
    cl::check(clEnqueueBarrierWithWaitList(opencl_queue(stream), 1, &event_, nullptr), "the gate");
  }
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { open(); }

  void open() {
    if (!event_) return;
    clSetUserEventStatus(event_, CL_COMPLETE);
    clReleaseEvent(std::exchange(event_, nullptr));
  }

 private:
  cl_event event_;
};

TEST_F(Opencl, TheMemoryOfAFailedGrantWaitsForTheCallersQueueEvenOnceThatIsReleased) {
  const std::unique_ptr<Backend> other = opencl_device(0);
  for (cl_context queues_context : {shared, opencl_context(*other)}) {
    Bytes home(256);
    Context context({.progress = Progress::poll});
    const Place device = add(context, 256);
    Grant grant = context.acquire_blocking(device, {write(context.temporary(256))}).value();
    Queue mine(clCreateCommandQueueWithProperties(queues_context, card, nullptr, nullptr),
               clReleaseCommandQueue);
    grant.order(mine.get());
    Gate gate(queues_context, mine.get());
    mine.reset();
    grant.fail("it gave up");

    context.submit(device, {write(context.wrap(home.data(), 256)).push_out()}, fill_with(2));
    EXPECT_EQ(context.wait_idle(std::chrono::milliseconds(50)).code(), Code::timed_out);
    gate.open();
    ASSERT_TRUE(context.wait_idle());
    EXPECT_THAT(home, Each(2));
  }
}

TEST_F(Opencl, TheCallersQueueIsKeptOnlyWhileItsGrantsLast) {
  Grant orphan;
  const int before = spy.queue_references;
  {
    Context context;
    const std::array places = {add(context, KiB), add(context, KiB)};
    const int with_devices = spy.queue_references;
    for (const Place device : places) {
      const Queue mine = new_queue();
      Grant grant = context.acquire_blocking(device, {}).value();
      grant.order(mine.get());
      grant.order(mine.get());
      EXPECT_EQ(spy.queue_references, with_devices + 2) << "the test has one, and sluice has one";
      grant.release(mine.get());
    }
    EXPECT_EQ(spy.queue_references, with_devices);
    orphan = context.acquire_blocking(places[0], {}).value();
    orphan.order(new_queue().get());
  }
  EXPECT_EQ(spy.queue_references, before);
}

TEST_F(Opencl, AGrantEndsOnAQueueThatOnlySluiceStillHolds) {
  Context context;
  const Place device = add(context, KiB);
  const int before = spy.queue_references;
  std::array grants = {context.acquire_blocking(device, {}).value(),
                       context.acquire_blocking(device, {}).value()};
  Queue mine = new_queue();
  cl_command_queue handle = mine.get();
  for (Grant& grant : grants) grant.order(handle);
  mine.reset();
  std::vector<int> held_at_markers;
  spy.before_marker = [&] { held_at_markers.push_back(spy.queue_references - before); };
  for (Grant& grant : grants) grant.release(handle);
  EXPECT_TRUE(context.wait_idle());
  EXPECT_THAT(held_at_markers, testing::ElementsAre(1, 1));
  EXPECT_EQ(spy.queue_references, before);
}

TEST_F(Opencl, AThreadThatWaitsInPlaceOfAnEventHoldsUpNoOther) {
  const Queue slow = new_queue();
  const Queue other = new_queue();
  ASSERT_TRUE(owner->remember_stream(slow.get()));
  std::future<void> meanwhile;
  bool has_gone_ahead = false;
  spy.markers_to_refuse = 1;
  spy.before_finish = [&](cl_command_queue queue) {
    if (queue != slow.get()) return;
    meanwhile = std::async(std::launch::async, [&] {
      owner->remember_stream(other.get());
      tools::finish(*owner, owner->record(other.get()));
      owner->forget_stream(other.get());
    });
    has_gone_ahead = meanwhile.wait_for(std::chrono::seconds(20)) == std::future_status::ready;
  };
  EXPECT_EQ(owner->record_all().value(), Event::none);
  EXPECT_TRUE(has_gone_ahead);
}

TEST_F(Opencl, AGrantEndsOnAnOutOfOrderQueue) {
  Bytes home(64, 1);
  Context context;
  const Data datum = context.wrap(home.data(), 64);
  Grant grant = context.acquire_blocking(add(context, KiB), {update(datum)}).value();
  const Queue mine = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  grant.order(mine.get());
  cl::copy(mine.get(), grant.data<char>(0) + 32, grant.data(0), 1);
  cl::fill(mine.get(), grant.data<char>(0) + 40, std::byte{5}, 24);
  grant.release(mine.get());
  ASSERT_TRUE(context.flush_blocking(datum));
  EXPECT_EQ(std::ranges::count(home, 5), 24);
  EXPECT_EQ(std::ranges::count(home, 1), 40);
}

TEST_F(Opencl, AnUnfitQueueIsRefusedAndTheValueIsKept) {
  const std::unique_ptr<Backend> other = opencl_device(0);
  for (const auto& [stream, why] :
       {std::pair(Stream(), "no default queue"),
        std::pair(other->compute_stream(0), "another OpenCL device or context")}) {
    Bytes home(8, 4);
    Context context;
    const Data datum = context.wrap(home.data(), 8);
    Grant grant = context.acquire_blocking(add(context, KiB), {update(datum)}).value();
    grant.order(stream);
    Status outcome;
    grant.release(stream, [&](const Status& heard) { outcome = heard; });
    ASSERT_TRUE(context.wait_idle());
    EXPECT_THAT(outcome.message(), HasSubstr(why));
    EXPECT_TRUE(context.flush_blocking(datum));
    EXPECT_THAT(home, Each(4));
  }
}

TEST_F(Opencl, ARefusedCopyOrMarkerFailsNoTask) {
  Bytes home(8);
  Context context;
  const Place device = add(context, KiB);
  spy.copies_to_refuse = spy.markers_to_refuse = 1;
  context.submit(device, {update(context.wrap(home.data(), 8)).push_out()}, fill_with(6));
  ASSERT_TRUE(context.wait_idle());
  EXPECT_THAT(home, Each(6));
  EXPECT_EQ(context.counters(device).failed_copies, 1);
  EXPECT_EQ(spy.markers_to_refuse, 0);
}

TEST_F(Opencl, WorkBehindAFailedCopyNeverPassesAndTheLossWaitsForEveryQueue) {
  Bytes home(16);
  auto* memory = static_cast<char*>(owner->allocate(16).value());
  const Queue mine = new_queue();
  ASSERT_TRUE(owner->remember_stream(mine.get()));
  const std::array batch = {Transfer{memory, home.data(), 8}, Transfer{memory + 8, &home[8], 8}};
  spy.spoils_next_copy = true;
  const Event uploaded = owner->copy(Route::upload, batch, nullptr).value();
  owner->wait(owner->compute_stream(0), uploaded);
  const Result<Event> used = owner->record(owner->compute_stream(0));
  EXPECT_TRUE(waits_for(mine.get(), [&] {
    EXPECT_THAT([&] { tools::finish(*owner, used); }, ThrowsMessage<Error>(HasSubstr("OpenCL error -5")));
  }));
  // A grant that is still held may queue more.
  EXPECT_TRUE(waits_for(mine.get(),
                        [&] { EXPECT_EQ(owner->record(mine.get()).status().code(), Code::device_lost); }));
  EXPECT_TRUE(
      waits_for(mine.get(), [&] { EXPECT_EQ(owner->record_all().status().code(), Code::device_lost); }));
  owner->recycle(uploaded);
  owner->deallocate(memory, 16);
}

TEST_F(Opencl, AFailedCopyWithinTheDeviceIsNoticed) {
  auto* memory = static_cast<char*>(owner->allocate(16).value());
  const Transfer half{memory, memory + 8, 8};
  spy.spoils_next_copy = true;
  ASSERT_TRUE(owner->copy_within(owner->compute_stream(0), {&half, 1}));
  EXPECT_THROW(tools::finish(*owner, owner->record(owner->compute_stream(0))), Error);
  owner->deallocate(memory, 16);
}

TEST_F(Opencl, WithNoMemoryForAnEventTheThreadWaitsInItsPlace) {
  cl_command_queue queue = opencl_queue(owner->compute_stream(0));
  spy.before_marker = [] { throw std::bad_alloc(); };
  EXPECT_TRUE(waits_for(queue, [&] { EXPECT_EQ(owner->record(queue).value(), Event::none); }));
  EXPECT_TRUE(waits_for(queue, [&] { EXPECT_EQ(owner->record_all().value(), Event::none); }));
}

// Otherwise a later marker could be watched first, and hide the failure of an earlier one.
TEST_F(Opencl, NoOtherThreadQueuesAMarkerBeforeTheLastIsWatched) {
  std::future<Result<Event>> second;
  std::atomic<bool> has_begun = false;
  bool has_come_between = false;
  spy.before_marker = [&] {
    if (has_begun.exchange(true)) return;
    second = std::async(std::launch::async, [&] { return owner->record(owner->compute_stream(0)); });
    has_come_between = second.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
  };
  tools::finish(*owner, owner->record(owner->compute_stream(0)));
  tools::finish(*owner, second.get());
  EXPECT_FALSE(has_come_between);
}

TEST_F(Opencl, AHostFunctionThatCannotBeQueuedBlocksNothing) {
  spy.refuses_callbacks = true;
  EXPECT_THROW(cl::call(owner->compute_stream(0), [] { FAIL(); }), Error);
  tools::finish(*owner, owner->record_all());
}

TEST_F(Opencl, AFailedCommandLosesTheDeviceAndGivesNoValue) {
  Bytes home(8, 1);
  Context context;
  const Place device = add(context, KiB);
  const Data datum = context.wrap(home.data(), 8);
  spy.spoils_next_copy = true;
  context.submit(device, {update(datum)}, fill_with(2));
  EXPECT_EQ(context.wait_idle().code(), Code::device_lost);
  EXPECT_FALSE(context.acquire_blocking(Context::host(), {read(datum)}));
}

}  // namespace
}  // namespace sluice::test
