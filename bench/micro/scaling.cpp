// Shapes in which a request's cost could grow with the number of copies, waiters, flows or tiles. Each is run
// at 1, 10 and 100 times a usual size, and its `each` should hardly move.
#include <cmath>
#include <deque>
#include <filesystem>
#include <numeric>
#include <random>

#include "micro/free_backend.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

std::size_t size_of(const benchmark::State& state) { return static_cast<std::size_t>(state.range(0)); }

void report_each(benchmark::State& state, std::size_t in_one_iteration) {
  state.counters["each"] =
      benchmark::Counter(static_cast<double>(in_one_iteration),
                         benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert);
}

// Each acquire parks behind 64 held grants, and is granted when one of them is released.
void parked_acquires(benchmark::State& state) {
  FreeRig rig(64, size_of(state), {.progress = Progress::poll});
  std::deque<Grant> held;
  for ([[maybe_unused]] auto iteration : state) {
    for (const Data& tile : rig.tiles) {
      rig.context.acquire(rig.device, {read(tile)},
                          [&](Result<Grant> grant) { held.push_back(std::move(*grant)); });
    }
    for (; !held.empty(); held.pop_front()) held.front().release_now();
  }
  if (rig.context.counters(rig.device).parks == 0) fail(state, "nothing was parked");
  report_each(state, size_of(state));
}

// Each waits for its turn at two of eight tiles, or to add into one of them.
void unordered_updates(benchmark::State& state, Mode mode) {
  FreeRig rig(32, 8, {.progress = Progress::poll});
  std::vector<Flow> all;
  for (const Data& tile : rig.tiles) {
    rig.context.set_reduction(tile, {do_nothing, do_nothing});
    all.emplace_back(tile, mode);
  }
  for ([[maybe_unused]] auto iteration : state) {
    Result<Grant> first = rig.context.acquire_blocking(rig.device, all);
    for (std::size_t task = 0; task < size_of(state); ++task) {
      rig.context.submit(rig.device, {all[task % 8], all[task / 8 % 8]}, do_nothing);
    }
    first->release_now();
    for (const Data& tile : rig.tiles) rig.context.flush(tile, {});
    rig.context.wait_idle().check();
  }
  report_each(state, size_of(state));
}

// Every flow evicts a dirty tile.
void many_flows(benchmark::State& state) {
  FreeRig rig(size_of(state), 2 * size_of(state), {.progress = Progress::poll});
  std::array<std::vector<Flow>, 2> halves;
  for (std::size_t index = 0; index < rig.tiles.size(); ++index) {
    halves[index % 2].push_back(update(rig.tiles[index]));
  }
  for ([[maybe_unused]] auto iteration : state) {
    for (const std::vector<Flow>& half : halves) rig.context.submit(rig.device, half, do_nothing);
  }
  rig.context.wait_idle().check();
  report_each(state, rig.tiles.size());
}

// Each dirty temporary goes to the disk, through a host that holds four.
void release_through_disk(benchmark::State& state) {
  Context context({.progress = Progress::poll,
                   .mirror_budget_bytes = 4 * KiB,
                   .spill_folder = std::filesystem::temp_directory_path()});
  const Place device =
      context.add_device(std::make_unique<FreeBackend>(), {.capacity_bytes = size_of(state) * KiB});
  std::vector<Data> data(size_of(state));
  for ([[maybe_unused]] auto iteration : state) {
    for (Data& each : data) context.submit(device, {write(each = context.temporary(KiB))}, do_nothing);
    context.wait_idle().check();
    context.release_memory_blocking(device).check();
  }
  report_each(state, data.size());
}

// Each parks behind a grant that fills the host, and is granted when the one before it has ended.
void parked_on_host(benchmark::State& state) {
  Context context({.progress = Progress::poll, .mirror_budget_bytes = KiB});
  std::deque<Grant> held;
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t count = 0; count < size_of(state); ++count) {
      context.acquire(Context::host(), {write(context.temporary(KiB)).discard_after()},
                      [&](Result<Grant> grant) { held.push_back(std::move(*grant)); });
    }
    for (; !held.empty(); held.pop_front()) held.front().release_now();
    context.wait_idle().check();
  }
  report_each(state, size_of(state));
}

void cancelled_flushes(benchmark::State& state) {
  Context context;
  const Data datum = context.temporary(8);
  const Grant writer = context.acquire_blocking(Context::host(), {write(datum)}).value();
  std::vector<Ticket> tickets(size_of(state));
  for ([[maybe_unused]] auto iteration : state) {
    for (Ticket& ticket : tickets) ticket = context.flush(datum, [](const Status&) {});
    for (const Ticket& ticket : tickets) context.cancel(ticket);
  }
  report_each(state, tickets.size());
}

// The row blocks of one tall column-major matrix.
void interleaved_tiles(benchmark::State& state) {
  const Pitched layout{64, 8, 64 * size_of(state)};
  const tools::Pages matrix(layout.rows * layout.pitch_bytes);
  Context context;
  for ([[maybe_unused]] auto iteration : state) {
    std::vector<Data> tiles;
    while (tiles.size() < size_of(state)) {
      tiles.push_back(context.wrap(matrix.data() + tiles.size() * layout.row_bytes, layout));
    }
  }
  report_each(state, size_of(state));
}

// Every resident tile is needed sooner.
void skipped_prefetch(benchmark::State& state) {
  const std::size_t resident = size_of(state);
  FreeRig rig(resident, resident + 1, {.progress = Progress::poll});
  for (std::size_t index = 0; index < resident; ++index) {
    rig.context.submit(rig.device, {read(rig.tiles[index]).next_use(resident + index)}, do_nothing);
  }
  for ([[maybe_unused]] auto iteration : state) {
    rig.context.prefetch(rig.device, {read(rig.tiles.back()).next_use(10 * resident)});
  }
  if (rig.context.counters(rig.device).evictions > 0) fail(state, "a prefetch was not skipped");
  report_each(state, 1);
}

// Tasks read any of four times as many data as fit, which are of up to `largest_bytes`.
void mixed_sizes(benchmark::State& state, std::size_t largest_bytes) {
  std::mt19937_64 random(1);
  std::vector<std::size_t> sizes(4 * size_of(state));
  for (std::size_t& size_bytes : sizes) size_bytes = footprint(1 + random() % largest_bytes);
  const std::size_t all_bytes = std::reduce(sizes.begin(), sizes.end());
  const tools::Pages homes(all_bytes);
  Context context({.progress = Progress::poll});
  const Place device = context.add_device(std::make_unique<FreeBackend>(), {.capacity_bytes = all_bytes / 4});
  std::vector<Data> data;
  for (std::byte* home = homes.data(); const std::size_t size_bytes : sizes) {
    data.push_back(context.wrap(std::exchange(home, home + size_bytes), size_bytes));
  }
  const auto task = [&] { context.submit(device, {read(data[random() % data.size()])}, do_nothing); };
  for (std::size_t warm_up = 0; warm_up < data.size(); ++warm_up) task();
  for ([[maybe_unused]] auto iteration : state) task();
  report_each(state, 1);
}

// One tenant evicts its own tiles, while another's older ones fill half of the pool.
void beside_a_tenant(benchmark::State& state) {
  const std::size_t half = size_of(state) / 2;
  FreeRig rig(2 * half, 3 * half,
              {.progress = Progress::poll, .tenants = {{.quota = 0.5}, {.quota = 0.5, .priority = 1}}});
  for (std::size_t index = 2 * half; index < 3 * half; ++index) {
    rig.context.submit(rig.device, {read(rig.tiles[index])}, do_nothing, {}, {.tenant = 1});
  }
  std::size_t next = 0;
  const auto task = [&] {
    rig.context.submit(rig.device, {read(rig.tiles[next++ % (2 * half)])}, do_nothing);
  };
  while (next < half) task();
  for ([[maybe_unused]] auto iteration : state) task();
  report_each(state, 1);
}

// Each tenant in turn reads a tile that is not resident. `reserved` is how much of the pool is in their
// shares.
void many_tenants(benchmark::State& state, double reserved) {
  constexpr std::size_t resident = 2048;
  const std::size_t tenants = size_of(state);
  const Tenant each{.reserved = reserved / static_cast<double>(tenants)};
  FreeRig rig(resident, 2 * resident,
              {.progress = Progress::poll, .tenants = std::vector<Tenant>(tenants, each)});
  std::size_t next = 0;
  const auto task = [&] {
    rig.context.submit(rig.device, {read(rig.tiles[next % rig.tiles.size()])}, do_nothing, {},
                       {.tenant = next % tenants});
    ++next;
  };
  while (next < rig.tiles.size()) task();
  for ([[maybe_unused]] auto iteration : state) task();
  report_each(state, 1);
}

// Every other tile is held, so a task of two tiles' size stays parked, and looks again after each small one.
void blocked_by_scattered_grants(benchmark::State& state) {
  FreeRig rig(size_of(state), size_of(state), {.progress = Progress::poll});
  std::vector<Grant> held;
  for (std::size_t index = 0; index < rig.tiles.size(); ++index) {
    Grant grant = rig.context.acquire_blocking(rig.device, {read(rig.tiles[index])}).value();
    index % 2 == 0 ? held.push_back(std::move(grant)) : grant.release_now();
  }
  const Data wide = rig.context.temporary(2 * rig.context.usage(rig.device).capacity_bytes / size_of(state));
  rig.context.submit(rig.device, {write(wide)}, do_nothing);
  for ([[maybe_unused]] auto iteration : state) {
    rig.context.submit(rig.device, {read(rig.tiles[1])}, do_nothing);
  }
  if (rig.context.usage(rig.device).parked_requests == 0) fail(state, "nothing was parked");
  for (Grant& grant : held) grant.release_now();
  report_each(state, 1);
}

// Each holds a block, and names it while it waits for the room that a bystander has.
void parked_holders(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    FreeRig rig(size_of(state) + 1, 2 * size_of(state) + 1, {.progress = Progress::poll});
    std::vector<Grant> held;
    while (held.size() <= size_of(state)) {
      held.push_back(rig.context.acquire_blocking(rig.device, {read(rig.tiles[held.size()])}).value());
    }
    for (std::size_t index = 1; index <= size_of(state); ++index) {
      const Grant* named = &held[index];
      rig.context.acquire(rig.device, {read(rig.tiles[size_of(state) + index])},
                          [](Result<Grant> grant) { grant->release_now(); }, {.holding = {&named, 1}});
    }
    for (Grant& grant : held) grant.release_now();
  }
  report_each(state, size_of(state));
}

// Each task updates a tile of one matrix, whose other tiles are all resident and dirty. With `reads_halo` it
// reads a row of the tile below too.
void many_parts(benchmark::State& state, bool reads_halo) {
  constexpr std::size_t side_bytes = 64;
  const auto across = static_cast<std::size_t>(std::sqrt(size_of(state)));
  const std::size_t pitch_bytes = across * side_bytes;
  FreeRig rig(2 * across * across, 0, {.progress = Progress::poll});
  const Data matrix = rig.context.temporary(pitch_bytes * pitch_bytes);
  const auto offset_of = [&](std::size_t tile) {
    return tile / across * side_bytes * pitch_bytes + tile % across * side_bytes;
  };
  std::vector<Data> tiles;
  std::vector<Data> halos;
  for (std::size_t tile = 0; tile < across * across; ++tile) {
    tiles.push_back(rig.context.part(matrix, {offset_of(tile), side_bytes, side_bytes, pitch_bytes}));
    halos.push_back(rig.context.part(matrix, {offset_of((tile + across) % (across * across)), side_bytes}));
    rig.context.acquire_blocking(rig.device, {write(tiles.back())})->release_now();
  }
  std::minstd_rand random(1);
  for ([[maybe_unused]] auto iteration : state) {
    const std::size_t tile = random() % tiles.size();
    const std::array flows = {update(tiles[tile]), read(halos[tile])};
    rig.context.acquire_blocking(rig.device, std::span(flows).first(reads_halo ? 2 : 1))->release_now();
  }
  if (rig.context.counters(rig.device).loaded_bytes > 0) fail(state, "a part was loaded");
  report_each(state, 1);
}

}  // namespace

void register_scaling() {
  const auto at_three_sizes = [](auto* benchmark, std::int64_t usual) {
    benchmark->Arg(usual)->Arg(10 * usual)->Arg(100 * usual);
  };
  at_three_sizes(add("scaling/parked_acquires", parked_acquires), 1000);
  at_three_sizes(add("scaling/parked_holders", parked_holders), 1000);
  at_three_sizes(add("scaling/parked_on_host", parked_on_host), 1000);
  at_three_sizes(add("scaling/release_through_disk", release_through_disk), 1000);
  at_three_sizes(add("scaling/commuting", unordered_updates, Mode::commute), 1000);
  at_three_sizes(add("scaling/adding", unordered_updates, Mode::add), 1000);
  at_three_sizes(add("scaling/parts", many_parts, false), 1000);
  at_three_sizes(add("scaling/parts_with_halos", many_parts, true), 1000);
  at_three_sizes(add("scaling/many_flows", many_flows), 100);
  at_three_sizes(add("scaling/cancelled_flushes", cancelled_flushes), 100);
  at_three_sizes(add("scaling/interleaved_tiles", interleaved_tiles), 1000);
  at_three_sizes(add("scaling/skipped_prefetch", skipped_prefetch), 200);
  at_three_sizes(add("scaling/mixed_small", mixed_sizes, 128 * KiB), 200);
  at_three_sizes(add("scaling/mixed_large", mixed_sizes, 16 * MiB), 200);
  at_three_sizes(add("scaling/beside_a_tenant", beside_a_tenant), 200);
  at_three_sizes(add("scaling/scattered_grants", blocked_by_scattered_grants), 200);
  add("scaling/tenants_with_shares", many_tenants, 1.0)->Arg(2)->Arg(8)->Arg(64);
  add("scaling/tenants_without_shares", many_tenants, 0.0)->Arg(2)->Arg(8)->Arg(64);
}

}  // namespace sluice::bench
