#include "backend/cuda/host_link.hpp"

#include <algorithm>
#include <bit>

#include "backend/pages.hpp"

namespace sluice::detail {
namespace {

using Address = PinnedRanges::Address;
using Range = PinnedRanges::Range;

Range range_of(const void* host, std::size_t size_bytes) {
  return {std::bit_cast<Address>(host), std::bit_cast<Address>(host) + size_bytes};
}

Range host_range(Route route, const Transfer& transfer) {
  const bool is_upload = route == Route::upload;
  const std::size_t pitch_bytes = is_upload ? transfer.from_pitch_bytes : transfer.to_pitch_bytes;
  return range_of(is_upload ? transfer.from : transfer.to,
                  (transfer.rows - 1) * pitch_bytes + transfer.row_bytes);
}

bool has(const Card& card, cudaDeviceAttr attribute) {
  int value = 0;
  return succeeded(cudaDeviceGetAttribute(&value, attribute, card.ordinal())) && value != 0;
}

bool is_pinned(Address address) {
  cudaPointerAttributes attributes{};
  return succeeded(cudaPointerGetAttributes(&attributes, std::bit_cast<const void*>(address))) &&
         attributes.type == cudaMemoryTypeHost;
}

PinnedRanges::Driver driver_of(const Card& card) {
  const auto ask = driver_function<PFN_cuPointerGetAttribute_v4000>("cuPointerGetAttribute", 4000);
  const auto registration_end = [ask](Address address) -> std::optional<Address> {
    CUdeviceptr begin = 0;
    std::size_t size_bytes = 0;
    if (!ask || ask(&begin, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address) != CUDA_SUCCESS ||
        ask(&size_bytes, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address) != CUDA_SUCCESS ||
        address - begin >= size_bytes) {
      return std::nullopt;
    }
    return begin + size_bytes;
  };
  // A card that reaches pageable memory by page faults alone is slower that way than through staging.
  return {is_pinned, registration_end, has(card, cudaDevAttrPageableMemoryAccessUsesHostPageTables)};
}

cudaError_t queue_one(Route route, const Transfer& transfer, cudaStream_t stream) {
  const cudaMemcpyKind kind = route == Route::upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
  if (transfer.rows == 1) {
    return handled(cudaMemcpyAsync(transfer.to, transfer.from, transfer.row_bytes, kind, stream));
  }
  return handled(cudaMemcpy2DAsync(transfer.to, transfer.to_pitch_bytes, transfer.from,
                                   transfer.from_pitch_bytes, transfer.row_bytes, transfer.rows, kind,
                                   stream));
}

}  // namespace

// Where the card cannot use the host's pointer to registered memory, as under WSL, a batch of it is fatal.
HostLink::HostLink(const Card& card)
    : card_(card),
      can_batch_(has(card, cudaDevAttrCanUseHostPointerForRegisteredMem)),
      can_pin_read_only_(has(card, cudaDevAttrHostRegisterReadOnlySupported)),
      ranges_(driver_of(card)) {}

bool HostLink::reaches(const void* host, std::size_t size_bytes) const {
  const Range range = range_of(host, size_bytes);
  if (ranges_.is_own(range)) return true;
  CallRun run(card_);
  run.need_any_context();
  return ranges_.reaches(range);
}

// The range is not rounded out to pages, which would break the copies of a neighbour that shares one.
cudaError_t HostLink::pin(const void* host, std::size_t size_bytes) {
  const Range range = range_of(host, size_bytes);
  const auto pin_with = [&](unsigned flags) {
    return handled(cudaHostRegister(const_cast<void*>(host), size_bytes, cudaHostRegisterPortable | flags));
  };
  cudaError_t result = pin_with(0);
  // Writable pages must never be pinned this way, because results may come home to them.
  if (result != cudaSuccess && can_pin_read_only_ && is_read_only(range)) {
    result = pin_with(cudaHostRegisterReadOnly);
  }
  if (result == cudaSuccess) ranges_.add_own(range);
  return result;
}

void HostLink::unpin(const void* host) {
  ranges_.remove_own(std::bit_cast<Address>(host));
  handled(cudaHostUnregister(const_cast<void*>(host)));
}

cudaError_t HostLink::allocate(void*& host, std::size_t size_bytes) {
  const cudaError_t result = handled(cudaHostAlloc(&host, size_bytes, cudaHostAllocPortable));
  if (result == cudaSuccess) ranges_.add_own(range_of(host, size_bytes));
  return result;
}

void HostLink::free(void* host) {
  ranges_.remove_own(std::bit_cast<Address>(host));
  handled(cudaFreeHost(host));
}

cudaError_t HostLink::queue(Route route, std::span<const Transfer> transfers, cudaStream_t stream) {
  Pieces pieces;
  for (const Transfer& transfer : transfers) cut(route, transfer, pieces);
  const auto is_contiguous = [](const Piece& piece) { return piece.transfer.rows == 1; };
  bool batched = false;
  if (can_batch_ && std::ranges::count_if(pieces, is_contiguous) > 1) {
    const cudaError_t result = queue_contiguous(pieces, stream);
    batched = result == cudaSuccess;
    const bool may_go_singly = result == cudaErrorInvalidValue || result == cudaErrorNotSupported ||
                               result == cudaErrorCallRequiresNewerDriver;
    if (!batched && !may_go_singly) return result;
  }
  // This goes on past a refusal, so that the next attempt stages all that the driver objects to, and no more.
  cudaError_t outcome = cudaSuccess;
  for (const Piece& piece : pieces) {
    if (batched && is_contiguous(piece)) continue;
    const cudaError_t result = queue_one(route, piece.transfer, stream);
    if (result == cudaSuccess) continue;
    if (result != cudaErrorInvalidValue) return result;
    ranges_.note_refusal(piece.whole);
    outcome = result;
  }
  return outcome;
}

// A pitched tile is left whole.
void HostLink::cut(Route route, const Transfer& transfer, Pieces& pieces) {
  const Range whole = host_range(route, transfer);
  if (transfer.rows > 1 || ranges_.is_own(whole)) return pieces.push_back({transfer, whole});
  for (const Range& range : ranges_.cut(whole)) {
    const std::size_t offset = range.begin - whole.begin;
    const std::size_t size_bytes = range.end - range.begin;
    pieces.push_back({{row_written(transfer, 0) + offset, row_read(transfer, 0) + offset, size_bytes, 1,
                       size_bytes, size_bytes},
                      whole});
  }
}

cudaError_t HostLink::queue_contiguous([[maybe_unused]] const Pieces& pieces,
                                       [[maybe_unused]] cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  boost::container::small_vector<void*, usual_pieces> targets;
  boost::container::small_vector<const void*, usual_pieces> sources;
  boost::container::small_vector<std::size_t, usual_pieces> sizes;
  for (const auto& [transfer, whole] : pieces) {
    if (transfer.rows > 1) continue;
    targets.push_back(transfer.to);
    sources.push_back(transfer.from);
    sizes.push_back(transfer.row_bytes);
  }
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  // For large copies the driver's own choice of engine is the faster one.
  if (std::ranges::all_of(sizes, [](std::size_t each) { return each <= small_copy_bytes; })) {
    attributes.flags = cudaMemcpyFlagPreferOverlapWithCompute;
  }
  std::size_t first = 0;
  return handled(cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), sizes.size(), &attributes,
                                      &first, 1, stream));
#else
  return cudaErrorNotSupported;
#endif
}

}  // namespace sluice::detail
