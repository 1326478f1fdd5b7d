// The suite that every back end must pass. It runs on real threads, and on a real card where there is one.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "common/hardware.hpp"

namespace sluice::test {

class Contract : public testing::TestWithParam<tools::Kind> {
 protected:
  void SetUp() override {
    if (!is_present(GetParam())) GTEST_SKIP() << "there is no such device";
  }

  // Every device is the first card, so that one is enough.
  Place add_device(Context& context, std::size_t capacity_bytes, std::size_t staging_bytes = MiB) {
    return context.add_device(hardware.device(0),
                              {.capacity_bytes = capacity_bytes, .staging_bytes = staging_bytes});
  }

  tools::Hardware hardware{GetParam(), {.seed = 1}};
};

inline constexpr std::array every_kind = {tools::Kind::host, tools::Kind::sim, tools::Kind::cuda,
                                          tools::Kind::queue_device, tools::Kind::opencl};

#define SLUICE_ON_EVERY_BACKEND(suite)                               \
  INSTANTIATE_TEST_SUITE_P(On, suite, testing::ValuesIn(every_kind), \
                           [](const auto& each) { return std::string(to_string(each.param)); })

}  // namespace sluice::test
