#include "manager/residency.hpp"

#include "manager/core.hpp"
#include "manager/device.hpp"
#include "support/check.hpp"

namespace sluice::detail {

Copy& Residency::create(Datum& datum, std::size_t room_bytes, std::size_t tenant) {
  Copy& copy = storage_.make(datum, device_.id());
  copy.size_bytes = room_bytes;
  copy.tenant = tenant % most_tenants;
  tenant_bytes_[tenant] += room_bytes;
  copy.shelf = room_bytes > 0 ? Shelf::in_use : Shelf::outside_pool;
  if (room_bytes == 0) list(copy.shelf, false).push_back(copy);
  bytes_[index(copy.shelf)] += room_bytes;
  datum.attach(copy);
  return copy;
}

void Residency::reassign(Copy& copy, Datum& datum) {
  disown(copy);
  copy.datum = &datum;
  copy.landed = false;
  copy.standing = Standing::stale;
  copy.failures = 0;
  copy.shelf = Shelf::in_use;
  bytes_[index(Shelf::in_use)] += copy.size_bytes;
  datum.attach(copy);
}

void Residency::forget(Copy& copy) {
  disown(copy);
  tenant_bytes_[copy.tenant] -= copy.size_bytes;
  storage_.destroy(copy);
}

void Residency::disown(Copy& copy) {
  ensure(copy.pins == 0 && !copy.writing_back && copy.uses.empty(), "nothing touches a copy that is dropped");
  if (copy.kept > 0) device_.waiters.forget_kept(copy);
  unlist(copy);
  hints_.clear(copy);
  Notices notices;
  copy.datum->detach(copy, notices);
  device_.core().publish(*copy.datum, notices);
}

void Residency::drop(Copy& copy) {
  if (copy.claimed) device_.waiters.revoke_claim_on(copy);
  if (copy.in_pool()) device_.arena.vacate(copy);
  forget(copy);
}

SLUICE_RARE bool Residency::shelve(Copy& copy) {
  const bool stale = copy.standing == Standing::stale;
  if (stale && copy.pins == 0 && !copy.writing_back && !copy.is_home) {
    const bool frees_room = copy.in_pool();
    drop(copy);
    device_.waiters.note_change();
    return frees_room;
  }
  if (shelf_for(copy) == copy.shelf) return false;
  unlist(copy);
  enlist(copy, shelf_for(copy));
  device_.waiters.note_change();
  if (copy.shelf == Shelf::owned && copy.hint && copy.hint->next_use == never) {
    device_.write_back.clean_dead(copy);
  }
  return copy.is_reclaimable();
}

// Copies mostly arrive near an end: the old after a write-back, and the young after kernels that ended out of
// order. The search is cut short, because a copy that is slightly out of place only costs traffic.
SLUICE_RARE void Residency::insert_by_age(Copies& copies, Copy& copy) {
  constexpr int most_steps = 64;
  const std::uint64_t middle = copies.front().last_use / 2 + copies.back().last_use / 2;
  auto position = copy.last_use <= middle ? copies.begin() : copies.end();
  if (copy.last_use <= middle) {
    for (int step = 0; step < most_steps && position->last_use <= copy.last_use; ++step) ++position;
  } else {
    for (int step = 0; step < most_steps && position != copies.begin(); ++step, --position) {
      if (std::prev(position)->last_use <= copy.last_use) break;
    }
  }
  copies.insert(position, copy);
}

std::vector<Copy*> Residency::all(Shelf shelf) {
  std::vector<Copy*> copies;
  for (auto extent = device_.arena.extents().begin();
       shelf == Shelf::in_use && extent != device_.arena.extents().end(); ++extent) {
    if (!extent->is_hole && static_cast<Copy&>(*extent).shelf == shelf) {
      copies.push_back(&static_cast<Copy&>(*extent));
    }
  }
  for (Copies& each : lists_[index(shelf)]) {
    for (Copy& copy : each) copies.push_back(&copy);
  }
  return copies;
}

std::vector<Copy*> Residency::all() {
  std::vector<Copy*> copies;
  for (std::size_t shelf = 0; shelf < shelves; ++shelf) {
    const std::vector<Copy*> some = all(static_cast<Shelf>(shelf));
    copies.insert(copies.end(), some.begin(), some.end());
  }
  return copies;
}

}  // namespace sluice::detail
