#include "graph/sequence/relatives.hpp"

#include <new>

namespace sluice::graph::detail {

// The part keeps its whole alive, so the handles that go here are never the last.
void Relatives::add(TrackedDatum& datum) {
  const Data whole = datum.handle->whole();
  if (!whole) return;
  const auto [entry, is_new] = clans_.try_emplace(whole);
  Clan& clan = entry->second;
  clan.whole = &entry->first;
  datum.clan = &clan;
  datum.box = datum.handle->box();
  clan.parts.push_back(datum);
  const sluice::detail::Grid old = std::exchange(clan.grid, clan.grid.fitted_to(datum.box));
  try {
    if (is_new) clan.atlas.emplace(std::pmr::new_delete_resource());
    if (!clan.atlas) return;
    if (old != clan.grid) clan.atlas->regrid<TrackedDatum>(clan.grid);
    clan.atlas->add(datum, clan.grid);
  } catch (const std::bad_alloc&) {
    clan.atlas.reset();
  }
}

void Relatives::remove(TrackedDatum& datum) noexcept {
  Clan* clan = std::exchange(datum.clan, nullptr);
  if (!clan) return;
  datum.LooseHook<InClan>::unlink();
  if (clan->parts.empty()) return void(clans_.erase(clans_.find(*clan->whole)));
  try {
    if (clan->atlas) clan->atlas->remove(datum);
  } catch (const std::bad_alloc&) {
    clan->atlas.reset();
  }
}

std::vector<const TrackedDatum*> Relatives::parts_overlapping(const TrackedDatum& datum) const {
  std::vector<const TrackedDatum*> found;
  if (datum.clan && datum.clan->atlas) {
    for (const auto* part : datum.clan->atlas->find<TrackedDatum>(datum.box, datum.clan->grid)) {
      found.push_back(part);
    }
  } else if (const auto clan = clans_.find(datum.clan ? *datum.clan->whole : *datum.handle);
             clan != clans_.end()) {
    for (const TrackedDatum& part : clan->second.parts) {
      if (!datum.clan || datum.clan->grid.overlap(part.box, datum.box)) found.push_back(&part);
    }
  }
  std::erase(found, &datum);
  return found;
}

}  // namespace sluice::graph::detail
