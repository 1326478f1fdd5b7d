// Parts and changing sizes, with each allocation failing in turn.
#include <gtest/gtest.h>

#include <array>

#include "failures/brittle_backend.hpp"
#include "sluice/sluice.hpp"

namespace sluice::test {
namespace {

using Cells = std::array<int, 8>;

// Each task adds 1 to a stretch of cells that overlaps the last one's, and gives a temporary another size.
void count_in_parts(Context& context, const Data& whole, const Data& list, Cells& expected, int& unheard) {
  for (std::uint32_t task = 0; task < 8; ++task) {
    const std::size_t first = task % 4;
    const std::size_t count = 1 + task % 5;
    const auto body = [&expected, first, count](const Launch& on) {
      for (std::size_t cell = 0; cell < count; ++cell) {
        ++on.data<int>(0)[cell];
        ++expected[first + cell];
      }
    };
    try {
      context.submit(task % 3 == 2 ? Place{} : Place::device(task % 3),
                     {commute(context.part(whole, {first * sizeof(int), count * sizeof(int)})),
                      write(list).resized(count)},
                     body, [&unheard](const Status& /*outcome*/) { --unheard; });
      ++unheard;
      static_cast<void>(task % 4 == 3 ? context.flush_blocking(whole) : context.wait_idle());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call then changed nothing.
    }
  }
}

bool keeps_the_cells(std::int64_t steps, Fuse::Fails fails, bool is_temporary) {
  SCOPED_TRACE(steps);
  Fuse never_blows;
  Cells home = {};
  Cells expected = {};
  int unheard = 0;
  Context context({.progress = Progress::poll});
  while (context.device_count() < 2) {
    context.add_device(std::make_unique<BrittleBackend>(never_blows, true), {.capacity_bytes = 1024});
  }
  const Data whole = is_temporary ? context.temporary(sizeof home) : context.wrap(home.data(), sizeof home);
  *context.acquire_blocking(Place{}, {write(whole)})->data<Cells>(0) = {};
  const Data list = context.temporary(1);
  allocations.arm(steps, fails);
  count_in_parts(context, whole, list, expected, unheard);
  allocations.disarm();

  EXPECT_TRUE(context.wait_idle());
  EXPECT_EQ(unheard, 0);
  const Result<Grant> all = context.acquire_blocking(Place{}, {read(whole)});
  EXPECT_TRUE(all && *all->data<Cells>(0) == expected) << all.status().message();
  return !testing::Test::HasFailure();
}

bool retires_whole(std::int64_t steps, Fuse::Fails fails) {
  SCOPED_TRACE(steps);
  Fuse never_blows;
  Cells home = {};
  Context context({.progress = Progress::poll});
  const Place device =
      context.add_device(std::make_unique<BrittleBackend>(never_blows, true), {.capacity_bytes = 1024});
  const Data whole = context.wrap(home.data(), sizeof home);
  const Data part = context.part(whole, {sizeof(int), sizeof(int)});
  context.submit(device, {write(part)}, [](const Launch& on) { *on.data<int>(0) = 5; });
  EXPECT_TRUE(context.wait_idle());
  Status retired = Error(Code::out_of_host_memory, "it threw");
  allocations.arm(steps, fails);
  try {
    retired = context.retire_blocking(whole);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call then changed nothing.
  }
  allocations.disarm();

  if (!retired) retired = context.retire_blocking(whole);
  EXPECT_TRUE(retired) << retired.message();
  EXPECT_EQ(home, (Cells{0, 5}));
  EXPECT_TRUE(context.wrap(home.data(), sizeof home));
  return !testing::Test::HasFailure();
}

TEST(PartsSweep, ARetireThatFailsCanBeRepeatedAndLosesNothing) {
  for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
    EXPECT_GT(sweep(allocations, [&](std::int64_t steps) { return retires_whole(steps, fails); }), 1);
  }
}

TEST(PartsSweep, EveryTaskEndsOnceAndTheWholeHasWhatThoseThatRanLeft) {
  for (const bool is_temporary : {false, true}) {
    for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
      EXPECT_GT(
          sweep(allocations, [&](std::int64_t steps) { return keeps_the_cells(steps, fails, is_temporary); }),
          30);
    }
  }
}

}  // namespace
}  // namespace sluice::test
