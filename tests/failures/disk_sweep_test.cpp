// A program that spills, with each of its allocations and thread starts failing in turn.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "failures/injection.hpp"
#include "sluice/sluice.hpp"
#include "support/folder.hpp"

namespace sluice::test {
namespace {

// Returns whether all went well. Each datum counts its updates, and nothing but a task's own failure loses
// one.
bool spills_rightly(Fuse& fuse, std::int64_t steps, Fuse::Fails fails, Progress progress) {
  SCOPED_TRACE(steps);
  constexpr std::size_t size_bytes = 256;
  const Folder folder;
  folder.write("file", std::string(size_bytes, '\0'));
  const std::string path = folder / "file";
  std::array<std::atomic<int>, 4> updates = {};
  Context context({.progress = progress, .mirror_budget_bytes = size_bytes, .spill_folder = folder.path()});
  std::array<Data, updates.size()> data;
  for (Data& each : std::span(data).subspan(1)) {
    each = context.temporary(size_bytes);
    *context.acquire_blocking(Context::host(), {write(each)})->data<int>(0) = 0;
  }
  const auto wrap = [&] { data[0] = context.wrap_file(path, 0, size_bytes, FileAccess::read_write); };

  fuse.arm(steps, fails);
  for (std::size_t task = 0; task < 2 * data.size(); ++task) {
    try {
      const std::size_t index = task % data.size();
      if (!data[0]) wrap();
      context.submit(Context::host(), {update(data[index])}, [&updates, index](const Launch& on) {
        ++*on.data<int>(0);
        ++updates[index];
      });
      static_cast<void>(context.wait_idle());
      if (index == 0) static_cast<void>(context.flush_blocking(data[0]));
      if (index == 1) static_cast<void>(context.release_memory_blocking(Context::host()));
    } catch (const std::bad_alloc&) {
      continue;
    }
  }
  fuse.disarm();

  if (!data[0]) wrap();
  for (std::size_t index = 0; index < data.size(); ++index) {
    const Result<Grant> grant = context.acquire_blocking(Context::host(), {read(data[index])});
    EXPECT_EQ(grant ? *grant->data<int>(0) : -1, updates[index]) << grant.status().message();
  }
  EXPECT_THAT(context.audit(), testing::IsEmpty());
  return !testing::Test::HasFailure();
}

TEST(DiskSweep, NoFailureOfTheHostLosesAValue) {
  for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
    const auto count = [&](Fuse& fuse, Progress progress) {
      return sweep(fuse, [&](std::int64_t steps) { return spills_rightly(fuse, steps, fails, progress); });
    };
    EXPECT_GT(count(allocations, Progress::poll), 20);
    EXPECT_GT(count(thread_starts, Progress::thread), 0);
  }
}

}  // namespace
}  // namespace sluice::test
