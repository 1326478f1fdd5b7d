#include "transfer/in_flight.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <utility>

namespace sluice::detail {
namespace {

// Whether it is on a stream of sluice's own, and cannot fail by itself. A later one's end then proves its
// end.
bool is_in_order(const Operation& operation) noexcept {
  return operation.kind == Operation::Kind::upload || operation.own_stream != Operation::no_stream;
}

// Other work may already have run behind a failed upload or kernel, and there is no taking that back.
bool can_fail_alone(const Operation& operation) noexcept {
  return operation.kind == Operation::Kind::write_back || operation.kind == Operation::Kind::peer_fetch;
}

// The end of the body that is being queued behind an upload will prove the upload's end, and until then the
// body's access keeps everybody else from caring. A body can be slow to come, so this only skips a few polls.
bool is_left_to_its_body(Operation& operation) noexcept {
  constexpr std::uint8_t most_skipped_polls = 64;
  if (operation.kind != Operation::Kind::upload || operation.is_urgent || operation.bodies == 0 ||
      operation.uses.size() > 1 || !operation.dependents.empty() ||
      operation.skipped_polls == most_skipped_polls) {
    return false;
  }
  ++operation.skipped_polls;
  return true;
}

std::pair<std::string, std::size_t> name_and_size(const Operation& transfer) {
  std::size_t size_bytes = 0;
  for (const Use& use : transfer.uses) size_bytes += use.copy->datum->shape().size_bytes();
  const std::string_view first = transfer.uses.front().copy->datum->shape().name();
  if (transfer.uses.size() == 1) return {std::string(first), size_bytes};
  return {fmt::format("{} and {} more", first.empty() ? "unnamed" : first, transfer.uses.size() - 1),
          size_bytes};
}

}  // namespace

Operation& InFlight::open(Operation::Kind kind) {
  if (spare_.empty()) grow();
  Operation& operation = spare_.front();
  spare_.pop_front();
  operation.open(kind, ++last_number_);
  ++unconcluded_;
  return operation;
}

SLUICE_RARE void InFlight::grow() { spare_.push_front(all_.emplace_back(lifeline_)); }

bool InFlight::queue_transfers(Operation& operation, Route route, std::span<const Transfer> transfers,
                               Backend* source) {
  record_transfer(operation);
  // On a lost device, nothing would wait for a transfer that started.
  if (health_.is_lost() || transfers.empty()) {
    end(operation, health_.status());
    return !health_.is_lost();
  }
  operation.is_urgent = route == Route::upload && outranks_queued_uploads(operation.priority);
  const Result<Event> event =
      operation.is_urgent ? backend_.upload_urgently(transfers) : backend_.copy(route, transfers, source);
  if (!event || event.value() == Event::none) {
    end(operation, event.status());
    return event.ok();
  }
  enqueue(operation, operation.is_urgent ? urgent_lane() : lane_of(route), event.value());
  operation.chainable = route != Route::peer;
  if (operation.chainable && !operation.dependents.empty()) {
    unblocked_.splice(unblocked_.end(), operation.dependents);
    agenda_.note(Agenda::Item::operation_moved);
  }
  return true;
}

bool InFlight::outranks_queued_uploads(int priority) noexcept {
  const Operations& uploads = lane_of(Route::upload).operations;
  return !uploads.empty() && std::all_of(uploads.rbegin(), uploads.rend(),
                                         [&](const Operation& each) { return each.priority < priority; });
}

void InFlight::queue_task(Operation& operation, Stream stream, Event event) {
  enqueue(operation, lane_of(stream), event);
}

void InFlight::record_transfer(Operation& operation) {
  Span::Kind kind = Span::Kind::peer;
  if (operation.kind == Operation::Kind::upload) kind = Span::Kind::upload;
  if (operation.kind == Operation::Kind::write_back) kind = Span::Kind::download;
  operation.span = recorder_.begin(kind, [&] { return name_and_size(operation); });
}

InFlight::Lane& InFlight::lane_of(Stream stream) {
  for (Lane& lane : task_lanes_) {
    if (lane.stream == stream) return lane;
  }
  return spare_lane(stream);
}

SLUICE_RARE InFlight::Lane& InFlight::spare_lane(Stream stream) {
  const auto idle =
      std::ranges::find_if(task_lanes_, [](const Lane& each) { return each.operations.empty(); });
  Lane& lane = idle == task_lanes_.end() ? task_lanes_.emplace_back() : *idle;
  lane.stream = stream;
  return lane;
}

void InFlight::enqueue(Operation& operation, Lane& lane, Event event) {
  operation.queue(event);
  lane.operations.push_back(operation);
  if (queued_++ == 0) agenda_.note(Agenda::Item::look_around);  // Somebody must poll from now on.
}

void InFlight::end(Operation& operation, const Status& outcome) {
  if (!outcome) [[unlikely]] {
    operation.outcome = outcome;
    health_.note_if_lost(outcome);
  }
  operation.end();
  ended_.push_back(operation);
  agenda_.note(Agenda::Item::operation_moved);
}

// The end of a task proves that of its upload, and an upload that is still running proves that its task is.
// So uploads are asked about first while the link is behind, and otherwise last.
bool InFlight::poll() {
  Lane& uploads = lane_of(Route::upload);
  const bool link_is_behind = uploads.was_running;
  bool any = link_is_behind && poll(uploads, false);
  const auto poll_if_busy = [&](Lane& lane) {
    if (!lane.operations.empty()) any |= poll(lane, link_is_behind);
  };
  poll_if_busy(urgent_lane());
  poll_if_busy(lane_of(Route::download));
  poll_if_busy(lane_of(Route::peer));
  for (Lane& lane : task_lanes_) poll_if_busy(lane);
  if (!link_is_behind) poll_if_busy(uploads);
  return any;
}

// The stride doubles while queries succeed, so a backlog takes a logarithm of queries, and a device that is
// slower than the host takes one.
SLUICE_HOT_ENTRY bool InFlight::poll(Lane& lane, bool uploads_are_known) {
  constexpr std::size_t most_per_lane = 64;
  std::size_t ended = 0;
  lane.was_running = false;
  while (ended < most_per_lane && !lane.operations.empty()) {
    auto asked = lane.operations.begin();
    if (skips_queries_ && &*asked == &lane.operations.back() && is_left_to_its_body(*asked)) break;
    std::size_t count = 1;
    for (; count < lane.stride && std::next(asked) != lane.operations.end() && is_in_order(*asked) &&
           is_in_order(*std::next(asked));
         ++count) {
      ++asked;
    }
    const bool is_held_up = uploads_are_known && has_uploads_through(asked->behind_upload);
    const Result<bool> passed = is_held_up ? Result(false) : backend_.query(asked->event);
    if (passed.ok() && !passed.value()) {
      lane.stride = 1;
      lane.was_running = true;
      if (count == 1) break;
      continue;
    }
    if (!passed.ok() && (!can_fail_alone(*asked) || passed.status().code() == Code::device_lost)) {
      health_.note_loss(passed.error());
      return true;
    }
    if (skips_queries_) lane.stride = std::min(2 * lane.stride, most_per_lane);
    for (ended += count; count > 0; --count) {
      while (has_uploads_through(lane.operations.front().behind_upload)) {
        end_oldest(lane_of(Route::upload), {});
      }
      end_oldest(lane, passed.status());
    }
  }
  return ended > 0;
}

bool InFlight::has_uploads_through(std::uint64_t number) noexcept {
  const Operations& uploads = lane_of(Route::upload).operations;
  return number > 0 && !uploads.empty() && uploads.front().number <= number;
}

void InFlight::fail_all() {
  const auto fail = [&](Lane& lane) {
    while (!lane.operations.empty()) end_oldest(lane, health_.status());
  };
  std::ranges::for_each(transfer_lanes_, fail);
  std::ranges::for_each(task_lanes_, fail);
}

void InFlight::end_oldest(Lane& lane, const Status& outcome) {
  Operation& operation = lane.operations.front();
  lane.operations.pop_front();
  --queued_;
  end(operation, outcome);
}

Operation* InFlight::take_ended() noexcept {
  if (ended_.empty()) return nullptr;
  Operation& operation = ended_.front();
  ended_.pop_front();
  recorder_.end(operation.span);
  return &operation;
}

void InFlight::close(Operation& operation) {
  operation.uses.clear();
  if (!operation.outcome) operation.outcome = {};
  if (!operation.dependents.empty()) unblocked_.splice(unblocked_.end(), operation.dependents);
  --unconcluded_;
  unreference(operation);
}

Dependent* InFlight::take_unblocked() noexcept {
  if (unblocked_.empty()) return nullptr;
  Dependent& dependent = unblocked_.front();
  unblocked_.pop_front();
  return &dependent;
}

void InFlight::unreference(Operation& operation) {
  if (--operation.references > 0) return;
  if (operation.event != Event::none) backend_.recycle(std::exchange(operation.event, Event::none));
  spare_.push_front(operation);
}

}  // namespace sluice::detail
