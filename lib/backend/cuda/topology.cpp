#include "backend/cuda/topology.hpp"

#include <memory>

namespace sluice::detail {

Locality::Locality(const std::string& pci_bus_id) {
  if (hwloc_topology_init(&topology_) != 0) {
    topology_ = nullptr;
    return;
  }
  // These would start other vendors' runtimes, or talk to a display, only to list devices that we do not
  // need.
  for (const char* component : {"opencl", "gl", "cuda", "nvml", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(topology_, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  hwloc_topology_set_io_types_filter(topology_, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
  if (hwloc_topology_load(topology_) != 0) return;
  if (hwloc_obj_t card = hwloc_get_pcidev_by_busidstring(topology_, pci_bus_id.c_str())) {
    neighbourhood_ = hwloc_get_non_io_ancestor_obj(topology_, card);
  }
}

Locality::~Locality() {
  if (topology_) hwloc_topology_destroy(topology_);
}

// Stays within the processors that the job was given.
void Locality::bind_this_thread() const {
  const std::unique_ptr<hwloc_bitmap_s, void (*)(hwloc_bitmap_t)> cpus(hwloc_bitmap_alloc(),
                                                                       hwloc_bitmap_free);
  if (!neighbourhood_ || !cpus || hwloc_get_cpubind(topology_, cpus.get(), HWLOC_CPUBIND_PROCESS) != 0) {
    return;
  }
  hwloc_bitmap_and(cpus.get(), cpus.get(), neighbourhood_->cpuset);
  if (hwloc_bitmap_iszero(cpus.get()) == 0) hwloc_set_cpubind(topology_, cpus.get(), HWLOC_CPUBIND_THREAD);
}

void Locality::bind_memory(void* memory, std::size_t size_bytes) const {
  if (!neighbourhood_) return;
  hwloc_set_area_membind(topology_, memory, size_bytes, neighbourhood_->nodeset, HWLOC_MEMBIND_BIND,
                         HWLOC_MEMBIND_BYNODESET);
}

}  // namespace sluice::detail
