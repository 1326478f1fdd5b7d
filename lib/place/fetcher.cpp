#include "place/fetcher.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "request/errors.hpp"

namespace sluice::detail {
namespace {

SLUICE_RARE Status refusal_to_fetch(const Request& request, const Datum& datum, Verdict verdict) {
  if (verdict != Verdict::conflict) return refusal(request.name, datum, verdict);
  return skipped_for_writer(request.name, datum);
}

}  // namespace

// A fetch can queue the batch that an earlier flow waited for, so what to wait for is chosen afterwards.
Result<Operation*> Fetcher::fetch_values(Request& request) {
  bool has_fetched = false;
  for (FlowState& flow : request.flows) {
    // The fetch that it waited for may have failed.
    if (flow.copy->standing == Standing::stale) flow.supplied = false;
    if (!reads(flow.mode) || flow.supplied) continue;
    if (flow.copy->uses.empty()) {
      // The rest of a prefetch follows as these end, so that no task's copy is queued behind it all.
      if (has_fetched && request.kind == Request::Kind::prefetch && !is_link_running_dry()) continue;
      if (Status outcome = fetch(request, flow); !outcome) return outcome;
      has_fetched |= !flow.copy->uses.empty();
    } else {
      flow.supplied = flow.datum->is_current_at(flow.copy->device);
    }
  }
  if (has_fetched) uploads_.issue_unless_small();

  Operation* awaited = nullptr;
  for (FlowState& flow : request.flows) {
    if (!reads(flow.mode) || flow.copy->uses.empty()) continue;
    if (Operation* writer = writer_of(*flow.copy); writer && !writer->chainable) {
      awaited = writer;  // That may yet fail.
    } else if (!flow.supplied) {
      awaited = &operation_of(flow.copy->uses.back());  // A stale copy is not refilled under older readers.
    }
  }
  return awaited;
}

bool Fetcher::is_link_running_dry() const noexcept {
  const std::size_t few_bytes = std::min(2 * MiB, ground_.cache.arena.capacity_bytes() / 32);
  return incoming_copies_ < 2 || incoming_bytes_ < few_bytes;
}

// The last attempt goes through the host, in case it is the link that has failed.
Status Fetcher::fetch(Request& request, FlowState& flow) {
  Copy& copy = *flow.copy;
  if (flow.entry == Entry::view) [[unlikely]] {
    flow.supplied = flow.datum->is_current_at(copy.device);
    return flow.supplied ? Status() : bare_failure(Code::skipped);
  }
  if (copy.failures >= transfer_attempts && copy.standing == Standing::stale) [[unlikely]] {
    copy.failures = 0;
    return failure_to_copy(request, *flow.datum);
  }
  const Source source = flow.datum->begin_fetch(
      copy, copy.is_on_last_attempt() ? LinkCosts{} : links_.costs(), request.kind == Request::Kind::prefetch,
      request.awaited_datum ? nullptr : &request);
  if (source.verdict == Verdict::wait) {
    if (!request.awaited_datum) request.awaited_datum = flow.datum;
    return {};
  }
  if (source.verdict != Verdict::go) return refusal_to_fetch(request, *flow.datum, source.verdict);
  flow.supplied = true;
  if (source.kind == Source::Kind::already_here) return {};

  ++ground_.counters.misses;
  ++incoming_copies_;
  incoming_bytes_ += copy.size_bytes;
  copy.standing = Standing::clean;
  ground_.cache.residency.anchor(copy);  // The request may be cancelled before the fetch ends.
  if (source.kind == Source::Kind::mirror) {
    uploads_.add(copy, copy.address(ground_.pool.base()), source.version, source.mirror, request.priority);
  } else if (source.kind == Source::Kind::disk) {
    uploads_.add(copy, copy.address(ground_.pool.base()), source.version, flow.datum->spot_on_disk(),
                 request.priority);
  } else {
    ask_peer(copy, source);
  }
  return {};
}

SLUICE_RARE Status Fetcher::failure_to_copy(const Request& request, const Datum& datum) const {
  const Code code = last_failure_.code() == Code::io_error ? Code::io_error : Code::transfer_failed;
  return failure(code, [&] {
    return flow_error(
        code, request.name, datum,
        fmt::format("could not be copied to {}: {}", ground_.device_name, last_failure_.message()));
  });
}

SLUICE_RARE void Fetcher::ask_peer(Copy& copy, const Source& source) {
  Operation& fetch = in_flight_.open(Operation::Kind::peer_fetch);
  fetch.add_use(copy, source.version, true);
  Port& lender = links_.port(source.peer);
  fetch.loan = {.borrower = &port_, .lender = &lender};
  lender.loans.fetch_add(1, std::memory_order_relaxed);
  lender.inbox.post({Mail::Kind::lend, &fetch});
}

void Fetcher::lend(Operation& fetch) {
  Residency& residency = ground_.cache.residency;
  const Use& wanted = fetch.uses.front();
  if (auto* copy = static_cast<Copy*>(wanted.copy->datum->lendable(residency.device(), wanted.version))) {
    fetch.loan.on_lender = &in_flight_.open(Operation::Kind::loan);
    fetch.loan.on_lender->add_use(*copy, wanted.version, false);
    fetch.loan.address = copy->address(ground_.pool.base());
    residency.anchor(*copy);
  }
  fetch.loan.borrower->inbox.post({Mail::Kind::lent, &fetch});
}

void Fetcher::borrow(Operation& fetch) {
  if (!fetch.loan.on_lender) {
    return in_flight_.end(fetch, bare_failure(Code::skipped));  // The source has gone.
  }
  const Copy& copy = *fetch.uses.front().copy;
  const std::size_t size_bytes = copy.datum->shape().size_bytes();
  const Transfer transfer{
      copy.address(ground_.pool.base()), fetch.loan.address, size_bytes, 1, size_bytes, size_bytes};
  const std::span transfers(&transfer, size_bytes > 0 ? 1 : 0);
  if (in_flight_.queue_transfers(fetch, Route::peer, transfers, &fetch.loan.lender->backend)) {
    ground_.counters.peer_bytes += size_bytes;
  }
}

SLUICE_RARE void Fetcher::conclude_loan(Operation& loan) {
  Use& use = loan.uses.front();
  use.unlink();
  ground_.cache.residency.unanchor(*use.copy);
}

SLUICE_HOT_ENTRY void Fetcher::conclude(Operation& fetch) {
  const Status& outcome = fetch.outcome;
  const bool from_peer = fetch.kind == Operation::Kind::peer_fetch;
  if (from_peer) {
    fetch.loan.lender->loans.fetch_sub(1, std::memory_order_relaxed);
    if (fetch.loan.on_lender) {
      fetch.loan.lender->inbox.post({Mail::Kind::loan_returned, fetch.loan.on_lender});
    }
  }
  for (Use& use : fetch.uses) {
    use.unlink();
    Copy& copy = *use.copy;
    --incoming_copies_;
    incoming_bytes_ -= copy.size_bytes;
    if (outcome.ok()) {
      copy.failures = 0;
    } else if (outcome.code() != Code::skipped) {
      ++copy.failures;
      ++ground_.counters.failed_copies;
      last_failure_ = outcome;
    }
    const Source::Kind from = from_peer ? Source::Kind::peer : Source::Kind::mirror;
    copy.standing = copy.datum->end_fetch(copy, use.version, from, outcome.ok());
    ground_.cache.residency.unanchor(copy);
  }
}

}  // namespace sluice::detail
