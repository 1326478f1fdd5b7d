#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <map>
#include <mutex>
#include <vector>

#include "sluice/backend.hpp"
#include "support/cuda/card.hpp"

namespace sluice::detail {

// A card's pools in virtual memory. Each is a reserved range whose front is mapped in *chunks*, because the
// driver unmaps no part of a mapping. Thread-safe. Every call needs a context, in the relaxed mode.
class MappedPools {
 public:
  explicit MappedPools(int ordinal);

  // Fails with Code::unavailable if the card or the driver has no virtual memory.
  Result<Pool> allocate(std::size_t size_bytes);
  Status resize(void* memory, std::size_t size_bytes);
  // False if it is not one of these.
  bool free(void* memory);
  // Lets another card reach every pool, now and later.
  Status share_with(int ordinal);

 private:
  struct Mapping {
    [[nodiscard]] std::size_t mapped_bytes() const noexcept {
      return chunk_ends.empty() ? 0 : chunk_ends.back();
    }

    CUdeviceptr base = 0;
    std::size_t reserved_bytes = 0;
    std::size_t step_bytes = 0;  // No chunk crosses a multiple of it.
    std::vector<std::size_t> chunk_ends = {};
  };

  Status grow(Mapping& pool, std::size_t size_bytes);
  CUresult map_chunk(CUdeviceptr address, std::size_t size_bytes);
  // Unmaps the chunks that begin at `size_bytes` or later.
  void shrink(Mapping& pool, std::size_t size_bytes);

  const PFN_cuMemAddressReserve_v10020 reserve_ =
      driver_function<PFN_cuMemAddressReserve_v10020>("cuMemAddressReserve", 10020);
  const PFN_cuMemAddressFree_v10020 unreserve_ =
      driver_function<PFN_cuMemAddressFree_v10020>("cuMemAddressFree", 10020);
  const PFN_cuMemCreate_v10020 create_ = driver_function<PFN_cuMemCreate_v10020>("cuMemCreate", 10020);
  const PFN_cuMemRelease_v10020 release_ = driver_function<PFN_cuMemRelease_v10020>("cuMemRelease", 10020);
  const PFN_cuMemMap_v10020 map_ = driver_function<PFN_cuMemMap_v10020>("cuMemMap", 10020);
  const PFN_cuMemUnmap_v10020 unmap_ = driver_function<PFN_cuMemUnmap_v10020>("cuMemUnmap", 10020);
  const PFN_cuMemSetAccess_v10020 set_access_ =
      driver_function<PFN_cuMemSetAccess_v10020>("cuMemSetAccess", 10020);
  CUmemAllocationProp properties_ = {};
  std::size_t granule_bytes_ = 0;  // 0 if there is no virtual memory.

  std::mutex mutex_;  // Guards what follows.
  std::vector<CUmemAccessDesc> users_;
  std::map<void*, Mapping> pools_;
};

}  // namespace sluice::detail
