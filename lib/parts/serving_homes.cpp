// Bringing bytes home, and keeping the two rules of family.hpp.
#include "parts/serving.hpp"

namespace sluice::detail {

// What has a value goes home even if the rest has none. A temporary that is being retired goes nowhere.
Verdict Serving::serve_flush() {
  Answer answer = find_guard();
  if (answer == Answer::no && family_.has_home_pieces()) answer = bring_home();
  if (answer == Answer::no && family_.device_home()) answer = bring_to_device_home();
  if (answer == Answer::later) return Verdict::wait;
  const bool goes_anywhere = !family_.has_home_pieces() && (family_.device_home() || !claim_.follows_readers);
  if (goes_anywhere && !std::exchange(claim_.has_flushed, true)) {
    for (const auto& [box, cell] :
         plan_.cells_of(box_, [](const Cell& each) { return each.author != nullptr; })) {
      Piece& author = family_.device_home() ? *family_.device_home() : *cell.author;
      const bool is_listed = !author.haulers.empty() && author.haulers.back() == &claim_;
      if (!is_listed && Family::presence(cell) == Verdict::go) plan_.add_step(HaulStep::Kind::flush, author);
    }
  }
  return claim_.haul.is_under_way() ? Verdict::wait : family_.presence(box_);
}

Family::Pieces Serving::home_pieces(const Piece* except) const {
  Family::Pieces homes = family_.overlapping(box_);
  std::erase_if(homes, [&](const Piece* each) { return !each->is_home || each == except; });
  return homes;
}

Serving::Answer Serving::clean(const Family::Pieces& homes) {
  for (Piece* piece : homes) {
    if (!piece->is_dropped && piece->datum.whereabouts().is_dirty()) {
      plan_.add_step(HaulStep::Kind::flush, *piece);
    }
  }
  return claim_.haul.is_under_way() ? Answer::later : Answer::yes;
}

Serving::Answer Serving::follow_haulers(const Family::Pieces& pieces) {
  const auto hauled = std::ranges::find_if(pieces, [](const Piece* each) { return !each->haulers.empty(); });
  if (hauled == pieces.end()) return Answer::yes;
  leader_ = (*hauled)->haulers.front();
  return Answer::later;
}

Serving::Answer Serving::bring_to_rest(const Family::Pieces& homes) {
  for (Piece* piece : homes) {
    if (piece->datum.await_rest(nullptr, piece->is_dropped) == Verdict::go) continue;
    plan_.add_step(piece->is_dropped ? HaulStep::Kind::vacate : HaulStep::Kind::rest, *piece);
  }
  return claim_.haul.is_under_way() ? Answer::later : Answer::yes;
}

Serving::Answer Serving::bring_home() {
  if (clean(home_pieces()) == Answer::later) return Answer::later;
  const HaulPlan::Cells cells = plan_.cells_of(box_, [](const Cell& cell) {
    return cell.author && !cell.author->is_home && Family::presence(cell) == Verdict::go;
  });
  if (cells.empty()) return Answer::yes;

  Family::Pieces above(&family_.lifeline());
  for (const auto& [box, cell] : cells) {
    std::ranges::copy_if(family_.overlapping(box), std::back_inserter(above),
                         [](const Piece* each) { return each->is_home; });
  }
  if (follow_haulers(above) == Answer::later) return Answer::later;
  for (Piece* piece : above) {
    // A prefetch that still waits would read the home at any time.
    if (piece->was_prefetched) family_.drop(*piece);
  }
  if (bring_to_rest(above) == Answer::later) return Answer::later;
  for (Piece* piece : above) {
    if (!piece->guard) plan_.use(*piece, Haul::Fate::shielded);
  }
  plan_.store(cells);
  return Answer::later;
}

Serving::Answer Serving::bring_to_device_home() {
  Piece& home = *family_.device_home();
  if (home.datum.whereabouts().presence != Verdict::go) {
    family_.disown(home);
    home.stamp = 0;
  }
  const HaulPlan::Cells cells = plan_.cells_of(
      box_, [&](const Cell& cell) { return cell.author != &home && Family::presence(cell) == Verdict::go; });
  if (cells.empty()) return Answer::yes;
  if (follow_haulers(Family::Pieces({&home}, &family_.lifeline())) == Answer::later) return Answer::later;
  const DeviceId device = family_.whole().shape().home_device();
  // Through the host, all of the home would be filled again under those who read within it.
  if (!plan_.can_copy_on(device) && home.views > 0) {
    claim_.failure =
        Error(Code::busy, describe(claim_.member.name) +
                              " found no room to be brought home while other parts are read there");
    return Answer::later;
  }
  plan_.use(home, Haul::Fate::homed);
  plan_.patch(home, cells, plan_.can_copy_on(device) ? device : no_device);
  return Answer::later;
}

// It is not worth a write-back, or the loss of a large copy, unless there is no other way.
Serving::Answer Serving::make_exclusive(const Piece* kept, bool at_any_cost) {
  const Family::Pieces others = home_pieces(kept);
  for (const Piece* piece : others) {
    if (piece->pins > piece->views + piece->haulers.size()) return Answer::no;
    if (at_any_cost || piece->is_dropped) continue;
    const Whereabouts found = piece->datum.whereabouts();
    if (found.is_dirty() || (found.device != no_device && is_large(*piece))) return Answer::no;
  }
  if (follow_haulers(others) == Answer::later || clean(others) == Answer::later) return Answer::later;
  for (Piece* piece : others) family_.drop(*piece);
  return bring_to_rest(others);
}

}  // namespace sluice::detail
