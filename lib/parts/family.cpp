#include "parts/family.hpp"

#include <unordered_map>

namespace sluice::detail {
namespace {

Box box_of_whole(const Shape& shape) noexcept {
  const Pitched layout = shape.layout();
  return completed({0, std::max<std::size_t>(layout.row_bytes, 1), layout.rows, layout.row_bytes});
}

}  // namespace

Family::Family(Datum& whole, Registry& registry, Journal* journal, Lifeline& lifeline)
    : whole_(whole),
      registry_(registry),
      journal_(journal),
      lifeline_(lifeline),
      size_bytes_(whole.shape().used_bytes()),
      box_(box_of_whole(whole.shape())),
      clock_(whole.version()),
      cells_(&lifeline, box_.rows > 1 ? Grid(box_.row_bytes) : Grid()),
      pieces_(&lifeline),
      by_box_(&lifeline) {
  Piece& first = adopt(whole, box_, has_home_pieces());
  if (whole.shape().home() == Home::device) device_home_ = &first;
  note_written(first);
}

Family::~Family() {
  while (!by_turn_.empty()) destroy(by_turn_.front());
}

bool Family::has_home_pieces() const noexcept {
  return whole_.shape().is_in_file() || !whole_.shape().owns_mirror();
}

// A pitched tile keeps its own rows for its grid.
bool Family::fit_grid_to(const Box& box) {
  const Grid fitted = grid().fitted_to(box);
  if (box_.rows > 1 || fitted == grid()) return false;
  cells_.regrid(fitted);
  pieces_.regrid<Piece>(fitted);
  return true;
}

std::optional<Box> Family::in_home(const Box& box) const noexcept {
  Box found = box;
  if (box_.rows > 1) {
    const std::optional<Cuboid> cuboid = grid().cuboid_of(box);
    if (!cuboid) return std::nullopt;
    found = completed(located(grid().box_of(*cuboid), box_, whole_.shape().layout()));
  }
  found = collapsed(found);
  return found.planes == 1 ? std::optional(found) : std::nullopt;
}

// Cells

Verdict Family::presence(const Cell& cell) noexcept {
  return cell.author ? cell.author->datum.whereabouts().presence : cell.presence;
}

Verdict Family::presence(const Box& box) const {
  Verdict gravest = Verdict::go;
  for_each_cell(
      box, [&](const Cuboid& /*where*/, const Cell& cell) { gravest = std::max(gravest, presence(cell)); });
  return gravest;
}

bool Family::is_in_home(const Cell& cell) noexcept {
  if (!cell.author) return cell.presence == Verdict::go;
  return cell.author->is_home && cell.author->datum.whereabouts().is_at_home;
}

bool Family::has(const Piece& piece, const Box& box) const {
  bool has_all = true;
  if (!piece.is_fresh()) {
    for_each_cell(box, [&](const Cuboid& /*where*/, const Cell& cell) { has_all &= has(piece, cell); });
  }
  return has_all;
}

std::uint64_t Family::version(const Box& box) const {
  std::uint64_t latest = 0;
  for_each_cell(box,
                [&](const Cuboid& /*where*/, const Cell& cell) { latest = std::max(latest, cell.stamp); });
  return latest - 1;
}

// A piece that lacks little is kept, since bringing it up to date is cheaper than making it again.
void Family::write(const Box& box, const Cell& cell) {
  cells_.set(box, cell,
             [&](const Cuboid& where, const Cell& old) { change_author(old, nullptr, where.size_bytes()); });
  const Cuboid bounds = grid().bounds_of(box);
  for (Piece* piece : overlapping(box)) {
    if (piece == cell.author) continue;
    piece->stale_bytes +=
        std::min(box.size_bytes(), piece->bounds.overlap(bounds).value_or(Cuboid{}).size_bytes());
    unsettle(*piece);
  }
  if (!cell.author) return;
  cell.author->authored_bytes = box.size_bytes();
  note_filled(*cell.author);
  unsettle(*cell.author);
}

void Family::note_resized(Piece& piece, std::size_t size_bytes) {
  erase(box_, Verdict::unwritten);
  for (Piece* other : pieces_.all<Piece>()) {
    if (other != &piece) drop(*other);
  }
  size_bytes_ = size_bytes;
  pieces_.remove(piece);
  unmatch(piece);
  piece.box = box_ = range_box(0, std::max<std::size_t>(size_bytes, 1));
  pieces_.add(piece, grid());
  by_box_.emplace(key_of(box_), &piece);
  note_written(piece);
}

void Family::note_filled(Piece& piece) const noexcept {
  piece.stamp = clock_;
  piece.stale_bytes = 0;
}

void Family::entrust(const Box& box, Piece& piece) {
  cells_.change(box, [&](const Cuboid& where, Cell& cell) {
    change_author(cell, &piece, where.size_bytes());
    cell.author = &piece;
  });
  unsettle(piece);
}

void Family::absorb_temporaries(Piece& piece) {
  cells_.change(piece.box, [&](const Cuboid& where, Cell& cell) {
    if (!cell.author || cell.author->is_home || cell.author == device_home_) return;
    change_author(cell, &piece, where.size_bytes());
    cell.author = &piece;
  });
}

void Family::disown(Piece& piece) {
  if (piece.authored_bytes == 0) return;
  const Verdict presence = piece.datum.whereabouts().presence;
  cells_.change(piece.box, [&](const Cuboid& /*where*/, Cell& cell) {
    if (cell.author == &piece) cell = {nullptr, cell.stamp, presence};
  });
  piece.authored_bytes = 0;
}

void Family::change_author(const Cell& from, Piece* to, std::size_t size_bytes) {
  if (to) to->authored_bytes += size_bytes;
  if (!from.author) return;
  from.author->authored_bytes -= size_bytes;
  unsettle(*from.author);
}

// Pieces

Family::Key Family::key_of(const Box& box) noexcept {
  const Box same = collapsed(box);
  return {same.offset_bytes, same.row_bytes, same.rows,
          same.pitch_bytes,  same.planes,    same.plane_pitch_bytes};
}

Family::Pieces Family::matching(const Box& box) const {
  Pieces found(&lifeline_);
  for (auto [each, end] = by_box_.equal_range(key_of(box)); each != end; ++each) {
    found.push_back(each->second);
  }
  return found;
}

Piece& Family::create(const Box& box, bool is_home, std::string_view name) {
  const Box place = is_home ? in_home(box).value_or(box) : range_box(0, box.size_bytes());
  const Home home = is_home ? whole_.shape().home() : Home::none;
  auto* memory = static_cast<std::byte*>(is_home ? whole_.home_memory() : nullptr);
  const Pitched layout{place.row_bytes, place.rows, place.pitch_bytes};
  Shape shape(home, box.size_bytes(),
              std::make_unique<const Shape::Details>(
                  Shape::Details{whole_.herald(), false, std::string(name), layout}));
  shape.mark(Shape::Mark::piece);
  Datum& datum = registry_.create(std::move(shape), memory ? memory + place.offset_bytes : nullptr);
  if (journal_) journal_->add_own_datum(&datum, box.size_bytes());
  return adopt(datum, box, is_home);
}

Piece& Family::adopt(Datum& datum, const Box& box, bool is_home) {
  Piece& piece =
      *std::pmr::polymorphic_allocator<>(&lifeline_).new_object<Piece>(datum, box, is_home, lifeline_);
  pieces_.add(piece, grid());
  by_box_.emplace(key_of(box), &piece);
  by_turn_.push_back(piece);
  unsettle(piece);
  return piece;
}

void Family::pin(Piece& piece) {
  if (piece.pins++ == 0 && !piece.is_home && piece.authored_bytes == 0) piece.datum.set_expendable(false);
  unsettle(piece);
}

void Family::unpin(Piece& piece) {
  --piece.pins;
  unsettle(piece);
}

void Family::drop(Piece& piece) {
  if (piece.is_dropped || &piece == device_home_) return;
  piece.is_dropped = true;
  disown(piece);
  unmatch(piece);
  unsettle(piece);
}

void Family::unmatch(const Piece& piece) {
  auto entry = by_box_.lower_bound(key_of(piece.box));
  while (entry->second != &piece) ++entry;
  by_box_.erase(entry);
}

void Family::sweep(std::size_t wanted) {
  constexpr std::size_t few = 64;
  for (int looks = 0; looks < 2 && pieces_.size() > few + 2 * wanted; ++looks) {
    Piece& piece = by_turn_.front();
    by_turn_.pop_front();
    by_turn_.push_back(piece);
    unsettle(piece);
    const Whereabouts found = piece.datum.whereabouts();
    const bool is_spare = piece.is_home ? found.is_at_home : piece.authored_bytes == 0;
    if (is_spare && piece.pins == 0 && found.device == no_device && piece.datum.has_one_user()) drop(piece);
  }
}

Datum* Family::vacate(Subscriber& subscriber) {
  erase(box_, Verdict::discarded);
  const Pieces all = pieces_.all<Piece>();
  for (Piece* piece : all) drop(*piece);
  for (Piece* piece : all) {
    if (piece->is_home && piece->datum.await_rest(&subscriber, true) == Verdict::wait) return &piece->datum;
  }
  return nullptr;
}

void Family::unsettle(Piece& piece) {
  if (!piece.LooseHook<Unsettled>::is_linked()) unsettled_.push_back(piece);
}

// A view that has been granted keeps its copy when the value goes, and one that has not looks again.
void Family::settle() {
  while (!unsettled_.empty()) {
    Piece& piece = unsettled_.front();
    const bool is_spare = piece.authored_bytes == 0 && !piece.may_travel();
    if (is_spare && (piece.stamp == 0 || 2 * piece.stale_bytes >= piece.size_bytes())) drop(piece);
    unsettled_.pop_front();
    if (!piece.is_dropped) {
      if (!piece.is_home && &piece != device_home_) piece.datum.set_expendable(is_spare && piece.pins == 0);
    } else if (piece.is_home ? !piece.may_travel() : piece.pins == 0) {
      const bool is_at_rest = piece.datum.await_rest(nullptr, true) == Verdict::go;
      if (piece.pins == 0 && (is_at_rest || (!piece.is_home && &piece.datum != &whole_))) destroy(piece);
    }
  }
}

void Family::destroy(Piece& piece) {
  if (!piece.is_dropped) unmatch(piece);
  pieces_.remove(piece);
  by_turn_.erase(by_turn_.iterator_to(piece));
  if (&piece.datum != &whole_) piece.datum.drop_user();
  std::pmr::polymorphic_allocator<>(&lifeline_).delete_object(&piece);
}

void Family::audit(std::vector<std::string>& faults) const {
  const auto expect = [&](bool holds, const char* fault) {
    if (!holds) faults.push_back(describe(whole_) + ": " + fault);
  };
  std::size_t covered_bytes = 0;
  std::unordered_map<const Piece*, std::size_t> authored_bytes;
  for_each_cell(box_, [&](const Cuboid& where, const Cell& cell) {
    covered_bytes += where.size_bytes();
    authored_bytes[cell.author] += where.size_bytes();
    expect(cell.author || cell.presence != Verdict::go || has_home_pieces(), "some of its value is nowhere");
  });
  expect(covered_bytes == box_.size_bytes(), "its cells do not tile it");
  for (const Piece& piece : by_turn_) {
    expect(piece.authored_bytes == authored_bytes[&piece], "a piece's cells are miscounted");
    expect(!piece.is_dropped || piece.authored_bytes == 0, "a piece that was dropped is an author");
    if (!piece.is_home || piece.is_dropped || piece.guard || !piece.datum.whereabouts().is_dirty()) continue;
    expect(std::ranges::none_of(overlapping(piece.box),
                                [&](const Piece* other) {
                                  return other != &piece && other->is_home && !other->is_dropped &&
                                         !other->guard;
                                }),
           "a dirty piece shares its home with another");
  }
}

}  // namespace sluice::detail
