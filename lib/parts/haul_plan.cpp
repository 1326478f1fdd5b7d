#include "parts/haul_plan.hpp"

#include <unordered_map>

namespace sluice::detail {

void HaulPlan::use(Piece& piece, Haul::Fate fate) {
  if (fate != Haul::Fate::used) piece.guard = &claim_;
  const bool is_known = !piece.haulers.empty() && piece.haulers.back() == &claim_;
  if (is_known && fate == Haul::Fate::used) return;
  family_.pin(piece);
  piece.haulers.push_back(&claim_);
  haul_.loads.push_back({&piece, fate});
}

void HaulPlan::add_step(HaulStep::Kind kind, Piece& piece) {
  use(piece, Haul::Fate::used);
  haul_.steps.push_back({kind, &piece});
}

Piece& HaulPlan::create(const Box& box, bool is_home, Haul::Fate fate) {
  Piece& piece = family_.create(box, is_home, claim_.member.name.shape().name());
  use(piece, fate);
  if (fate == Haul::Fate::carried) family_.drop(piece);
  if (piece.datum.shape().is_in_file()) add_step(HaulStep::Kind::lodge, piece);
  return piece;
}

void HaulPlan::add_copy(HaulStep::Kind kind, Piece& piece, std::span<const Slice> slices, DeviceId device) {
  haul_.steps.push_back({kind, &piece, device == no_device ? Place{} : Place::device(device),
                         haul_.slices.size(), slices.size()});
  for (const Slice& slice : slices) {
    use(*slice.from, Haul::Fate::used);
    haul_.slices.push_back(slice);
  }
}

DeviceId HaulPlan::place_to_cut(const Piece& source) const noexcept {
  const Whereabouts found = source.datum.whereabouts();
  return !found.is_on_host && can_copy_on(found.device) ? found.device : no_device;
}

void HaulPlan::slice_home(const Box& box, Slices& slices) {
  const std::size_t planes = family_.suits_home(box) ? 1 : box.planes;
  for (std::size_t plane = 0; plane < planes; ++plane) {
    const Box sheet = planes == 1 ? box : plane_of(box, plane);
    const Family::Pieces known = family_.matching(sheet);
    const auto found = std::ranges::find_if(known, [](const Piece* each) {
      return each->is_home && each->is_fresh() && each->datum.whereabouts().is_at_home;
    });
    slices.push_back({found == known.end() ? &create(sheet, true, Haul::Fate::made) : *found, sheet});
  }
}

HaulPlan::Slices HaulPlan::slices_for(const Cells& cells, DeviceId device) {
  std::pmr::unordered_map<const Piece*, std::size_t> wanted_bytes(&family_.lifeline());
  for (const auto& [box, cell] : cells) wanted_bytes[cell.author] += box.size_bytes();
  Slices slices(&family_.lifeline());
  for (const auto& [box, cell] : cells) {
    Piece* source = cell.author;
    const bool is_at_hand = source && (source->datum.whereabouts(device).is_here ||
                                       2 * wanted_bytes[source] > source->size_bytes());
    if (!source || (!is_at_hand && Family::is_in_home(cell))) {
      slice_home(box, slices);
    } else if (const DeviceId place = is_at_hand ? device : place_to_cut(*source); place == device) {
      slices.push_back({source, box});
    } else {
      Piece& carrier = create(box, false, Haul::Fate::carried);
      add_copy(HaulStep::Kind::fill, carrier, std::array{Slice{source, box}}, place);
      slices.push_back({&carrier, box});
    }
  }
  return slices;
}

void HaulPlan::fill(Piece& piece, const Cells& cells, DeviceId device) {
  // A single slice is cut straight into the piece, which then travels itself.
  const auto& [first_box, first] = cells.front();
  if (cells.size() == 1 && first.author && first_box.size_bytes() == piece.size_bytes()) {
    const bool is_here = can_copy_on(device) && first.author->datum.whereabouts(device).is_here;
    if (is_here || !Family::is_in_home(first)) {
      return add_copy(HaulStep::Kind::fill, piece, std::array{Slice{first.author, first_box}},
                      is_here ? device : place_to_cut(*first.author));
    }
  }
  // What is all in the home is packed there, and then travels in one copy.
  const auto is_only_in_home = [&](const std::pair<Box, Cell>& each) {
    const Cell& cell = each.second;
    return Family::is_in_home(cell) && (!cell.author || !cell.author->datum.whereabouts(device).is_here);
  };
  if (!can_copy_on(device) || std::ranges::all_of(cells, is_only_in_home)) device = no_device;
  const Slices slices = slices_for(cells, device);

  // Each task takes only as many sources as leave room for others' work.
  const std::size_t room_bytes = device == no_device ? 0 : haul_.claimant.room_bytes;
  const std::size_t spare_bytes = (room_bytes - std::min(room_bytes, footprint(piece.size_bytes()))) / 2;
  for (auto begin = slices.begin(); begin != slices.end();) {
    auto end = begin;
    for (std::size_t taken_bytes = 0; end != slices.end(); ++end) {
      if (end != begin && end->from == std::prev(end)->from) continue;
      taken_bytes += footprint(end->from->size_bytes());
      if (end != begin && taken_bytes > spare_bytes) break;
    }
    add_copy(begin == slices.begin() ? HaulStep::Kind::fill : HaulStep::Kind::patch, piece, {begin, end},
             device);
    begin = end;
  }
}

void HaulPlan::patch(Piece& piece, const Cells& cells, DeviceId device) {
  const bool has_value = piece.datum.whereabouts().presence == Verdict::go;
  add_copy(has_value ? HaulStep::Kind::patch : HaulStep::Kind::fill, piece, slices_for(cells, device),
           device);
}

// A source that is mostly wanted comes to the host whole, which takes no more room on its device.
void HaulPlan::store(const Cells& cells) {
  Family::Pieces stored(&family_.lifeline());
  for (const auto& [box, cell] : cells) {
    const bool is_small = 2 * box.size_bytes() <= cell.author->size_bytes();
    const std::size_t planes = family_.suits_home(box) ? 1 : box.planes;
    for (std::size_t plane = 0; plane < planes; ++plane) {
      const Box sheet = planes == 1 ? box : plane_of(box, plane);
      stored.push_back(&create(sheet, true, Haul::Fate::stored));
      add_copy(HaulStep::Kind::fill, *stored.back(), std::array{Slice{cell.author, sheet}},
               is_small ? place_to_cut(*cell.author) : no_device);
    }
  }
  for (Piece* piece : stored) add_step(HaulStep::Kind::flush, *piece);
}

}  // namespace sluice::detail
