#pragma once

#include <hwloc.h>

#include <cstddef>
#include <string>

namespace sluice::detail {

// The processors and memory nearest to a PCI device. Where the system does not say, or refuses to bind, these
// functions do nothing: locality only affects speed.
class Locality {
 public:
  explicit Locality(const std::string& pci_bus_id);
  Locality(const Locality&) = delete;
  Locality& operator=(const Locality&) = delete;
  ~Locality();

  void bind_this_thread() const;
  // For pages that have not yet been touched.
  void bind_memory(void* memory, std::size_t size_bytes) const;

 private:
  hwloc_topology_t topology_ = nullptr;
  hwloc_obj_t neighbourhood_ = nullptr;
};

}  // namespace sluice::detail
