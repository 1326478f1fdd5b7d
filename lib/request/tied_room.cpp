#include "request/tied_room.hpp"

#include <algorithm>
#include <iterator>

namespace sluice::detail {

SLUICE_RARE void TiedRoom::add(const NamedGrant& grant) {
  ++grants_;
  for (const NamedGrant::Piece& piece : grant.pieces) {
    const bool is_new = !has(piece.datum);
    if (holds_[{piece.datum, grant.tenant}]++ == 0) tenant_bytes_[grant.tenant] += piece.size_bytes;
    if (!is_new) continue;
    bytes_ += piece.size_bytes;
    const auto after = ends_.lower_bound(piece.offset);
    forget_gap_before(after);
    note_gap_before(ends_.emplace_hint(after, piece.offset, piece.offset + piece.size_bytes));
    note_gap_before(after);
  }
}

SLUICE_RARE void TiedRoom::remove(const NamedGrant& grant) {
  --grants_;
  for (const NamedGrant::Piece& piece : grant.pieces) {
    const auto holds = holds_.find({piece.datum, grant.tenant});
    if (--holds->second > 0) continue;
    holds_.erase(holds);
    tenant_bytes_[grant.tenant] -= piece.size_bytes;
    if (has(piece.datum)) continue;
    bytes_ -= piece.size_bytes;
    const auto copy = ends_.find(piece.offset);
    forget_gap_before(copy);
    forget_gap_before(std::next(copy));
    note_gap_before(ends_.erase(copy));
  }
}

bool TiedRoom::keeps_out(const Reservation& waiter, std::size_t capacity_bytes,
                         std::size_t quota_bytes) const {
  const std::size_t widest_bytes =
      std::max(gaps_.empty() ? 0 : *gaps_.rbegin(), capacity_bytes - end_before(ends_.end()));
  std::size_t in_pool_bytes = bytes_;
  std::size_t of_tenant_bytes = tenant_bytes_[waiter.tenant];
  for (const Need& need : waiter.needs) {
    if (!has(need.datum)) {
      if (need.room_bytes > widest_bytes) return true;
      in_pool_bytes += need.room_bytes;
    }
    if (!holds_.contains({need.datum, waiter.tenant})) of_tenant_bytes += need.room_bytes;
  }
  return in_pool_bytes > capacity_bytes ||
         (tenant_bytes_[waiter.tenant] > 0 && of_tenant_bytes > quota_bytes);
}

bool TiedRoom::has(const Datum* datum) const noexcept {
  const auto first = holds_.lower_bound({datum, 0});
  return first != holds_.end() && first->first.first == datum;
}

std::size_t TiedRoom::end_before(Ends::const_iterator copy) const noexcept {
  return copy == ends_.begin() ? 0 : std::prev(copy)->second;
}

void TiedRoom::forget_gap_before(Ends::const_iterator copy) {
  if (copy != ends_.end()) gaps_.erase(gaps_.find(copy->first - end_before(copy)));
}

void TiedRoom::note_gap_before(Ends::const_iterator copy) {
  if (copy != ends_.end()) gaps_.insert(copy->first - end_before(copy));
}

}  // namespace sluice::detail
