// The transitions of a datum that is a name or a piece in a family. A whole is both. See parts/family.hpp.
#include <mutex>

#include "coherence/change.hpp"

namespace sluice::detail {

SLUICE_RARE void Datum::join_family() noexcept {
  const std::lock_guard lock(lock_);
  life_.has_family = true;
}

SLUICE_RARE bool Datum::has_family() noexcept {
  const std::lock_guard lock(lock_);
  return life_.has_family;
}

SLUICE_RARE void Datum::mark(Shape::Mark mark) noexcept {
  const std::lock_guard lock(lock_);
  shape_.mark(mark);
}

SLUICE_RARE void Datum::shrink(std::size_t used_bytes) noexcept {
  const std::lock_guard lock(lock_);
  shape_.shrink(used_bytes);
}

// Its family has seen to conflicts, and to retiring.
SLUICE_RARE Verdict Datum::open_as_piece(Mode mode, DeviceId device, Opening& found) noexcept {
  const std::lock_guard lock(lock_);
  if (writes(mode)) {
    ensure(gate_.admits(mode) || gate_.has_co_writers_like(mode), "a piece has one writer at a time");
    enter(mode, device, found);
    if (mode == Mode::add) gate_.join_co_writers(mode);
  }
  return Verdict::wait;
}

SLUICE_RARE bool Datum::admits(Mode mode) noexcept {
  const std::lock_guard lock(lock_);
  return gate_.admits(mode) || gate_.has_co_writers_like(mode);
}

SLUICE_RARE Verdict Datum::await_elders(Subscriber* subscriber, bool all) noexcept {
  const std::lock_guard lock(lock_);
  const bool is_in_use = all ? gate_.is_accessed() : gate_.has_writer();
  return is_in_use ? subscribe(subscriber) : Verdict::go;
}

SLUICE_RARE Verdict Datum::await_rest(Subscriber* subscriber, bool forsakes) {
  Change change(*this);
  if (forsakes) {
    if (!gate_.is_idle() || life_.is_being_made) return subscribe(subscriber);
    life_.is_pending = false;
    if (value_.is_present()) drop_value(Verdict::discarded, change);
  }
  return mirror_.is_idle() ? Verdict::go : subscribe(subscriber);
}

SLUICE_RARE void Datum::set_expendable(bool is_expendable) noexcept {
  const std::lock_guard lock(lock_);
  lodging_.is_expendable = is_expendable;
}

SLUICE_RARE Whereabouts Datum::whereabouts(DeviceId device) noexcept {
  const std::lock_guard lock(lock_);
  Whereabouts found{.presence = presence_once_made()};
  if (found.presence != Verdict::go || life_.is_pending) return found;
  found.is_here = device == no_device ? mirror_.is_current() : value_.is_in(value_.replica_on(device));
  found.is_on_host = mirror_.is_current() || has_landed_on_disk();
  found.is_at_home =
      !gate_.has_writer() && (shape_.is_in_file() ? has_landed_on_disk() : mirror_.is_current());
  for (const Replica* each = value_.first_replica(); each; each = each->next) {
    const bool is_better = found.device == no_device || each->device == value_.owner();
    if (each->device < most_devices && value_.is_in(each) && is_better) found.device = each->device;
  }
  return found;
}

}  // namespace sluice::detail
