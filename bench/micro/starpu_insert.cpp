// The resident case of sequence.cpp through starpu_task_insert(), on one worker that shares the tiles'
// memory.
#include <starpu.h>

#include <array>
#include <atomic>
#include <stdexcept>

#include "micro/starpu_environment.hpp"
#include "micro/suites.hpp"
#include "micro/tile_pattern.hpp"

namespace sluice::bench {
namespace {

std::atomic<std::uint64_t> peer_tasks = 0;

void starpu_insert(benchmark::State& state, const char* scheduler) {
  constexpr std::size_t tiles = 64;
  set_starpu_environment({{"STARPU_NCPU", "1"}, {"STARPU_NOPENCL", "0"}});
  starpu_conf conf;
  starpu_conf_init(&conf);
  conf.sched_policy_name = scheduler;
  if (starpu_init(&conf) != 0) throw std::runtime_error("StarPU did not start");
  starpu_data_set_default_sequential_consistency_flag(1);
  std::array<int, tiles> cells = {};
  std::array<starpu_data_handle_t, tiles> handles = {};
  for (std::size_t tile = 0; tile < tiles; ++tile) {
    starpu_variable_data_register(&handles[tile], STARPU_MAIN_RAM,
                                  reinterpret_cast<std::uintptr_t>(&cells[tile]), sizeof(int));
  }
  starpu_codelet codelet;
  starpu_codelet_init(&codelet);
  codelet.cpu_funcs[0] = [](void** /*buffers*/, void* /*argument*/) {
    peer_tasks.store(peer_tasks.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  };
  codelet.nbuffers = 3;
  codelet.modes[0] = codelet.modes[1] = STARPU_R;
  codelet.modes[2] = STARPU_RW;

  peer_tasks = 0;
  TilePattern pattern(Case::resident, tiles);
  for ([[maybe_unused]] auto iteration : state) {
    for (std::size_t task = 0; task < tasks_between_waits; ++task) {
      const auto [a, b, c] = pattern.next();
      starpu_task_insert(&codelet, STARPU_R, handles[a], STARPU_R, handles[b], STARPU_RW, handles[c], 0);
    }
    starpu_task_wait_for_all();
  }
  for (starpu_data_handle_t handle : handles) starpu_data_unregister(handle);
  starpu_shutdown();
  const std::uint64_t count = static_cast<std::uint64_t>(state.iterations()) * tasks_between_waits;
  state.SetItemsProcessed(static_cast<std::int64_t>(count));
  if (peer_tasks != count) fail(state, "StarPU has not run every task");
}

}  // namespace

void register_starpu_insert() {
  for (const char* scheduler : {"eager", "lws", "ws"}) {
    add(std::string("insert/starpu/resident/") + scheduler, starpu_insert, scheduler)->UseRealTime();
  }
}

}  // namespace sluice::bench
