#include "backend/cuda/mapped_pools.hpp"

#include <algorithm>
#include <bit>

#include "sluice/data.hpp"

namespace sluice::detail {
namespace {

std::size_t rounded_up(std::size_t size_bytes, std::size_t unit_bytes) noexcept {
  return (size_bytes + unit_bytes - 1) / unit_bytes * unit_bytes;
}

CUmemAccessDesc access_for(int ordinal) noexcept {
  CUmemAccessDesc access = {};
  access.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  access.location.id = ordinal;
  access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
  return access;
}

// The runtime numbers its errors as the driver does.
Error driver_failure(Code code, std::string_view what, CUresult result) {
  return failure(code, what, static_cast<cudaError_t>(result));
}

}  // namespace

MappedPools::MappedPools(int ordinal) : users_{access_for(ordinal)} {
  const auto get_attribute = driver_function<PFN_cuDeviceGetAttribute_v2000>("cuDeviceGetAttribute", 2000);
  const auto get_granule =
      driver_function<PFN_cuMemGetAllocationGranularity_v10020>("cuMemGetAllocationGranularity", 10020);
  const auto supports = [&](CUdevice_attribute feature) {
    int value = 0;
    return get_attribute && get_attribute(&value, feature, ordinal) == CUDA_SUCCESS && value != 0;
  };
  if (!(get_granule && reserve_ && unreserve_ && create_ && release_ && map_ && unmap_ && set_access_) ||
      !supports(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)) {
    return;
  }
  properties_.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties_.location = users_.front().location;
  // So that a network card can reach it, as it can cudaMalloc's.
  properties_.allocFlags.gpuDirectRDMACapable =
      supports(CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED) ? 1 : 0;
  if (get_granule(&granule_bytes_, &properties_, CU_MEM_ALLOC_GRANULARITY_MINIMUM) != CUDA_SUCCESS) {
    granule_bytes_ = 0;
  }
}

// Each chunk costs calls to the driver, and a shrink may evict up to one chunk more than it must.
Result<Pool> MappedPools::allocate(std::size_t size_bytes) {
  constexpr std::size_t usual_chunks = 64;
  constexpr std::size_t largest_chunk_bytes = 128 * MiB;
  std::size_t free_bytes = 0;
  std::size_t card_bytes = 0;
  if (granule_bytes_ == 0 || !succeeded(cudaMemGetInfo(&free_bytes, &card_bytes)) ||
      size_bytes > card_bytes) {
    return Error(Code::unavailable, "the card has no virtual memory of that size");
  }
  const std::size_t chunk_bytes = std::clamp<std::size_t>(size_bytes / usual_chunks, 1, largest_chunk_bytes);
  const std::lock_guard lock(mutex_);
  auto entry = decltype(pools_){{nullptr, {}}}.extract(nullptr);  // Made first, since that may throw.
  Mapping& pool = entry.mapped();
  pool.reserved_bytes = rounded_up(card_bytes, granule_bytes_);
  pool.step_bytes = rounded_up(chunk_bytes, granule_bytes_);
  pool.chunk_ends.reserve(size_bytes / pool.step_bytes + 1);
  if (const CUresult result = reserve_(&pool.base, pool.reserved_bytes, 0, 0, 0); result != CUDA_SUCCESS) {
    return driver_failure(Code::unavailable, "cuMemAddressReserve", result);
  }
  if (Status grown = grow(pool, size_bytes); !grown) {
    unreserve_(pool.base, pool.reserved_bytes);
    return grown;
  }
  const Pool made{std::bit_cast<void*>(pool.base), pool.reserved_bytes, pool.step_bytes};
  entry.key() = made.memory;
  pools_.insert(std::move(entry));
  return made;
}

Status MappedPools::resize(void* memory, std::size_t size_bytes) {
  const std::lock_guard lock(mutex_);
  Mapping& pool = pools_.at(memory);
  pool.chunk_ends.reserve(pool.chunk_ends.size() + size_bytes / pool.step_bytes + 2);
  shrink(pool, size_bytes);
  return grow(pool, size_bytes);
}

bool MappedPools::free(void* memory) {
  const std::lock_guard lock(mutex_);
  auto entry = pools_.extract(memory);
  if (!entry) return false;
  shrink(entry.mapped(), 0);
  unreserve_(entry.mapped().base, entry.mapped().reserved_bytes);
  return true;
}

Status MappedPools::share_with(int ordinal) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(users_, [&](const auto& user) { return user.location.id == ordinal; })) return {};
  const CUmemAccessDesc access = access_for(ordinal);
  for (const auto& [memory, pool] : pools_) {
    const CUresult result = set_access_(pool.base, pool.mapped_bytes(), &access, 1);
    if (result != CUDA_SUCCESS) return driver_failure(Code::unavailable, "cuMemSetAccess", result);
  }
  users_.push_back(access);
  return {};
}

Status MappedPools::grow(Mapping& pool, std::size_t size_bytes) {
  const std::size_t old_bytes = pool.mapped_bytes();
  const std::size_t new_bytes = rounded_up(size_bytes, granule_bytes_);
  if (new_bytes <= old_bytes) return {};
  CUresult result = CUDA_SUCCESS;
  for (std::size_t begin = old_bytes; begin < new_bytes && result == CUDA_SUCCESS;
       begin = pool.mapped_bytes()) {
    const std::size_t end = std::min(rounded_up(begin + 1, pool.step_bytes), new_bytes);
    result = map_chunk(pool.base + begin, end - begin);
    if (result == CUDA_SUCCESS) pool.chunk_ends.push_back(end);
  }
  if (result == CUDA_SUCCESS) {
    result = set_access_(pool.base + old_bytes, new_bytes - old_bytes, users_.data(), users_.size());
  }
  if (result == CUDA_SUCCESS) return {};
  shrink(pool, old_bytes);
  const Code code = result == CUDA_ERROR_OUT_OF_MEMORY ? Code::out_of_device_memory : Code::unavailable;
  return driver_failure(code, "mapping device memory", result);
}

// The handle is released at once, so the memory goes when it is unmapped.
CUresult MappedPools::map_chunk(CUdeviceptr address, std::size_t size_bytes) {
  CUmemGenericAllocationHandle handle = 0;
  if (const CUresult made = create_(&handle, size_bytes, &properties_, 0); made != CUDA_SUCCESS) return made;
  const CUresult mapped = map_(address, size_bytes, 0, handle, 0);
  release_(handle);
  return mapped;
}

void MappedPools::shrink(Mapping& pool, std::size_t size_bytes) {
  std::vector<std::size_t>& ends = pool.chunk_ends;
  while (!ends.empty()) {
    const std::size_t begin = ends.size() > 1 ? ends[ends.size() - 2] : 0;
    if (begin < size_bytes) return;
    unmap_(pool.base + begin, ends.back() - begin);
    ends.pop_back();
  }
}

}  // namespace sluice::detail
