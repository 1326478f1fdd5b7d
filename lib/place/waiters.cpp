#include "place/waiters.hpp"

#include <algorithm>

#include "request/claiming.hpp"
#include "request/errors.hpp"

namespace sluice::detail {
namespace {

using Obstacle = Reservation::Obstacle;

constexpr std::uint32_t most_overtakings = 8;
// These two bound the work of one pass, however many wait. Any more that are blocked go on the siding.
constexpr std::size_t most_reservations = 16;
constexpr std::size_t most_blocked = 2;

bool may_pass(const Request* ahead) noexcept { return !ahead || ahead->parking.overtaken < most_overtakings; }

}  // namespace

void Waiters::add(Request& request) {
  request.stage.park();
  Parking& parking = request.parking;
  parking.blocked_at = 0;
  parking.overtaken = parking.passed_by_shares = 0;
  parking.is_counted = parking.retried_write_backs = false;
  parking.arrival = parking.seniority > 0 ? parking.seniority : take_arrival();
  if (!empty() && request.is_task() && lines_.has_priority_below(request.priority)) {
    ground_.cache.ledger.cancel_all();  // It has the first call on their windows.
  }
  lines_.insert(request);
  ++size_;
  if (request.names_grants) {
    ++tied_;
    parking.tied_at = 0;
    ground_.agenda.note(Agenda::Item::ties_due);
  }
  uncounted_.push_back(request);
  ground_.agenda.note(Agenda::Item::waiters_due);
}

void Waiters::remove(Request& request) {
  if (request.parking.reservation.is_in_force) ground_.cache.ledger.cancel(request.parking.reservation);
  if (!siding_.empty()) siding_.recall(request);
  dequeue(request);
  ground_.agenda.note(Agenda::Item::room_changed);
}

SLUICE_RARE void Waiters::fail(Request& request, const Status& failure) {
  remove(request);
  const bool lacks_room = failure.code() == Code::skipped || failure.code() == Code::too_large;
  if (!lacks_room || !start_over(request)) roll_.fail(request, failure);
}

std::pmr::vector<Request*> Waiters::all() {
  std::pmr::vector<Request*> all(&ground_.lifeline);
  lines_.append_to(all);
  siding_.append_to(all);
  std::ranges::sort(all, {}, [](const Request* each) { return Sooner::rank(*each); });
  return all;
}

void Waiters::note_room_changed() {
  if (empty()) return;
  ++epoch_;
  if (!siding_.empty()) siding_.send_scouts();
  if (has_ties()) ground_.agenda.note(Agenda::Item::ties_due);
  ground_.agenda.note(Agenda::Item::waiters_due);
}

Waiters::Pass Waiters::begin_pass() {
  lines_.begin_walks();
  return {};
}

Request* Waiters::next_admitted(Pass& pass) {
  while (Lines::Walk* walk = lines_.soonest()) {
    Request& request = *walk->next;
    const std::optional<Turn> turn = turn_of(request, pass, *walk);
    if (!turn) {
      walk->stop();
      continue;
    }
    const Sooner::Rank rank = Sooner::rank(request);
    // If it fails, the request is not touched again.
    const State state = request.is_tentative ? examine_tentative(request, *turn) : examine(request, *turn);
    if (state == State::blocked) {
      if (siding_.is_scout(request) || ++pass.blocked > most_blocked) siding_.put_aside(request);
    } else if (state != State::failed && siding_.is_scout(request)) {
      siding_.follow(request);
    }
    walk->step_past(rank);
    if (state == State::admitted) {
      if (pass.ahead && turn->ahead != pass.ahead) ++pass.ahead->parking.passed_by_shares;
      return &request;
    }
    if (state == State::delays_the_rest) {
      walk->stop();
      pass.is_halted |= request.is_task();
    } else if (state == State::delayed) {
      if (!walk->ahead) walk->ahead = &request;
      if (!pass.ahead && request.is_task()) pass.ahead = &request;
    }
  }
  return nullptr;
}

std::optional<Waiters::Turn> Waiters::turn_of(Request& request, const Pass& pass, const Lines::Walk& walk) {
  Cache& cache = ground_.cache;
  if (!request.is_task()) {
    if (pass.is_halted) return std::nullopt;
    // It takes no window from a task, even a later one.
    const std::size_t others =
        cache.ledger.in_force().size() - (request.parking.reservation.is_in_force ? 1 : 0);
    return Turn{pass.ahead ? pass.ahead : walk.ahead, !pass.ahead && !walk.ahead && others == 0};
  }
  if (!pass.ahead && !pass.is_halted) return Turn{};
  if (cache.tenancy.is_shared()) {
    Reservation& reservation = request.parking.reservation;
    if (!reservation.is_in_force) cache.reserver.look_up(reservation);
    if (cache.tenancy.is_within_share(reservation)) return Turn{walk.ahead, false};
  }
  if (pass.is_halted) return std::nullopt;
  return Turn{pass.ahead, false};
}

bool Waiters::has_been_overtaken_by_its_task(const Request& prefetch) const {
  const Position now = ground_.cache.policy.now().position;
  return prefetch.parking.is_counted && std::ranges::all_of(prefetch.flows, [&](const FlowState& flow) {
           return flow.hinted && flow.next_use < now;
         });
}

SLUICE_RARE Waiters::State Waiters::examine_tentative(Request& request, Turn turn) {
  const bool has_its_views = std::ranges::all_of(request.flows, [&](const FlowState& flow) {
    return flow.entry != Entry::view || flow.datum->is_current_at(ground_.cache.residency.device());
  });
  if (const State state = has_its_views ? examine(request, turn) : State::blocked; state != State::blocked) {
    return state;
  }
  fail(request, task_error(Code::skipped, request.name, "found no room beside the grants that are held"));
  return State::failed;
}

Waiters::State Waiters::examine(Request& request, Turn turn) {
  Cache& cache = ground_.cache;
  Reservation& reservation = request.parking.reservation;
  if (request.room_bytes > cache.arena.capacity_bytes() && request.kind != Request::Kind::prefetch) {
    return State::blocked;  // By a limit.
  }
  if (request.kind == Request::Kind::prefetch && has_been_overtaken_by_its_task(request)) {
    fail(request, task_error(Code::skipped, request.name, "found no room before its task had run"));
    return State::failed;
  }
  // The runtime's hints describe its order, so they are only good while that order is kept.
  if (turn.ahead && request.position) return State::delays_the_rest;
  if (!cache.tenancy.may_admit(reservation)) {
    if (reservation.is_in_force) cache.ledger.cancel(reservation);
    return request.kind == Request::Kind::prefetch ? without_reservation(request) : State::blocked;
  }
  if (reservation.is_in_force) return follow_reservation(request, turn, false);
  if (request.parking.blocked_at == epoch_) return State::blocked;
  const Reserver::Survey survey = cache.reserver.look_up(reservation);
  if (lookahead_.is_spent(request.tenant, survey.new_bytes)) return State::delays_the_rest;
  if (survey.all_resident && may_pass(turn.ahead)) return admit(request, turn.ahead);
  if (request.kind == Request::Kind::prefetch && !fetcher_.is_link_running_dry()) {
    return State::delays_the_rest;
  }
  return reserve(request, turn, survey);
}

// A prefetch spares whatever is needed before the last of its own flows.
Reserver::Terms Waiters::terms_of(const Request& request, bool is_first) const {
  // A plan knows nothing of unhinted copies. But where write-backs fail, a search would try them all in vain.
  const bool settles_for_unhinted =
      request.is_planned && request.is_task() && !write_back_.may_have_stuck_copies();
  Reserver::Terms terms{.now = ground_.cache.policy.now(request.position),
                        .settles_beyond = headroom_.settles_beyond(request),
                        .settles_for_unhinted = settles_for_unhinted,
                        .is_first = is_first};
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

Waiters::State Waiters::reserve(Request& request, Turn turn, const Reserver::Survey& survey) {
  Ledger& ledger = ground_.cache.ledger;
  Reservation& reservation = request.parking.reservation;
  const auto succeeds = [&](bool is_first) {
    return ground_.cache.reserver.reserve(reservation, terms_of(request, is_first));
  };
  if (!turn.is_first) {
    // Whatever it lacks may be free once those ahead have gone.
    if (survey.all_resident || ledger.in_force().size() >= most_reservations || !succeeds(false)) {
      // A prefetch with nobody ahead has lost its room to later ones, and nothing would bring it another
      // turn.
      const bool has_lost = request.kind == Request::Kind::prefetch && !turn.ahead;
      return has_lost ? without_reservation(request) : State::delays_the_rest;
    }
  } else {
    if (survey.unheld_bytes > ground_.cache.unheld_bytes()) return without_reservation(request);
    if (reservation.contested_copy()) ledger.cancel_all();
    if (ledger.in_force().empty() || !succeeds(false)) {
      ledger.cancel_all();
      if (!succeeds(true)) return without_reservation(request);
    }
  }
  request.parking.reserved_at = epoch_;
  return follow_reservation(request, turn, true);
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

Waiters::State Waiters::follow_reservation(Request& request, Turn turn, bool is_fresh) {
  Cache& cache = ground_.cache;
  Reservation& reservation = request.parking.reservation;
  const Obstacle obstacle = reservation.obstacle();
  if (obstacle == Obstacle::write_back || obstacle == Obstacle::running_work) {
    headroom_.clear_windows(request, obstacle == Obstacle::running_work);
  }
  if (obstacle == Obstacle::none && may_pass(turn.ahead)) {
    if (!is_fresh) cache.reserver.refresh(reservation);
    if (reservation.is_complete()) return admit(request, turn.ahead);
    cache.ledger.cancel(reservation);
    const bool was_parked = request.parking.is_counted;
    const State state = examine(request, turn);
    if (was_parked && state != State::admitted && state != State::failed) {
      ++ground_.counters.wakeups;
      ++ground_.counters.futile_wakeups;
      ++ground_.counters.parks;
    }
    return state;
  }
  // The first waiter looks again whenever memory has changed, so that it never waits for one release when
  // another has made room. Later ones do not wait for running work, so that what ends first goes to who came
  // first. One that other tenants keep passing stays with its choice, or it could chase their work for ever.
  const bool is_outdated = !is_fresh && !turn.ahead && request.parking.reserved_at != epoch_ &&
                           request.parking.passed_by_shares < most_overtakings;
  if (obstacle == Obstacle::stuck_copy || is_outdated) {
    cache.ledger.cancel(reservation);
    return examine(request, turn);
  }
  if (turn.ahead && is_fresh && (obstacle == Obstacle::running_work || reservation.contested_copy())) {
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
  if (!siding_.empty()) recall_those_who_share_data_with(request);
  if (reservation.is_in_force) request.has_evicted = ground_.cache.reserver.commit(reservation);
  if (request.has_evicted) headroom_.note_evicting(request);
  return State::admitted;
}

SLUICE_RARE void Waiters::recall_those_who_share_data_with(const Request& admitted) {
  bool any = false;
  for (const Need& need : admitted.parking.reservation.needs) {
    if (admitted.kind == Request::Kind::acquire) any |= siding_.note_held(*need.datum);
    if (need.has_window()) any |= siding_.note_loaded(*need.datum);
  }
  if (any) ground_.agenda.note(Agenda::Item::waiters_due);
}

SLUICE_RARE Request* Waiters::judge_ties(Venue& device, const Ties::Report& report) {
  std::pmr::vector<Request*> newcomers(&ground_.lifeline);
  for (Request& request : uncounted_) {
    if (request.names_grants && request.parking.tied_at == 0) newcomers.push_back(&request);
  }
  return ties_.judge(device, report, newcomers);
}

SLUICE_RARE void Waiters::count_park(Request& request) {
  request.LooseHook<Uncounted>::unlink();
  request.parking.is_counted = true;
  ++ground_.counters.parks;
  has_parked_a_task_ |= request.is_task();
  if (!starved_since_) starved_since_ = clock_.now();
  request.parking.span =
      recorder_.begin(Span::Kind::parked, [&] { return std::pair(request.name, request.room_bytes); });
}

void Waiters::dequeue(Request& request) {
  lines_.erase(request);
  --size_;
  if (request.names_grants) {
    --tied_;
    if (request.parking.tied_at != 0) ties_.remove(request);
  }
  if (has_ties()) ground_.agenda.note(Agenda::Item::ties_due);
  request.LooseHook<Uncounted>::unlink();
  if (request.parking.is_counted) recorder_.end(request.parking.span);
  if (!empty()) return;
  count_starvation();
  starved_since_.reset();
}

void Waiters::count_starvation() {
  if (!starved_since_) return;
  const std::chrono::nanoseconds now = clock_.now().value_or(*starved_since_);
  ground_.counters.starved_ns +=
      static_cast<std::uint64_t>((now - std::exchange(*starved_since_, now)).count());
}

}  // namespace sluice::detail
