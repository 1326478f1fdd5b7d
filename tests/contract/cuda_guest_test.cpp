// How the CUDA back end behaves in somebody else's program.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <vector>

#include "sluice/cuda.hpp"
#include "sluice/sluice.h"
#include "sluice/sluice.hpp"

namespace sluice::test {
namespace {

TEST(CudaGuest, AskingForACardThatIsNotThereIsAClearError) {
  const auto ask = [] { cuda_device(cuda_device_count()); };
  EXPECT_THAT(ask, testing::ThrowsMessage<Error>(testing::HasSubstr(
                       cuda_device_count() == 0 ? "no NVIDIA driver or card" : "there is no CUDA device")));
}

class CudaCard : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
    device = context->add_device(cuda_device(cuda_device_count() - 1), {.capacity_bytes = MiB});
  }

  // Takes the datum to the card and back.
  void round_trip(const Data& datum, bool writable = true) {
    context->submit(device, {writable ? update(datum) : read(datum)}, [](const Launch&) {});
    ASSERT_TRUE(context->wait_idle());
    ASSERT_TRUE(context->retire_blocking(datum));
  }

  std::vector<char> home = std::vector<char>(4 * KiB, 1);
  std::optional<Context> context{
      ContextOptions{.progress = Progress::poll}};  // So every call is on this thread.
  Place device;
};

// F28
TEST_F(CudaCard, TheCallersOwnOldErrorIsNeitherBlamedNorTaken) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, std::size_t{1} << 60U), cudaErrorMemoryAllocation);
  EXPECT_TRUE(context->pin(home.data(), home.size()));
  round_trip(context->wrap(home.data(), home.size()));
  EXPECT_TRUE(context->unpin(home.data()));
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
}

// F29
TEST_F(CudaCard, AFailedPinIsStagedAndLeavesNoErrorAndTheCallersPinStays) {
  ASSERT_EQ(cudaHostRegister(home.data(), KiB, cudaHostRegisterPortable), cudaSuccess);
  EXPECT_FALSE(context->pin(home.data(), home.size())) << "it overlaps the caller's";
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_TRUE(context->pin(home.data(), KiB));
  round_trip(context->wrap(home.data(), KiB));
  EXPECT_EQ(context->counters(device).staged_bytes, 0);

  void* read_only = mmap(nullptr, KiB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  round_trip(context->wrap(static_cast<const void*>(read_only), KiB), false);
  EXPECT_EQ(context->counters(device).staged_bytes, KiB);
  context.reset();
  munmap(read_only, KiB);
  EXPECT_EQ(cudaHostUnregister(home.data()), cudaSuccess);
}

TEST(CudaFromC, TheLastCardOpensAndTheNextIsUnavailable) {
  const int count = sluice_cuda_device_count();
  sluice_backend* backend = nullptr;
  EXPECT_EQ(sluice_cuda_device(count - 1, nullptr, &backend), count > 0 ? SLUICE_OK : SLUICE_UNAVAILABLE);
  sluice_backend_destroy(backend);
  EXPECT_EQ(sluice_cuda_device(count, nullptr, &backend), SLUICE_UNAVAILABLE);
  EXPECT_THAT(sluice_error_message(sluice_last_error()),
              testing::HasSubstr("CUDA device " + std::to_string(count)));
}

TEST_F(CudaCard, AFailedAllocationLeavesNoError) {
  EXPECT_EQ(context->set_capacity_blocking(device, std::size_t{1} << 50U).code(), Code::out_of_device_memory);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  EXPECT_EQ(context->usage(device).capacity_bytes, MiB);
}

TEST_F(CudaCard, ABodyRunsOnItsDeviceAndTheCallersIsLeftAsFound) {
  int in_body = -1;
  int afterwards = -1;
  context->submit(device, {write(context->temporary(KiB))}, [&](const Launch&) { cudaGetDevice(&in_body); });
  EXPECT_TRUE(context->wait_idle());
  context.reset();
  cudaGetDevice(&afterwards);
  EXPECT_EQ(in_body, cuda_device_count() - 1);
  EXPECT_EQ(afterwards, 0);
}

}  // namespace
}  // namespace sluice::test
