// Withdrawing a request, and waiting for one.
#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <utility>

#include "api/lookup.hpp"

namespace sluice::detail {

inline void withdraw(Core& core, const Ticket& ticket, Mail::Kind kind) {
  Site* site = Internals::issued_by(ticket, core) ? core.site(Internals::place(ticket)) : nullptr;
  if (Request* request = site ? site->requests().at(Internals::slot(ticket)) : nullptr) {
    const Scope scope;
    site->send({kind, static_cast<Subscriber*>(request), Internals::serial(ticket)});
  }
}

inline Deadline deadline_after(Timeout timeout) {
  constexpr std::chrono::hours as_good_as_never{24 * 365 * 100};
  if (!timeout || *timeout > as_good_as_never) return std::nullopt;
  return Clock::now() + *timeout;
}

// Calls `start` with a callback, and blocks until that is called. A request that can no longer be withdrawn
// when its time is up is waited for all the same, because its end is only a matter of time.
template <class Outcome, class Start>
Outcome await(Core& core, Timeout timeout, Start start) {
  if (Scope::is_open()) return would_block_error();
  const Deadline deadline = deadline_after(timeout);
  std::optional<Outcome> outcome;
  std::atomic<bool> arrived = false;
  Ticket ticket;
  try {
    ticket = start([&outcome, &arrived, &core](Outcome value) {
      outcome.emplace(std::move(value));
      Signal& signal = core.signal();
      arrived = true;
      signal.notify();
    });
  } catch (const std::bad_alloc&) {
    return bare_failure(Code::out_of_host_memory);
  }
  const auto has_arrived = [&] { return arrived.load(); };
  if (!has_arrived() && !core.block_until(has_arrived, deadline)) {
    withdraw(core, ticket, Mail::Kind::expire);
    core.block_until(has_arrived, {});
  }
  return std::move(*outcome);
}

}  // namespace sluice::detail
