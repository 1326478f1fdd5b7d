#include "manager/in_flight.hpp"

#include <algorithm>

#include "manager/device.hpp"

namespace sluice::detail {

Operation& InFlight::open(Operation::Kind kind) {
  if (spare_.empty()) spare_.push_back(&all_.emplace_back());
  Operation& operation = *spare_.back();
  spare_.pop_back();
  operation.kind = kind;
  operation.chainable = false;
  operation.ended = false;
  operation.own_lane = Operation::no_lane;
  operation.number = ++last_number_;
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

bool InFlight::poll() {
  constexpr int most_per_lane = 64;
  bool any = false;
  // NOLINTNEXTLINE(modernize-loop-convert): concluding an operation can add a lane.
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    Lane& lane = lanes_[index];
    for (int count = 0; count < most_per_lane && !lane.operations.empty(); ++count) {
      const Operation& oldest = lane.operations.front();
      Result<bool> passed = device_.backend()->query(oldest.event);
      if (passed.ok() && !*passed) break;
      any = true;
      // Other work may already have run behind a failed upload or kernel, and there is no taking that back.
      const bool retryable =
          oldest.kind == Operation::Kind::write_back || oldest.kind == Operation::Kind::peer_fetch;
      if (!passed.ok() && (!retryable || passed.status().code() == Code::device_lost)) {
        device_.note_loss(passed.error());
        return true;
      }
      conclude_oldest(lane, passed.status());
    }
  }
  return any;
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
