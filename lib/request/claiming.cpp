#include "request/claiming.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "request/errors.hpp"
#include "request/venue.hpp"
#include "support/objections.hpp"

namespace sluice::detail {
namespace {

bool is_name(const FlowState& flow) noexcept { return flow.entry == Entry::claim; }
bool is_view(const FlowState& flow) noexcept { return flow.entry == Entry::view; }

// Returns each flow's new index, which is `no_flow` for those that have gone.
template <class Goes>
std::pmr::vector<std::uint32_t> remove_flows(Request& request, Goes goes) {
  std::pmr::vector<std::uint32_t> index_of(&request.venue.commons().lifeline());
  std::uint32_t kept = 0;
  for (const FlowState& flow : request.flows) index_of.push_back(goes(flow) ? Request::no_flow : kept++);
  std::erase_if(request.flows, goes);
  return index_of;
}

// A view's hint would be for all the rest of its piece too.
FlowState flow_for(const Claim& claim) noexcept {
  FlowState flow;
  flow.datum = &claim.piece->datum;
  flow.entry = claim.is_view ? Entry::view : Entry::piece;
  flow.mode = claim.asked.mode == Mode::commute ? Mode::update : claim.asked.mode;
  if (claim.is_blank && flow.mode == Mode::update) flow.mode = Mode::write;
  flow.hinted = claim.asked.hinted && !claim.is_view;
  flow.next_use = claim.asked.next_use;
  return flow;
}

// A piece that serves several claims is one flow.
void join(FlowState& into, const FlowState& other) noexcept {
  into.mode = merged(into.mode, other.mode);
  if (!is_view(other)) into.entry = Entry::piece;
  into.hinted &= other.hinted;
  into.next_use = std::min(into.next_use, other.next_use);
}

// Its place frees the rest of its room. Its hint has been used by now.
void note_shrunk(FlowState& flow) noexcept {
  flow.resizes = true;
  flow.next_use = flow.datum->shape().size_bytes();
}

}  // namespace

SLUICE_RARE const char* objection_to_resizing(Datum& datum, Mode mode, std::size_t size_bytes) noexcept {
  if (mode != Mode::write && mode != Mode::update) return resizes_without_writing;
  if (datum.shape().home() != Home::none) return resizes_with_home;
  if (datum.has_reduction()) return resizes_with_reduction;
  return size_bytes > Shape::largest_bytes ? resizes_beyond_memory : nullptr;
}

// Opening

SLUICE_RARE Status open_claims(Request& request) {
  if (std::ranges::none_of(request.flows, is_name)) return {};
  Commons& commons = request.venue.commons();
  try {
    request.flow_of_index.reserve(request.flows.size());
  } catch (const std::bad_alloc&) {
    return bare_failure(Code::out_of_host_memory);
  }
  std::pmr::vector<FlowFields> named(&commons.lifeline());
  std::ranges::copy_if(request.flows, std::back_inserter(named), is_name);
  const Families::Refusal refused = commons.families().open(named, request.claims);
  if (refused.objection) {
    return flow_error(Code::invalid_argument, request.name, *refused.name, refused.objection);
  }
  return refused.name ? refusal(request.name, *refused.name, refused.verdict) : Status();
}

SLUICE_RARE void claim_for_errand(Request& request) {
  const bool is_flush = request.kind == Request::Kind::flush;
  request.claims.push_back(&request.venue.commons().families().open(
      *request.flows.front().datum, is_flush ? Claim::Role::flush : Claim::Role::drain,
      !is_flush || request.follows_readers));
}

// A part that is there already within another piece needs nothing.
SLUICE_RARE bool become_user_of_pieces(Request& request) {
  Commons& commons = request.venue.commons();
  const DeviceId device = request.venue.place().is_host() ? no_device : request.venue.id();
  std::pmr::unordered_set<const Datum*> pieces(&commons.lifeline());
  for (FlowState& flow : request.flows) {
    Datum& name = *flow.datum;
    if (!name.has_family()) {
      name.add_user();
      continue;
    }
    flow.datum = commons.families().piece_to_prefetch(name, device);
    if (flow.datum && !pieces.insert(flow.datum).second) std::exchange(flow.datum, nullptr)->drop_user();
    if (flow.datum || !request.outcome || commons.families().missing_bytes(name, device) == 0) continue;
    request.outcome =
        flow_error(Code::skipped, request.name, name, "has to be put together, which no prefetch does");
  }
  std::erase_if(request.flows, [](const FlowState& flow) { return !flow.datum; });
  if (request.outcome) return true;
  for (const FlowState& flow : request.flows) flow.datum->drop_user();
  request.flows.clear();
  return false;
}

// Taking pieces

SLUICE_RARE void set_names_aside(Request& request) {
  if (std::ranges::none_of(request.flows, is_name)) return;
  std::vector<std::uint32_t>& given = request.flow_of_index;
  if (given.empty()) {
    while (given.size() < request.flows.size()) given.push_back(static_cast<std::uint32_t>(given.size()));
  }
  std::pmr::vector<std::uint32_t> index_of = remove_flows(request, is_name);
  std::uint32_t next_claim = Request::first_claim;
  for (std::uint32_t& index : index_of) {
    if (index == Request::no_flow) index = next_claim++;
  }
  for (std::uint32_t& index : given) {
    if (index != Request::no_flow) index = index_of[index];
  }
  request.commutes = std::ranges::any_of(request.flows, &FlowState::commutes);
}

// There are no more pieces than there were names, so the flows have the room.
SLUICE_RARE Status take_pieces(Request& request) {
  Commons& commons = request.venue.commons();
  std::vector<FlowState>& flows = request.flows;
  for (const Claim* claim : request.claims) {
    if (!claim->is_adder() || claim->flow != Claim::no_flow) continue;
    if (const Status lent = commons.reducer().lend(claim->member.name, claim->piece->datum); !lent) {
      return lent;
    }
  }
  std::optional<FlowState> workspace;
  if (!flows.empty() && flows.back().workspace_bytes() > 0) {
    workspace = flows.back();
    flows.pop_back();
  }
  const std::size_t first_new = flows.size();
  std::pmr::unordered_map<const Piece*, std::uint32_t> index_of(&commons.lifeline());
  for (const Claim* claim : request.claims) {
    if (claim->flow != Claim::no_flow) index_of.emplace(claim->piece, claim->flow);
  }
  for (Claim* claim : request.claims) {
    if (claim->flow != Claim::no_flow) continue;
    const auto [entry, is_new] = index_of.try_emplace(claim->piece, flows.size());
    claim->flow = entry->second;
    is_new ? flows.push_back(flow_for(*claim)) : join(flows[claim->flow], flow_for(*claim));
  }
  for (const FlowState& flow : std::span(flows).subspan(first_new)) {
    Opening found;
    flow.datum->open_as_piece(flow.mode, no_device, found);
    request.is_tentative |= is_view(flow);
  }
  if (workspace) flows.push_back(*workspace);
  return {};
}

SLUICE_RARE void give_up_views(Request& request) {
  const std::pmr::vector<std::uint32_t> index_of = remove_flows(request, is_view);
  for (Claim* claim : request.claims) {
    claim->flow = index_of[claim->flow];
    if (claim->flow == Claim::no_flow) request.venue.commons().families().give_up_view(*claim);
  }
  request.is_tentative = false;
}

// It waits for a letter that it sends itself, since its place is in the middle of other things.
SLUICE_RARE bool start_over(Request& request) {
  if (!request.is_tentative || request.claims.empty()) return false;
  give_up_views(request);
  request.shuns_views = true;
  request.stage = {};
  request.awaited_datum = &request.claims.front()->member.name;
  request.inbox.post({Mail::Kind::resume, static_cast<Subscriber*>(&request)});
  return true;
}

// The grant

SLUICE_RARE Box box_granted(const Request& request, const Claim& claim) noexcept {
  const Piece& piece = *claim.piece;
  return located(claim.box, piece.box,
                 request.venue.place().is_host() ? piece.datum.shape().layout() : Pitched{});
}

SLUICE_RARE Status shrink_flow(Request& request, std::size_t index, std::size_t used_bytes) {
  Claim* claim = request.claim_at(index);
  auto* flow = claim ? &request.flows[claim->flow] : const_cast<FlowState*>(request.flow_at(index));
  if (!flow) {
    return task_error(Code::invalid_argument, request.name, fmt::format("has no flow {} to shrink", index));
  }
  Datum& name = claim ? claim->member.name : *flow->datum;
  const auto refuse = [&](std::string_view objection) {
    return flow_error(Code::invalid_argument, request.name, name, objection);
  };
  if (const char* objection = objection_to_resizing(name, claim ? claim->asked.mode : flow->mode, 0)) {
    return refuse(objection);
  }
  const std::size_t granted_bytes = claim ? claim->granted_bytes : name.shape().used_bytes();
  if (used_bytes > granted_bytes) {
    return refuse(
        fmt::format("cannot be left {} bytes long, because the task has only {}: ask for more with "
                    "Flow::resized()",
                    used_bytes, granted_bytes));
  }
  Commons& commons = request.venue.commons();
  if (const char* objection = commons.families().shrink(name, claim, used_bytes)) return refuse(objection);
  if (Journal* journal = commons.journal()) journal->shrink(request.span, &name, used_bytes);
  note_shrunk(*flow);
  request.has_epilogue = true;
  return {};
}

SLUICE_RARE void settle_sizes(Request& request) {
  for (const Claim* claim : request.claims) {
    if (!claim->new_bytes) continue;
    FlowState& flow = request.flows[claim->flow];
    flow.datum->shrink(*claim->new_bytes);
    note_shrunk(flow);
  }
}

SLUICE_RARE void close_claims(Request& request, bool poisons) {
  const bool was_granted = request.stage.is_granted();
  const bool has_worked = was_granted && request.granted.ending <= Ending::now;
  std::erase_if(request.claims, [&](Claim* claim) {
    return !request.venue.commons().families().close(*claim,
                                                     {.was_granted = was_granted,
                                                      .poisons = poisons && !was_granted,
                                                      .pushes_out = has_worked && claim->asked.push_out,
                                                      .discards = has_worked && claim->asked.discard_after});
  });
}

}  // namespace sluice::detail
