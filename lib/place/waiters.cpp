#include "place/waiters.hpp"

#include <algorithm>

#include "request/errors.hpp"

namespace sluice::detail {
namespace {

using Obstacle = Reservation::Obstacle;

constexpr std::uint32_t most_overtakings = 8;
// These two bound the work of one pass, however long the queue is.
constexpr std::size_t most_reservations = 16;
constexpr std::size_t most_blocked = 32;

bool may_pass(const Request* ahead) noexcept { return !ahead || ahead->parking.overtaken < most_overtakings; }

}  // namespace

void Waiters::add(Request& request) {
  request.stage.park();
  Parking& parking = request.parking;
  parking.blocked_at = 0;
  parking.overtaken = 0;
  parking.is_counted = parking.retried_write_backs = false;
  if (!empty() && request.priority > queue_.rbegin()->priority) {
    ground_.cache.ledger.cancel_all();  // It has the first call on their windows.
  }
  queue_.insert(request);
  uncounted_.push_back(request);
  ground_.agenda.note(Agenda::Item::waiters_due);
}

void Waiters::remove(Request& request) {
  if (request.parking.reservation.is_in_force) ground_.cache.ledger.cancel(request.parking.reservation);
  dequeue(request);
  ground_.agenda.note(Agenda::Item::room_changed);
}

SLUICE_RARE void Waiters::fail(Request& request, const Error& failure) {
  remove(request);
  roll_.fail(request, failure);
}

void Waiters::note_room_changed() noexcept {
  if (empty()) return;
  ++epoch_;
  ground_.agenda.note(Agenda::Item::waiters_due);
}

Waiters::Pass Waiters::begin_pass(bool has_pool, bool is_sweep) noexcept {
  needs_sweep_ = false;
  return {has_pool ? queue_.begin() : queue_.end(), is_sweep};
}

Request* Waiters::next_admitted(Pass& pass) {
  while (pass.next != queue_.end()) {
    Request& request = *pass.next++;
    const State state = examine(request, pass.ahead);
    if (state == State::admitted) return &request;
    if (state == State::delays_the_rest) break;
    if (state == State::delayed && !pass.ahead) pass.ahead = &request;
    if (state == State::blocked && ++pass.blocked == most_blocked && !pass.is_sweep) {
      needs_sweep_ = pass.next != queue_.end();
      break;
    }
  }
  return nullptr;
}

Waiters::State Waiters::examine(Request& request, Request* ahead) {
  Cache& cache = ground_.cache;
  Reservation& reservation = request.parking.reservation;
  if (request.room_bytes > cache.arena.capacity_bytes() && request.kind != Request::Kind::prefetch) {
    return State::blocked;  // By a limit.
  }
  // The runtime's hints describe its order, so they are only good while that order is kept.
  if (ahead && request.position) return State::delays_the_rest;
  if (!cache.tenancy.may_admit(reservation)) {
    if (reservation.is_in_force) cache.ledger.cancel(reservation);
    return request.kind == Request::Kind::prefetch ? without_reservation(request) : State::blocked;
  }
  if (reservation.is_in_force) return follow_reservation(request, ahead, false);
  if (request.parking.blocked_at == epoch_) return State::blocked;
  const Reserver::Survey survey = cache.reserver.look_up(reservation);
  if (lookahead_.is_spent(survey.new_bytes)) return State::delays_the_rest;
  if (survey.all_resident && may_pass(ahead)) return admit(request, ahead);
  return reserve(request, ahead, survey.all_resident);
}

// A prefetch spares whatever is needed before the last of its own flows.
Reserver::Terms Waiters::terms_of(const Request& request, bool is_first) const {
  Reserver::Terms terms{.now = ground_.cache.policy.now(request.position), .is_first = is_first};
  if (request.kind != Request::Kind::prefetch) return terms;
  const Position now = terms.now.position;
  std::uint64_t farthest = 0;
  for (const FlowState& flow : request.flows) {
    const Position due = flow.hinted ? flow.next_use : never;
    farthest = std::max(farthest, due == never ? never - 1 : std::max(due, now) - now + 1);
  }
  terms.spares_within = farthest;
  return terms;
}

Waiters::State Waiters::reserve(Request& request, Request* ahead, bool all_resident) {
  Ledger& ledger = ground_.cache.ledger;
  Reservation& reservation = request.parking.reservation;
  const auto succeeds = [&](bool is_first) {
    return ground_.cache.reserver.reserve(reservation, terms_of(request, is_first));
  };
  if (ahead) {
    // Whatever it lacks may be free once those ahead have gone.
    if (all_resident || ledger.in_force().size() >= most_reservations || !succeeds(false)) {
      return State::delays_the_rest;
    }
  } else {
    if (reservation.contested_copy()) ledger.cancel_all();
    if (ledger.in_force().empty() || !succeeds(false)) {
      ledger.cancel_all();
      if (!succeeds(true)) return without_reservation(request);
    }
  }
  request.parking.reserved_at = epoch_;
  return follow_reservation(request, ahead, true);
}

// Copies whose write-back was given up get one more round for each request that finds them in its way.
SLUICE_RARE Waiters::State Waiters::without_reservation(Request& request) {
  if (request.kind == Request::Kind::prefetch) {
    fail(request, task_error(Code::skipped, request.name, "found no room that is needed later"));
    return State::failed;
  }
  Reservation& reservation = request.parking.reservation;
  Reserver::Terms terms = terms_of(request, true);
  terms.through_stuck = true;
  if (!write_back_.may_have_stuck_copies() || !ground_.cache.reserver.reserve(reservation, terms)) {
    request.parking.blocked_at = epoch_;
    return State::blocked;
  }
  ground_.cache.ledger.cancel(reservation);
  if (std::exchange(request.parking.retried_write_backs, true)) {
    fail(request, on_behalf_of(request.name, write_back_.last_failure().error()));
    return State::failed;
  }
  write_back_.retry_stuck_copies();
  return State::delays_the_rest;
}

Waiters::State Waiters::follow_reservation(Request& request, Request* ahead, bool is_fresh) {
  Cache& cache = ground_.cache;
  Reservation& reservation = request.parking.reservation;
  Obstacle obstacle = reservation.obstacle();
  if (obstacle == Obstacle::write_back || obstacle == Obstacle::running_work) {
    write_back_.clean_windows(reservation);
    obstacle = reservation.obstacle();  // A copy that can get no mirror is stuck at once.
  }
  if (obstacle == Obstacle::none && may_pass(ahead)) {
    if (!is_fresh) cache.reserver.refresh(reservation);
    if (reservation.is_complete()) return admit(request, ahead);
    cache.ledger.cancel(reservation);
    const bool was_parked = request.parking.is_counted;
    const State state = examine(request, ahead);
    if (was_parked && state != State::admitted && state != State::failed) {
      ++ground_.counters.wakeups;
      ++ground_.counters.futile_wakeups;
      ++ground_.counters.parks;
    }
    return state;
  }
  // The first waiter looks again whenever memory has changed, so that it never waits for one release when
  // another has made room. Later ones do not wait for running work, so that what ends first goes to who came
  // first.
  const bool is_outdated = !is_fresh && !ahead && request.parking.reserved_at != epoch_;
  if (obstacle == Obstacle::stuck_copy || is_outdated) {
    cache.ledger.cancel(reservation);
    return examine(request, ahead);
  }
  if (ahead && is_fresh && (obstacle == Obstacle::running_work || reservation.contested_copy())) {
    cache.ledger.cancel(reservation);
    return State::delays_the_rest;
  }
  return State::delayed;
}

Waiters::State Waiters::admit(Request& request, Request* ahead) {
  Reservation& reservation = request.parking.reservation;
  while (const Copy* copy = reservation.contested_copy()) ground_.cache.ledger.break_over(*copy);
  if (ahead) ++ahead->parking.overtaken;
  if (request.parking.is_counted) ++ground_.counters.wakeups;
  dequeue(request);
  if (reservation.is_in_force) request.has_evicted = ground_.cache.reserver.commit(reservation);
  return State::admitted;
}

SLUICE_RARE void Waiters::count_park(Request& request) {
  request.LooseHook<Uncounted>::unlink();
  request.parking.is_counted = true;
  ++ground_.counters.parks;
  if (!starved_since_) starved_since_ = clock_.now();
  request.parking.span =
      recorder_.begin(Span::Kind::parked, [&] { return std::pair(request.name, request.room_bytes); });
}

void Waiters::dequeue(Request& request) {
  queue_.erase(Queue::s_iterator_to(request));
  request.LooseHook<Uncounted>::unlink();
  if (request.parking.is_counted) recorder_.end(request.parking.span);
  if (!empty()) return;
  count_starvation();
  starved_since_.reset();
}

void Waiters::count_starvation() {
  if (!starved_since_) return;
  const std::chrono::nanoseconds now = clock_.now();
  ground_.counters.starved_ns +=
      static_cast<std::uint64_t>((now - std::exchange(*starved_since_, now)).count());
}

}  // namespace sluice::detail
