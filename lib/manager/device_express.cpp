// The short way through a device, for what most tasks are: a few different data with no commands, at most one
// of them missing, while nobody waits for room and the context has no journal or tenants. It takes the same
// steps as the long way in device_tasks.cpp, in fewer passes over the flows, and can join that at any point.
#include "manager/core.hpp"
#include "manager/device.hpp"
#include "manager/internals.hpp"

namespace sluice::detail {
namespace {

// Remembers data by a bit each. It may take a new datum for a repeat, but never the reverse.
class SeenData {
 public:
  bool add(const Datum* datum) noexcept {
    const std::uint64_t bit = std::uint64_t{1} << (reinterpret_cast<std::uintptr_t>(datum) / 16 % 64);
    return (std::exchange(bits_, bits_ | bit) & bit) == 0;
  }

 private:
  std::uint64_t bits_ = 0;
};

SLUICE_RARE bool repeats_earlier(Flows flows, const Flow& flow) noexcept {
  return std::any_of(flows.data(), &flow, [&](const Flow& earlier) {
    return Internals::datum(earlier) == Internals::datum(flow);
  });
}

SLUICE_RARE void close_with_news(Core& core, const FlowState& flow) {
  Notices notices;
  flow.datum->close(flow.mode, {.landed = flow.copy}, notices);
  core.publish(*flow.datum, notices);
}

// Opens nothing, so that a task that takes the long way after all has not been seen by any other.
bool unpack_if_plain(Request& request, Flows given, const Core& core) {
  if (given.size() > few_flows) return false;
  if (request.flows.size() != given.size()) request.flows.resize(given.size());
  SeenData seen;
  FlowState* state = request.flows.data();
  for (const Flow& flow : given) {
    const Datum* datum = Internals::datum(flow);
    if (!datum || &datum->core() != &core || Internals::has_command(flow)) return false;
    if (!seen.add(datum) && repeats_earlier(given, flow)) return false;
    Internals::unpack(flow, *state++);
  }
  request.has_commands = false;
  return true;
}

}  // namespace

SLUICE_HOT_ENTRY bool Device::start_express(Request& request, Flows given) {
  if (!health_ || !has_express_ || !waiters.queue().empty() || !pool.is_ready()) return false;
  if (!unpack_if_plain(request, given, core())) return false;

  FlowState* missing = nullptr;
  std::size_t missing_count = 0;
  std::size_t room_bytes = 0;
  bool is_ready = true;
  for (FlowState& flow : request.flows) {
    if (const Verdict verdict = flow.open_on(id()); verdict != Verdict::go) [[unlikely]] {
      request.refuse_accesses(flow, verdict);
      Scope::defer(request.outcome_delivery);
      return true;
    }
    if (flow.copy) [[likely]] {
      room_bytes += flow.copy->size_bytes;
      if (!is_at_hand(flow)) is_ready = false;
    } else {
      missing = &flow;
      ++missing_count;
    }
  }

  request.room_bytes = room_bytes;
  enrol(request);
  if (missing_count == 1) {
    swap_and_admit(request, *missing, is_ready);
  } else if (missing_count > 0 || lookahead_is_spent(room_bytes)) {
    begin(request);
  } else if (is_ready) {
    admit_and_grant(request);
  } else {
    admit(request);
  }
  return true;
}

SLUICE_HOT_ENTRY void Device::swap_and_admit(Request& request, FlowState& missing, bool rest_at_hand) {
  const std::size_t room_bytes = room_for(*missing.datum);
  request.room_bytes += room_bytes;
  if (lookahead_is_spent(request.room_bytes) || !reservation.swap_in(request, missing, room_bytes)) {
    return begin(request);
  }
  unsettle();
  pin_copies(request);
  if (rest_at_hand && reads(missing.mode)) {
    fetcher.fetch(*missing.copy, false, nullptr);  // Whatever keeps it from ending here, supply() deals with.
    fetcher.issue();
    missing.supplied = missing.copy->uses.empty() && missing.copy->standing != Standing::stale;
  }
  if (rest_at_hand && is_at_hand(missing)) {
    grant_copies(request);
  } else {
    supply(request);
  }
}

void Device::admit_and_grant(Request& request) {
  const std::uint64_t clock = advance_clock(request);
  const bool held = request.kind == Request::Kind::acquire;
  std::uint64_t hits = 0;
  for (FlowState& flow : request.flows) {
    residency.pin(*flow.copy, held);
    residency.touch(*flow.copy, flow, clock);
    hits += reads(flow.mode) ? 1 : 0;
    hand_over(flow);
  }
  request.prerequisites.clear();
  if (!held) {
    ++running_tasks_;
    choose_stream(request);
  }
  counters.hits += hits;
  ++counters.tasks;
  grant(request);
}

bool Device::end_express(Request& request) {
  if (!request.ended_with_grant() || request.has_commands || !request.outcome.ok() || !health_ ||
      !has_express_) {
    return false;
  }
  const bool held = request.kind == Request::Kind::acquire;
  for (const FlowState& flow : request.flows) {
    Copy& copy = *flow.copy;
    if (!flow.datum->close_quietly(flow.mode, copy)) close_with_news(core(), flow);
    if (held) residency.unhold(copy);
    residency.unpin(copy);
  }
  if (!held) --running_tasks_;
  waiters.note_change();
  if (!pool.is_ready()) unsettle();
  request.stage = Request::Stage::running;
  finish(request);
  return true;
}

}  // namespace sluice::detail
