#include "parts/serving.hpp"

namespace sluice::detail {

Serving::Serving(Claim& claim, const Hauler& hauler) noexcept
    : claim_(claim),
      family_(claim.member.kin.family),
      box_(claim.member.box),
      device_(claim.haul.claimant.place.is_host() ? no_device
                                                  : static_cast<DeviceId>(claim.haul.claimant.place.index())),
      plan_(claim, hauler),
      needs_value_(reads(claim.asked.mode)) {}

Verdict Serving::look() {
  if (claim_.role == Claim::Role::task) return serve_task();
  return claim_.role == Claim::Role::flush ? serve_flush() : Verdict::go;
}

// Most tasks find the piece that the last one on their box used, and need look at no other.
Verdict Serving::serve_task() {
  claim_.granted_bytes = is_whole() ? family_.size_bytes() : box_.size_bytes();
  claim_.box = box_;
  const std::size_t asked_bytes = claim_.new_bytes.value_or(claim_.granted_bytes);
  if (asked_bytes > claim_.granted_bytes || (!needs_value_ && asked_bytes < claim_.granted_bytes)) {
    claim_.granted_bytes = asked_bytes;
    claim_.box = range_box(0, std::max<std::size_t>(asked_bytes, 1));
  }
  if (claim_.is_adder() && claim_.member.hauling_adder) {
    leader_ = claim_.member.hauling_adder;
    return Verdict::wait;
  }
  if (Piece* hauled = std::exchange(claim_.piece, nullptr)) {
    const bool has_value = hauled->is_fresh() && hauled->datum.whereabouts().presence == Verdict::go;
    if (has_value || !needs_value_) take(*hauled);
    family_.unpin(*hauled);
    if (claim_.piece) return Verdict::go;
  }
  if (claim_.is_adder() && claim_.member.served_adders > 0) {
    take(*claim_.member.sum);
    return Verdict::go;
  }
  const bool is_reader = !claim_.is_writer();
  Answer answer = is_reader ? take_match(true) : Answer::no;
  if (answer == Answer::no) answer = find_guard();
  if (answer == Answer::no) return serve_anew();
  return answer == Answer::yes ? Verdict::go : Verdict::wait;
}

// A sum that has no value at all starts from nothing.
Verdict Serving::serve_anew() {
  if (const Verdict presence = needs_value_ ? family_.presence(box_) : Verdict::go; presence != Verdict::go) {
    const auto has_value = [](const Cell& cell) { return Family::presence(cell) == Verdict::go; };
    if (!claim_.is_adder() || !is_blank(presence) || !plan_.cells_of(box_, has_value).empty()) {
      return presence;
    }
    needs_value_ = false;
  }
  const bool keeps_size = claim_.box == box_ && (family_.size_bytes() > 0 || claim_.granted_bytes == 0);
  Answer answer = Answer::no;
  if (needs_device_home()) answer = take_device_home();
  if (answer == Answer::no && !claim_.is_writer() && claim_.haul.claimant.takes_views) answer = take_view();
  if (answer == Answer::no && keeps_size) answer = take_match(false);
  if (answer == Answer::no && (must_use_home() || would_use_home())) answer = take_home();
  if (answer == Answer::no && keeps_size && needs_value_) answer = patch_match();
  if (answer == Answer::no) answer = gather();
  return answer == Answer::yes ? Verdict::go : Verdict::wait;
}

// A new temporary that is being gathered is in nobody's way, unless it is the very one that is wanted.
Serving::Answer Serving::find_guard() {
  for (const Piece* piece : family_.overlapping(box_)) {
    if (!piece->guard) continue;
    const bool is_in_use = piece->is_home || piece->stamp > 0 || piece == family_.device_home();
    if (!is_in_use && (piece->is_dropped || collapsed(piece->box) != collapsed(box_))) continue;
    leader_ = piece->guard;
    return Answer::later;
  }
  return Answer::no;
}

// The caller expects the whole in its own memory, and a sum's piece keeps the reduction that it was given.
bool Serving::suits(const Piece& piece) const noexcept {
  if (piece.guard || (needs_device_home() && &piece != family_.device_home())) return false;
  if (needs_host_home() && !piece.is_home) return false;
  if (!claim_.is_adder()) return true;
  if (&piece.datum == &family_.whole()) return is_whole();
  return piece.sum_of == 0 || piece.sum_of == claim_.member.number;
}

Serving::Answer Serving::take_match(bool only_here) {
  Piece* best = nullptr;
  for (Piece* piece : family_.matching(box_)) {
    const Whereabouts found = piece->datum.whereabouts(device_);
    const bool has_value = found.presence == Verdict::go && piece->is_fresh();
    const bool will_do = needs_value_ ? has_value : !claim_.is_adder() && !piece->may_travel();
    if (!will_do || !suits(*piece) || (only_here && !found.is_here)) continue;
    // If its device were lost, the update would poison bytes that their authors still have.
    const bool is_at_risk =
        piece->authored_bytes == 0 && !piece->is_home && !found.is_here && !found.is_on_host;
    if (is_at_risk && needs_value_ && claim_.is_writer()) continue;
    if (!best || found.is_here) best = piece;
  }
  if (!best) return Answer::no;
  if (claim_.is_writer() && best->is_home) {
    if (const Answer answer = make_exclusive(best, must_use_home()); answer != Answer::yes) return answer;
  }
  return take(*best);
}

// The smallest, since a view keeps all of it in place.
Piece* Serving::container() const {
  Piece* best = nullptr;
  for (Piece* piece : family_.overlapping(box_)) {
    if (piece->is_dropped || piece->guard || (best && best->size_bytes() <= piece->size_bytes())) continue;
    if (family_.grid().encloses(piece->box, box_) && piece->datum.whereabouts(device_).is_here &&
        family_.has(*piece, box_)) {
      best = piece;
    }
  }
  return best;
}

// A view is as well aligned as the part is within its whole. It may have to be given up, and by then a writer
// in the same task could be in the way.
Serving::Answer Serving::take_view() {
  Piece* piece = device_ == no_device ? nullptr : container();
  if (!piece || claim_.member.kin.is_beside_writer(claim_)) return Answer::no;
  // A device's home is patched while others read it, which outdates every copy but the one that is patched.
  const bool is_patched_here = family_.whole().shape().is_at_home_on(device_) && plan_.can_copy_on(device_);
  if (piece == family_.device_home() && !is_patched_here) return Answer::no;
  const auto alignment_of = [](const Box& box) {
    const std::size_t all = box.offset_bytes | box.row_bytes | box.pitch_bytes | box.plane_pitch_bytes;
    return std::min(all & ~(all - 1), alignment_bytes);
  };
  return alignment_of(located(box_, piece->box)) < alignment_of(box_) ? Answer::no : take(*piece, true);
}

// A temporary would take host memory when it is evicted, which a host with a budget may not have.
bool Serving::must_use_home() const noexcept {
  if (!family_.suits_home(box_)) return false;
  if (needs_host_home()) return true;
  return claim_.gatherings > 0 || (claim_.is_writer() && claim_.haul.claimant.host_is_bounded);
}

// Where nothing can be cut or gathered on a device, the bytes pass the host anyway.
bool Serving::would_use_home() const {
  if (!family_.suits_home(box_)) return false;
  if (!needs_value_) return true;
  const bool can_gather = plan_.can_copy_on(device_);
  if (can_gather && container()) return false;
  std::size_t here_bytes = 0;
  bool is_cheap = true;
  family_.for_each_cell(box_, [&](const Cuboid& where, const Cell& cell) {
    if (can_gather && cell.author && cell.author->datum.whereabouts(device_).is_here) {
      here_bytes += where.size_bytes();
    }
    if (Family::is_in_home(cell)) return;
    is_cheap &= !can_gather &&
                !(is_large(*cell.author) && plan_.can_copy_on(cell.author->datum.whereabouts().device));
  });
  return is_cheap && 2 * here_bytes < box_.size_bytes();
}

Serving::Answer Serving::take_home() {
  Answer answer = needs_value_ ? bring_home() : Answer::yes;
  if (answer == Answer::yes && claim_.is_writer()) answer = make_exclusive(nullptr, must_use_home());
  if (answer != Answer::yes || (claim_.is_adder() && !needs_value_)) {
    return answer == Answer::later ? answer : Answer::no;
  }
  if (family_.whole().shape().is_in_file()) {
    claim_.piece = &plan_.create(box_, true, needs_value_ ? Haul::Fate::made : Haul::Fate::shielded);
    family_.pin(*claim_.piece);
    return Answer::later;
  }
  Piece& piece = family_.create(box_, true, claim_.member.name.shape().name());
  if (needs_value_) family_.note_filled(piece);
  return take(piece);
}

Serving::Answer Serving::take_device_home() {
  const Answer answer = needs_value_ ? bring_to_device_home() : Answer::yes;
  if (answer != Answer::yes) return answer;
  Piece& home = *family_.device_home();
  if (needs_value_) family_.note_filled(home);
  return take(home);
}

// A home piece is dirty even if its patch fails, so nobody else's bytes may lie in the home beneath it.
Serving::Answer Serving::patch_match() {
  if (!plan_.can_copy_on(device_)) return Answer::no;
  for (Piece* piece : family_.matching(box_)) {
    const bool is_idle_here = piece->pins == 0 && piece->datum.whereabouts(device_).is_here;
    if (!is_idle_here || piece->is_fresh() || !suits(*piece)) continue;
    const HaulPlan::Cells cells =
        plan_.cells_of(box_, [&](const Cell& cell) { return !Family::has(*piece, cell); });
    if (piece->is_home) {
      const auto has_home = [](const auto& each) {
        return !each.second.author || each.second.author->is_home;
      };
      if (std::ranges::any_of(cells, has_home)) continue;
      if (const Answer answer = make_exclusive(piece, false); answer != Answer::yes) return answer;
      for (const auto& [box, cell] :
           plan_.cells_of(box_, [](const Cell& each) { return each.author == nullptr; })) {
        family_.entrust(box, *piece);
      }
    }
    plan_.use(*piece, Haul::Fate::patched);
    plan_.patch(*piece, cells, device_);
    claim_.piece = piece;
    family_.pin(*piece);
    return Answer::later;
  }
  return Answer::no;
}

Serving::Answer Serving::gather() {
  if (!needs_value_ || family_.size_bytes() == 0) {
    needs_value_ = false;
    return take(family_.create(claim_.box, false, claim_.member.name.shape().name()));
  }
  HaulPlan::Cells cells(&family_.lifeline());
  if (Piece* around = plan_.can_copy_on(device_) ? container() : nullptr) {
    cells.emplace_back(box_, Cell{around});
  } else {
    cells = plan_.cells_of(box_, [](const Cell& /*cell*/) { return true; });
  }
  Piece& piece = plan_.create(claim_.box, false, Haul::Fate::made);
  plan_.fill(piece, cells, device_);
  claim_.piece = &piece;
  family_.pin(piece);
  return Answer::later;
}

// A temporary that is no author can lose its value until it is pinned.
Serving::Answer Serving::take(Piece& piece, bool is_view) {
  family_.pin(piece);
  if (needs_value_ && !piece.is_home && piece.authored_bytes == 0 &&
      piece.datum.whereabouts().presence != Verdict::go) {
    family_.unpin(piece);
    family_.drop(piece);
    return Answer::no;
  }
  claim_.piece = &piece;
  claim_.is_view = is_view;
  claim_.is_blank = !needs_value_;
  if (is_view) ++piece.views;
  return Answer::yes;
}

}  // namespace sluice::detail
