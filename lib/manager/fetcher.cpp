#include "manager/fetcher.hpp"

#include "manager/core.hpp"
#include "manager/device.hpp"

namespace sluice::detail {

void Fetcher::set_link(DeviceId source, const Result<unsigned>& cost) {
  if (links_.size() <= source) links_.resize(source + 1U);
  links_[source] = {cost ? std::max(cost.value(), 1U) : 0, cost.status()};
}

Status Fetcher::link(DeviceId source) const {
  return source < links_.size() ? links_[source].status
                                : Error(Code::unavailable, "the link has not been tested yet");
}

// Among links of one cost, the source with the shortest queue.
SLUICE_RARE LinkCosts Fetcher::current_costs() {
  costs_.assign(links_.size(), 0);
  for (std::size_t source = 0; source < links_.size(); ++source) {
    if (links_[source].cost == 0) continue;
    const std::uint32_t queue = device_.core().device(source).fetcher.loans_.load(std::memory_order_relaxed);
    costs_[source] = std::uint64_t{links_[source].cost} << 32U | queue;
  }
  return costs_;
}

// The last attempt goes through the host, in case it is the link that has failed.
Fetcher::Answer Fetcher::fetch(Copy& copy, bool is_hint, Waiter* waiter) {
  const LinkCosts costs =
      links_.empty() || copy.failures + 1 >= copy_attempts ? LinkCosts{} : current_costs();
  Notices notices;
  const Source source = copy.datum->begin_fetch(copy, costs, is_hint, waiter, notices);
  device_.core().publish(*copy.datum, notices);
  if (source.verdict != Verdict::go || source.kind == Source::Kind::already_here) return {source.verdict};

  ++device_.counters.misses;
  copy.standing = Standing::clean;
  device_.residency.pin(copy);  // The request may be cancelled before the fetch ends.
  if (source.kind == Source::Kind::mirror) {
    uploads_.add(copy, source.version, source.mirror);
    return {.started = true};
  }
  Operation& fetch = device_.in_flight.open(Operation::Kind::peer_fetch);
  fetch.uses.emplace_back(copy, fetch, source.version, true);
  fetch.link_uses();
  fetch.borrower = &device_;
  fetch.lender = &device_.core().device(source.peer);
  fetch.lender->fetcher.loans_.fetch_add(1, std::memory_order_relaxed);  // Only steers traffic.
  fetch.lender->post({Mail::Kind::lend, &fetch});
  return {.started = true};
}

void Fetcher::lend(Operation& fetch) {
  const Use& wanted = fetch.uses.front();
  fetch.loan = nullptr;
  if (auto* copy = static_cast<Copy*>(wanted.copy->datum->lendable(device_.id(), wanted.version))) {
    fetch.loan = &device_.in_flight.open(Operation::Kind::loan);
    fetch.loan->uses.emplace_back(*copy, *fetch.loan, wanted.version, false);
    fetch.loan->link_uses();
    fetch.lent_address = device_.address_of(*copy);
    device_.residency.pin(*copy);
  }
  fetch.borrower->post({Mail::Kind::lent, &fetch});
}

void Fetcher::borrow(Operation& fetch) {
  if (!device_.health()) return device_.conclude(fetch, device_.health());
  if (!fetch.loan) return device_.conclude(fetch, Error(Code::skipped, "the source has gone"));
  const Copy& copy = *fetch.uses.front().copy;
  const std::size_t size_bytes = copy.datum->size_bytes();
  const Transfer transfer{
      device_.address_of(copy), fetch.lent_address, size_bytes, 1, size_bytes, size_bytes};
  Result<Event> event = size_bytes == 0
                            ? Event::none
                            : device_.backend()->copy(Route::peer, {&transfer, 1}, fetch.lender->backend());
  if (event) device_.counters.peer_bytes += size_bytes;
  device_.in_flight.watch(fetch, Route::peer, std::move(event));
}

void Fetcher::conclude(Operation& fetch, const Status& outcome) {
  const bool from_peer = fetch.kind == Operation::Kind::peer_fetch;
  if (from_peer) {
    fetch.lender->fetcher.loans_.fetch_sub(1, std::memory_order_relaxed);
    if (fetch.loan) fetch.lender->post({Mail::Kind::loan_returned, fetch.loan});
  }
  for (Use& use : fetch.uses) {
    use.unlink();
    Copy& copy = *use.copy;
    if (outcome.ok()) {
      copy.failures = 0;
    } else if (outcome.code() != Code::skipped) {
      ++copy.failures;
      ++device_.counters.failed_copies;
      last_failure_ = outcome;
    }
    Notices notices;
    const Source::Kind from = from_peer ? Source::Kind::peer : Source::Kind::mirror;
    copy.standing = copy.datum->end_fetch(copy, use.version, from, outcome.ok(), notices);
    device_.core().publish(*copy.datum, notices);
    device_.residency.unpin(copy);
  }
}

}  // namespace sluice::detail
