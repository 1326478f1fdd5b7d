// What must be done before a claim can be served: a list of requests of sluice's own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "parts/piece.hpp"
#include "sluice/place.hpp"

namespace sluice::detail {

// Some bytes of a whole, and a piece that has them.
struct Slice {
  Piece* from;
  Box box;
};

struct HaulStep {
  enum class Kind : std::uint8_t {
    fill,    // Copies slices into the piece, whose value does not matter.
    patch,   // The same, and keeps the rest of its value.
    flush,   // Brings the piece home, or to the host if it has none.
    rest,    // Waits until no transfer touches its home.
    vacate,  // The same, once its value has been dropped.
    lodge,   // Gives a new home piece its range of the whole's file.
  };

  Kind kind;
  Piece* piece;
  Place place = {};
  std::size_t first_slice = 0;
  std::size_t slices = 0;
};

// The request that a claim belongs to.
struct Claimant {
  Place place;
  std::size_t room_bytes = 0;  // The most that a task may take there.
  std::uint8_t tenant = 0;
  int priority = 0;
  std::optional<Position> position = {};
  bool takes_views = false;
  bool host_is_bounded = false;
  std::uint64_t seniority = 0;
};

struct Haul {
  // What becomes of a piece.
  enum class Fate : std::uint8_t {
    used,      // Nothing.
    shielded,  // It is guarded, and stays as it is.
    carried,   // It only brings bytes to another, and is then dropped.
    made,      // It is new, and will have all of its box.
    stored,    // The same, and it becomes the author.
    patched,   // It is brought up to date.
    homed,     // It is a device's home, and becomes the author of the slices that it is given.
  };
  struct Load {
    Piece* piece;
    Fate fate;
  };

  explicit Haul(Lifeline& lifeline) noexcept : steps(&lifeline), slices(&lifeline), loads(&lifeline) {}

  [[nodiscard]] bool is_under_way() const noexcept { return !loads.empty(); }
  // An author can turn out to have none, as a sum does that nobody has added into. The next look then plans
  // another haul. It would plan the same one for a piece that is not read, so those must not count.
  [[nodiscard]] bool reads_an_author_with_no_value() const noexcept {
    const auto is_one = [](const Piece* piece) {
      return piece->authored_bytes > 0 && piece->datum.whereabouts().presence != Verdict::go;
    };
    const auto patches_one = [&](const HaulStep& step) {
      return step.kind == HaulStep::Kind::patch && is_one(step.piece);
    };
    return std::ranges::any_of(slices, is_one, &Slice::from) || std::ranges::any_of(steps, patches_one);
  }

  std::pmr::vector<HaulStep> steps;
  std::pmr::vector<Slice> slices;
  std::pmr::vector<Load> loads;  // Each is pinned.
  Claimant claimant;
};

// Runs hauls, which takes requests, so the context implements it.
class Hauler {
 public:
  // Leaves it as a chore, which ends with Families::end_haul().
  virtual void start(Claim& claim) noexcept = 0;
  [[nodiscard]] virtual bool can_copy_within(DeviceId device) const noexcept = 0;

 protected:
  Hauler() = default;
  ~Hauler() = default;
};

}  // namespace sluice::detail
