#include "backend/cuda/pinned_ranges.hpp"

#include <algorithm>
#include <bit>
#include <fstream>
#include <limits>
#include <mutex>
#include <string>
#include <utility>

namespace sluice::detail {
namespace {

constexpr std::size_t least_chunk_bytes = 4096;
constexpr std::size_t most_remembered = 65536;

}  // namespace

void PinnedRanges::add_own(Range range) {
  const std::lock_guard lock(own_->lock);
  own_->ends[range.begin] = range.end;
}

void PinnedRanges::remove_own(Address begin) {
  const std::lock_guard lock(own_->lock);
  own_->ends.erase(begin);
}

void PinnedRanges::share_own_of(const PinnedRanges& other) {
  const std::lock_guard lock(lock_);
  if (std::ranges::find(all_own_, other.own_) == all_own_.end()) all_own_.push_back(other.own_);
}

std::optional<PinnedRanges::Address> PinnedRanges::own_end(Address address) const {
  const std::lock_guard lock(lock_);
  for (const auto& registrations : all_own_) {
    const std::lock_guard inner(registrations->lock);
    if (const std::optional<Range> found = around(registrations->ends, address)) return found->end;
  }
  return std::nullopt;
}

bool PinnedRanges::is_own(Range range) const { return own_end(range.begin) >= range.end; }

// Between two of sluice's own pins there may be a gap, which a look at the ends would miss.
bool PinnedRanges::reaches(Range range) const {
  if (const std::lock_guard lock(lock_); refused_.contains(range)) return false;
  if (driver_.reaches_pageable) return true;
  while (const std::optional<Address> end = own_end(range.begin)) {
    if (*end >= range.end) return true;
    range.begin = *end;
  }
  return driver_.is_pinned(range.begin) && driver_.is_pinned(range.end - 1);
}

// Where the driver does not say, the one cut is a guess. If the chunks' size is a power of two and no smaller
// than the range, a seam can only be at the range's roundest offset from the start of the pool. A wrong guess
// costs one more piece, and a missed seam one refusal.
PinnedRanges::Pieces PinnedRanges::cut(Range range) {
  Pieces pieces;
  const auto cut_at = [&](Address seam) {
    if (seam <= range.begin || seam >= range.end) return false;
    pieces.push_back({std::exchange(range.begin, seam), seam});
    return true;
  };
  while (const std::optional<Address> end = own_end(range.begin)) {
    if (cut_at(*end)) continue;
    pieces.push_back(range);
    return pieces;
  }
  if (std::optional<Address> end = driver_.registration_end(range.begin)) {
    while (end && cut_at(*end)) end = driver_.registration_end(range.begin);
  } else if (driver_.is_pinned(range.begin)) {
    const Range pool = pinned_run(range.begin);
    const Address first = range.begin - pool.begin;
    const Address last = std::min(range.end, pool.end) - 1 - pool.begin;
    const Address chunk_bytes = std::bit_floor(first ^ last);
    if (chunk_bytes >= least_chunk_bytes) cut_at(pool.begin + last / chunk_bytes * chunk_bytes);
    cut_at(pool.end);
  }
  pieces.push_back(range);
  return pieces;
}

void PinnedRanges::note_refusal(Range range) {
  const std::lock_guard lock(lock_);
  if (refused_.size() == most_remembered) refused_.clear();
  refused_.insert(range);
  runs_.clear();
}

std::optional<PinnedRanges::Range> PinnedRanges::around(const Ends& ends, Address address) {
  const auto after = ends.upper_bound(address);
  if (after == ends.begin() || std::prev(after)->second <= address) return std::nullopt;
  return Range{std::prev(after)->first, std::prev(after)->second};
}

PinnedRanges::Range PinnedRanges::pinned_run(Address address) {
  if (const std::lock_guard lock(lock_); const std::optional<Range> known = around(runs_, address)) {
    return *known;
  }
  const Range run{address - pinned_distance(address, false), address + pinned_distance(address, true) + 1};
  const std::lock_guard lock(lock_);
  if (runs_.size() == most_remembered) runs_.clear();
  runs_.erase(runs_.lower_bound(run.begin), runs_.lower_bound(run.end));
  runs_[run.begin] = run.end;
  return run;
}

// How far the pinned bytes go on from `address`: doubles the step until it misses, and then halves it.
PinnedRanges::Address PinnedRanges::pinned_distance(Address address, bool upward) const {
  const auto is_pinned_at = [&](Address distance) {
    return upward ? driver_.is_pinned(address + distance)
                  : distance < address && driver_.is_pinned(address - distance);
  };
  Address distance = 0;
  Address step = least_chunk_bytes;
  for (; is_pinned_at(distance + step); step *= 2) distance += step;
  for (step /= 2; step > 0; step /= 2) {
    if (is_pinned_at(distance + step)) distance += step;
  }
  return distance;
}

bool is_read_only(PinnedRanges::Range range) {
  std::ifstream maps("/proc/self/maps");
  PinnedRanges::Range mapping{};
  char dash = 0;
  for (std::string rights; maps >> std::hex >> mapping.begin >> dash >> mapping.end >> rights;
       maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (mapping.end <= range.begin) continue;
    if (!rights.starts_with("r-")) return false;
    if (mapping.end >= range.end) return true;
  }
  return false;
}

}  // namespace sluice::detail
