// What is particular to OpenCL. The rest of the contract runs on it as on every back end.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <future>
#include <numeric>

#include "common/opencl_work.hpp"
#include "contract/opencl_spy.hpp"
#include "measure/link.hpp"
#include "sluice/sluice.h"
#include "sluice/sluice.hpp"

namespace sluice::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Bytes = std::vector<unsigned char>;
using Queue = std::unique_ptr<std::remove_pointer_t<cl_command_queue>, decltype(&clReleaseCommandQueue)>;
namespace cl = tools::opencl;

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

class Opencl : public testing::Test {
 protected:
  void SetUp() override {
    if (opencl_device_count() == 0) GTEST_SKIP() << "there is no OpenCL device";
    owner = opencl_device(0);
    shared = opencl_context(*owner);
    clGetContextInfo(shared, CL_CONTEXT_DEVICES, sizeof(cl_device_id), static_cast<void*>(&card), nullptr);
  }
  void TearDown() override {
    owner.reset();
    EXPECT_EQ(spy.waits_before_a_flush, 0);
    EXPECT_EQ(spy.queue_references, 0);
  }

  Place add(Context& context, std::size_t capacity_bytes) const {
    return context.add_device(opencl_device(card, {.context = shared}), {.capacity_bytes = capacity_bytes});
  }
  [[nodiscard]] Queue new_queue(cl_command_queue_properties flags = 0) const {
    const std::array<cl_queue_properties, 3> properties = {CL_QUEUE_PROPERTIES, flags, 0};
    return {clCreateCommandQueueWithProperties(shared, card, properties.data(), nullptr),
            clReleaseCommandQueue};
  }
  // Whether `call` waits on the host for the work that is on `queue`.
  template <class Call>
  bool waits_for(cl_command_queue queue, Call call) {
    bool has_waited = false;
    spy.before_finish = [&](cl_command_queue finished) { has_waited |= finished == queue; };
    call();
    spy.before_finish = {};
    return has_waited;
  }
  static Body fill_with(int value) {
    return [value](const Launch& on) {
      cl::fill(on.stream(), on.data(0), static_cast<std::byte>(value), on.size_bytes(0));
    };
  }
  // Reads one tile of a matrix, and writes it to the one beside it.
  static void copy_a_tile(Context& context, Place device) {
    constexpr Pitched layout{40, 5, 100};
    Bytes matrix(500);
    std::iota(matrix.begin(), matrix.end(), 0);
    Bytes wanted = matrix;
    for (std::size_t row = 0; row < 5; ++row) std::copy_n(&wanted[100 * row], 40, &wanted[100 * row + 50]);
    context.submit(
        device,
        {read(context.wrap(matrix.data(), layout)), write(context.wrap(&matrix[50], layout)).push_out()},
        [](const Launch& on) { cl::copy(on.stream(), on.data(1), on.data(0), 200); });
    context.wait_idle().check();
    EXPECT_EQ(matrix, wanted);
  }

  OpenclSpy spy;
  std::unique_ptr<Backend> owner;
  cl_context shared = nullptr;
  cl_device_id card = nullptr;
};

TEST_F(Opencl, ADeviceWithoutSharedVirtualMemoryIsRefusedByName) {
  for (const std::optional<cl_ulong> answer : {std::optional<cl_ulong>(0), std::optional<cl_ulong>()}) {
    spy.answers[CL_DEVICE_SVM_CAPABILITIES] = answer;
    EXPECT_THAT([] { opencl_device(0); }, ThrowsMessage<Error>(AllOf(HasSubstr(owner->info().name),
                                                                     HasSubstr("no shared virtual memory"))));
  }
}

TEST_F(Opencl, UnfitOptionsAreRefusedWithTheirCause) {
  const auto refusal = [](int ordinal, const OpenclDeviceOptions& options) -> std::string {
    try {
      opencl_device(ordinal, options);
    } catch (const Error& error) {
      return error.what();
    }
    return "it was opened";
  };
  EXPECT_THAT(refusal(-1, {}), HasSubstr("there is no OpenCL device -1"));
  EXPECT_THAT(refusal(0, {.compute_streams = 0}), HasSubstr("compute_streams is 0"));
  EXPECT_THAT(refusal(0, {.queues = {nullptr}}), HasSubstr("queue 0 is not one of this device"));
  const Queue in_order = new_queue();
  const Queue out_of_order = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_THAT(refusal(0, {.queues = {in_order.get(), out_of_order.get()}}),
              HasSubstr("queue 1 is out of order"));
  const std::unique_ptr<Backend> other = opencl_device(0);
  EXPECT_THAT(refusal(0, {.context = opencl_context(*other), .queues = {in_order.get()}}),
              HasSubstr("in this context"));
  EXPECT_THAT([] { opencl_context(*host_device()); },
              ThrowsMessage<Error>(HasSubstr("not an OpenCL device")));
}

TEST_F(Opencl, BodiesRunOnTheCallersQueueWhichItMayRelease) {
  Bytes home(8);
  Context context;
  Queue mine = new_queue();
  cl_command_queue handle = mine.get();
  const Place device = context.add_device(opencl_device(card, {.queues = {handle}}), {.capacity_bytes = KiB});
  mine.reset();
  EXPECT_EQ(opencl_context(context.backend(device)), shared);
  context.submit(device, {update(context.wrap(home.data(), 8)).push_out()}, [&](const Launch& on) {
    EXPECT_EQ(opencl_queue(on), handle);
    EXPECT_EQ(on.backend(), &context.backend(device));
    fill_with(3)(on);
  });
  ASSERT_TRUE(context.wait_idle());
  EXPECT_THAT(home, Each(3));
}

TEST_F(Opencl, APoolIsNoLargerThanTheLargestAllocation) {
  spy.answers[CL_DEVICE_MAX_MEM_ALLOC_SIZE] = MiB;
  Context context;
  EXPECT_GT(context.usage(context.add_device(opencl_device(0))).capacity_bytes, MiB / 2);
  EXPECT_THAT(opencl_device(0)->allocate(MiB).status().message(), HasSubstr("in one piece"));
}

TEST_F(Opencl, APitchedTileTakesOneCommandHoweverBuffersMustBeAligned) {
  for (const cl_ulong bits : {1024, 32768}) {
    spy.answers[CL_DEVICE_MEM_BASE_ADDR_ALIGN] = bits;
    spy.plain_copies = spy.rectangular_copies = 0;
    Context context;
    copy_a_tile(context, add(context, KiB));
    EXPECT_EQ(spy.rectangular_copies, 1);
    EXPECT_EQ(spy.plain_copies, 1) << "that is the body's";
  }
}

TEST_F(Opencl, APitchedTileGoesRowByRowInTheCallersPool) {
  void* start = nullptr;
  const PoolAllocator allocator = {.allocate =
                                       [&](std::size_t size_bytes) {
                                         std::size_t room_bytes = size_bytes + alignment_bytes;
                                         void* memory = start = clSVMAlloc(shared, 0, room_bytes, 0);
                                         return std::align(alignment_bytes, size_bytes, memory, room_bytes);
                                       },
                                   .deallocate = [&](void*, std::size_t) { clSVMFree(shared, start); }};
  Context context;
  copy_a_tile(context, context.add_device(opencl_device(card, {.context = shared}),
                                          {.capacity_bytes = KiB, .allocator = allocator}));
  EXPECT_EQ(spy.plain_copies, 5 + 1 + 5);
}

TEST_F(Opencl, ABoxJoinsItsWholeOnTheDeviceInOneCommand) {
  for (const std::size_t row_bytes : {1, 16, 37}) {
    const Box box{52, row_bytes, 70, 50};
    Bytes grid(4000, 1);
    Bytes values(box.size_bytes());
    std::iota(values.begin(), values.end(), 2);
    Context context;
    const Place device = add(context, 16 * KiB);
    const Data whole = context.wrap(grid.data(), grid.size());
    context.submit(device, {write(context.part(whole, box))}, [&](const Launch& on) {
      cl::copy(on.stream(), on.data(0), values.data(), values.size());
    });
    ASSERT_TRUE(context.wait_idle());
    spy.plain_copies = 0;
    context.submit(device, {update(whole)}, [](const Launch&) {});
    ASSERT_TRUE(context.wait_idle());
    EXPECT_EQ(context.counters(device).stored_bytes, 0);
    EXPECT_LT(spy.plain_copies, 10);
    ASSERT_TRUE(context.flush_blocking(whole));
    Bytes wanted(4000, 1);
    for (std::size_t row = 0; row < box.rows; ++row) {
      std::copy_n(&values[row * row_bytes], row_bytes, &wanted[52 + 50 * row]);
    }
    EXPECT_EQ(grid, wanted);
  }
}

TEST_F(Opencl, ABufferSharesTheBytesOfItsFlow) {
  spy.answers[CL_DEVICE_MEM_BASE_ADDR_ALIGN] = 32768;
  Bytes first(256, 1);
  Bytes second(256, 2);
  Context context;
  const Place device = add(context, KiB);
  const std::array data = {context.wrap(first.data(), 256), context.wrap(second.data(), 256)};
  context.submit(device, {update(data[0]).push_out(), update(data[1]).push_out()}, [&](const Launch& on) {
    const OpenclBuffer buffer = opencl_buffer(on, on.data(1), 256);
    const unsigned char seven = 7;
    cl::check(clEnqueueFillBuffer(opencl_queue(on), buffer.memory.get(), &seven, 1, buffer.offset_bytes, 256,
                                  0, nullptr, nullptr),
              "clEnqueueFillBuffer");
    EXPECT_THAT([&] { opencl_buffer(on, on.data(1), MiB); }, ThrowsMessage<Error>(HasSubstr("no buffer")));
    EXPECT_THAT([&] { opencl_buffer(on, first.data(), 1); }, ThrowsMessage<Error>(HasSubstr("no buffer")));
  });
  ASSERT_TRUE(context.wait_idle());
  EXPECT_THAT(first, Each(1));
  EXPECT_THAT(second, Each(7));
  context.submit(Context::host(), {read(data[0])},
                 [](const Launch& on) { opencl_buffer(on, on.data(0), 1); });
  EXPECT_THAT(context.wait_idle().message(), HasSubstr("the host is not an OpenCL device"));
}

TEST_F(Opencl, OnlyPoolsInOneContextAreLinked) {
  Context context;
  const std::array places = {add(context, KiB), add(context, KiB),
                             context.add_device(opencl_device(0), {.capacity_bytes = KiB})};
  EXPECT_TRUE(context.link(places[0], places[1]));
  EXPECT_THAT(context.link(places[0], places[2]).message(), HasSubstr("one context"));
}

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

TEST_F(Opencl, ItIsInCToo) {
  const Queue mine = new_queue();
  cl_command_queue queue = mine.get();
  sluice_opencl_options options = {};
  options.struct_size = sizeof options;
  options.queues = &queue;
  options.queue_count = 1;
  sluice_backend* backend = nullptr;
  EXPECT_EQ(sluice_opencl_device(sluice_opencl_device_count(), &options, &backend), SLUICE_UNAVAILABLE);
  options.device = card;
  ASSERT_EQ(sluice_opencl_device(-1, &options, &backend), SLUICE_OK);

  sluice_context* context = nullptr;
  sluice_device_options pool = {};
  pool.struct_size = sizeof pool;
  pool.capacity_bytes = KiB;
  sluice_place device = 0;
  sluice_data* datum = nullptr;
  Bytes home(8);
  ASSERT_EQ(sluice_context_create(nullptr, &context), SLUICE_OK);
  ASSERT_EQ(sluice_add_device(context, backend, &pool, &device), SLUICE_OK);
  ASSERT_EQ(sluice_wrap(context, SLUICE_HOST, home.data(), 8, nullptr, &datum), SLUICE_OK);
  const sluice_flow flow = {datum, SLUICE_WRITE | SLUICE_PUSH_OUT, 0};
  const auto body = [](const sluice_launch* on, void* wanted_queue) {
    EXPECT_EQ(sluice_launch_stream(on), wanted_queue);
    cl_mem buffer = nullptr;
    std::size_t offset = 0;
    if (sluice_opencl_launch_buffer(on, sluice_launch_data(on, 0), 8, &buffer, &offset) != SLUICE_OK) {
      return 1;
    }
    const char eight = 8;
    const cl_int result =
        clEnqueueFillBuffer(opencl_queue(wanted_queue), buffer, &eight, 1, offset, 8, 0, nullptr, nullptr);
    clReleaseMemObject(buffer);
    return result;
  };
  ASSERT_EQ(sluice_submit(context, device, &flow, 1, nullptr, body, nullptr, queue, nullptr), SLUICE_OK);
  EXPECT_EQ(sluice_wait_idle(context, -1), SLUICE_OK);
  EXPECT_THAT(home, Each(8));
  cl_mem buffer = nullptr;
  std::size_t offset = 0;
  EXPECT_EQ(sluice_opencl_buffer(context, device, home.data(), 8, &buffer, &offset), SLUICE_INVALID_ARGUMENT);
  EXPECT_THAT(sluice_error_message(sluice_last_error()), HasSubstr("no buffer for 8 bytes"));
  sluice_data_destroy(datum);
  sluice_context_destroy(context);
}

}  // namespace
}  // namespace sluice::test
