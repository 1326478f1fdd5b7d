// Reductions, commuting updates and workspaces, with each allocation failing in turn.
#include <gtest/gtest.h>

#include <array>

#include "failures/brittle_backend.hpp"
#include "sluice/sluice.hpp"

namespace sluice::test {
namespace {

struct Tally {
  int made = 0;
  int heard = 0;
  int succeeded = 0;
};

void count_into(Context& context, const Data& sum, const Data& total, Tally& tally) {
  const auto body = [](const Launch& on) {
    ++*on.data<int>(0);
    ++*on.data<int>(1);
  };
  const auto done = [&tally](const Status& outcome) {
    ++tally.heard;
    tally.succeeded += outcome ? 1 : 0;
  };
  for (std::uint32_t task = 0; task < 9; ++task) {
    try {
      context.submit(task % 3 == 2 ? Place{} : Place::device(task % 3), {add(sum), commute(total)}, body,
                     done, {.workspace_bytes = 8});
      ++tally.made;
      static_cast<void>(task % 4 == 3 ? context.flush_blocking(sum) : Status());
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call then changed nothing.
    }
  }
}

bool keeps_the_sum(std::int64_t steps, Fuse::Fails fails) {
  SCOPED_TRACE(steps);
  Fuse never_blows;
  std::array<int, 2> cells = {};
  Tally tally;
  Context context({.progress = Progress::poll});
  while (context.device_count() < 2) {
    context.add_device(std::make_unique<BrittleBackend>(never_blows, true), {.capacity_bytes = 1024});
  }
  const Data sum = context.wrap(cells.data(), sizeof(int));
  const Data total = context.wrap(&cells[1], sizeof(int));
  context.set_reduction(sum, {[](const Launch& on) { *on.data<int>(0) = 0; },
                              [](const Launch& on) { *on.data<int>(0) += *on.data<int>(1); }});
  allocations.arm(steps, fails);
  count_into(context, sum, total, tally);
  allocations.disarm();

  EXPECT_TRUE(context.wait_idle());
  EXPECT_EQ(tally.heard, tally.made);
  EXPECT_TRUE(context.flush_blocking(sum) && context.flush_blocking(total));
  EXPECT_EQ(cells, (std::array{tally.succeeded, tally.succeeded}));
  return !testing::Test::HasFailure();
}

TEST(SumSweep, EveryTaskEndsOnceAndThoseThatRanAreAllInTheSum) {
  for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
    EXPECT_GT(sweep(allocations, [&](std::int64_t steps) { return keeps_the_sum(steps, fails); }), 30);
  }
}

}  // namespace
}  // namespace sluice::test
