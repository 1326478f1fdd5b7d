// Making parts, and the questions about them.
#include "parts/families.hpp"

#include <fmt/format.h>

#include "support/objections.hpp"

namespace sluice::detail {
namespace {

[[noreturn]] void refuse_part(Code code, const Datum& parent, std::string_view name,
                              std::string_view problem) {
  const std::string subject = name.empty() ? "a part" : fmt::format("the part '{}'", name);
  throw Error(code, fmt::format("{} of {} {}", subject, describe(parent), problem),
              {.datum = std::string(name.empty() ? parent.shape().name() : name)});
}

// On the host, such a part has an address and a pitch in the tile itself.
bool keeps_to_rows(const Box& box, std::size_t row_bytes) noexcept {
  return box.offset_bytes % row_bytes + box.row_bytes <= row_bytes &&
         (box.rows == 1 || box.pitch_bytes % row_bytes == 0) &&
         (box.planes == 1 || box.plane_pitch_bytes % row_bytes == 0);
}

const char* objection_to_part(Datum& whole, const Box& box) noexcept {
  const Pitched layout = whole.shape().layout();
  if (whole.shape().is_in_file() && !is_range(box)) return "has gaps, which no part of a file may have";
  if (layout.rows == 1) return nullptr;
  if (whole.has_reduction()) {
    return "cannot be made, because a pitched tile that has a reduction has no parts";
  }
  return keeps_to_rows(box, layout.row_bytes) ? nullptr : "does not keep to the rows of its pitched tile";
}

}  // namespace

Kin& Families::kin_for(Datum& whole) {
  if (const auto known = kins_.find(&whole); known != kins_.end()) return *known->second;
  Kin& kin =
      *kins_.emplace(&whole, std::make_unique<Kin>(whole, ++last_serial_, registry_, journal_, lifeline_))
           .first->second;
  members_.emplace(&whole, &kin.whole);
  whole.join_family();
  kin.family.settle();
  return kin;
}

Datum& Families::add_part(Datum& parent, const Box& box, std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto known = members_.find(&parent);
  const Member* outer = known == members_.end() ? nullptr : known->second;
  Datum& whole = outer ? outer->kin.family.whole() : parent;
  const std::size_t parent_bytes =
      outer && &whole == &parent ? outer->kin.family.size_bytes() : parent.shape().used_bytes();
  if (!parent.is_live() || !whole.is_live()) {
    refuse_part(Code::invalid_argument, parent, name, "cannot be made, because that has been retired");
  }
  if (outer && outer->kin.resizers > 0) {
    refuse_part(Code::busy, parent, name, "cannot be made while a task is changing the size of that");
  }
  if (&whole != &parent && !is_range(outer->box)) {
    refuse_part(Code::invalid_argument, parent, name,
                "cannot be made, because that has gaps: take it from the whole");
  }
  if (const std::optional<std::string> fault = fault_of(box, parent_bytes)) {
    refuse_part(Code::invalid_argument, parent, name, *fault);
  }
  Box in_whole = completed(box);
  if (outer) in_whole.offset_bytes += outer->box.offset_bytes;
  if (const char* objection = objection_to_part(whole, in_whole)) {
    refuse_part(Code::invalid_argument, parent, name, objection);
  }

  Kin& kin = kin_for(whole);
  lifeline_.provide_for(kin.family.records());
  const Home home = whole.shape().is_read_only() ? Home::read_only_host : Home::host;
  Shape shape(
      home, box.size_bytes(),
      std::make_unique<const Shape::Details>(Shape::Details{whole.herald(), false, std::string(name)}));
  shape.mark(Shape::Mark::part);
  Datum& part = registry_.create(std::move(shape), nullptr);
  try {
    if (journal_) journal_->add_part(&part, {std::string(name), box.size_bytes(), false}, &whole, in_whole);
    Member& added = parts_.try_emplace(&part, kin, part, in_whole, ++last_serial_).first->second;
    members_.emplace(&part, &added);
  } catch (const std::bad_alloc&) {
    part.drop_user();
    throw;
  }
  part.join_family();
  whole.add_user();
  ++kin.parts;
  kin.has_had_parts = true;
  if (kin.family.fit_grid_to(in_whole)) kin.claimed.regrid<Member>(kin.family.grid());
  return part;
}

void Families::adopt(Datum& whole) {
  const std::lock_guard lock(mutex_);
  kin_for(whole);
  whole.mark(Shape::Mark::sized_by_family);
}

// Its piece keeps the old bodies until it has been merged, so later tasks get another.
bool Families::end_sum(const Datum& name) noexcept {
  const std::lock_guard lock(mutex_);
  Member& sum = member(name);
  if (sum.served_adders > 0) return false;
  sum.number = ++last_serial_;
  return true;
}

void Families::forget(Datum& name) noexcept {
  const std::lock_guard lock(mutex_);
  Kin& kin = members_.extract(&name).mapped()->kin;
  if (&name == &kin.family.whole()) return void(kins_.erase(&name));
  parts_.erase(&name);
  --kin.parts;
  kin.family.whole().drop_user();
}

Families::Lineage Families::lineage(const Datum& name) {
  const std::lock_guard lock(mutex_);
  return {&member(name).kin.family.whole(), member(name).box};
}

std::size_t Families::size_bytes(const Datum& name) {
  const std::lock_guard lock(mutex_);
  return member(name).kin.family.size_bytes();
}

std::uint64_t Families::version(const Datum& name) {
  const std::lock_guard lock(mutex_);
  return member(name).kin.family.version(member(name).box);
}

std::size_t Families::missing_bytes(const Datum& name, DeviceId device) {
  const std::lock_guard lock(mutex_);
  const Box& box = member(name).box;
  const Family& family = member(name).kin.family;
  const auto serves = [&](const Piece* piece) {
    return !piece->is_dropped && family.grid().encloses(piece->box, box) &&
           piece->datum.whereabouts(device).is_here && family.has(*piece, box);
  };
  const auto is_here = [&](const Piece* piece) {
    return piece->is_fresh() && piece->datum.whereabouts(device).is_here;
  };
  if (std::ranges::any_of(family.matching(box), is_here) ||
      std::ranges::any_of(family.overlapping(box), serves)) {
    return 0;
  }
  const bool home_is_here = device == no_device && !family.whole().shape().owns_mirror();
  std::size_t missing = 0;
  family.for_each_cell(box, [&](const Cuboid& where, const Cell& cell) {
    const bool has_it = cell.author ? cell.author->datum.whereabouts(device).is_here
                                    : home_is_here && Family::is_in_home(cell);
    if (!has_it) missing += where.size_bytes();
  });
  return missing;
}

// A new home piece is only made where no writer could be about to drop it, or to write beneath it.
Datum* Families::piece_to_prefetch(const Datum& name, DeviceId device) noexcept try {
  const std::lock_guard lock(mutex_);
  Member& wanted = member(name);
  Family& family = wanted.kin.family;
  if (!wanted.kin.admits(wanted, Mode::read)) return nullptr;
  const auto hand_out = [&](Piece& piece) {
    piece.was_prefetched = true;
    piece.datum.add_user();
    family.settle();
    return &piece.datum;
  };
  for (Piece* piece : family.matching(wanted.box)) {
    if (piece->is_fresh() && !piece->guard) return hand_out(*piece);
  }
  if (!family.suits_home(wanted.box) || family.whole().shape().is_in_file()) return nullptr;
  bool is_worth_it = std::ranges::none_of(family.overlapping(wanted.box), [&](const Piece* piece) {
    return piece->guard ||
           (!piece->is_dropped && device != no_device && piece->datum.whereabouts(device).is_here &&
            2 * piece->size_bytes() > wanted.box.size_bytes());
  });
  family.for_each_cell(wanted.box, [&](const Cuboid& /*where*/, const Cell& cell) {
    is_worth_it &= Family::is_in_home(cell);
  });
  if (!is_worth_it) return nullptr;
  family.sweep(wanted.kin.parts);
  Piece& piece = family.create(wanted.box, true, name.shape().name());
  family.note_filled(piece);
  return hand_out(piece);
} catch (const std::bad_alloc&) {
  return nullptr;
}

const char* Families::shrink(Datum& name, Claim* claim, std::size_t size_bytes) noexcept {
  const std::lock_guard lock(mutex_);
  const auto known = kins_.find(&name);
  Kin* kin = known == kins_.end() ? nullptr : known->second.get();
  if (kin && kin->has_had_parts) return resizes_with_parts;
  if (kin) name.mark(Shape::Mark::sized_by_family);
  (claim ? claim->piece->datum : name).shrink(size_bytes);
  if (claim) {
    if (!claim->new_bytes) ++claim->member.kin.resizers;
    claim->new_bytes = claim->granted_bytes = size_bytes;
  } else if (kin) {
    // Its writer is an elder, so there has been no other, and the first piece is still the only one.
    for (Piece* first : kin->family.matching(kin->family.box())) kin->family.note_resized(*first, size_bytes);
    kin->whole.box = kin->family.box();
    kin->family.settle();
  }
  return nullptr;
}

void Families::audit(std::vector<std::string>& faults) {
  const std::lock_guard lock(mutex_);
  for (const auto& [whole, kin] : kins_) kin->family.audit(faults);
  for (const auto& [name, each] : members_) {
    const auto adders = static_cast<std::size_t>(std::ranges::count_if(each->claims, &Claim::is_adder));
    if (each->claims.size() != adders + each->non_adders.size() || each->served_adders > adders) {
      faults.push_back(describe(*name) + ": its claims are miscounted");
    }
  }
}

}  // namespace sluice::detail
