// A request's way through a device, from its arrival to the end of its work.
#include <fmt/format.h>

#include <algorithm>

#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {
namespace {

using Kind = Request::Kind;
using Stage = Request::Stage;

// A driver blocks a caller that overfills a stream, and the caller here holds the token.
constexpr std::size_t most_running_tasks = 512;
constexpr std::size_t least_running_tasks = 2;

bool changes_pool(const Request& request) noexcept { return request.kind >= Kind::resize; }

// Of two operations on one of sluice's own streams, the later stands for both.
void require(std::vector<Operation*>& prerequisites, Operation& operation) {
  if (operation.own_lane != Operation::no_lane) {
    for (Operation*& known : prerequisites) {
      if (known->own_lane != operation.own_lane) continue;
      if (known->number < operation.number) known = &operation;
      return;
    }
  }
  if (prerequisites.empty() || prerequisites.back() != &operation) prerequisites.push_back(&operation);
}

std::uint64_t last_upload_before(const Request& request) noexcept {
  if (request.ending != Request::Ending::on_stream) return 0;
  std::uint64_t number = 0;
  for (const Operation* each : request.prerequisites) {
    if (each->kind == Operation::Kind::upload) number = std::max(number, each->number);
  }
  return number;
}

}  // namespace

std::size_t Device::room_for(const Datum& datum) const noexcept {
  return datum.is_at_home_on(id()) ? 0 : footprint(datum.size_bytes());
}

SLUICE_RARE void Device::begin(Request& request) {
  if (!health_) return abort_for_loss(request);
  if (changes_pool(request)) return pool.enqueue(request);
  request.room_bytes = 0;
  for (FlowState& flow : request.flows) {
    flow.room_bytes = room_for(*flow.datum);
    flow.window = FlowState::no_window;
    request.room_bytes = std::min(request.room_bytes + flow.room_bytes, SIZE_MAX / 2);
  }
  if (is_too_large(request) && pool.is_settled()) {
    return abort(request, too_large_error(request));
  }
  if (request.room_bytes > 0) return waiters.arrive(request);
  bool all_resident = false;
  reservation.look_up(request, all_resident);
  admit(request);
}

SLUICE_RARE void Device::abort_for_loss(Request& request) {
  abort(request, on_behalf_of(request.name, health_.error()));
}

bool Device::lookahead_is_spent(std::size_t new_bytes) const noexcept {
  if (running_tasks_ < least_running_tasks) return false;
  if (running_tasks_ >= most_running_tasks) return true;
  const std::size_t ahead_bytes = residency.bytes(Shelf::in_use) - residency.held_bytes() + new_bytes;
  return new_bytes > 0 &&
         static_cast<double>(ahead_bytes) > lookahead_ * static_cast<double>(arena.capacity_bytes());
}

SLUICE_HOT_ENTRY void Device::admit(Request& request) {
  for (FlowState& flow : request.flows) {
    if (!flow.copy) flow.copy = &residency.create(*flow.datum, 0);
  }
  pin_copies(request);
  if (request.is_task() && std::ranges::all_of(request.flows, is_at_hand)) {
    grant_copies(request);
  } else {
    supply(request);
  }
}

void Device::pin_copies(Request& request) {
  const std::uint64_t clock = advance_clock(request);
  const bool held = request.kind == Kind::acquire;
  std::uint64_t hits = 0;
  for (const FlowState& flow : request.flows) {
    residency.pin(*flow.copy, held);
    residency.touch(*flow.copy, flow, clock);
    if (reads(flow.mode) && flow.supplied) ++hits;
  }
  request.stage = Stage::supplying;
  if (request.kind == Kind::submit) ++running_tasks_;
  if (held && tenancy.is_shared()) tenancy.hold(request);
  if (request.is_task()) counters.hits += hits;
  request.prerequisites.clear();
}

SLUICE_HOT_ENTRY void Device::supply(Request& request) {
  unsettle();
  Operation* awaited = nullptr;
  Supply state = Supply::again;
  while (state == Supply::again) {
    if (!health_) [[unlikely]] {
      return abort_for_loss(request);
    }
    state = fetch_values(request, awaited);
  }
  if (state == Supply::aborted || request.awaited_datum) return;
  if (state == Supply::complete) {
    for (const FlowState& flow : request.flows) {
      if (flow.behind_flush && !proceed(request, *flow.datum, flow.datum->await_flushes(&request))) return;
    }
    awaited = gather_prerequisites(request);
  }
  if (awaited) {
    if (fetcher.is_gathering(*awaited) && !may_wait_for_company(request)) poll_is_due_ = false;
    return awaited->waiting.push_back(request);
  }
  if (request.is_task()) return grant_copies(request);
  unwind(request);
  finish(request);
}

// Whether a request's upload may be left for the next poll. A program can come to rely on being granted
// during its call, until it has shown otherwise: by giving positions, or by having had a task parked.
bool Device::may_wait_for_company(const Request& request) const noexcept {
  if (request.blocks_caller) return false;
  return !request.is_task() || (request.has_evicted && (request.has_position || counters.parks > 0));
}

// Starts every fetch that can start. A fetch that a stream cannot wait for may yet fail, so its flow is
// looked at again when it has ended.
Device::Supply Device::fetch_values(Request& request, Operation*& awaited) {
  bool started = false;
  awaited = nullptr;
  for (FlowState& flow : request.flows) {
    if (!reads(flow.mode)) continue;
    Copy& copy = *flow.copy;
    if (Operation* writer = copy.writer(); writer && !writer->chainable) {
      flow.supplied = false;
      awaited = writer;
      continue;
    }
    if (flow.supplied) continue;
    if (copy.writing_back) write_back.issue();  // It may be in a batch that has no event yet.
    if (!copy.uses.empty()) {
      // Older readers are still at a stale copy, so it cannot be refilled yet.
      flow.datum->find(id(), flow.supplied);
      if (!flow.supplied) awaited = copy.uses.back().operation;
      continue;
    }
    if (copy.failures >= copy_attempts && copy.standing == Standing::stale) {
      copy.failures = 0;
      fetcher.issue();
      abort(request, flow_error(Code::transfer_failed, request.name, *flow.datum,
                                fmt::format("could not be copied to {}: {}", name_,
                                            fetcher.last_failure().message())));
      return Supply::aborted;
    }
    const Fetcher::Answer answer =
        fetcher.fetch(copy, request.kind == Kind::prefetch, request.awaited_datum ? nullptr : &request);
    if (answer.verdict == Verdict::go) {
      flow.supplied = !answer.started;
      started |= answer.started;
    } else if (answer.verdict != Verdict::wait) {
      fetcher.issue();
      proceed(request, *flow.datum, answer.verdict);
      return Supply::aborted;
    } else if (!request.awaited_datum) {
      request.awaited_datum = flow.datum;
    }
  }
  if (started) fetcher.issue();
  if (request.awaited_datum) return Supply::waiting;
  if (started) return Supply::again;
  return awaited ? Supply::waiting : Supply::complete;
}

// A reader comes after the last writer, and a writer after everything that touches its copy. Returns an
// operation that the host must see end first, if there is one.
Operation* Device::gather_prerequisites(Request& request) {
  const bool on_host = request.wants_landed || !request.is_task();
  request.prerequisites.clear();
  for (const FlowState& flow : request.flows) {
    if (flow.copy->writing_back) write_back.issue();  // It may be in a batch that has no event yet.
    for (const Use& use : flow.copy->uses) {
      if (!use.writes && !writes(flow.mode)) break;
      if (on_host || !use.operation->chainable) return use.operation;
      require(request.prerequisites, *use.operation);
    }
  }
  return nullptr;
}

// A task follows the last writer of its output on the same stream, where it needs no event.
SLUICE_RARE void Device::choose_stream(Request& request) {
  const auto follows = [](const FlowState& flow) {
    const Operation* writer = flow.copy->writer();
    return writes(flow.mode) && writer && writer->own_lane != Operation::no_lane;
  };
  if (const auto chained = std::ranges::find_if(request.flows, follows); chained != request.flows.end()) {
    request.stream_index = chained->copy->writer()->own_lane;
  } else {
    request.stream_index = next_stream_;
    if (++next_stream_ == compute_streams_) next_stream_ = 0;
  }
  std::erase_if(request.prerequisites,
                [&](const Operation* each) { return each->own_lane == request.stream_index; });
}

void Device::grant_copies(Request& request) {
  if (journal()) journal_grant(request);
  if (request.kind == Kind::submit) choose_stream(request);
  for (Operation* prerequisite : request.prerequisites) ++prerequisite->references;
  for (FlowState& flow : request.flows) hand_over(flow);
  ++counters.tasks;
  grant(request);
}

void Device::hand_over(FlowState& flow) {
  Copy& copy = *flow.copy;
  flow.address = address_of(copy);
  if (!writes(flow.mode)) return;
  Notices notices;
  flow.written = flow.datum->begin_write(&copy, notices);
  copy.standing = Standing::owner;
  copy.failures = 0;
  core().publish(*flow.datum, notices);
}

SLUICE_RARE void Device::unwind(Request& request) {
  if (request.stage == Stage::parked) {
    return changes_pool(request) ? pool.remove(request) : waiters.remove(request);
  }
  if (request.stage != Stage::supplying) return;
  request.LooseHook<AwaitingOperation>::unlink();
  if (request.kind == Kind::submit) --running_tasks_;
  if (request.kind == Kind::acquire) unhold(request);
  for (const FlowState& flow : request.flows) residency.unpin(*flow.copy);
  waiters.note_change();
}

void Device::unhold(const Request& request) {
  for (const FlowState& flow : request.flows) residency.unhold(*flow.copy);
  if (tenancy.is_shared()) tenancy.unhold(request);
}

SLUICE_HOT_ENTRY void Device::released(Request& request) {
  if (!end_express(request)) watch_task(request);
}

SLUICE_RARE void Device::watch_task(Request& request) {
  request.close_granted_accesses();
  if (journal() && request.ending == Request::Ending::on_stream) {
    journal()->release(request.span, request.released_stream);
  }
  request.stage = Stage::running;
  if (request.kind == Kind::acquire) {
    ++running_tasks_;
    unhold(request);
  }
  unsettle();
  const std::uint64_t behind_upload = in_flight.skips_queries() ? last_upload_before(request) : 0;
  if (!request.prerequisites.empty()) let_go_of_prerequisites(request);
  if (request.outcome.code() == Code::device_lost) note_loss(request.outcome.error());
  if (request.released_event == Event::none || !health_) {
    if (request.released_event != Event::none) backend_->recycle(request.released_event);
    return conclude_task(request, health_);
  }
  Operation& operation = in_flight.open(Operation::Kind::task);
  operation.request = &request;
  operation.behind_upload = behind_upload;
  operation.span = request.span;
  if (request.kind == Kind::submit && request.ending == Request::Ending::on_stream) {
    operation.own_lane = request.stream_index;
  }
  for (const FlowState& flow : request.flows) {
    operation.uses.emplace_back(*flow.copy, operation, flow.written, writes(flow.mode));
  }
  operation.link_uses();
  in_flight.watch(operation, request.released_stream, request.released_event);
  // An event for the whole device need not be one that a stream can wait for.
  operation.chainable =
      request.ending == Request::Ending::on_stream || request.ending == Request::Ending::now;
  waiters.note_change();
}

// A grant that ends with no stream may not have waited for its prerequisites, and yet what follows it must.
void Device::let_go_of_prerequisites(Request& request) {
  const auto is_running = [](const Operation* each) { return !each->ended; };
  const bool has_no_event =
      request.ending == Request::Ending::now ||
      (request.ending == Request::Ending::stream_refused && request.released_event == Event::none);
  if (has_no_event && std::ranges::any_of(request.prerequisites, is_running)) {
    request.released_stream = backend_->compute_stream(0);
    for (const Operation* each : request.prerequisites) backend_->wait(request.released_stream, each->event);
    Result<Event> event = backend_->record(request.released_stream);
    if (event) request.released_event = *event;
    if (event.status().code() == Code::device_lost) note_loss(event.error());
  }
  for (Operation* prerequisite : request.prerequisites) in_flight.unreference(*prerequisite);
}

SLUICE_RARE void Device::conclude_task(Request& request, const Status& outcome) {
  if (journal()) journal()->end(request.span);
  if (!outcome) request.outcome = on_behalf_of(request.name, outcome.error());
  for (const FlowState& flow : request.flows) {
    if (!writes(flow.mode) || !outcome) continue;
    Notices notices;
    flow.datum->end_write(*flow.copy, flow.written, notices);
    core().publish(*flow.datum, notices);
  }
  --running_tasks_;
  for (const FlowState& flow : request.flows) residency.unpin(*flow.copy);
  waiters.note_change();
  if (request.has_commands && request.outcome.ok()) {
    push_out(request);
  } else {
    finish(request);
  }
}

}  // namespace sluice::detail
