// Eviction throughput by tile size.
#include <fmt/format.h>

#include "measure/eviction.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

using tools::EvictionSettings;
using tools::Kind;

void throughput(benchmark::State& state, const EvictionSettings& settings) {
  if (!state.KeepRunning()) return;
  const tools::EvictionRates rates = measure_eviction(settings, [&](double seconds) {
    state.SetIterationTime(seconds);
    return state.KeepRunning();
  });
  state.counters["GBps"] = rates.bytes_per_second / 1e9;
  state.counters["raw_GBps"] = rates.raw_bytes_per_second / 1e9;
  state.counters["of_raw"] = rates.bytes_per_second / rates.raw_bytes_per_second;
}

void add_throughput(const EvictionSettings& settings) {
  const bool is_mixed = settings.tile_bytes == EvictionSettings::mixed_sizes;
  const std::string name = fmt::format(
      "throughput/{}/{}{}/{}", to_string(settings.backend), settings.pageable ? "pageable_" : "",
      settings.dirty ? "dirty" : "clean", is_mixed ? "mixed" : std::to_string(settings.tile_bytes));
  add(name, throughput, settings)->UseManualTime()->Unit(benchmark::kMillisecond);
}

}  // namespace

void register_throughput() {
  for (const Kind kind : {Kind::host, Kind::cuda}) {
    if (kind == Kind::cuda && !tools::is_present(tools::Kind::cuda)) continue;
    for (const bool dirty : {false, true}) {
      for (const std::size_t tile_bytes :
           {4 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB, 16 * MiB, 64 * MiB, EvictionSettings::mixed_sizes}) {
        add_throughput({kind, tile_bytes, dirty});
      }
      if (kind == Kind::cuda) add_throughput({kind, 16 * MiB, dirty, true});
    }
  }
}

}  // namespace sluice::bench
