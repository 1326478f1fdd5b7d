// The context on a back end, with its threads.
#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <numeric>
#include <vector>

#include "qualify/contract.hpp"

namespace sluice::qualify {
namespace {

using Bytes = std::vector<unsigned char>;
using tools::Hardware;

Place add_device(Context& context, Hardware& hardware, std::size_t capacity_bytes,
                 std::size_t staging_bytes = MiB) {
  return context.add_device(hardware.device(0),
                            {.capacity_bytes = capacity_bytes, .staging_bytes = staging_bytes});
}

Body fill(Hardware& hardware, std::size_t offset, int value, std::size_t size_bytes = 1) {
  return [=, &hardware](const Launch& on) {
    hardware.fill(on.stream(), on.data<char>(0) + offset, static_cast<std::byte>(value), size_bytes);
  };
}

// Submits, and waits only until a successor may be requested. A failure is reported by the next wait_idle().
void chain(Context& context, Place place, Flows flows, Body body) {
  const auto may_go_on = std::make_shared<std::atomic<bool>>(false);
  auto launch = [may_go_on, body = std::move(body)](const Launch& on) mutable {
    on.after_release([may_go_on] { *may_go_on = true; });
    body(on);
  };
  context.submit(place, flows, std::move(launch), [may_go_on](const Status& outcome) {
    if (!outcome) *may_go_on = true;
    outcome.check();
  });
  while (!*may_go_on) context.poll();
}

void bring_home(Context& context, std::span<const Data> data) {
  for (const Data& datum : data) context.retire_blocking(datum).check();
  context.wait_idle().check();
  for (const std::string& fault : context.audit()) expect(false, fault);
}

std::vector<Data> wrap_all(Context& context, std::vector<Bytes>& homes) {
  std::vector<Data> data;
  for (Bytes& home : homes) data.push_back(context.wrap(home.data(), home.size()));
  return data;
}

void on_threads(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> threads;
  for (std::size_t index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, work, index));
  }
  for (std::future<void>& thread : threads) thread.get();
}

void chain_through_more_than_fits(Hardware& hardware) {
  for (const Progress progress : {Progress::thread, Progress::poll}) {
    std::vector<Bytes> homes(12, Bytes(1000));
    homes[0][0] = 42;
    Context context({.progress = progress});
    const std::array places = {add_device(context, hardware, 3 * KiB), add_device(context, hardware, 2 * KiB),
                               Context::host()};
    const std::vector<Data> data = wrap_all(context, homes);
    for (std::size_t index = 1; index < data.size(); ++index) {
      chain(context, places[index / 2 % 3], {read(data[index - 1]), update(data[index])},
            [&](const Launch& on) { hardware.copy(on.stream(), on.data(1), on.data(0), 1); });
    }
    bring_home(context, data);
    for (const Bytes& home : homes) expect(home[0] == 42, "the value did not reach the end");
  }
}

void pitched_tiles(Hardware& hardware) {
  for (const bool pinned : {true, false}) {
    constexpr Pitched layout{300, 7, 1000};
    constexpr std::size_t tile_bytes = layout.rows * layout.row_bytes;
    Bytes matrix(layout.rows * layout.pitch_bytes);
    std::iota(matrix.begin(), matrix.end(), 0);
    Bytes wanted = matrix;
    Context context;
    const Place device = add_device(context, hardware, 2 * footprint(tile_bytes), KiB);
    if (pinned) context.pin(matrix.data(), matrix.size()).check();
    const bool is_direct = pinned || context.backend(device).reaches(matrix.data(), matrix.size());
    const Data from = context.wrap(matrix.data(), layout);
    const Data to = context.wrap(&matrix[500], layout);
    context.submit(device, {read(from), write(to).push_out()}, [&](const Launch& on) {
      expect(on.pitch_bytes(0) == layout.row_bytes, "the rows are not packed");
      hardware.copy(on.stream(), on.data(1), on.data(0), tile_bytes);
    });
    context.wait_idle().check();
    for (std::size_t row = 0; row < layout.rows; ++row) {
      std::copy_n(&wanted[row * layout.pitch_bytes], layout.row_bytes,
                  &wanted[row * layout.pitch_bytes + 500]);
    }
    expect(matrix == wanted, "the matrix has wrong bytes");
    expect(context.counters(device).staged_bytes == (is_direct ? 0 : 2 * tile_bytes),
           "pinned memory was staged, or other memory was not");
  }
}

void temporaries_survive(Hardware& hardware) {
  Context context;
  const Place device = add_device(context, hardware, 2 * MiB);
  std::vector<Data> data;
  for (const std::size_t size_bytes : {std::size_t{0}, std::size_t{1}, 257 * KiB, 2 * MiB, MiB + 1}) {
    chain(context, device, {write(data.emplace_back(context.temporary(size_bytes)))},
          fill(hardware, 0, 9, size_bytes));
  }
  context.set_capacity_blocking(device, 3 * MiB).check();
  for (const Data& datum : data) {
    chain(context, device, {update(datum)}, [](const Launch&) {});
    const Result<Grant> view = context.acquire_blocking(Context::host(), {read(datum)});
    expect(std::ranges::all_of(std::span(view->data<char>(0), datum.size_bytes()),
                               [](char c) { return c == 9; }),
           "a temporary has wrong bytes");
  }
}

void callers_stream_and_memory(Hardware& hardware) {
  Bytes result(4);
  Context context;
  const Place device = add_device(context, hardware, KiB);
  Backend& backend = context.backend(device);
  void* memory = backend.allocate(4).value();
  const std::array data = {context.wrap_device(device, memory, 4), context.wrap(result.data(), 4)};
  *context.acquire_blocking(Context::host(), {write(data[0])})->data<char>(0) = 5;

  Grant grant = context.acquire_blocking(device, {read(data[0]), update(data[1])}).value();
  const bool is_in_place = grant.data(0) == memory;
  const Stream stream = backend.compute_stream(1);
  grant.order(stream);
  hardware.copy(stream, grant.data<char>(1) + 2, grant.data(0), 1);
  grant.release(stream);
  bring_home(context, data);
  backend.deallocate(memory, 4);
  expect(is_in_place, "data at home on the device were moved");
  expect(result == Bytes{0, 0, 5, 0}, "the result is wrong");
}

void acquiring_while_evicting(Hardware& hardware) {
  constexpr int rounds = 200;
  std::vector<Bytes> homes(2, Bytes(256));
  Context context;
  const Place device = add_device(context, hardware, 256);
  const std::vector<Data> data = wrap_all(context, homes);
  on_threads(data.size(), [&](std::size_t index) {
    for (int round = 0; round < rounds; ++round) {
      chain(context, device, {update(data[index])}, fill(hardware, round, static_cast<int>(index) + 1));
    }
  });
  bring_home(context, data);
  expect(std::ranges::count(homes[0], 1) == rounds && std::ranges::count(homes[1], 2) == rounds,
         "an update was lost");
}

void spillers_with_least_staging(Hardware& hardware) {
  std::vector<Bytes> homes(32, Bytes(512));
  Context context;
  std::vector<Place> devices;
  for (int index = 0; index < 4; ++index) {
    std::unique_ptr<Backend> backend =
        hardware.simulator() ? hardware.simulator()->add_device({.pinnable_bytes = 0}) : hardware.device(0);
    devices.push_back(context.add_device(std::move(backend), {.capacity_bytes = KiB, .staging_bytes = 512}));
  }
  const std::vector<Data> data = wrap_all(context, homes);
  on_threads(8, [&](std::size_t thread) {
    for (std::size_t step = 0; step < 24; ++step) {
      chain(context, devices[(thread + step / 8) % 4], {update(data[4 * thread + step % 4])},
            fill(hardware, step, 1));
    }
  });
  bring_home(context, data);
  for (const Bytes& home : homes) expect(std::ranges::count(home, 1) == 6, "an update was lost");
}

// The tasks are submitted at once, so that their copies can share calls, and neighbours share an input.
void many_small_tasks(Hardware& hardware) {
  constexpr std::size_t tasks = 1024;
  constexpr std::size_t tile_bytes = 512;
  for (const bool pinned : {true, false}) {
    Bytes tiles(2 * tasks * tile_bytes);
    for (std::size_t index = 0; index < tasks; ++index) {
      tiles[index * tile_bytes] = static_cast<unsigned char>(index % 251);
    }
    Context context;
    const Place device = add_device(context, hardware, 96 * tile_bytes);
    if (pinned) context.pin(tiles.data(), tiles.size()).check();
    std::vector<Data> data;
    while (data.size() < 2 * tasks) {
      data.push_back(context.wrap(&tiles[data.size() * tile_bytes], tile_bytes));
    }
    for (std::size_t task = 0; task < tasks; ++task) {
      context.submit(device, {read(data[task / 2]), update(data[tasks + task])},
                     [&](const Launch& on) { hardware.copy(on.stream(), on.data(1), on.data(0), 1); });
    }
    bring_home(context, data);
    for (std::size_t task = 0; task < tasks; ++task) {
      expect(tiles[(tasks + task) * tile_bytes] == task / 2 % 251, "a task saw a wrong value");
    }
  }
}

// Large enough for several threads to stage, in slices that end inside rows.
void large_pageable_tiles(Hardware& hardware) {
  constexpr Pitched layout{3001, 1700, 2 * 3001};
  constexpr std::size_t tile_bytes = layout.rows * layout.row_bytes;
  Bytes matrix(layout.rows * layout.pitch_bytes);
  for (std::size_t index = 0; index < matrix.size(); ++index) {
    matrix[index] = static_cast<unsigned char>(index % 251);
  }
  Bytes wanted = matrix;
  Context context;
  const Place device = add_device(context, hardware, 2 * footprint(tile_bytes), 8 * MiB);
  const std::array data = {context.wrap(matrix.data(), layout),
                           context.wrap(&matrix[layout.row_bytes], layout)};
  context.submit(device, {read(data[0]), write(data[1])},
                 [&](const Launch& on) { hardware.copy(on.stream(), on.data(1), on.data(0), tile_bytes); });
  bring_home(context, data);
  for (std::size_t row = 0; row < layout.rows; ++row) {
    unsigned char* first = &wanted[row * layout.pitch_bytes];
    std::copy_n(first, layout.row_bytes, first + layout.row_bytes);
  }
  expect(matrix == wanted, "the matrix has wrong bytes");
}

}  // namespace

std::span<const Check> context_checks() {
  static constexpr std::array checks = {
      Check{"a chain through more data than fit gives the right values", chain_through_more_than_fits},
      Check{"pitched tiles touch only their own rows", pitched_tiles},
      Check{"temporaries of every size survive eviction and a resize", temporaries_survive},
      Check{"a grant works on a chosen stream with data at home on the device", callers_stream_and_memory},
      Check{"acquiring while another thread evicts never gives a dead copy", acquiring_while_evicting},
      Check{"many spillers with the least staging all finish", spillers_with_least_staging},
      Check{"many small tasks at once each see their own values", many_small_tasks},
      Check{"large pageable tiles arrive whole", large_pageable_tiles}};
  return checks;
}

}  // namespace sluice::qualify
