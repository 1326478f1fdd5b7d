#include <fmt/format.h>

#include <algorithm>

#include "graph/sequence/admission.hpp"
#include "graph/sequence/sequencer.hpp"
#include "support/own_tasks.hpp"

namespace sluice::graph::detail {

// A call that `drains` the sequence plans whatever is new, since no task will be planned again.
Status Sequencer::block_until(Lock& lock, Callback<bool()> is_over, Timeout timeout, bool drains) {
  const auto plan_meanwhile = [&] {
    if (!is_planning_ && (drains ? horizon_.has_unplanned() : horizon_.is_worth_a_wait())) plan(lock);
  };
  ++blocked_;
  Status outcome = await(lock, std::move(is_over), timeout, plan_meanwhile);
  --blocked_;
  return outcome;
}

bool Sequencer::is_stuck() noexcept { return !is_advancing() && !is_planning_ && lanes().outstanding() == 0; }

// An inserter sleeps until most of the window is free, so that each plan has many new tasks. Where blocking
// is not allowed, or might never end, the window overflows.
void Sequencer::make_room(Lock& lock) {
  while (unfinished_ >= options_.window && !is_stuck()) {
    ++blocked_inserters_;
    const Status waited = block_until(lock, [&] { return unfinished_ <= options_.window / 4 || is_stuck(); });
    --blocked_inserters_;
    if (!waited) return;
  }
}

Status Sequencer::wait(Timeout timeout) {
  Lock lock = locked();
  const Status waited = block_until(lock, [&] { return unfinished_ == 0; }, timeout, !timeout);
  if (waited.code() != Code::timed_out) return waited ? take_failure() : waited;
  return Error(Code::timed_out,
               fmt::format("timed out with {} of the sequence's tasks unfinished{}", unfinished_,
                           is_stuck() ? ", behind a grant that has not been released" : ""));
}

Status Sequencer::take_failure() {
  Status status = failure_.status;
  if (!status && status.error().task().empty()) {
    const Error& error = status.error();
    status = Error(error.code(), fmt::format("at task {} of the sequence, {}", failure_.task, error.what()),
                   {{}, error.datum(), error.shortage()});
  }
  failure_ = {};
  return status;
}

// A request that fails with no callback is how a failure reaches wait_idle().
void Sequencer::close() {
  Lock lock = locked();
  static_cast<void>(block_until(lock, [&] { return unfinished_ == 0 || is_stuck(); }, {}, true));
  const Status unheard = take_failure();
  lock.unlock();
  if (unheard) return;
  context().submit(Context::host(), {}, [unheard](const Launch&) { unheard.check(); }, {},
                   {.name = sluice::detail::waiting_task});
}

Result<Grant> Sequencer::acquire(Place place, Flows flows, const RequestOptions& options, Timeout timeout) {
  Handles handles = checked_handles(context(), flows, options.name);
  Lock lock = locked();
  PendingTask& hold = backlog_.add(flows, handles, sluice::detail::waiting_task);
  hold.kind = PendingTask::Kind::hold;
  hold.place = Context::host();
  hold.cost = {};
  lock.unlock();
  try {
    Result<Grant> grant = serve(hold, place, flows, options, timeout);
    if (grant) {
      grant->after_release([this, self = shared_from_this(), &hold] { end_hold(hold); });
    } else {
      end_hold(hold);
    }
    return grant;
  } catch (const std::bad_alloc&) {
    end_hold(hold);
    throw;
  }
}

Result<Grant> Sequencer::serve(PendingTask& hold, Place place, Flows flows, const RequestOptions& options,
                               Timeout timeout) {
  const auto start = std::chrono::steady_clock::now();
  Lock lock = locked();
  for (Job* job : laggards_behind(hold)) lanes().hurry(*job);
  const Status turn = block_until(lock, [&] { return hold.unreleased == 0; }, timeout);
  lock.unlock();
  if (turn.code() == Code::timed_out) {
    return about_task(options.name, {Code::timed_out, "timed out behind earlier tasks of its sequence"});
  }
  if (!turn) return turn;
  if (timeout) timeout = *timeout - std::min(*timeout, std::chrono::steady_clock::now() - start);
  return context().acquire_blocking(place, flows, options, timeout);
}

void Sequencer::end_hold(PendingTask& hold) {
  Lock lock = locked();
  if (hold.unreleased > 0) {
    hold.kind = PendingTask::Kind::withdrawn;
    enqueue(hold);
  } else {
    release(lock, hold);
    backlog_.recycle(hold);
  }
  advance(lock);
}

}  // namespace sluice::graph::detail
