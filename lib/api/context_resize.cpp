// Changing the size of a device's pool.
#include "api/blocking.hpp"
#include "api/draft.hpp"

namespace sluice {
namespace detail {
namespace {

Ticket start_pool_change(Core& core, Place device, PoolChange change, Done done, Caller caller) {
  const Scope scope;
  Draft draft(scope, core, device, Request::Kind::resize, {}, caller);
  if (device.is_host() && change.kind != PoolChange::Kind::release) draft.refuse(no_such_device(device));
  draft->change = change;
  draft->handoff.done = std::move(done);
  return draft.send();
}

}  // namespace
}  // namespace detail

using detail::Caller;
using detail::PoolChange;
using detail::start_pool_change;

Ticket Context::set_capacity(Place device, std::size_t capacity_bytes, Done done) {
  return start_pool_change(*core_, device, {PoolChange::Kind::capacity, capacity_bytes}, std::move(done),
                           Caller::user);
}

Status Context::set_capacity_blocking(Place device, std::size_t capacity_bytes, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, {PoolChange::Kind::capacity, capacity_bytes}, std::move(done),
                             Caller::sluice);
  });
}

Ticket Context::limit_pool(Place device, std::size_t most_bytes, Done done) {
  return start_pool_change(*core_, device, {PoolChange::Kind::limit, most_bytes}, std::move(done),
                           Caller::user);
}

Status Context::limit_pool_blocking(Place device, std::size_t most_bytes, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, {PoolChange::Kind::limit, most_bytes}, std::move(done),
                             Caller::sluice);
  });
}

Ticket Context::release_memory(Place device, Done done) {
  return start_pool_change(*core_, device, {PoolChange::Kind::release}, std::move(done), Caller::user);
}

Status Context::release_memory_blocking(Place device, Timeout timeout) {
  return detail::await<Status>(*core_, timeout, [&](Done done) {
    return start_pool_change(*core_, device, {PoolChange::Kind::release}, std::move(done), Caller::sluice);
  });
}

Status Context::release_all_memory_blocking(Timeout timeout) {
  const detail::Deadline deadline = detail::deadline_after(timeout);
  Status first_failure;
  const auto release = [&](Place place) {
    Status outcome =
        release_memory_blocking(place, deadline ? Timeout(*deadline - detail::Clock::now()) : Timeout());
    if (first_failure.ok()) first_failure = std::move(outcome);
  };
  core_->for_each_device([&](detail::Device& device) { release(device.place()); });
  release(host());
  return first_failure;
}

}  // namespace sluice
