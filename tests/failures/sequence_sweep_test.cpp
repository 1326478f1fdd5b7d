// A Sequence, with each of its allocations failing in turn.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>

#include "failures/brittle_backend.hpp"
#include "sluice/graph.hpp"

namespace sluice::test {
namespace {

struct Tile {
  std::array<int, 64> cells = {};
  Data data;
  int inserted = 0;
  int heard = 0;
  bool has_failed = false;
};

// Nothing here allocates but sluice.
void count_on(graph::Sequence& tasks, std::span<Tile> tiles) {
  for (std::size_t task = 0; task < 40; ++task) {
    Tile& tile = tiles[task % tiles.size()];
    const auto done = [&tile](const Status& outcome) {
      ++tile.heard;
      tile.has_failed |= !outcome;
    };
    try {
      tasks.insert({update(tile.data)}, [](const Launch& on) { ++*on.data<int>(0); }, {.done = done});
      ++tile.inserted;
      if (task % 16 == 15) static_cast<void>(tasks.acquire_blocking(Context::host(), {read(tile.data)}));
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the call then changed nothing.
    }
  }
}

bool survives(std::int64_t steps, Fuse::Fails fails) {
  SCOPED_TRACE(steps);
  Fuse never_blows;
  std::array<Tile, 5> tiles;
  Context context({.progress = Progress::poll});
  context.add_device(std::make_unique<BrittleBackend>(never_blows, true), {.capacity_bytes = 512});
  for (Tile& tile : tiles) tile.data = context.wrap(tile.cells.data(), sizeof tile.cells);
  graph::Sequence tasks(context, {.window = 12, .host_workers = 0});
  allocations.arm(steps, fails);
  count_on(tasks, tiles);
  allocations.disarm();

  const Status outcome = tasks.wait();
  EXPECT_EQ(outcome.code(),
            std::ranges::any_of(tiles, &Tile::has_failed) ? Code::out_of_host_memory : Code::ok);
  for (const Tile& tile : tiles) {
    EXPECT_EQ(tile.heard, tile.inserted);
    EXPECT_EQ(context.flush_blocking(tile.data).code(), tile.has_failed ? Code::poisoned : Code::ok);
    if (!tile.has_failed) {
      EXPECT_EQ(tile.cells[0], tile.inserted);
    }
  }
  return !testing::Test::HasFailure();
}

TEST(SequenceSweep, EveryTaskThatWasTakenEndsOnceAndNoValueIsWrong) {
  for (const Fuse::Fails fails : {Fuse::Fails::once, Fuse::Fails::from_then_on}) {
    EXPECT_GT(sweep(allocations, [&](std::int64_t steps) { return survives(steps, fails); }), 100);
  }
}

}  // namespace
}  // namespace sluice::test
