#include "dense/fit.hpp"

#include <algorithm>
#include <cmath>

#include "measure/link.hpp"
#include "measure/stopwatch.hpp"
#include "sluice/share.hpp"

namespace sluice::dense {
namespace {

constexpr int least_tile = 256;
constexpr int largest_tile = 2048;
constexpr double least_product_seconds = 250e-6;

double product_seconds(Context& context, Place device, tools::Hardware& hardware, Kernels& kernels,
                       int side) {
  constexpr int products = 4;
  const std::size_t tile_bytes = sizeof(double) * side * side;
  const Data tiles = context.temporary(3 * tile_bytes, "trial");
  const auto multiply = [&](const Launch& on) {
    const auto tile = [&](std::size_t index) {
      return Tile{on.data<double>(0) + index * side * side, side, side, side};
    };
    hardware.fill(on.stream(), on.data(0), {}, 3 * tile_bytes);
    for (int round = 0; round < products; ++round) kernels.multiply(on, tile(0), tile(1), tile(2));
  };
  const auto run = [&] {
    context.submit(device, {write(tiles)}, multiply);
    context.wait_idle().check();
  };
  // The first runs load the kernels, and give each stream its handles.
  double seconds = HUGE_VAL;
  for (std::size_t round = 0; round <= context.backend(device).info().compute_streams; ++round) {
    seconds = std::min(seconds, tools::seconds_for(run));
  }
  return seconds / products;
}

}  // namespace

Trial try_device(tools::Kind kind) {
  tools::Hardware hardware(kind);
  std::unique_ptr<Backend> backend = hardware.device(0);
  Trial trial{
      {0, tools::link_rate(*backend, {Route::upload}, 4 * MiB, 8)}, least_tile, backend->available_bytes()};
  const auto room_for = [](std::size_t side) { return 3 * sizeof(double) * side * side; };
  int most = largest_tile;
  while (most > least_tile && room_for(most) > trial.free_bytes / 2) most /= 2;

  Context context;
  const std::unique_ptr<Kernels> kernels = make_kernels(kind);
  const Place device = context.add_device(std::move(backend), {.capacity_bytes = room_for(most)});
  for (;; trial.tile *= 2) {
    const double seconds = product_seconds(context, device, hardware, *kernels, trial.tile);
    trial.rates.flops_per_second = 2 * std::pow(trial.tile, 3) / seconds;
    if (seconds >= least_product_seconds || trial.tile == most) return trial;
  }
}

Shape fit(const Algorithm& algorithm, const Trial& trial, const Limits& limits) {
  constexpr double largest_n = 49152;
  // With fewer tiles a side there is little to overlap, and with more, planning takes long.
  constexpr int least_tiles = 8;
  constexpr int most_tiles = 48;
  constexpr int smallest_tile = 32;
  const double by_time = std::cbrt(limits.seconds * trial.rates.flops_per_second / algorithm.flops_per_cube);
  const double by_memory =
      std::sqrt(static_cast<double>(limits.data_bytes) / sizeof(double) / algorithm.matrices);
  const int n = limits.n.value_or(static_cast<int>(std::max(1.0, std::min({largest_n, by_time, by_memory}))));
  int tile = limits.tile.value_or(trial.tile);
  while (!limits.tile && tile > smallest_tile && n / tile < least_tiles) tile /= 2;
  while (!limits.tile && limits.n && n / tile > most_tiles) tile *= 2;
  if (limits.n || n < tile) return {n, tile};
  return {std::min(n / tile, most_tiles) * tile, tile};
}

std::size_t host_room_bytes() { return share::host_supply().host_bytes.value_or(SIZE_MAX) / 5 * 3; }

}  // namespace sluice::dense
