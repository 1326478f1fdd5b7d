// How the CUDA back end behaves in somebody else's program.
#include <cudaTypedefs.h>

#include <cstdlib>

#include "contract/cuda_card.hpp"
#include "sluice/sluice.h"

namespace sluice::test {
namespace {

TEST(CudaGuest, AskingForACardThatIsNotThereIsAClearError) {
  const auto ask = [] { cuda_device(cuda_device_count()); };
  EXPECT_THAT(ask, testing::ThrowsMessage<Error>(testing::HasSubstr(
                       cuda_device_count() == 0 ? "no NVIDIA driver or card" : "there is no CUDA device")));
}

TEST_F(CudaCard, TheCallersOwnOldErrorIsNeitherBlamedNorTaken) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, std::size_t{1} << 60U), cudaErrorMemoryAllocation);
  EXPECT_TRUE(context->pin(home.data(), home.size()));
  round_trip(context->wrap(home.data(), home.size()));
  EXPECT_TRUE(context->unpin(home.data()));
  EXPECT_EQ(cudaGetLastError(), cudaErrorMemoryAllocation);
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
  if (cuda_device_count() < 2) GTEST_SKIP() << "there is only one CUDA device";
  int in_body = -1;
  int afterwards = -1;
  context->submit(device, {write(context->temporary(KiB))}, [&](const Launch&) { cudaGetDevice(&in_body); });
  EXPECT_TRUE(context->wait_idle());
  context.reset();
  cudaGetDevice(&afterwards);
  EXPECT_EQ(in_body, cuda_device_count() - 1);
  EXPECT_EQ(afterwards, 0);
}

#if CUDART_VERSION >= 12050
// It runs in a new process, where no other test has made a context.
TEST_F(CudaCard, AThreadThatUsesOnlyAnotherCardMakesNoContextOnCardZero) {
  if (cuda_device_count() < 2) GTEST_SKIP() << "there is only one CUDA device";
  const auto exit_with_state_of_card_zero = [&] {
    context->pin(home.data(), home.size()).check();
    round_trip(context->wrap(home.data(), home.size()));
    open(Progress::thread);
    round_trip(context->wrap(home.data(), home.size()));
    context.reset();
    void* get_state = nullptr;
    cudaGetDriverEntryPointByVersion("cuDevicePrimaryCtxGetState", &get_state, 7000, cudaEnableDefault);
    unsigned flags = 0;
    int is_active = 1;
    reinterpret_cast<PFN_cuDevicePrimaryCtxGetState_v7000>(get_state)(0, &flags, &is_active);
    std::_Exit(is_active);
  };
  testing::GTEST_FLAG(death_test_style) = "threadsafe";
  EXPECT_EXIT(exit_with_state_of_card_zero(), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace sluice::test
