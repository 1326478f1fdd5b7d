// What one task of three tiles costs, with the copies left out.
#include <atomic>
#include <chrono>

#include "micro/free_backend.hpp"
#include "micro/suites.hpp"
#include "micro/tile_pattern.hpp"

namespace sluice::bench {
namespace {

enum class Style : std::uint8_t { acquire, hinted, submit };

void release_at_once(Result<Grant> grant) { grant->release_now(); }

template <Style Chosen>
void overhead(benchmark::State& state, Case which) {
  const auto resident = static_cast<std::size_t>(state.range(0));
  TilePattern pattern(which, resident);
  FreeRig rig(resident, pattern.tiles());
  Position position = 0;
  const auto task = [&] {
    const auto [a, b, c] = pattern.next();
    if constexpr (Chosen == Style::acquire) {
      rig.context.acquire(rig.device, {read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])},
                          release_at_once);
    } else if constexpr (Chosen == Style::submit) {
      rig.context.submit(rig.device, {read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])},
                         [](const Launch&) {});
    } else {
      // True hints would let a cycle keep half its tiles. These rank the oldest farthest, so each task still
      // evicts.
      const auto flow = [&](std::size_t tile, Mode mode) {
        const bool cycles = which != Case::resident && pattern.period(tile) > 1;
        return Flow(rig.tiles[tile], mode)
            .next_use(cycles ? never / 2 - position : position + pattern.period(tile));
      };
      rig.context.acquire(rig.device, {flow(a, Mode::read), flow(b, Mode::read), flow(c, Mode::update)},
                          release_at_once);
      ++position;
    }
  };
  for (std::size_t warm_up = 0; warm_up < 2 * pattern.tiles(); ++warm_up) task();

  const Counters before = rig.context.counters(rig.device);
  const std::uint64_t allocations_before = allocations();
  for ([[maybe_unused]] auto iteration : state) task();
  const auto iterations = static_cast<std::uint64_t>(state.iterations());
  state.counters["allocations"] =
      static_cast<double>(allocations() - allocations_before) / static_cast<double>(iterations);
  state.SetItemsProcessed(state.iterations());

  rig.context.wait_idle().check();
  const Counters after = rig.context.counters(rig.device);
  const bool as_named =
      after.tasks - before.tasks == iterations &&
      after.evictions - before.evictions == (which == Case::resident ? 0 : iterations) &&
      after.write_backs - before.write_backs == (which == Case::evict_dirty ? iterations : 0);
  if (!as_named) fail(state, "the counters do not show one eviction of the named kind for each iteration");
}

// Each thread has tiles of its own, and waits for each task as a runtime would before it runs a successor.
void contended(benchmark::State& state) {
  constexpr std::size_t tiles_each = 64;
  static std::optional<FreeRig> rig;  // The threads meet at the start and the end of the timed loop.
  const std::size_t all_tiles = tiles_each * static_cast<std::size_t>(state.threads());
  static std::chrono::steady_clock::time_point start;
  if (state.thread_index() == 0) {
    rig.emplace(all_tiles, all_tiles);
    start = std::chrono::steady_clock::now();
  }
  TilePattern pattern(Case::resident, tiles_each);
  const std::size_t first = tiles_each * static_cast<std::size_t>(state.thread_index());
  for ([[maybe_unused]] auto iteration : state) {
    const auto [a, b, c] = pattern.next();
    const std::vector<Data>& tiles = rig->tiles;
    rig->context
        .acquire_blocking(rig->device,
                          {read(tiles[first + a]), read(tiles[first + b]), update(tiles[first + c])})
        ->release_now();
  }
  // The mean of the threads' own times would flatter a run in which some finish early.
  state.SetIterationTime(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  state.SetItemsProcessed(state.iterations());
  if (state.thread_index() == 0) rig.reset();
}

// A resident task in a context that keeps a journal.
void journalled(benchmark::State& state) {
  TilePattern pattern(Case::resident, 64);
  FreeRig rig(64, 64, {.journal_entries = SIZE_MAX});
  for ([[maybe_unused]] auto iteration : state) {
    const auto [a, b, c] = pattern.next();
    rig.context.acquire(rig.device, {read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])},
                        release_at_once);
  }
}

// From the call that frees a block to the callback of the task that was parked for it.
void wake_latency(benchmark::State& state) {
  using Clock = std::chrono::steady_clock;
  FreeRig rig(1, 2);
  Grant held = rig.context.acquire_blocking(rig.device, {read(rig.tiles[0])}).value();
  std::size_t next = 1;
  for ([[maybe_unused]] auto iteration : state) {
    Grant blocker = std::exchange(held, {});
    Clock::time_point woken;
    rig.context.acquire(rig.device, {read(rig.tiles[next++ % 2])}, [&](Result<Grant> grant) {
      woken = Clock::now();
      held = std::move(*grant);
    });
    const Clock::time_point freed = Clock::now();
    blocker.release_now();
    state.SetIterationTime(std::chrono::duration<double>(woken - freed).count());
  }
  held.release_now();
  if (rig.context.counters(rig.device).wakeups != static_cast<std::uint64_t>(state.iterations())) {
    fail(state, "a task was not parked");
  }
}

}  // namespace

void register_overhead() {
  for (const auto& [name, which] : cases) {
    add(std::string("overhead/sluice/") + name, overhead<Style::acquire>, which)
        ->Arg(64)
        ->Arg(4096)
        ->Arg(65536);
    add(std::string("hinted/") + name, overhead<Style::hinted>, which)->Arg(64)->Arg(65536);
    add(std::string("submit/") + name, overhead<Style::submit>, which)->Arg(64);
  }
  add("threads/resident", contended)->ThreadRange(1, 16)->UseManualTime();
  add("journal/resident", journalled)->Iterations(100'000);
  add("wake_latency", wake_latency)->UseManualTime();
}

}  // namespace sluice::bench
