#pragma once

#include <boost/container/small_vector.hpp>
#include <span>

#include "backend/cuda/pinned_ranges.hpp"
#include "sluice/backend.hpp"
#include "sluice/data.hpp"
#include "support/cuda/card.hpp"

namespace sluice::detail {

// A card's way to host memory: what it has pinned, and the calls that copy. Thread-safe.
class HostLink {
 public:
  // A copy of this size takes about as long on the link as its call takes on the host.
  static constexpr std::size_t small_copy_bytes = 128 * KiB;

  explicit HostLink(const Card& card);

  [[nodiscard]] bool reaches(const void* host, std::size_t size_bytes) const;

  // For these four the card must be current, in the relaxed mode.
  cudaError_t pin(const void* host, std::size_t size_bytes);
  void unpin(const void* host);
  cudaError_t allocate(void*& host, std::size_t size_bytes);
  void free(void* host);

  void share_pins_of(const HostLink& other) { ranges_.share_own_of(other.ranges_); }

  // The thread must have a context. After a failure, some of the copies may be running.
  cudaError_t queue(Route route, std::span<const Transfer> transfers, cudaStream_t stream);

 private:
  struct Piece {
    Transfer transfer;
    PinnedRanges::Range whole;  // The host side of the transfer that it was cut from.
  };
  static constexpr std::size_t usual_pieces = 64;
  using Pieces = boost::container::small_vector<Piece, usual_pieces>;

  void cut(Route route, const Transfer& transfer, Pieces& pieces);
  static cudaError_t queue_contiguous(const Pieces& pieces, cudaStream_t stream);

  const Card& card_;
  const bool can_batch_;
  const bool can_pin_read_only_;
  PinnedRanges ranges_;
};

}  // namespace sluice::detail
