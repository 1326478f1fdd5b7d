// The mirrors that sluice allocates, as a cache. tests/models/tiers.pml checks the protocol.
//
// They are ranked, and windows are found among them, as in a device's pool. But devices use a mirror without
// the host's token, so a copy's standing here is only a guide: the datum decides whether its mirror can go.
// No reservation therefore outlasts a call. The victims that can go do so at once, and the rest are sent on
// their way: to a device that has the value, or else to the disk.
//
// A mirror that can go nowhere is *stuck*, and is held as if a grant had it, until its datum changes.
#pragma once

#include <map>
#include <memory_resource>
#include <string>
#include <vector>

#include "cache/cache.hpp"
#include "memory/tracts.hpp"
#include "place/disk.hpp"

namespace sluice::detail {

// What a mirror of the datum takes of the host's arena.
inline std::size_t room_on_host(const Datum& datum) noexcept {
  return datum.shape().owns_mirror() ? footprint(datum.shape().size_bytes()) : 0;
}

class Mirrors {
 public:
  enum class Room : std::uint8_t {
    made,     // Each need that takes room has a copy, which is held.
    delayed,  // Mirrors are on their way out, and a review will follow.
    blocked,  // The held mirrors leave too little.
    refused,  // The system would not give the memory.
  };

  Mirrors(Commons& commons, Disk& disk, Agenda& agenda);

  [[nodiscard]] std::size_t budget_bytes() const noexcept { return budget_bytes_; }
  [[nodiscard]] std::size_t largest_hole_bytes() noexcept {
    const Hole* largest = cache_.arena.holes().largest();
    return largest ? largest->size_bytes : 0;
  }
  // By its budget, or because the system has refused memory.
  [[nodiscard]] bool is_bounded() const noexcept { return commons_.host_is_bounded() || was_refused_; }
  [[nodiscard]] std::size_t unheld_bytes(Reservation& reservation) {
    return look_up(reservation).unheld_bytes;
  }
  // Fills in what it knows.
  void describe(HostUsage& usage) const noexcept;

  // For all of the needs, or for none.
  Room make_room(Reservation& reservation);
  void release(Copy& copy);
  // For a held mirror whose datum has shrunk.
  void trim(Copy& copy);
  // Gives another chance to the mirrors that a device declined, or that the disk did not take.
  bool retry_stuck();
  // Why room for `needed_bytes` was not made. `subject` is what needs it.
  Status shortage(Room room, const Datum& subject, std::size_t needed_bytes,
                  const Status& its_disk_failure = {}) const;

  void review(const HostReview& review);
  // The disk did not take the datum's value.
  void note_failure(Datum& datum, const Status& failure);

  // Takes back the mirrors that are stale or on the disk, and lists the memory that no mirror is in. No room
  // is made until end_trim().
  void begin_trim(Tracts::Spans& unused);
  void end_trim() noexcept { is_trimming_ = false; }

  // Drops every mirror, whatever it holds, and lists their memory.
  void close(Tracts::Spans& unused);
  void audit(std::vector<std::string>& faults);

 private:
  struct Demand {
    std::size_t missing_bytes = 0;
    std::size_t missing_room_bytes = 0;
    std::size_t unheld_bytes = 0;
  };
  using Copies = SmallVector<Copy*, 8>;

  [[nodiscard]] Moment now() const noexcept;
  Demand look_up(Reservation& reservation);
  bool grow_within_budget(std::size_t room_bytes);
  bool grow_past_budget(std::size_t room_bytes);
  Copy& best_victim_beside(const Reservation& reservation);
  void commit(Reservation& reservation);
  // Returns whether there is anything to wait for.
  bool take_back(Copy& victim);
  void spill_ahead(std::size_t needed_bytes);
  // Takes a mirror back if that needs no waiting. Returns whether it has gone.
  bool drop_if_spare(Copy& copy);
  void drop(Copy& copy, Reclaiming outcome);

  void hold(Copy& copy);
  void unhold(Copy& copy);
  void stick(Copy& copy, bool is_worth_retrying);
  void unstick(Copy& copy);

  Commons& commons_;
  Disk& disk_;
  const std::size_t budget_bytes_;
  Counters counters_;  // The cache's own, which nobody reads.
  Cache cache_;
  Tracts tracts_;
  std::pmr::map<std::size_t, Copy*> worth_retrying_;  // By offset.
  Status disk_failure_;                               // Why the latest of those is stuck, if the disk is why.
  // These count the data's own bytes, as the budget does.
  std::size_t bytes_ = 0;
  std::size_t peak_bytes_ = 0;
  std::size_t held_bytes_ = 0;
  std::uint64_t evictions_ = 0;
  bool is_pressed_ = false;  // Something was in the way, since room was last made.
  bool is_trimming_ = false;
  bool was_refused_ = false;
};

}  // namespace sluice::detail
