// What it costs to insert and run an empty task of three tiles.
#include <sys/resource.h>

#include "micro/free_backend.hpp"
#include "micro/suites.hpp"
#include "micro/tile_pattern.hpp"
#include "sluice/graph.hpp"

namespace sluice::bench {
namespace {

// Tasks end when the inserter polls, which it only does once the window is full. So each one is queued, and
// is planned if the data do not fit.
struct QueueingRig : FreeRig {
  QueueingRig(std::size_t resident_tiles, std::size_t all_tiles)
      : FreeRig(resident_tiles, all_tiles, {.progress = Progress::poll}, std::make_unique<EventBackend>(),
                Eviction::adaptive) {}
};

void report(benchmark::State& state, FreeRig& rig, graph::Sequence& tasks, std::size_t tasks_per_iteration) {
  const auto count = static_cast<std::uint64_t>(state.iterations()) * tasks_per_iteration;
  state.SetItemsProcessed(static_cast<std::int64_t>(count));
  state.counters["planning_ns"] =
      static_cast<double>(tasks.planning_time().count()) / static_cast<double>(count);
  if (rig.context.counters(rig.device).tasks != count) fail(state, "the device has not run every task");
}

template <class Rig>
void insert_resident(benchmark::State& state) {
  constexpr std::size_t tiles = 64;
  TilePattern pattern(Case::resident, tiles);
  Rig rig(tiles, pattern.tiles());
  graph::Sequence tasks(rig.context, {.policy = graph::Policy::hints});
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t task = 0; task < tasks_between_waits; ++task) {
      const auto [a, b, c] = pattern.next();
      tasks.insert({read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])}, do_nothing);
    }
    tasks.wait().check();
  }
  report(state, rig, tasks, tasks_between_waits);
}

// A matrix product in its textbook order, with room for 200 tiles.
void insert_product(benchmark::State& state, graph::Policy policy) {
  const auto side = static_cast<std::size_t>(state.range(0));
  QueueingRig rig(200, 3 * side * side);
  const auto tile = [&](std::size_t matrix, std::size_t row, std::size_t column) -> const Data& {
    return rig.tiles[(matrix * side + row) * side + column];
  };
  graph::Sequence tasks(rig.context, {.policy = policy});
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t task = 0; task < side * side * side; ++task) {
      const std::size_t i = task / side / side;
      const std::size_t j = task / side % side;
      const std::size_t k = task % side;
      tasks.insert({read(tile(0, i, k)), read(tile(1, k, j)), update(tile(2, i, j))}, do_nothing);
    }
    tasks.wait().check();
  }
  report(state, rig, tasks, side * side * side);
}

// Each task makes a temporary from the last one and a tile that all of them read.
void insert_ten_million(benchmark::State& state) {
  constexpr std::size_t count = 10'000'000;
  const auto peak_mebibytes = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return static_cast<double>(usage.ru_maxrss) / 1024;
  };
  QueueingRig rig(16, 2);
  graph::Sequence tasks(rig.context);
  for ([[maybe_unused]] auto iteration : state) {
    Data latest = rig.tiles[1];
    for (std::size_t task = 0; task < count; ++task) {
      Data next = rig.context.temporary(FreeRig::tile_bytes);
      tasks.insert({read(rig.tiles[0]), read(latest), write(next)}, do_nothing);
      latest = std::move(next);
      if (task == count / 10) state.counters["MiB_after_a_tenth"] = peak_mebibytes();
    }
    tasks.wait().check();
  }
  state.counters["MiB_at_end"] = peak_mebibytes();
  report(state, rig, tasks, count);
}

}  // namespace

void register_sequence() {
  add("insert/sluice/resident", insert_resident<FreeRig>)->UseRealTime();
  add("insert/sluice/resident_with_events", insert_resident<QueueingRig>)->UseRealTime();
  add("insert/sluice/product/hints", insert_product, graph::Policy::hints)->Arg(16)->Arg(48);
  add("insert/sluice/product/reorder", insert_product, graph::Policy::reorder)->Arg(16)->Arg(48);
  add("insert/sluice/ten_million", insert_ten_million)->Iterations(1);
}

}  // namespace sluice::bench
