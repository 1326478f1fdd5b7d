// What a task waits for between opening its accesses and reserving, if it adds, commutes, has claims, or uses
// a datum whose value is pending. It holds no room meanwhile. After any wait it comes back in at the top.
#include <algorithm>
#include <utility>

#include "place/site.hpp"
#include "request/claiming.hpp"
#include "request/errors.hpp"

namespace sluice::detail {
namespace {

// What it would wait for may need the grants that its caller keeps, and no tie would show that.
Status back_off_error(const Request& request, const Datum& datum, std::string_view why) noexcept {
  return failure(Code::back_off, [&] {
    return flow_error(Code::back_off, request.name, datum,
                      std::string(why) + ": release your grants, and ask again");
  });
}

}  // namespace

SLUICE_RARE void Site::run_prelude(Request& request) {
  if (serve_claims(request) && take_partials(request) && pass_turnstile(request) && await_values(request)) {
    return reserve(request, false);
  }
  // One that has been refused has its callback to come, on this thread, so it is still there to look at.
  request.waits_in_prelude = request.awaited_datum != nullptr;
  if (request.waits_in_prelude) ++awaiting_preludes_;
}

// The readers go first, since the home piece of a writer would keep them from the home.
bool Site::serve_claims(Request& request) {
  if (request.claims.empty()) return true;
  set_names_aside(request);
  for (const bool is_writer : {false, true}) {
    for (Claim* claim : request.claims) {
      if (!claim->is_served && claim->is_writer() == is_writer && !serve(request, *claim)) return false;
    }
  }
  const Status taken = take_pieces(request);
  if (!taken) abort(request, taken);
  return taken.ok();
}

// A haul never waits for a grant's room on a device, but on a host with a budget it may.
SLUICE_RARE bool Site::serve(Request& request, Claim& claim) {
  if (request.parking.seniority == 0) request.parking.seniority = take_arrival();
  const Claimant claimant{.place = place(),
                          .room_bytes = largest_task_bytes(request.tenant),
                          .tenant = request.tenant,
                          .priority = request.priority,
                          .position = request.position,
                          .takes_views = !request.shuns_views,
                          .host_is_bounded = commons().host_is_bounded(),
                          .seniority = request.parking.seniority};
  const Families::Finding found = commons().families().serve(claim, claimant, request, commons().hauler());
  Datum& name = claim.member.name;
  if (!found.failure) {
    abort(request, on_behalf_of(request.name, found.failure.error()));
    return false;
  }
  if (found.verdict == Verdict::wait && !found.awaited) request.awaited_claim = &claim;
  if (proceed(request, found.awaited ? *found.awaited : name, found.verdict)) return true;
  const bool is_in_danger = request.keeps_grants && (found.waits_for_caller || claimant.host_is_bounded);
  if (found.verdict == Verdict::wait && is_in_danger && request.stage.is_opening()) {
    abort(request, back_off_error(request, name, "has to wait for other parts"));
  }
  return false;
}

// An earlier flush is owed the sum without this task's share.
bool Site::take_partials(Request& request) {
  for (FlowState& flow : request.flows) {
    if (flow.mode != Mode::add) continue;
    Datum& sum = *flow.datum;
    if (request.keeps_grants && sum.await_flushes(nullptr) == Verdict::wait) {
      abort(request, back_off_error(request, sum, "is being flushed"));
      return false;
    }
    if (!proceed(request, sum, sum.await_flushes(&request))) return false;
    Result<Datum*> partial = commons().reducer().partial_for(sum, request);
    if (!partial) {
      abort(request, partial.status());
      return false;
    }
    if (!proceed(request, sum, open_partial(request, flow, **partial))) return false;
  }
  return true;
}

bool Site::pass_turnstile(Request& request) {
  Turn& turn = request.turn;
  if (!request.commutes) return true;
  Datum* taken = std::exchange(turn.has_entered, true)
                     ? nullptr
                     : commons().turnstile().enter(request, !request.keeps_grants);
  turn.has_begun = !taken;
  if (taken && request.keeps_grants) {
    abort(request, back_off_error(request, *taken, "is another task's to update now"));
  } else if (taken) {
    request.awaited_datum = taken;
    turn.is_awaited = true;
  }
  return !taken;
}

// Every start and merge is asked for, so that they run together, but only the first is waited for.
bool Site::await_values(Request& request) {
  const std::span flows = std::span(request.flows).subspan(request.is_maker ? 1 : 0);
  Datum* pending = nullptr;
  for (const FlowState& flow : flows) {
    if (flow.datum->await_made(pending || request.keeps_grants ? nullptr : &request) == Verdict::go) continue;
    commons().reducer().merge(*flow.datum, request);
    if (!pending) pending = flow.datum;
  }
  if (pending) {
    for (Datum* sum : request.sums) commons().reducer().start(*sum, request);
  }
  if (pending && request.keeps_grants) {
    abort(request, back_off_error(request, *pending, "has yet to be started or merged"));
  } else {
    request.awaited_datum = pending;
  }
  return !pending && std::ranges::all_of(flows, [&](FlowState& flow) {
    if (flow.entry == Entry::view) return true;  // If its value has gone, its device gives it up.
    return proceed(request, *flow.datum, flow.datum->look_again(flow.mode, flow.behind_flush));
  });
}

bool Site::await_merge(Request& flush, Datum& datum) {
  if (proceed(flush, datum, datum.await_made(&flush))) return true;
  commons().reducer().merge(datum, flush);
  return false;
}

}  // namespace sluice::detail
