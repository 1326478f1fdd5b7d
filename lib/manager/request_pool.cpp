#include "manager/request_pool.hpp"

#include <mutex>

#include "manager/core.hpp"

namespace sluice::detail {

Request& RequestPool::take(Request::Kind kind, const RequestOptions& options) {
  std::unique_lock lock(lock_);
  Request& request = spare_ ? *std::exchange(spare_, spare_->next_spare) : grow();
  request.serial = ++census_.issued;
  ++census_.outstanding;
  lock.unlock();

  request.kind = kind;
  request.stage = Request::Stage::turn;
  request.wants_landed = options.arrival == Arrival::landed;
  request.has_position = options.position.has_value();
  request.position = options.position.value_or(0);
  request.priority = options.priority;
  request.tenant = static_cast<std::uint8_t>(options.tenant);
  if (options.name.empty()) {
    request.name.clear();
  } else {
    request.name = options.name;
  }
  request.flow_of_index.clear();
  request.has_evicted = false;
  request.ordered = false;
  request.may_have_work = kind == Request::Kind::submit || request.wants_landed;
  request.failure_is_known = false;
  // Relaxed: no other thread has the request yet.
  request.delivered.store(false, std::memory_order_relaxed);
  request.ended.store(false, std::memory_order_relaxed);
  request.parties.store(1, std::memory_order_relaxed);
  return request;
}

SLUICE_RARE Request& RequestPool::grow() {
  return all_.emplace_back(manager_, static_cast<std::uint32_t>(all_.size()));
}

// The context's destructor may go ahead as soon as it sees nothing outstanding, so the unlock comes last.
void RequestPool::put(Request& request) noexcept {
  if (!request.outcome.ok()) request.outcome = {};
  if (request.orphaned.load()) return manager_.core().release();
  const std::lock_guard lock(lock_);
  request.next_spare = std::exchange(spare_, &request);
  if (--census_.outstanding == 0) manager_.core().signal().notify();
}

void RequestPool::orphan(Request& request) noexcept {
  manager_.core().retain();
  request.orphaned = true;
  const std::lock_guard lock(lock_);
  --census_.outstanding;
}

Request* RequestPool::at(std::uint32_t slot) noexcept {
  const std::lock_guard lock(lock_);
  return slot < all_.size() ? &all_[slot] : nullptr;
}

RequestPool::Census RequestPool::census() noexcept {
  const std::lock_guard lock(lock_);
  return census_;
}

}  // namespace sluice::detail
