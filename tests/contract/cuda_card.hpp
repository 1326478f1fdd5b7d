#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "sluice/cuda.hpp"
#include "sluice/sluice.hpp"

namespace sluice::test {

// A context on the last card. It has no thread, so every call is on the test's.
class CudaCard : public testing::Test {
 protected:
  void SetUp() override {
    if (cuda_device_count() == 0) GTEST_SKIP() << "there is no CUDA device";
    open(Progress::poll);
  }

  void open(Progress progress) {
    context.emplace(ContextOptions{.progress = progress});
    device = context->add_device(cuda_device(last_card()), {.capacity_bytes = MiB});
  }

  static int last_card() { return cuda_device_count() - 1; }

  // Sets the first byte of flow 0.
  static Body mark(int value) {
    return [value](const Launch& on) { cudaMemsetAsync(on.data(0), value, 1, cuda_stream(on)); };
  }

  // Takes the datum to the card and back.
  void round_trip(const Data& datum, bool writable = true) {
    context->submit(device, {writable ? update(datum) : read(datum)}, [](const Launch&) {});
    ASSERT_TRUE(context->wait_idle());
    ASSERT_TRUE(context->retire_blocking(datum));
  }

  // Without this, a copy cannot tell pinned memory from other memory.
  static bool reaches_pageable_memory() {
    int value = 0;
    cudaDeviceGetAttribute(&value, cudaDevAttrPageableMemoryAccessUsesHostPageTables, last_card());
    return value != 0;
  }

  std::vector<char> home = std::vector<char>(4 * KiB, 1);
  std::optional<Context> context;
  Place device;
};

}  // namespace sluice::test
