#include "request/accesses.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

#include "request/claiming.hpp"
#include "request/errors.hpp"
#include "request/internals.hpp"
#include "request/ties.hpp"
#include "request/venue.hpp"
#include "support/objections.hpp"

namespace sluice::detail {
namespace {

// Remembers data by a bit each. It may take a new datum for a repeat, but never the reverse.
class SeenData {
 public:
  // False if it may have been added before.
  bool add(const Datum* datum) noexcept {
    const auto bit = reinterpret_cast<std::uintptr_t>(datum) / 16 % 64;
    const bool is_new = (bits_ >> bit & 1U) == 0;
    bits_ |= std::uint64_t{1} << bit;
    return is_new;
  }

 private:
  std::uint64_t bits_ = 0;
};

SLUICE_RARE bool refuse(Request& request, Status reason) {
  request.outcome = std::move(reason);
  request.flows.clear();
  return false;
}

SLUICE_RARE bool refuse_foreign(Request& request, const FlowState& flow) {
  const auto index = static_cast<std::size_t>(&flow - request.flows.data());
  return refuse(request, foreign_datum_error(request.name, index, flow.datum));
}

// Returns why the two cannot go together, or null.
const char* merge(FlowState& into, const FlowState& repeat) noexcept {
  if (!can_merge(into.mode, repeat.mode)) return adds_and_more;
  if (into.resizes && repeat.resizes && into.size_bytes() != repeat.size_bytes()) return resizes_twice;
  into.mode = merged(into.mode, repeat.mode);
  into.push_out |= repeat.push_out;
  into.discard_after |= repeat.discard_after;
  if (repeat.resizes) into.next_use = repeat.size_bytes();
  into.resizes |= repeat.resizes;
  into.hinted = !into.resizes && (into.hinted || repeat.hinted);
  if (!into.resizes) into.next_use = into.discard_after ? never : std::min(into.next_use, repeat.next_use);
  return nullptr;
}

SLUICE_RARE bool merge_repeats(Request& request) {
  constexpr std::size_t few_flows = 16;  // Up to here, comparing every pair is quicker than hashing.
  std::vector<FlowState>& flows = request.flows;
  std::unordered_map<const Datum*, std::uint32_t> seen;
  std::uint32_t kept = 0;
  for (const FlowState& flow : flows) {
    std::uint32_t index = 0;
    if (flows.size() > few_flows) {
      index = seen.try_emplace(flow.datum, kept).first->second;
    } else {
      while (index < kept && flows[index].datum != flow.datum) ++index;
    }
    if (index == kept) {
      flows[kept++] = flow;
    } else if (const char* objection = merge(flows[index], flow)) {
      return refuse(request, flow_error(Code::invalid_argument, request.name, *flow.datum, objection));
    }
    request.flow_of_index.push_back(index);
  }
  flows.resize(kept);
  return true;
}

SLUICE_RARE bool check_flows(Request& request) {
  for (FlowState& flow : request.flows) {
    if (flow.commutes() && flow.discard_after) flow.mode = Mode::update;  // It has to be the last.
    request.commutes |= flow.commutes();
    request.has_prelude |= is_unordered(flow.mode);
    request.has_epilogue |= flow.push_out || flow.discard_after || is_unordered(flow.mode);
    const char* objection =
        flow.resizes ? objection_to_resizing(*flow.datum, flow.mode, flow.size_bytes()) : nullptr;
    if (flow.mode == Mode::add && (flow.push_out || flow.discard_after)) objection = adds_with_command;
    if (flow.mode == Mode::add && !flow.datum->has_reduction()) objection = adds_with_no_reduction;
    if (flow.push_out && flow.discard_after) objection = "is both pushed out and discarded";
    if (flow.discard_after && flow.datum->shape().is_read_only()) {
      objection = "is read-only, and cannot be discarded";
    }
    if (!request.is_task() && (flow.push_out || flow.discard_after || writes(flow.mode))) {
      objection = "can only be prefetched as a plain read";
    }
    if (objection) {
      return refuse(request, flow_error(Code::invalid_argument, request.name, *flow.datum, objection));
    }
  }
  for (const FlowState& flow : request.flows) {
    if (flow.resizes) request.venue.commons().families().adopt(*flow.datum);
  }
  return true;
}

// A flush that has begun before its datum joins a family is waited for there.
SLUICE_RARE bool become_user(Request& request) {
  if (request.kind == Request::Kind::prefetch) return become_user_of_pieces(request);
  if (request.flows.empty()) return true;
  FlowState& flow = request.flows.front();
  flow.datum->add_user();
  if (request.kind == Request::Kind::flush) request.flush_turn = flow.datum->begin_flush();
  const bool is_name = flow.entry == Entry::gate && flow.datum->has_family();
  flow.flushing = request.kind == Request::Kind::flush;
  if (!is_name) return true;
  if (std::exchange(flow.flushing, false)) flow.datum->end_flush(request.flush_turn);
  claim_for_errand(request);
  return true;
}

bool is_open(Verdict verdict) noexcept { return verdict <= Verdict::in_family; }

Verdict open_flow(FlowState& flow, DeviceId device, Opening& found) noexcept {
  if (flow.entry == Entry::piece) return flow.datum->open_as_piece(flow.mode, device, found);
  const Verdict verdict = flow.datum->open(flow.mode, device, found);
  if (verdict == Verdict::in_family) flow.entry = Entry::claim;
  return verdict;
}

void close_flow(const Request& request, const FlowState& flow, const Closing& closing) {
  Datum& datum = *flow.datum;
  if (flow.entry == Entry::claim || (flow.entry != Entry::gate && !writes(flow.mode))) return;
  if (request.is_maker && &datum == request.flows.front().datum) return datum.close_as_maker(closing);
  if (is_unordered(flow.mode)) return datum.close_as_co_writer(closing, request.turn.has_begun);
  datum.close(flow.mode, closing);
}

// The partials have been closed, so whoever the sums' gates admit next may merge them. Likewise the pieces.
void end_prelude(Request& request, bool poisons) {
  if (request.commutes) request.venue.commons().turnstile().leave(request);
  for (Datum* sum : request.sums) sum->close_as_co_writer({.poison = poisons}, false);
  request.sums.clear();
  request.turn = {};
  close_claims(request, poisons);
}

// A task whose input was ruined by a failure passes that failure on to its outputs, so that a chain behind it
// cannot read older values. Any other refusal changes nothing.
SLUICE_RARE bool refuse_accesses(Request& request, FlowState& first, Verdict reason) {
  const auto is_inherited = [](Verdict verdict) {
    return verdict == Verdict::poisoned || verdict == Verdict::lost;
  };
  std::pmr::vector<FlowState> opened(request.flows.data(), &first, &request.venue.commons().lifeline());
  const Datum* refused = first.datum;
  for (FlowState& flow : std::span(request.flows).subspan(opened.size() + 1)) {
    if (!is_inherited(reason)) break;
    Opening found;
    const Verdict verdict = open_flow(flow, no_device, found);
    if (is_open(verdict)) {
      opened.push_back(flow);
    } else if (!is_inherited(verdict)) {
      refused = flow.datum;
      reason = verdict;
    }
  }
  const Status unclaimed = is_inherited(reason) ? open_claims(request) : Status();
  const bool poisons = is_inherited(reason) && unclaimed.ok();
  const Status error = unclaimed.ok() ? refusal(request.name, *refused, reason) : unclaimed;
  for (const FlowState& flow : opened) close_flow(request, flow, {.poison = poisons});
  close_claims(request, poisons);
  return refuse(request, error);
}

// What a task with a refused stream was to update still holds a value. What it was to overwrite may not.
SLUICE_RARE void close_in_full(Request& request, bool has_landed) {
  const bool refused = request.granted.ending == Ending::stream_refused;
  const bool failed = request.granted.ending == Ending::failed;
  settle_sizes(request);
  for (FlowState& flow : request.flows) {
    flow.flushing = flow.push_out && !failed && !refused;
    close_flow(request, flow,
               {.replica = flow.copy,
                .has_landed = has_landed,
                .wrote_mirror = flow.locked_mirror,
                .poison = failed || (refused && !reads(flow.mode)),
                .push_out = flow.flushing,
                .discard = flow.discard_after && !failed && !refused,
                .was_granted = true});
  }
  if (request.has_prelude) end_prelude(request, failed);
}

SLUICE_RARE bool open_from(Request& request, std::size_t first) {
  const DeviceId device = request.venue.id();
  for (FlowState& flow : std::span(request.flows).subspan(first)) {
    Opening found;
    const Verdict verdict = open_flow(flow, device, found);
    if (!is_open(verdict)) return refuse_accesses(request, flow, verdict);
    request.has_prelude |= verdict != Verdict::go;
    request.has_epilogue |= flow.entry != Entry::gate;
    flow.take(found);
    flow.behind_flush = found.behind_flush;
  }
  const Status claimed = open_claims(request);
  if (claimed) return true;
  for (const FlowState& flow : request.flows) close_flow(request, flow, {});
  return refuse(request, claimed);
}

SLUICE_RARE bool open_maker(Request& request) {
  FlowState& made = request.flows.front();
  Sighting found;
  const Verdict verdict = made.datum->open_as_maker(made.mode, request.venue.id(), found);
  if (verdict != Verdict::go) return refuse(request, refusal(request.name, *made.datum, verdict));
  made.take(found);
  request.has_epilogue = true;
  return open_from(request, 1);
}

}  // namespace

bool take_flows(Request& request, Flows given) {
  if (request.flows.size() != given.size()) request.flows.resize(given.size());
  const Commons& commons = request.venue.commons();
  SeenData seen;
  bool is_plain = request.is_task();
  FlowState* next = request.flows.data();
  for (const Flow& flow : given) {
    FlowState& state = *next++;
    static_cast<FlowFields&>(state) = Internals::fields(flow);
    state.behind_flush = state.supplied = state.flushing = state.locked_mirror = false;
    if (!state.datum || !commons.owns(*state.datum)) return refuse_foreign(request, state);
    if (!seen.add(state.datum) || state.has_command || is_unordered(state.mode)) [[unlikely]] {
      is_plain = false;
    }
  }
  request.has_epilogue = false;
  if (is_plain) [[likely]] {
    return true;
  }
  return merge_repeats(request) && check_flows(request);
}

void hide_workspace(Request& request) noexcept { request.flow_of_index.back() = Request::no_flow; }

SLUICE_RARE void take_holding(Request& request, std::span<const Grant* const> holding) {
  request.keeps_grants = true;
  request.holding.clear();
  for (const Grant* grant : holding) {
    Request* held = grant && *grant ? &Internals::request(*grant) : nullptr;
    if (!held || &held->venue.commons() != &request.venue.commons()) {
      if (!request.outcome) return;
      request.outcome =
          task_error(Code::invalid_argument, request.name,
                     held ? "names a grant of another context" : "names a grant that is not held");
      return;
    }
    if (held->room_bytes == 0) continue;
    request.names_any_grant = request.is_task();
    if (!held->venue.place().is_host()) {
      request.holding.push_back(request.venue.commons().ties().name(*held));
    } else if (request.is_task() && request.venue.commons().host_is_bounded()) {
      request.holding_on_host.push_back(request.venue.commons().ties().name(*held));
      held->venue.inbox().post({Mail::Kind::ties_changed});
    }
  }
  request.names_grants = request.is_task() && !request.holding.empty();
}

bool open_flows(Request& request) {
  if (!request.is_task()) return become_user(request);
  if (request.has_prelude) return request.is_maker ? open_maker(request) : open_from(request, 0);
  const DeviceId device = request.venue.id();
  for (FlowState& flow : request.flows) {
    Opening found;
    if (!flow.datum->try_open_plainly(flow.mode, device, found)) [[unlikely]] {
      return open_from(request, static_cast<std::size_t>(&flow - request.flows.data()));
    }
    flow.take(found);
    flow.behind_flush = found.behind_flush;
  }
  return true;
}

SLUICE_RARE Verdict open_partial(Request& request, FlowState& flow, Datum& partial) {
  Opening found;
  if (const Verdict verdict = partial.open(Mode::commute, no_device, found); !is_open(verdict)) {
    return verdict;
  }
  request.sums.push_back(std::exchange(flow.datum, &partial));
  flow.mode = Mode::commute;
  flow.entry = Entry::gate;
  request.commutes = true;
  return Verdict::go;
}

void close_host_accesses(Request& request) { close_in_full(request, false); }

bool close_device_accesses(Request& request) {
  const bool has_landed = request.granted.left_no_work() && request.outcome.ok();
  if (request.has_epilogue || !request.outcome) {
    close_in_full(request, has_landed);
    return has_landed;
  }
  for (const FlowState& flow : request.flows) {
    flow.datum->close(flow.mode, {.replica = flow.copy, .has_landed = has_landed});
  }
  return has_landed;
}

SLUICE_RARE void close_ungranted_accesses(Request& request) {
  if (!request.is_task()) return;
  const bool poisons = request.outcome.code() == Code::poisoned || request.outcome.code() == Code::data_lost;
  for (const FlowState& flow : request.flows) {
    if (flow.locked_mirror) flow.datum->unlock_mirror();
    close_flow(request, flow, {.poison = poisons});
  }
  if (request.has_prelude) end_prelude(request, poisons);
}

SLUICE_RARE void let_go_of_data(Request& request) {
  request.parking.seniority = 0;
  close_claims(request, false);
  for (const FlowState& flow : request.flows) {
    if (flow.flushing) flow.datum->end_flush(request.is_task() ? FlushTurn{} : request.flush_turn);
    if (!request.is_task()) request.venue.commons().drop_user(*flow.datum);
  }
}

}  // namespace sluice::detail
