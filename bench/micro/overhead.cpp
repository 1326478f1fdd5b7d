// What one task of three tiles costs, with the copies left out.
#include <atomic>
#include <chrono>
#include <cmath>
#include <random>

#include "micro/busy_neighbours.hpp"
#include "micro/free_backend.hpp"
#include "micro/suites.hpp"
#include "micro/tile_pattern.hpp"
#include "sluice/sluice.hpp"

namespace sluice::bench {
namespace {

enum class Style : std::uint8_t { acquire, hinted, submit };

void release_at_once(Result<Grant> grant) { grant->release_now(); }

// Times `task`, and checks by the counters that it evicted as its name says. Cleaning runs ahead of eviction,
// so with events the write-backs may be out by `leeway`.
template <class Task>
void time_tasks(benchmark::State& state, FreeRig& rig, Case which, std::uint64_t leeway, Task task) {
  for (std::size_t warm_up = 0; warm_up < 2 * rig.tiles.size(); ++warm_up) task();
  rig.context.wait_idle().check();

  const Counters before = rig.context.counters(rig.device);
  const std::uint64_t allocations_before = allocations();
  for ([[maybe_unused]] auto iteration : state) task();
  const auto iterations = static_cast<std::uint64_t>(state.iterations());
  state.counters["allocations"] =
      static_cast<double>(allocations() - allocations_before) / static_cast<double>(iterations);
  state.SetItemsProcessed(state.iterations());

  rig.context.wait_idle().check();
  const Counters after = rig.context.counters(rig.device);
  const std::uint64_t write_backs = after.write_backs - before.write_backs;
  const std::uint64_t wanted = which == Case::evict_dirty ? iterations : 0;
  const bool as_named = after.tasks - before.tasks == iterations &&
                        after.evictions - before.evictions == (which == Case::resident ? 0 : iterations) &&
                        std::max(write_backs, wanted) - std::min(write_backs, wanted) <= leeway;
  if (!as_named) fail(state, "the counters do not show one eviction of the named kind for each iteration");
}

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
  time_tasks(state, rig, which, 0, task);
}

// The path that a card takes: a task is ordered behind events, released with one, and ended by a poll. This
// thread polls after every few tasks, so the figure covers all of sluice's work.
void overhead_with_events(benchmark::State& state, Case which) {
  constexpr std::size_t tasks_per_poll = 8;
  const auto resident = static_cast<std::size_t>(state.range(0));
  TilePattern pattern(which, resident);
  FreeRig rig(resident, pattern.tiles(), {.progress = Progress::poll}, std::make_unique<EventBackend>());
  const Stream stream = rig.context.backend(rig.device).compute_stream(0);
  std::size_t requested = 0;
  std::size_t granted = 0;
  const auto launch = [&](Result<Grant> grant) {
    grant->order(stream);
    grant->release(stream);
    ++granted;
  };
  time_tasks(state, rig, which, 32, [&] {
    const auto [a, b, c] = pattern.next();
    rig.context.acquire(rig.device, {read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])}, launch);
    if (++requested % tasks_per_poll == 0) rig.context.poll();
    while (granted < requested) rig.context.poll();  // The next task may conflict with this one.
  });
}

// Tiles from 256 bytes to 64 KiB, of which about half fit. A task lacks one, and may evict several or none.
void overhead_with_mixed_sizes(benchmark::State& state, Case which, bool has_events) {
  constexpr std::size_t largest_bytes = 64 * KiB;
  TilePattern pattern(which, static_cast<std::size_t>(state.range(0)));
  const tools::Pages homes(pattern.tiles() * largest_bytes);
  Context context({.progress = Progress::poll});
  std::vector<Data> tiles;
  std::size_t all_bytes = 0;
  for (std::mt19937 random(1); tiles.size() < pattern.tiles(); all_bytes += tiles.back().size_bytes()) {
    const double size_bytes = alignment_bytes * std::exp2(std::uniform_real_distribution(0.0, 8.0)(random));
    tiles.push_back(context.wrap(homes.data() + all_bytes, footprint(static_cast<std::size_t>(size_bytes))));
  }
  const Place device = context.add_device(
      has_events ? std::make_unique<EventBackend>() : std::make_unique<FreeBackend>(),
      {.capacity_bytes = which == Case::resident ? all_bytes : all_bytes / 2, .eviction = Eviction::lru});
  const auto task = [&] {
    const auto [a, b, c] = pattern.next();
    context.submit(device, {read(tiles[a]), read(tiles[b]), update(tiles[c])}, [](const Launch&) {});
    while (has_events && context.poll()) {
    }
  };
  for (std::size_t warm_up = 0; warm_up < tiles.size(); ++warm_up) task();
  const Counters before = context.counters(device);
  for ([[maybe_unused]] auto iteration : state) task();
  context.wait_idle().check();
  state.counters["evictions"] =
      benchmark::Counter(static_cast<double>(context.counters(device).evictions - before.evictions),
                         benchmark::Counter::kAvgIterations);
}

// What the duel adds. Tiles that are picked at random are no easier to guess than to rank by age, so both
// policies evict about as often. On a cycle the guesses lead, and only about half the tasks evict.
void policy_cost(benchmark::State& state, Eviction eviction, Case which, bool at_random) {
  const auto resident = static_cast<std::size_t>(state.range(0));
  TilePattern pattern(which, at_random ? 4 * resident : resident);
  FreeRig rig(resident, pattern.tiles(), {}, std::make_unique<FreeBackend>(), eviction);
  std::minstd_rand random(1);
  const auto task = [&] {
    auto [a, b, c] = pattern.next();
    if (at_random) (which == Case::evict_clean ? a : c) = 2 + random() % (pattern.tiles() - 2);
    rig.context.acquire(rig.device, {read(rig.tiles[a]), read(rig.tiles[b]), update(rig.tiles[c])},
                        release_at_once);
  };
  for (std::size_t warm_up = 0; warm_up < 4 * pattern.tiles(); ++warm_up) task();
  const std::uint64_t before = rig.context.counters(rig.device).evictions;
  for ([[maybe_unused]] auto iteration : state) task();
  state.counters["evictions"] =
      benchmark::Counter(static_cast<double>(rig.context.counters(rig.device).evictions - before),
                         benchmark::Counter::kAvgIterations);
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

// Few tasks are in flight at once, so the submitter keeps waiting for the device's own thread.
void bursts(benchmark::State& state) {
  constexpr std::size_t in_flight = 16;
  Context context;
  const Place device = context.add_device(host_device(), {.capacity_bytes = MiB});
  std::vector<Data> tiles;
  while (tiles.size() < in_flight) tiles.push_back(context.temporary(KiB));
  while (state.KeepRunningBatch(in_flight)) {
    for (const Data& tile : tiles) {
      context.submit(device, {write(tile)}, [](const Launch& on) { host_launch(on.stream(), [] {}); });
    }
    context.wait_idle().check();
  }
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
    add(std::string("overhead/sluice_events/") + name, overhead_with_events, which)
        ->Arg(64)
        ->Arg(4096)
        ->Arg(65536);
    add(std::string("overhead/sluice_mixed/") + name, overhead_with_mixed_sizes, which, false)
        ->Arg(64)
        ->Arg(4096);
    add(std::string("overhead/sluice_events/mixed_") + name, overhead_with_mixed_sizes, which, true)
        ->Arg(64)
        ->Arg(4096);
    add(std::string("hinted/") + name, overhead<Style::hinted>, which)->Arg(64)->Arg(65536);
    add(std::string("submit/") + name, overhead<Style::submit>, which)->Arg(64);
    for (const Eviction eviction : {Eviction::lru, Eviction::adaptive}) {
      const std::string prefix =
          std::string(eviction == Eviction::lru ? "policy/lru/" : "policy/adaptive/") + name;
      add(prefix, policy_cost, eviction, which, false)->Arg(64)->Arg(4096);
      if (which != Case::resident) {
        add(prefix + "_at_random", policy_cost, eviction, which, true)->Arg(64)->Arg(4096);
      }
    }
  }
  add("threads/resident", contended)->ThreadRange(1, 16)->UseManualTime();
  add("crowded/threads/resident", beside_busy_neighbours, contended)->Threads(1)->Threads(4)->UseManualTime();
  add("crowded/bursts/host", beside_busy_neighbours, bursts)->UseRealTime();
  add("bursts/host", bursts)->UseRealTime();
  add("journal/resident", journalled)->Iterations(100'000);
  add("wake_latency", wake_latency)->UseManualTime();
}

}  // namespace sluice::bench
