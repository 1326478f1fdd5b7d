// Graph captures, and streams that are not fit for a task.
#include "contract/cuda_card.hpp"

namespace sluice::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class CudaStreams : public CudaCard {
 protected:
  void TearDown() override {
    if (own) cudaStreamDestroy(own);
  }

  void open_stream(int card) {
    cudaSetDevice(card);
    ASSERT_EQ(cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking), cudaSuccess);
    cudaSetDevice(0);
  }

  static cudaError_t end_capture(cudaStream_t stream) {
    cudaGraph_t graph = nullptr;
    const cudaError_t result = cudaStreamEndCapture(stream, &graph);
    if (graph) cudaGraphDestroy(graph);
    cudaGetLastError();
    return result;
  }

  // A datum whose only current copy is on the card, and starts with 7.
  Data dirty() {
    Data datum = context->wrap(home.data(), home.size());
    context->submit(device, {update(datum)}, mark(7));
    return datum;
  }

  Status release_on_own_stream(const Data& datum) {
    Grant grant = context->acquire_blocking(device, {update(datum).discard_after()}, {.name = "odd"}).value();
    grant.order(own);
    grant.release(own);
    return context->wait_idle();
  }

  void expect_nothing_lost(const Data& datum) {
    EXPECT_TRUE(context->health(device));
    EXPECT_TRUE(context->retire_blocking(datum));
    EXPECT_EQ(home[0], 7);
  }

  cudaStream_t own = nullptr;
};

TEST_F(CudaStreams, ACaptureSurvivesTasksPinsAndResizesAndKeepsItsMode) {
  open_stream(last_card());
  for (const Progress progress : {Progress::poll, Progress::thread}) {
    home[0] = 1;
    ASSERT_EQ(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal), cudaSuccess);
    open(progress);
    const Data datum = dirty();
    EXPECT_TRUE(context->wait_idle());
    EXPECT_TRUE(context->set_capacity_blocking(device, 2 * MiB));
    EXPECT_TRUE(context->pin(home.data(), home.size()));
    context->submit(device, {update(datum)}, mark(7));
    EXPECT_TRUE(context->wait_idle());
    expect_nothing_lost(datum);
    context.reset();
    cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
    cudaThreadExchangeStreamCaptureMode(&mode);
    EXPECT_EQ(mode, cudaStreamCaptureModeGlobal);
    EXPECT_EQ(end_capture(own), cudaSuccess);
  }
}

TEST_F(CudaStreams, ACapturingStreamIsRefusedAndItsCaptureSurvives) {
  open_stream(last_card());
  ASSERT_TRUE(context->pin(home.data(), home.size()));
  const Data datum = dirty();
  ASSERT_EQ(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal), cudaSuccess);
  const Status outcome = release_on_own_stream(datum);
  EXPECT_EQ(end_capture(own), cudaSuccess);
  EXPECT_EQ(outcome.code(), Code::invalid_argument);
  EXPECT_THAT(outcome.message(), AllOf(HasSubstr("'odd'"), HasSubstr("capturing")));
  expect_nothing_lost(datum);
}

TEST_F(CudaStreams, ABodyThatLeavesItsStreamCapturingIsRefusedAndTheStreamServesAgain) {
  ASSERT_TRUE(context->pin(home.data(), home.size()));
  const Data datum = dirty();
  context->submit(device, {update(datum)}, [&](const Launch& on) {
    cudaStreamBeginCapture(cuda_stream(on), cudaStreamCaptureModeGlobal);
    mark(9)(on);
  });
  EXPECT_THAT(context->wait_idle().message(), HasSubstr("capturing"));
  for (int task = 0; task < 4; ++task) context->submit(device, {read(datum)}, [](const Launch&) {});
  EXPECT_TRUE(context->wait_idle());
  expect_nothing_lost(datum);
}

TEST_F(CudaStreams, WorkFromBeforeACaptureKeepsItsMemoryAndItsResult) {
  open_stream(last_card());
  const Data datum = context->wrap(home.data(), home.size());
  Grant grant = context->acquire_blocking(device, {update(datum)}).value();
  grant.order(own);
  cudaMemsetAsync(grant.data(0), 7, 1, own);
  ASSERT_EQ(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal), cudaSuccess);
  grant.release(own);
  context->poll();
  EXPECT_EQ(context->usage(device).in_use_bytes, home.size());
  end_capture(own);
  EXPECT_THAT(context->wait_idle().message(), HasSubstr("capturing"));
  expect_nothing_lost(datum);
}

TEST_F(CudaStreams, AnotherCardsStreamIsRefused) {
  if (cuda_device_count() < 2) GTEST_SKIP() << "there is only one CUDA device";
  open_stream(0);
  ASSERT_TRUE(context->pin(home.data(), home.size()));
  const Data datum = dirty();
  const Status outcome = release_on_own_stream(datum);
  EXPECT_EQ(outcome.code(), Code::invalid_argument);
  EXPECT_THAT(outcome.message(), AllOf(HasSubstr("'odd'"), HasSubstr("another card: CUDA device 0")));
  expect_nothing_lost(datum);
}

// CUDA cannot wait for a whole card while one of its streams captures.
TEST_F(CudaStreams, AGrantThatFailsDuringACaptureEndsAfterItAndLosesNothing) {
  open_stream(last_card());
  const Data datum = dirty();
  ASSERT_TRUE(context->wait_idle());
  Grant grant = context->acquire_blocking(device, {read(datum)}).value();
  ASSERT_EQ(cudaStreamBeginCapture(own, cudaStreamCaptureModeGlobal), cudaSuccess);
  std::optional<Code> ending;
  grant.fail("on purpose", [&](const Status& outcome) { ending = outcome.code(); });
  context->poll();
  EXPECT_EQ(ending, std::nullopt);
  end_capture(own);
  EXPECT_TRUE(context->wait_idle());
  EXPECT_EQ(ending, Code::task_failed);
  expect_nothing_lost(datum);
}

}  // namespace
}  // namespace sluice::test
