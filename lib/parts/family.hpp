// A whole that has parts, or that has been asked for in another size, is a *family*. Its handles are then
// only names. The bytes are in pieces, of which the whole's own datum is the first, and the cells say which
// piece answers for each byte. Pieces may overlap, and one that is not the author has the bytes too if it is
// new enough.
//
// Home pieces share memory, so two rules keep their transfers apart.
//   - One that is written has first had all those that overlap it dropped and brought to rest. It then
//   becomes
//     the author of its whole box, and none is made over it until it is clean.
//   - Bytes that a temporary has are only stored in the home once the home pieces over them are clean and at
//     rest, and guarded.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coherence/registry.hpp"
#include "observe/journal.hpp"
#include "parts/piece.hpp"
#include "support/tiling.hpp"

namespace sluice::detail {

// Guarded by the mutex of its Families. Whatever changes it needs an open Scope, and ends with settle().
class Family {
 public:
  using Pieces = std::pmr::vector<Piece*>;

  Family(Datum& whole, Registry& registry, Journal* journal, Lifeline& lifeline);
  Family(const Family&) = delete;
  Family& operator=(const Family&) = delete;
  ~Family();

  [[nodiscard]] Datum& whole() const noexcept { return whole_; }
  // All of it, which is one byte if it is empty.
  [[nodiscard]] const Box& box() const noexcept { return box_; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return size_bytes_; }
  [[nodiscard]] const Grid& grid() const noexcept { return cells_.grid(); }
  [[nodiscard]] Lifeline& lifeline() const noexcept { return lifeline_; }
  // In the host's memory, or in a file.
  [[nodiscard]] bool has_home_pieces() const noexcept;
  // The whole's own datum, if its home is on a device. That is never dropped.
  [[nodiscard]] Piece* device_home() const noexcept { return device_home_; }
  // Whether a home piece can have this box.
  [[nodiscard]] bool suits_home(const Box& box) const noexcept {
    return has_home_pieces() && in_home(box).has_value();
  }
  // How many cells and pieces it has. Serving a claim may take some memory for each.
  [[nodiscard]] std::size_t records() const noexcept { return cells_.size() + pieces_.size(); }
  // Returns whether the grid has changed.
  bool fit_grid_to(const Box& box);

  // Cells. `visit` gets a Cuboid and a Cell.
  template <class Visit>
  void for_each_cell(const Box& box, Visit visit) const {
    cells_.for_each(box, visit);
  }
  [[nodiscard]] static Verdict presence(const Cell& cell) noexcept;
  // The gravest reason why a byte has no value, or `go`.
  [[nodiscard]] Verdict presence(const Box& box) const;
  [[nodiscard]] static bool is_in_home(const Cell& cell) noexcept;
  [[nodiscard]] static bool has(const Piece& piece, const Cell& cell) noexcept {
    return cell.author == &piece || piece.stamp >= cell.stamp;
  }
  [[nodiscard]] bool has(const Piece& piece, const Box& box) const;
  [[nodiscard]] std::uint64_t version(const Box& box) const;

  void note_written(Piece& piece) { write(piece.box, {&piece, ++clock_}); }
  void note_resized(Piece& piece, std::size_t size_bytes);
  void erase(const Box& box, Verdict reason) { write(box, {nullptr, ++clock_, reason}); }
  // It has been given the latest of every byte.
  void note_filled(Piece& piece) const noexcept;
  // The piece, which has their latest value, becomes the author of these bytes.
  void entrust(const Box& box, Piece& piece);
  // The same for those of its box that temporaries answer for. The rest would be stored again, under their
  // readers.
  void absorb_temporaries(Piece& piece);
  // Its cells go to the home if it has a value, which must then be there, and otherwise keep the reason why
  // not.
  void disown(Piece& piece);

  // Pieces.
  [[nodiscard]] Pieces overlapping(const Box& box) const { return pieces_.find<Piece>(box, grid()); }
  // Those that have just these bytes, and have not been dropped.
  [[nodiscard]] Pieces matching(const Box& box) const;
  // It has not been filled. Throws std::bad_alloc, and then changes nothing.
  Piece& create(const Box& box, bool is_home, std::string_view name);
  void pin(Piece& piece);
  void unpin(Piece& piece);
  void drop(Piece& piece);
  // Drops a piece or two that no device has, if there are many more than `wanted`.
  void sweep(std::size_t wanted);
  // Drops every value. Returns a datum that still touches the home, and that it has subscribed to, or null.
  Datum* vacate(Subscriber& subscriber);
  // Frees the pieces that have been dropped and that nothing touches. No Piece goes before this.
  void settle();

  void audit(std::vector<std::string>& faults) const;

 private:
  using Key = std::array<std::size_t, 6>;

  static Key key_of(const Box& box) noexcept;
  // The box as it lies in the home, if that is one plane.
  [[nodiscard]] std::optional<Box> in_home(const Box& box) const noexcept;
  Piece& adopt(Datum& datum, const Box& box, bool is_home);
  void unmatch(const Piece& piece);
  void write(const Box& box, const Cell& cell);
  void change_author(const Cell& from, Piece* to, std::size_t size_bytes);
  void unsettle(Piece& piece);
  void destroy(Piece& piece);

  Datum& whole_;
  Registry& registry_;
  Journal* const journal_;
  Lifeline& lifeline_;
  std::size_t size_bytes_;
  Box box_;
  std::uint64_t clock_;
  Tiling<Cell> cells_;
  Atlas pieces_;
  std::pmr::multimap<Key, Piece*> by_box_;
  List<Piece, InFamily> by_turn_;  // For the sweep.
  LooseList<Piece, Unsettled> unsettled_;
  Piece* device_home_ = nullptr;
};

}  // namespace sluice::detail
