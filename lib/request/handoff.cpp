#include "request/handoff.hpp"

#include <exception>
#include <utility>

#include "request/errors.hpp"
#include "request/granted.hpp"
#include "request/internals.hpp"
#include "request/venue.hpp"
#include "support/exception_text.hpp"

namespace sluice::detail {

const void* Handoff::context() const noexcept { return static_cast<Lifetime*>(&request_.venue.commons()); }

void Handoff::send_outcome() noexcept {
  if (request_.outcome.ok() && !done) return let_go();
  Scope::defer(outcome_delivery_);
}

// The destructor does not seize a grant while its callback runs. That callback also keeps the request alive,
// so the grant's own share can go at once, while no other thread can touch the count.
Handoff::Finding Handoff::begin_ending_grant() noexcept {
  if (!is_inside_delivery()) return ended_.exchange(true) ? Finding::ended : Finding::open;
  ended_.store(true, std::memory_order_relaxed);  // Published by `delivered_`.
  parties_.store(2, std::memory_order_relaxed);
  return Finding::sheltered;
}

void Handoff::let_go() noexcept {
  // Nobody can join once the count is 1. Acquire and release order every party's writes before the reuse.
  const unsigned count = parties_.load(std::memory_order_acquire);
  if (count == 2 && is_inside_delivery()) {
    return parties_.store(1, std::memory_order_relaxed);  // Both are this thread.
  }
  if (count == 1 || parties_.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    request_.venue.requests().put(request_);
  }
}

// An executor that cannot take a job would otherwise cost the caller a callback.
SLUICE_RARE void Handoff::hand_to_executor(const Executor& executor, Call call) noexcept {
  const auto job = [this, call] {
    {
      const Scope scope;
      (this->*call)();
    }
    let_go();
  };
  // The job may end, and the context and executor with it, before this returns.
  const Lifetime::Reference lifetime(request_.venue.commons());
  try {
    const Executor own_copy = executor;
    own_copy(job);
  } catch (...) {
    job();
  }
}

void Handoff::deliver_grant() noexcept {
  if (request_.names_any_grant) [[unlikely]] {
    request_.holding_on_host.clear();
  }
  if (request_.kind == Request::Kind::submit) {
    guarded([&] { run_body(); });
  } else {
    if (request_.venue.place().is_host()) request_.granted.exceptions_at_grant = std::uncaught_exceptions();
    guarded([&] { on_grant(Internals::grant(request_)); });
    on_grant.reset();
  }
  delivered_.store(true, std::memory_order_release);  // Pairs with the load in seize_grant().
}

void Handoff::run_body() {
  Callback<void()> next;
  if (const Driver driver = request_.venue.driver()) {
    driver.group_calls([&] { launch(next); });
  } else {
    launch(next);
  }
  if (next) next();
}

SLUICE_HOT_ENTRY void Handoff::launch(Callback<void()>& next) {
  Grant grant = Internals::grant(request_);
  try {
    const Driver driver = request_.venue.driver();
    const Stream stream = driver ? driver.backend().compute_stream(request_.granted.stream_index) : Stream();
    order_stream(request_, stream);
    const auto call = [&] {
      body(Internals::launch(grant, stream, request_.granted.stream_index, next));
      body.reset();  // Its captures are the caller's code too.
    };
    if (driver) {
      driver.backend().run_on_device(request_.name, call);
    } else {
      call();
    }
    end_grant(Internals::take_request(grant), Ending::on_stream, stream, nullptr);
  } catch (...) {
    fail_body(grant);
  }
}

SLUICE_RARE void Handoff::fail_body(Grant& grant) {
  body.reset();
  const std::string detailed = text_or_nothing([] { return "failed: its body threw: " + exception_text(); });
  end_grant(Internals::take_request(grant), Ending::failed, {}, nullptr, detailed);
}

void Handoff::deliver_outcome() noexcept {
  Status& outcome = request_.outcome;
  const bool was_granted = !request_.stage.can_withdraw();
  guarded([&] {
    if (!was_granted) body.reset();
    if (!was_granted && request_.kind == Request::Kind::acquire) {
      if (on_grant) std::exchange(on_grant, {})(std::move(outcome));
    } else if (done) {
      std::exchange(done, {})(std::move(outcome));
    } else if (!outcome && request_.kind != Request::Kind::prefetch && outcome.code() != Code::cancelled &&
               !request_.granted.failure_is_known) {
      request_.venue.commons().note_unheard(outcome);
    }
  });
}

SLUICE_RARE void Handoff::note_thrown() const {
  request_.venue.commons().note_unheard(callback_error(request_.name));
}

}  // namespace sluice::detail
