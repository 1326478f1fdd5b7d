// The same through the C interface, where a call says with its code that a request was not made.
#include <gtest/gtest.h>

#include <array>

#include "failures/injection.hpp"
#include "sluice/sluice.h"

namespace sluice::test {
namespace {

class CProgram {
 public:
  ~CProgram() {
    for (Tile& tile : tiles_) sluice_data_destroy(tile.data);
    sluice_context_destroy(context_);
  }

  bool run(Fuse& fuse, std::int64_t steps, Fuse::Fails fails) {
    SCOPED_TRACE(steps);
    fuse.arm(steps, fails);
    work();
    fuse.disarm();
    work();
    for (Tile& tile : tiles_) {
      EXPECT_EQ(tile.callbacks, tile.requests);
      EXPECT_EQ(tile.last_outcome, SLUICE_OK);
      EXPECT_EQ(sluice_retire_blocking(context_, tile.data, SLUICE_KEEP, -1), SLUICE_OK);
    }
    EXPECT_EQ(unnamed_errors_, 0);
    return !testing::Test::HasFailure();
  }

 private:
  struct Tile {
    std::array<char, 256> home = {};
    sluice_data* data = nullptr;
    int requests = 0;
    std::atomic<int> callbacks = 0;
    std::atomic<sluice_code> last_outcome = SLUICE_OK;
  };

  bool succeeds(sluice_code code) {
    if (code != SLUICE_OK && code != SLUICE_OUT_OF_HOST_MEMORY && code != SLUICE_UNAVAILABLE) {
      ++unnamed_errors_;
    }
    return code == SLUICE_OK;
  }

  void work() {
    if (!context_ && !succeeds(sluice_context_create(nullptr, &context_))) return;
    if (sluice_device_count(context_) == 0) {
      sluice_backend* backend = nullptr;
      sluice_device_options options{};
      options.struct_size = sizeof options;
      options.capacity_bytes = 512;
      if (!succeeds(sluice_host_device(nullptr, &backend))) return;
      if (!succeeds(sluice_add_device(context_, backend, &options, &device_))) return;
    }
    for (Tile& tile : tiles_) {
      if (!tile.data && !succeeds(sluice_wrap(context_, SLUICE_HOST, tile.home.data(), tile.home.size(),
                                              nullptr, &tile.data))) {
        continue;
      }
      const sluice_flow flow{tile.data, SLUICE_UPDATE, 0};
      const auto body = [](const sluice_launch*, void*) { return 0; };
      const auto done = [](const sluice_error* error, void* user) {
        static_cast<Tile*>(user)->last_outcome = sluice_error_code(error);
        ++static_cast<Tile*>(user)->callbacks;
      };
      if (succeeds(sluice_submit(context_, device_, &flow, 1, nullptr, body, done, &tile, nullptr))) {
        ++tile.requests;
      }
    }
    succeeds(sluice_wait_idle(context_, -1));
  }

  sluice_context* context_ = nullptr;
  sluice_place device_ = 0;
  std::array<Tile, 5> tiles_;
  int unnamed_errors_ = 0;
};

void sweep_in_c(Fuse& fuse, std::int64_t least_steps) {
  for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
    EXPECT_GE(sweep(fuse, [&](std::int64_t steps) { return CProgram().run(fuse, steps, fails); }),
              least_steps);
  }
}

TEST(SweepInC, EachAllocation) { sweep_in_c(allocations, 50); }
TEST(SweepInC, EachThreadStart) { sweep_in_c(thread_starts, 3); }

}  // namespace
}  // namespace sluice::test
