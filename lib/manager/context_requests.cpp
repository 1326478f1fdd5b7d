// Making requests, and waiting for them.
#include <fmt/format.h>

#include <atomic>
#include <exception>

#include "manager/lookup.hpp"
#include "sluice/context.hpp"

namespace sluice {
namespace {

using detail::Core;
using detail::Datum;
using detail::Deadline;
using detail::Internals;
using detail::Mail;
using detail::Manager;
using detail::Request;
using detail::Scope;
using Kind = Request::Kind;

enum class Caller : bool { user, sluice };

// A request on its way in. One for a place that does not exist is made on the host, only to be refused there.
class Draft {
 public:
  Draft(Core& core, Place place, Kind kind, const RequestOptions& options, Caller caller)
      : manager_(manager_or_host(core, place)), request_(manager_.requests().take(kind, options)) {
    const Executor* executor = options.executor ? options.executor : &core.options().executor;
    request_.executor = caller == Caller::user && *executor ? executor : nullptr;
    request_.blocks_caller = caller == Caller::sluice;
    if (manager_.place() != place) refuse(detail::no_such_device(place));
    if (options.tenant > 0 && options.tenant >= core.options().tenants.size()) {
      refuse(detail::no_such_tenant(options));
    }
    // A retire's second half must still follow its flush.
    if (core.is_closing() && kind != Kind::retire) refuse(detail::shutdown_error(options.name));
  }

  Request* operator->() noexcept { return &request_; }
  [[nodiscard]] bool is_refused() const noexcept { return !request_.outcome.ok(); }
  SLUICE_RARE void refuse(const Error& reason) {
    if (!is_refused()) request_.outcome = reason;
  }

  Ticket send(Flows flows = {}) {
    const Ticket ticket = Internals::ticket(manager_.core(), manager_.place(), request_);
    if (is_refused()) {
      Scope::defer(request_.outcome_delivery);
    } else {
      manager_.submit(request_, flows);
    }
    return ticket;
  }

 private:
  static Manager& manager_or_host(Core& core, Place place) noexcept {
    Manager* manager = core.manager(place);
    return manager ? *manager : core.host();
  }

  Scope scope_;
  Manager& manager_;
  Request& request_;
};

Ticket refuse(Core& core, const Status& reason, Done done, Caller caller) {
  Draft draft(core, {}, Kind::flush, {}, caller);
  draft->done = std::move(done);
  draft.refuse(reason.error());
  return draft.send();
}

void withdraw(Core& core, const Ticket& ticket, Mail::Kind kind) {
  Manager* manager = Internals::issued_by(ticket, core) ? core.manager(Internals::place(ticket)) : nullptr;
  if (Request* request = manager ? manager->requests().at(Internals::slot(ticket)) : nullptr) {
    const Scope scope;
    manager->send({kind, request, Internals::serial(ticket)});
  }
}

SLUICE_HOT_ENTRY Ticket start_acquire(Core& core, Place place, Flows flows, OnGrant& on_grant,
                                      const RequestOptions& options, Caller caller) {
  Draft draft(core, place, Kind::acquire, options, caller);
  if (!on_grant) {
    draft.refuse(
        detail::task_error(Code::invalid_argument, options.name, "has no callback to give its grant to"));
    core.note_unheard(draft->outcome);
  }
  draft->on_grant = std::move(on_grant);
  return draft.send(flows);
}

// A retire's flush does all the waiting for the caller's grants, so that its ticket can still withdraw it
// then.
Ticket start_flush(Core& core, const Data& data, Done done, Caller caller, bool retiring = false) {
  Datum& datum = *Internals::datum(data);
  const Place home = datum.home() == detail::Home::device ? Place::device(datum.home_device()) : Place{};
  Draft draft(core, home, Kind::flush, {}, caller);
  draft->follows_readers = retiring;
  draft->done = std::move(done);
  return draft.send({read(data)});
}

Ticket checked_flush(Core& core, const Data& data, Done done, Caller caller) {
  Result<Datum*> datum = detail::find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (const detail::Verdict verdict = (*datum)->admits_flush(); verdict != detail::Verdict::go) {
    return refuse(core, detail::refusal({}, **datum, verdict), std::move(done), caller);
  }
  return start_flush(core, data, std::move(done), caller);
}

void report(Core& core, Done& done, const Status& outcome) {
  if (done) {
    done(outcome);
  } else if (!outcome && outcome.code() != Code::cancelled) {
    core.note_unheard(outcome);
  }
}

// Drops the value and waits for the home to be free. `earlier` is what became of the value.
Ticket start_release(Core& core, const Data& data, Status earlier, Done done, Caller caller) {
  Draft draft(core, {}, Kind::retire, {}, caller);
  draft->done = [&core, data, earlier = std::move(earlier),
                 done = std::move(done)](const Status& outcome) mutable {
    if (!outcome) Internals::datum(data)->cancel_retire();
    report(core, done, outcome.ok() ? earlier : outcome);
  };
  return draft.send({read(data)});
}

Ticket start_retire(Core& core, const Data& data, Retire how, Done done, Caller caller) {
  Result<Datum*> datum = detail::find_datum(core, Internals::datum(data));
  if (!datum) return refuse(core, datum.status(), std::move(done), caller);
  if (!(*datum)->begin_retire()) {
    return refuse(core, detail::refusal({}, **datum, detail::Verdict::retired), std::move(done), caller);
  }
  if (how == Retire::drop) return start_release(core, data, {}, std::move(done), caller);
  auto then_release = [&core, data, caller, done = std::move(done)](const Status& flushed) mutable {
    const Code code = flushed.code();
    if (code == Code::ok || code == Code::no_value || code == Code::poisoned || code == Code::data_lost) {
      start_release(core, data, code == Code::no_value ? Status{} : flushed, std::move(done), caller);
    } else {
      Internals::datum(data)->cancel_retire();
      report(core, done, flushed);
    }
  };
  return start_flush(core, data, std::move(then_release), caller, true);
}

Ticket start_pool_change(Core& core, Place device, Kind kind, std::size_t capacity_bytes, Done done,
                         Caller caller) {
  Draft draft(core, device, kind, {}, caller);
  if (device.is_host()) draft.refuse(detail::no_such_device(device));
  draft->room_bytes = capacity_bytes;
  draft->done = std::move(done);
  return draft.send();
}

Deadline deadline_after(Timeout timeout) {
  constexpr std::chrono::hours as_good_as_never{24 * 365 * 100};
  if (!timeout || *timeout > as_good_as_never) return std::nullopt;
  return detail::Clock::now() + *timeout;
}

// Calls `start` with a callback, and blocks until that is called. A request that can no longer be withdrawn
// when its time is up is waited for all the same, because its end is only a matter of time.
template <class Outcome, class Start>
Outcome await(Core& core, Timeout timeout, Start start) {
  if (Scope::is_open()) return detail::would_block_error();
  const Deadline deadline = deadline_after(timeout);
  std::optional<Outcome> outcome;
  std::atomic<bool> arrived = false;
  const Ticket ticket = start([&outcome, &arrived, &core](Outcome value) {
    outcome.emplace(std::move(value));
    detail::Signal& signal = core.signal();
    arrived = true;
    signal.notify();
  });
  const auto has_arrived = [&] { return arrived.load(); };
  if (!has_arrived() && !core.block_until(has_arrived, deadline)) {
    withdraw(core, ticket, Mail::Kind::expire);
    core.block_until(has_arrived, {});
  }
  return std::move(*outcome);
}

}  // namespace

Ticket Context::acquire(Place place, Flows flows, OnGrant on_grant, const RequestOptions& options) {
  return start_acquire(*core_, place, flows, on_grant, options, Caller::user);
}

Result<Grant> Context::acquire_blocking(Place place, Flows flows, const RequestOptions& options,
                                        Timeout timeout) {
  auto grant = await<Result<Grant>>(*core_, timeout, [&](OnGrant on_grant) {
    return start_acquire(*core_, place, flows, on_grant, options, Caller::sluice);
  });
  // It may have been delivered on another thread, whose exceptions are not the holder's.
  if (grant && place.is_host()) Internals::request(*grant).exceptions_at_grant = std::uncaught_exceptions();
  return grant;
}

SLUICE_HOT_ENTRY Ticket Context::submit(Place place, Flows flows, Body body, Done done,
                                        const RequestOptions& options) {
  Draft draft(*core_, place, Kind::submit, options, Caller::user);
  if (!body) draft.refuse(detail::task_error(Code::invalid_argument, options.name, "has no body"));
  draft->body = std::move(body);
  draft->done = std::move(done);
  return draft.send(flows);
}

void Context::cancel(const Ticket& ticket) { withdraw(*core_, ticket, Mail::Kind::cancel); }

Ticket Context::prefetch(Place place, Flows flows, Done done, const RequestOptions& options) {
  Draft draft(*core_, place, Kind::prefetch, options, Caller::user);
  draft->done = std::move(done);
  return draft.send(flows);
}

Ticket Context::flush(const Data& data, Done done) {
  return checked_flush(*core_, data, std::move(done), Caller::user);
}

Status Context::flush_blocking(const Data& data, Timeout timeout) {
  return await<Status>(*core_, timeout, [&](Done done) {
    return checked_flush(*core_, data, std::move(done), Caller::sluice);
  });
}

Ticket Context::retire(const Data& data, Retire how, Done done) {
  return start_retire(*core_, data, how, std::move(done), Caller::user);
}

Status Context::retire_blocking(const Data& data, Retire how, Timeout timeout) {
  return await<Status>(*core_, timeout, [&](Done done) {
    return start_retire(*core_, data, how, std::move(done), Caller::sluice);
  });
}

Ticket Context::set_capacity(Place device, std::size_t capacity_bytes, Done done) {
  return start_pool_change(*core_, device, Kind::resize, capacity_bytes, std::move(done), Caller::user);
}

Status Context::set_capacity_blocking(Place device, std::size_t capacity_bytes, Timeout timeout) {
  return await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, Kind::resize, capacity_bytes, std::move(done), Caller::sluice);
  });
}

Ticket Context::limit_pool(Place device, std::size_t most_bytes, Done done) {
  return start_pool_change(*core_, device, Kind::limit, most_bytes, std::move(done), Caller::user);
}

Status Context::limit_pool_blocking(Place device, std::size_t most_bytes, Timeout timeout) {
  return await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, Kind::limit, most_bytes, std::move(done), Caller::sluice);
  });
}

Ticket Context::release_memory(Place device, Done done) {
  return start_pool_change(*core_, device, Kind::release_memory, 0, std::move(done), Caller::user);
}

Status Context::release_memory_blocking(Place device, Timeout timeout) {
  return await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, Kind::release_memory, 0, std::move(done), Caller::sluice);
  });
}

Status Context::release_all_memory_blocking(Timeout timeout) {
  const Deadline deadline = deadline_after(timeout);
  Status first_failure;
  core_->for_each_device([&](detail::Device& device) {
    Status outcome = release_memory_blocking(
        device.place(), deadline ? Timeout(*deadline - detail::Clock::now()) : Timeout());
    if (first_failure.ok()) first_failure = std::move(outcome);
  });
  return first_failure;
}

Status Context::wait_idle(Timeout timeout) {
  if (Scope::is_open()) return detail::would_block_error();
  if (core_->block_until([&] { return core_->is_idle(); }, deadline_after(timeout))) {
    return core_->take_unheard();
  }
  const std::optional<Error> stall = stall_report();
  if (!stall) return Error(Code::timed_out, "timed out with requests still running, or grants still held");
  return Error(Code::timed_out, fmt::format("timed out: {}", stall->what()),
               {stall->task(), {}, stall->shortage()});
}

}  // namespace sluice
