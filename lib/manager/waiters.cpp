#include "manager/waiters.hpp"

#include <algorithm>

#include "manager/device.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {
namespace {

using Obstacle = Reservation::Obstacle;

constexpr std::uint32_t most_overtakings = 8;
// These two bound the work of one pass, however long the queue is.
constexpr std::size_t most_claims = 16;
constexpr std::size_t most_blocked = 32;

bool in_queue(const Request& request) noexcept { return request.SetHook<Parked>::is_linked(); }

// A copy that the request needs where it is, and that another request has claimed the room of.
const Copy* contested_copy(const Request& request) noexcept {
  for (const FlowState& flow : request.flows) {
    if (flow.copy && flow.copy->claimed && flow.window == FlowState::no_window) return flow.copy;
  }
  return nullptr;
}

}  // namespace

SLUICE_RARE void Waiters::arrive(Request& request) {
  device_.unsettle();
  request.stage = Request::Stage::parked;
  Parking& parking = request.parking;
  parking.examined_epoch = 0;
  parking.overtaken = 0;
  parking.counted = parking.retried_write_backs = false;
  if (queue_.empty()) [[likely]] {
    if (device_.pool.is_ready() && examine(request, nullptr) == State::gone) return;
    queue_.insert(request);
    stir();  // Whatever changed during that look went unnoted, since nobody was waiting.
  } else {
    request.looked_up = false;
    if (request.priority > queue_.rbegin()->priority) {
      revoke_all();  // It has the first call on their windows.
    }
    queue_.insert(request);
    stirred_ = true;
    const std::uint64_t serial = request.serial;
    serve();
    if (request.live_serial != serial || !in_queue(request)) return;
  }
  request.looked_up = false;
  park(request);
}

void Waiters::stir() noexcept {
  ++epoch_;
  stirred_ = true;
  device_.unsettle();
}

void Waiters::park(Request& request) {
  ++device_.counters.parks;
  if (std::exchange(request.parking.counted, true)) return;
  if (!starved_since_) starved_since_ = device_.backend()->now();
  if (Journal* journal = device_.journal()) {
    request.parking.span =
        journal->begin(Span::Kind::parked, device_.place(), request.name, request.room_bytes);
  }
}

SLUICE_RARE void Waiters::dequeue(Request& request) {
  queue_.erase(Queue::s_iterator_to(request));
  if (request.parking.counted && device_.journal()) device_.journal()->end(request.parking.span);
  if (!queue_.empty()) return;
  count_starvation();
  starved_since_.reset();
}

void Waiters::count_starvation() {
  if (!starved_since_) return;
  const std::chrono::nanoseconds now = device_.backend()->now();
  device_.counters.starved_ns +=
      static_cast<std::uint64_t>((now - std::exchange(*starved_since_, now)).count());
}

void Waiters::remove(Request& request) {
  if (request.parking.has_claim) revoke(request);
  if (in_queue(request)) dequeue(request);
  note_change();
}

bool Waiters::walk(bool whole_queue) {
  needs_sweep_ = false;
  if (!device_.pool.is_ready()) return false;
  Request* ahead = nullptr;
  std::size_t blocked = 0;
  for (auto next = queue_.begin(); next != queue_.end();) {
    Request& request = *next++;
    const State state = examine(request, ahead);
    if (state == State::delays_the_rest) break;
    if (state == State::delayed && !ahead) ahead = &request;
    if (state == State::blocked && ++blocked == most_blocked && !whole_queue) {
      needs_sweep_ = next != queue_.end();
      break;
    }
  }
  return true;
}

// `ahead` is the first delayed waiter before this one.
Waiters::State Waiters::examine(Request& request, Request* ahead) {
  Parking& parking = request.parking;
  // The runtime's hints describe its order, so they are only good while that order is kept.
  if (ahead && request.has_position) return State::delays_the_rest;
  if (!device_.tenancy.may_admit(request)) {
    if (parking.has_claim) revoke(request);
    return State::blocked;
  }
  if (parking.has_claim) return follow_claim(request, ahead, false);
  if (parking.examined_epoch == epoch_) return State::blocked;

  bool all_resident = false;
  const std::size_t new_bytes = device_.reservation.look_up(request, all_resident);
  if (device_.lookahead_is_spent(new_bytes)) return State::delays_the_rest;
  if (all_resident && may_pass(ahead)) [[likely]] {
    return admit(request, ahead);
  }
  return stake_claim(request, ahead, all_resident);
}

Waiters::State Waiters::stake_claim(Request& request, Request* ahead, bool all_resident) {
  Reservation& reservation = device_.reservation;
  if (ahead) {
    // Whatever it lacks may be free once those ahead have gone.
    if (all_resident || claimants_.size() >= most_claims || !reservation.claim(request, false)) {
      return State::delays_the_rest;
    }
  } else {
    if (contested_copy(request)) revoke_all();
    if (claimants_.empty() || !reservation.claim(request, false)) {
      revoke_all();
      if (!reservation.claim(request, true)) return without_claim(request);
    }
  }
  claimants_.push_back(&request);
  request.parking.examined_epoch = epoch_;
  return follow_claim(request, ahead, true);
}

// Copies whose write-back was given up get one more round for each request that finds them in its way.
Waiters::State Waiters::without_claim(Request& request) {
  if (request.kind == Request::Kind::prefetch) {
    device_.abort(request, task_error(Code::skipped, request.name, "found no room that is needed later"));
    return State::gone;
  }
  if (!device_.write_back.may_have_stuck_copies() || !device_.reservation.claim(request, true, true)) {
    request.parking.examined_epoch = epoch_;
    return State::blocked;
  }
  device_.reservation.unclaim(request);
  if (std::exchange(request.parking.retried_write_backs, true)) {
    device_.abort(request, on_behalf_of(request.name, device_.write_back.last_failure().error()));
    return State::gone;
  }
  device_.write_back.retry_stuck_copies();
  return State::delays_the_rest;
}

Waiters::State Waiters::follow_claim(Request& request, Request* ahead, bool fresh) {
  Reservation& reservation = device_.reservation;
  const Obstacle obstacle = reservation.clear_the_way(request);
  if (!request.parking.has_claim) return State::delays_the_rest;  // Revoked, with another pass to come.

  if (obstacle == Obstacle::none && may_pass(ahead)) {
    if (!fresh) reservation.refresh(request);
    if (Reservation::is_complete(request)) return admit(request, ahead);
    revoke(request);
    const State state = examine(request, ahead);
    if (state != State::gone && request.parking.counted) {
      ++device_.counters.wakeups;
      ++device_.counters.futile_wakeups;
      park(request);
    }
    return state;
  }
  // The first waiter looks again whenever memory has changed, so that it never waits for one release when
  // another has made room. Later ones do not wait for running work, so that what ends first goes to who came
  // first.
  const bool outdated = !fresh && !ahead && request.parking.examined_epoch != epoch_;
  if (obstacle == Obstacle::stuck_copy || outdated) {
    revoke(request);
    return examine(request, ahead);
  }
  if (ahead && fresh && (obstacle == Obstacle::running_work || contested_copy(request))) {
    revoke(request);
    return State::delays_the_rest;
  }
  return State::delayed;
}

bool Waiters::may_pass(const Request* ahead) noexcept {
  return !ahead || ahead->parking.overtaken < most_overtakings;
}

Waiters::State Waiters::admit(Request& request, Request* ahead) {
  if (in_queue(request) || !claimants_.empty()) {
    while (const Copy* copy = contested_copy(request)) revoke_claim_on(*copy);
    std::erase(claimants_, &request);
    if (in_queue(request)) dequeue(request);
    if (ahead) ++ahead->parking.overtaken;
    if (request.parking.counted) ++device_.counters.wakeups;
  }
  if (request.parking.has_claim) device_.reservation.commit(request);
  device_.admit(request);
  return State::gone;
}

void Waiters::revoke(Request& request) {
  device_.reservation.unclaim(request);
  request.parking.examined_epoch = 0;
  std::erase(claimants_, &request);
}

void Waiters::revoke_claim_on(const Copy& copy) {
  const auto covers = [&](const Request* claimant) {
    return std::ranges::any_of(claimant->parking.windows,
                               [&](const Window& window) { return window.contains(copy); });
  };
  revoke(**std::ranges::find_if(claimants_, covers));
  note_change();
}

void Waiters::revoke_all() {
  while (!claimants_.empty()) revoke(*claimants_.back());
}

void Waiters::forget_kept(const Copy& copy) {
  for (Request* claimant : claimants_) {
    for (FlowState& flow : claimant->flows) {
      if (flow.copy == &copy) flow.copy = nullptr;
    }
  }
}

}  // namespace sluice::detail
