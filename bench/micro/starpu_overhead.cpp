// The same three cases through StarPU's data layer, at its fastest: a data interface that only accounts for
// its memory and copies one word, the driver on this thread, and no implicit dependencies.
#include <starpu.h>

#include <stdexcept>
#include <vector>

#include "micro/starpu_environment.hpp"
#include "micro/suites.hpp"
#include "micro/tile_pattern.hpp"

namespace sluice::bench {
namespace {

constexpr std::size_t starpu_tile_bytes = 1 << 20;  // Its memory limit is in whole MiB.

struct PeerTile {
  std::uint64_t version = 0;
};
std::uint64_t peer_loads = 0;
std::uint64_t peer_stores = 0;

starpu_data_interface_ops& tile_interface() {
  static starpu_data_copy_methods copies = {};
  copies.any_to_any = [](void* from, unsigned /*from_node*/, void* to, unsigned to_node, void* /*async*/) {
    static_cast<PeerTile*>(to)->version = static_cast<PeerTile*>(from)->version;
    ++(to_node == STARPU_MAIN_RAM ? peer_stores : peer_loads);
    return 0;
  };
  static starpu_data_interface_ops ops = {};
  ops.register_data_handle = [](starpu_data_handle_t, unsigned, void*) {};
  ops.allocate_data_on_node = [](void*, unsigned node) -> starpu_ssize_t {
    return starpu_memory_allocate(node, starpu_tile_bytes, 0) == 0 ? starpu_ssize_t{starpu_tile_bytes}
                                                                   : -ENOMEM;
  };
  ops.free_data_on_node = [](void*, unsigned node) { starpu_memory_deallocate(node, starpu_tile_bytes); };
  ops.copy_methods = &copies;
  ops.get_size = [](starpu_data_handle_t) { return starpu_tile_bytes; };
  ops.footprint = [](starpu_data_handle_t) { return std::uint32_t{1}; };
  ops.compare = [](void*, void*) { return 1; };
  ops.interfaceid = STARPU_UNKNOWN_INTERFACE_ID;
  ops.interface_size = sizeof(PeerTile);
  return ops;
}

void set_environment(std::size_t resident, Case which) {
  // Pre-cleaning helps when victims are dirty, and only costs otherwise.
  const char* clean_buffers = which == Case::evict_dirty ? "" : "0";
  set_starpu_environment({{"STARPU_NCPU", "0"},
                          {"STARPU_NOPENCL", "1"},
                          {"STARPU_LIMIT_OPENCL_MEM", std::to_string(resident)},
                          {"STARPU_MINIMUM_CLEAN_BUFFERS", clean_buffers},
                          {"STARPU_TARGET_CLEAN_BUFFERS", clean_buffers}});
}

class Peer {
 public:
  explicit Peer(std::size_t tiles) : handles(tiles) {
    cl_platform_id platform = nullptr;
    driver_.type = STARPU_OPENCL_WORKER;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS ||
        clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &driver_.id.opencl_id, nullptr) != CL_SUCCESS) {
      throw std::runtime_error("StarPU needs an OpenCL device; install pocl-opencl-icd");
    }
    starpu_conf conf;
    starpu_conf_init(&conf);
    conf.not_launched_drivers = &driver_;
    conf.n_not_launched_drivers = 1;
    if (starpu_init(&conf) != 0 || starpu_driver_init(&driver_) != 0) {
      throw std::runtime_error("StarPU did not start");
    }
    starpu_data_set_default_sequential_consistency_flag(0);
    node = static_cast<int>(starpu_worker_get_memory_node(0));
    starpu_data_interface_ops& ops = tile_interface();
    ops.interfaceid = static_cast<starpu_data_interface_id>(starpu_data_interface_get_next_id());
    PeerTile tile;
    for (starpu_data_handle_t& handle : handles) starpu_data_register(&handle, STARPU_MAIN_RAM, &tile, &ops);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;
  ~Peer() {
    for (starpu_data_handle_t handle : handles) starpu_data_unregister_no_coherency(handle);
    starpu_driver_deinit(&driver_);
    starpu_shutdown();
  }

  std::vector<starpu_data_handle_t> handles;
  int node = 0;

 private:
  starpu_driver driver_ = {};
};

void starpu_overhead(benchmark::State& state, Case which) {
  const auto resident = static_cast<std::size_t>(state.range(0));
  TilePattern pattern(which, resident);
  set_environment(resident, which);
  Peer peer(pattern.tiles());
  const auto task = [&] {
    const std::array<std::size_t, 3> tiles = pattern.next();
    starpu_data_acquire_on_node(peer.handles[tiles[0]], peer.node, STARPU_R);
    starpu_data_acquire_on_node(peer.handles[tiles[1]], peer.node, STARPU_R);
    starpu_data_acquire_on_node(peer.handles[tiles[2]], peer.node, STARPU_RW);
    for (const std::size_t tile : tiles) starpu_data_release_on_node(peer.handles[tile], peer.node);
  };
  for (std::size_t warm_up = 0; warm_up < 2 * pattern.tiles(); ++warm_up) task();

  peer_loads = peer_stores = 0;
  for ([[maybe_unused]] auto iteration : state) task();
  state.SetItemsProcessed(state.iterations());
  const auto iterations = static_cast<double>(state.iterations());
  state.counters["loads"] = static_cast<double>(peer_loads) / iterations;
  state.counters["stores"] = static_cast<double>(peer_stores) / iterations;
  // Its victims are not strictly the oldest, so a cycle gets a few hits.
  const auto is_about = [&](std::uint64_t count, bool one) {
    return std::abs(static_cast<double>(count) - (one ? iterations : 0)) <= 0.05 * iterations + 64;
  };
  if (!is_about(peer_loads, which != Case::resident) || !is_about(peer_stores, which == Case::evict_dirty)) {
    fail(state, "StarPU's copies do not show one eviction of the named kind for each iteration");
  }
}

}  // namespace

void register_starpu_overhead() {
  for (const auto& [name, which] : cases) {
    add(std::string("overhead/starpu/") + name, starpu_overhead, which)->Arg(64);
  }
}

}  // namespace sluice::bench
