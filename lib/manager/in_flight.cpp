#include "manager/in_flight.hpp"

#include <algorithm>

#include "manager/device.hpp"

namespace sluice::detail {
namespace {

// Whether it is on a stream of sluice's own, and cannot fail by itself. A later one's end then proves its
// end.
bool is_in_order(const Operation& operation) noexcept {
  return operation.kind == Operation::Kind::upload || operation.own_lane != Operation::no_lane;
}

}  // namespace

Operation& InFlight::open(Operation::Kind kind) {
  if (spare_.empty()) spare_.push_back(&all_.emplace_back());
  Operation& operation = *spare_.back();
  spare_.pop_back();
  operation.kind = kind;
  operation.chainable = false;
  operation.ended = false;
  operation.own_lane = Operation::no_lane;
  operation.number = ++last_number_;
  operation.behind_upload = 0;
  operation.span = no_span;
  operation.references = 1;
  ++open_;
  return operation;
}

void InFlight::watch(Operation& operation, Route route, Result<Event> event) {
  if (device_.journal()) device_.journal_copy(operation);
  if (!event || *event == Event::none) return device_.conclude(operation, event.status());
  operation.chainable = route != Route::peer;
  enqueue(operation, lanes_[static_cast<std::size_t>(route)], *event);
}

void InFlight::watch(Operation& operation, Stream stream, Event event) {
  const auto first = lanes_.begin() + route_lanes;
  auto lane = std::find_if(first, lanes_.end(), [&](const Lane& each) { return each.stream == stream; });
  if (lane == lanes_.end()) {
    lane = std::find_if(first, lanes_.end(), [](const Lane& each) { return each.operations.empty(); });
  }
  Lane& chosen = lane == lanes_.end() ? lanes_.emplace_back() : *lane;
  chosen.stream = stream;
  operation.chainable = true;
  enqueue(operation, chosen, event);
}

void InFlight::enqueue(Operation& operation, Lane& lane, Event event) {
  operation.event = event;
  lane.operations.push_back(operation);
  ++watched_;
}

void InFlight::close(Operation& operation) {
  --open_;
  unreference(operation);
}

void InFlight::unreference(Operation& operation) {
  if (--operation.references > 0) return;
  if (operation.event != Event::none) device_.backend()->recycle(std::exchange(operation.event, Event::none));
  spare_.push_back(&operation);
}

// The end of a task proves that of its upload, and an upload that is still running proves that its task is.
// So uploads are asked about first while the link is behind, and otherwise last.
bool InFlight::poll() {
  const bool link_is_behind = uploads().was_running;
  bool any = link_is_behind && poll(uploads(), false);
  // NOLINTNEXTLINE(modernize-loop-convert): concluding an operation can add a lane.
  for (std::size_t index = 1; index < lanes_.size(); ++index) {
    if (!lanes_[index].operations.empty()) any |= poll(lanes_[index], link_is_behind);
  }
  return (!link_is_behind && poll(uploads(), false)) || any;
}

// The stride doubles while queries succeed, so a backlog takes a logarithm of queries, and a device that is
// slower than the host takes one.
bool InFlight::poll(Lane& lane, bool uploads_are_known) {
  constexpr std::size_t most_per_lane = 64;
  std::size_t concluded = 0;
  lane.was_running = false;
  while (concluded < most_per_lane && !lane.operations.empty()) {
    auto asked = lane.operations.begin();
    std::size_t count = 1;
    for (; count < lane.stride && std::next(asked) != lane.operations.end() && is_in_order(*asked) &&
           is_in_order(*std::next(asked));
         ++count) {
      ++asked;
    }
    const bool is_held_up = uploads_are_known && has_uploads_through(asked->behind_upload);
    const Result<bool> passed = is_held_up ? Result(false) : device_.backend()->query(asked->event);
    if (passed.ok() && !passed.value()) {
      lane.stride = 1;
      lane.was_running = true;
      if (count == 1) break;
      continue;
    }
    // Other work may already have run behind a failed upload or kernel, and there is no taking that back.
    const bool retryable =
        asked->kind == Operation::Kind::write_back || asked->kind == Operation::Kind::peer_fetch;
    if (!passed.ok() && (!retryable || passed.status().code() == Code::device_lost)) {
      device_.note_loss(passed.error());
      return true;
    }
    if (skips_queries_) lane.stride = std::min(2 * lane.stride, most_per_lane);
    for (concluded += count; count > 0; --count) {
      while (has_uploads_through(lane.operations.front().behind_upload)) conclude_oldest(uploads(), {});
      conclude_oldest(lane, passed.status());
    }
  }
  return concluded > 0;
}

bool InFlight::has_uploads_through(std::uint64_t number) noexcept {
  return number > 0 && !uploads().operations.empty() && uploads().operations.front().number <= number;
}

void InFlight::fail_all(const Status& failure) {
  for (Lane& lane : lanes_) {
    while (!lane.operations.empty()) conclude_oldest(lane, failure);
  }
}

void InFlight::conclude_oldest(Lane& lane, const Status& outcome) {
  Operation& operation = lane.operations.front();
  lane.operations.pop_front();
  --watched_;
  device_.conclude(operation, outcome);
}

}  // namespace sluice::detail
