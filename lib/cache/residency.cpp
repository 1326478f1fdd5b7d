#include "cache/residency.hpp"

#include "support/check.hpp"

namespace sluice::detail {
namespace {

bool is_dead_and_dirty(const Copy& copy) noexcept {
  return copy.shelf == Shelf::owned && copy.is_hinted && hint_of(copy).next_use == never;
}

}  // namespace

Copy& Residency::create(Datum& datum, std::size_t room_bytes, std::size_t tenant) {
  Copy& copy = storage_.make(datum, device_);
  copy.size_bytes = room_bytes;
  copy.tenant = tenant % most_tenants;
  tenant_bytes_[tenant] += room_bytes;
  copy.shelf = room_bytes > 0 ? Shelf::in_use : Shelf::outside_pool;
  if (room_bytes == 0) unranked_.push_back(copy);
  bytes_[index(copy.shelf)] += room_bytes;
  datum.attach(copy);
  return copy;
}

SLUICE_RARE void Residency::rezone(Copy& copy) {
  if (copy.in_pool() && copy.zone != arena_.zones().of(copy)) rerack(copy);
}

SLUICE_RARE void Residency::trim(Copy& copy, std::size_t room_bytes) {
  if (room_bytes >= copy.size_bytes) return;
  if (copy.earmarked) ledger_.break_over(copy);
  const std::size_t tail_bytes = copy.size_bytes - room_bytes;
  bytes_[index(copy.shelf)] -= tail_bytes;
  tenant_bytes_[copy.tenant] -= tail_bytes;
  if (copy.holds > 0) {
    held_bytes_ -= tail_bytes;
    clearings_.drop();
  }
  arena_.trim(copy, room_bytes);
  rerack(copy);
  agenda_.note(Agenda::Item::room_changed);
}

SLUICE_RARE void Residency::rerack(Copy& copy) {
  const bool is_hinted = copy.is_hinted;
  const Position next_use = is_hinted ? hint_of(copy).next_use : never;
  const bool is_listed = copy.shelf != Shelf::in_use;
  if (is_listed) unlist(copy);
  racks_.clear_hint(copy);
  racks_.remove(copy);
  note_placed(copy);
  if (is_hinted) racks_.set_hint(copy, next_use);
  if (is_listed) enlist(copy, copy.shelf);
}

void Residency::adopt_home(Datum& datum) {
  Copy& copy = create(datum, 0);
  copy.is_home = true;
  copy.standing = Standing::owner;
  datum.give_value_to_home(copy);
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
  if (copy.in_pool()) racks_.remove(copy);
  storage_.destroy(copy);
}

void Residency::disown(Copy& copy) {
  ensure(copy.anchors == 0 && !copy.writing_back && copy.uses.empty(),
         "nothing touches a copy that is dropped");
  if (copy.kept > 0) ledger_.forget(copy);
  unlist(copy);
  racks_.clear_hint(copy);
  copy.datum->detach(copy);
}

void Residency::drop(Copy& copy) {
  if (copy.earmarked) ledger_.break_over(copy);
  if (copy.in_pool()) arena_.vacate(copy);
  forget(copy);
}

SLUICE_RARE void Residency::note_unheld(Copy& copy) {
  if (copy.is_hinted) rack_of(copy).hints.note_changed(hint_of(copy));
  if (clearings_.is_kept()) clearings_.note_unheld(copy);
}

SLUICE_RARE bool Residency::shelve(Copy& copy) {
  const bool stale = copy.standing == Standing::stale;
  if (stale && copy.anchors == 0 && !copy.writing_back && !copy.is_home) {
    const bool frees_room = copy.in_pool();
    guesser_.note_dropped(copy);
    drop(copy);
    agenda_.note(Agenda::Item::room_changed);
    return frees_room;
  }
  if (shelf_for(copy) == copy.shelf) return false;
  unlist(copy);
  enlist(copy, shelf_for(copy));
  if (copy.shelf != Shelf::writing_back) agenda_.note(Agenda::Item::room_changed);
  if (is_dead_and_dirty(copy) && !hint_of(copy).LooseHook<WorthCleaning>::is_linked()) {
    worth_cleaning_.push_back(hint_of(copy));
    agenda_.note(Agenda::Item::copy_worth_cleaning);
  }
  return copy.is_reclaimable();
}

Copy* Residency::take_copy_worth_cleaning() {
  while (!worth_cleaning_.empty()) {
    Copy& copy = worth_cleaning_.front().copy;
    worth_cleaning_.pop_front();
    if (is_dead_and_dirty(copy)) return &copy;
  }
  return nullptr;
}

void Residency::enlist(Copy& copy, Shelf shelf) {
  copy.shelf = shelf;
  bytes_[index(shelf)] += copy.size_bytes;
  if (!is_ranked_by_age(copy)) return unranked_.push_back(copy);
  enlist_by_age(list_for(copy), copy);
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

std::pmr::vector<Copy*> Residency::all(Shelf shelf) {
  std::pmr::vector<Copy*> copies(&racks_.lifeline());
  for_each_list([&](Copies& list) {
    for (Copy& copy : list) copies.push_back(&copy);
  });
  for (Extent& extent : arena_.extents()) {
    if (!extent.is_hole && static_cast<Copy&>(extent).shelf == Shelf::in_use) {
      copies.push_back(&static_cast<Copy&>(extent));
    }
  }
  std::erase_if(copies, [&](const Copy* copy) { return copy->shelf != shelf; });
  return copies;
}

}  // namespace sluice::detail
