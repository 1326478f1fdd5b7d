// What is particular to OpenCL. The rest of the contract runs on it as on every back end.
#include "contract/opencl_rig.hpp"
#include "sluice/sluice.h"

namespace sluice::test {
namespace {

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
