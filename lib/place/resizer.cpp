#include "place/resizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "request/errors.hpp"

namespace sluice::detail {

Resizer::Resizer(const Ground& ground, const Wiring& wiring) : ground_(ground), wiring_(wiring) {
  ground_.cache.resize(ground_.pool.allocated_bytes());
  come_to_rest();
}

// The transitions

void Resizer::begin_draining() {
  ground_.cache.ledger.cancel_all();
  if (!is_swapping()) state_ = State::draining;
  ground_.agenda.note(Agenda::Item::look_around);
}

void Resizer::begin_swap(PoolMemory::Swap swap, std::size_t kept_bytes) {
  state_ = State::swapping;
  ground_.cache.resize(kept_bytes);
  swap_ = std::move(swap);
  wiring_.commons.defer_chore([this] {
    ground_.pool.perform(swap_);
    wiring_.inbox.post({Mail::Kind::pool_swapped});
  });
}

void Resizer::come_to_rest() {
  if (!resizes_.empty()) {
    state_ = State::draining;
  } else {
    state_ = ground_.pool.base() ? State::ready : State::absent;
  }
  ground_.agenda.note(Agenda::Item::look_around);
}

Status Resizer::refusal_of(const Request& request) const {
  if (is_changing() || request.room_bytes == 0) return {};
  const PoolMemory& pool = ground_.pool;
  if (wiring_.shortages.is_too_large(request) && !pool.capacity_is_forecast()) {
    return wiring_.shortages.too_large_error(request);
  }
  const bool is_skipped = request.kind == Request::Kind::prefetch && request.room_bytes > pool.limit_bytes();
  return is_skipped ? task_error(Code::skipped, request.name, "does not fit the pool's limit") : Status();
}

// The commands

SLUICE_RARE void Resizer::add(Request& resize) {
  PoolChange& change = resize.change;
  change.size_bytes = aligned_down(change.size_bytes);
  const bool is_in_use = ground_.cache.residency.bytes(Shelf::in_use) > 0 || !wiring_.waiters.empty();
  if (change.kind == PoolChange::Kind::release && (is_in_use || is_changing())) {
    return wiring_.roll.fail(resize, failure(Code::busy, [&] {
                               return Error(Code::busy,
                                            fmt::format("the memory of {} is in use", ground_.device_name));
                             }));
  }
  if (is_ready() && size_after(change) == ground_.pool.size_bytes()) return finish(resize, {});
  resize.stage.park();
  resizes_.push_back(&resize);
  begin_draining();
}

void Resizer::remove(Request& resize) {
  if (!resizes_.empty() && resizes_.front() == &resize) retried_write_backs_ = false;
  std::erase(resizes_, &resize);
  if (!is_swapping()) come_to_rest();
  fail_waiters({});
}

std::size_t Resizer::size_after(const PoolChange& change) const noexcept {
  if (change.kind == PoolChange::Kind::release) return 0;
  const PoolMemory& pool = ground_.pool;
  return std::min(change.size_bytes,
                  change.kind == PoolChange::Kind::capacity ? pool.limit_bytes() : pool.capacity_bytes());
}

SLUICE_RARE void Resizer::advance() {
  if (state_ == State::draining) return drain(*resizes_.front());
  if (state_ == State::absent && !wiring_.waiters.empty() && ground_.pool.limit_bytes() > 0) {
    begin_swap(ground_.pool.begin_taking());
  }
}

std::size_t Resizer::kept_bytes() const noexcept {
  return ground_.pool.kept_bytes(size_after(resizes_.front()->change));
}

// From the end backwards, for as long as `visit` returns true.
template <class Visit>
void Resizer::for_each_in_tail(Visit visit) const {
  const std::size_t kept = kept_bytes();
  Arena::Extents& extents = ground_.cache.arena.extents();
  for (auto extent = extents.rbegin(); extent != extents.rend() && extent->end() > kept; ++extent) {
    if (!extent->is_hole && !visit(static_cast<Copy&>(*extent))) return;
  }
}

bool Resizer::waits_for_a_grant() const noexcept {
  bool is_held = false;
  if (state_ != State::draining || ground_.cache.residency.held_bytes() == 0) return false;
  for_each_in_tail([&](const Copy& copy) {
    is_held = copy.holds > 0;
    return !is_held;
  });
  return is_held;
}

// The tail is cleared from its end, so a call only looks at the copies that go and at the one that is in the
// way. The others are written back in rounds, each of which has been paid for by as many calls as it has
// copies.
bool Resizer::clear_tail(Request& resize) {
  WriteBack& write_back = wiring_.write_back;
  Copy* last = last_in_tail();
  for (; last && last->is_reclaimable(); last = last_in_tail()) ground_.cache.residency.drop(*last);
  if (!last) return true;
  if (!std::exchange(retried_write_backs_, true)) {
    write_back.retry_stuck_copies();
    calls_until_round_ = 0;
  }
  if (last->shelf == Shelf::owned && last->is_stuck() && write_back.may_have_stuck_copies()) {
    remove(resize);
    wiring_.roll.fail(resize, write_back.last_failure());
    return false;
  }
  const bool is_round = calls_until_round_ == 0;
  if (!is_round) --calls_until_round_;
  for_each_in_tail([&](Copy& copy) {
    if (copy.shelf == Shelf::owned && !copy.is_stuck()) write_back.add(copy);
    if (is_round) ++calls_until_round_;
    return is_round;
  });
  return false;
}

Copy* Resizer::last_in_tail() const noexcept {
  Copy* last = nullptr;
  for_each_in_tail([&](Copy& copy) {
    last = &copy;
    return false;
  });
  return last;
}

void Resizer::drain(Request& resize) {
  if (!clear_tail(resize)) return;
  resize.stage.make_irrevocable();

  // A limit leaves a pool that was released, or never taken, to the next task.
  PoolMemory& pool = ground_.pool;
  const bool is_limit = resize.change.kind == PoolChange::Kind::limit;
  const bool is_held_at_nothing = pool.limit_bytes() == 0 && !pool.capacity_is_forecast() &&
                                  (is_pool_wanted_ || !wiring_.waiters.empty());
  if (is_limit && !pool.base() && !is_held_at_nothing) return finish(resize, {});
  is_pool_wanted_ = resize.change.kind != PoolChange::Kind::release;
  using IfRefused = PoolMemory::Swap::IfRefused;
  const std::size_t kept = kept_bytes();
  begin_swap(pool.begin_swap(size_after(resize.change), is_limit ? IfRefused::shrink : IfRefused::fall_back),
             kept);
}

void Resizer::end_swap() {
  ground_.pool.end_swap(swap_);
  ++wiring_.commons.device_epoch();
  ground_.cache.resize(swap_.got_bytes);
  come_to_rest();
  const Status outcome = std::move(swap_.outcome);
  wiring_.health.note_if_lost(outcome);
  if (resizes_.empty() || !resizes_.front()->stage.is_irrevocable()) return fail_waiters(outcome);

  Request& resize = *resizes_.front();
  if (outcome.ok()) return finish(resize, {});
  resize.change.size_bytes = swap_.got_bytes;
  finish(resize, failure(outcome.code(), [&] {
           Shortage shortage = outcome.error().shortage();
           shortage.capacity_bytes = swap_.got_bytes;
           return Error(outcome.code(),
                        fmt::format("{}; its capacity is now {} bytes", outcome.message(), swap_.got_bytes),
                        {.shortage = shortage});
         }));
}

void Resizer::finish(Request& resize, Status outcome) {
  const PoolChange& change = resize.change;
  if (change.kind == PoolChange::Kind::capacity) ground_.pool.set_capacity(change.size_bytes);
  if (change.kind == PoolChange::Kind::limit) ground_.pool.set_limit(change.size_bytes);
  ++wiring_.commons.device_epoch();
  remove(resize);
  resize.outcome = std::move(outcome);
  wiring_.roll.finish(resize);
}

// Fails the waiters that no longer fit, or all of them if there is a `failure`.
void Resizer::fail_waiters(const Status& failure) {
  Waiters& waiters = wiring_.waiters;
  for (Request* waiter : waiters.all()) {
    Request& request = *waiter;
    if (!failure) {
      waiters.fail(request, on_behalf_of(request.name, failure.error()));
    } else if (const Status refused = refusal_of(request); !refused) {
      waiters.fail(request, refused);
    }
  }
  ground_.agenda.note(Agenda::Item::room_changed);
}

}  // namespace sluice::detail
