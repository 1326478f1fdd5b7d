#include "request/request_pool.hpp"

#include <mutex>

namespace sluice::detail {

Request& RequestPool::take(Request::Kind kind, const RequestOptions& options) {
  std::unique_lock lock(lock_);
  Request& request = spare_ ? *std::exchange(spare_, spare_->next_spare) : grow();
  request.serial = ++tally_.issued;
  ++tally_.outstanding;
  lock.unlock();

  request.kind = kind;
  request.stage = {};
  request.wants_landed = options.arrival == Arrival::landed;
  request.is_planned = options.planned;
  request.position = options.position;
  request.priority = options.priority;
  request.tenant = static_cast<std::uint8_t>(options.tenant);
  request.flow_of_index.clear();
  request.has_evicted = request.names_grants = request.names_any_grant = request.keeps_grants = false;
  request.has_prelude = request.commutes = request.is_maker = request.is_tentative = request.shuns_views =
      false;
  request.granted.is_ordered = false;
  request.granted.may_have_work = kind == Request::Kind::submit || request.wants_landed;
  request.granted.failure_is_known = false;
  return request;
}

SLUICE_RARE Request& RequestPool::grow() {
  commons_.lifeline().provide_for_one_more_request();
  return all_.emplace_back(venue_, inbox_, static_cast<std::uint32_t>(all_.size()), commons_.lifeline());
}

// The context's destructor may go ahead as soon as it sees nothing outstanding, so the unlock comes last.
void RequestPool::put(Request& request) noexcept {
  if (!request.outcome.ok()) request.outcome = {};
  if (request.names_any_grant) request.holding_on_host.clear();
  if (request.handoff.is_orphaned()) return commons_.release();
  const std::lock_guard lock(lock_);
  request.next_spare = std::exchange(spare_, &request);
  if (--tally_.outstanding == 0) commons_.signal().notify();
}

void RequestPool::orphan(Request& request) noexcept {
  commons_.retain();
  request.handoff.orphan();
  const std::lock_guard lock(lock_);
  --tally_.outstanding;
}

Request* RequestPool::at(std::uint32_t slot) noexcept {
  const std::lock_guard lock(lock_);
  return slot < all_.size() ? &all_[slot] : nullptr;
}

RequestPool::Tally RequestPool::tally() noexcept {
  const std::lock_guard lock(lock_);
  return tally_;
}

}  // namespace sluice::detail
