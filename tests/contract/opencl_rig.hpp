#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "common/opencl_work.hpp"
#include "contract/opencl_spy.hpp"
#include "sluice/sluice.hpp"

namespace sluice::test {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Bytes = std::vector<unsigned char>;
using Queue = std::unique_ptr<std::remove_pointer_t<cl_command_queue>, decltype(&clReleaseCommandQueue)>;
namespace cl = tools::opencl;

// The first OpenCL device, behind a spy.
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

}  // namespace sluice::test
