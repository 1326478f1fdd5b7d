#include <fmt/format.h>

#include <algorithm>

#include "graph/sequence/admission.hpp"
#include "graph/sequence/sequencer.hpp"
#include "support/own_tasks.hpp"

namespace sluice::graph::detail {
namespace {

// How many requests are parked on the host, if the context has stalled.
std::optional<std::size_t> stalled_on_host(const Context& context) noexcept try {
  return context.stall_report() ? std::optional(context.host_usage().parked_requests) : std::nullopt;
} catch (const std::bad_alloc&) {
  return SIZE_MAX;  // Only a report takes memory.
}

// Adds one to a count for as long as it lasts.
class Counted {
 public:
  explicit Counted(std::size_t& count) noexcept : count_(++count) {}
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  ~Counted() { --count_; }

 private:
  std::size_t& count_;
};

}  // namespace

// A call that `drains` the sequence plans whatever is new, since no task will be planned again.
Status Sequencer::block_until(Lock& lock, Callback<bool()> is_over, Timeout timeout, bool drains) {
  const auto plan_meanwhile = [&] {
    if (!is_planning_ && (drains ? horizon_.has_unplanned() : horizon_.is_worth_a_wait())) plan(lock);
  };
  const Counted thread(blocked_);
  return await(lock, std::move(is_over), timeout, plan_meanwhile);
}

bool Sequencer::is_stuck() noexcept { return !is_advancing() && !is_planning_ && lanes().outstanding() == 0; }

// Nothing announces that tasks have parked for the room that a grant takes, so that has to be looked for.
template <class IsOver>
bool Sequencer::block_unless_stalled(Lock& lock, IsOver is_over, Lent lent, bool drains) {
  constexpr std::chrono::milliseconds between_looks{10};
  if (lent == Lent::nothing) return block_until(lock, is_over, {}, drains).ok();
  for (;;) {
    lock.unlock();
    const std::optional<std::size_t> parked = stalled_on_host(context());
    lock.lock();
    const bool is_stalled = parked && (lent == Lent::on_device || *parked > 0);
    if (is_stalled && lanes().outstanding_on_host() <= *parked) return false;
    const Status waited = block_until(lock, is_over, between_looks, drains);
    if (waited.code() != Code::timed_out) return waited.ok();
  }
}

// An inserter sleeps until most of the window is free, so that each plan has many new tasks. The window
// overflows where blocking is not allowed, or where the tasks may be waiting for a grant of the inserter's
// own.
void Sequencer::make_room(Lock& lock) {
  if (unfinished_ < options_.window) return;
  Lent lent = Lent::nothing;
  for (const Loan& loan : loans_) {
    if (loan.borrower == std::this_thread::get_id()) lent = std::max(lent, loan.where);
  }
  const bool holds_grant = lent != Lent::nothing;
  const auto may_go_on = [&] { return unfinished_ < options_.window || (holds_grant && is_stuck()); };
  const auto should_wake = [&] { return unfinished_ <= options_.window / 4 || (is_stuck() && may_go_on()); };
  for (bool has_waited = true; has_waited && !may_go_on();) {
    const Counted inserter(blocked_inserters_);
    has_waited = block_unless_stalled(lock, should_wake, lent, false);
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
void Sequencer::pass_on_failure(Lock& lock) noexcept try {
  const Status failure = take_failure();
  if (failure) return;
  lock.unlock();
  context().submit(Context::host(), {}, [failure](const Launch&) { failure.check(); }, {},
                   {.name = sluice::detail::waiting_task});
  lock.lock();
} catch (const std::bad_alloc&) {  // The task's outputs are poisoned all the same.
  if (!lock) lock.lock();
}

void Sequencer::close() noexcept {
  Lock lock = locked();
  Lent lent = Lent::nothing;
  for (const Loan& loan : loans_) lent = std::max(lent, loan.where);
  block_unless_stalled(lock, [&] { return unfinished_ == 0 || is_stuck(); }, lent, true);
  is_closed_ = true;
  pass_on_failure(lock);
  lock.unlock();
  dismiss_simulated_host();
}

Result<Grant> Sequencer::acquire(Place place, Flows flows, const RequestOptions& options, Timeout timeout) {
  Handles handles = checked_handles(context(), flows, options.name);
  Loans new_loan = {{std::this_thread::get_id(), place.is_host() ? Lent::on_host : Lent::on_device}};
  const auto loan = new_loan.begin();
  Lock lock = locked();
  PendingTask& hold = backlog_.add(flows, handles, {}, true);
  hold.place = Context::host();
  hold.cost = {};
  hold.workspace_bytes = 0;
  loans_.splice(loans_.end(), new_loan);
  lock.unlock();
  try {
    Result<Grant> grant = serve(hold, place, flows, options, timeout);
    if (grant) {
      grant->after_release([this, self = shared_from_this(), &hold, loan] { end_hold(hold, loan); });
    } else {
      end_hold(hold, loan);
    }
    return grant;
  } catch (const std::bad_alloc&) {
    end_hold(hold, loan);
    return out_of_memory();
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
  return context().acquire_blocking(place, flows, options, left_of(timeout, start));
}

void Sequencer::end_hold(PendingTask& hold, Loans::iterator loan) {
  Lock lock = locked();
  loans_.erase(loan);
  release(lock, hold);
  backlog_.recycle(hold);
  advance(lock);
}

}  // namespace sluice::graph::detail
