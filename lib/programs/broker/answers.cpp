#include "broker/answers.hpp"

#include "broker/state_file.hpp"

namespace sluice::broker {
namespace {

Json victims_json(const std::vector<share::Victim>& victims) {
  Json all = Json::array();
  for (const share::Victim& each : victims) {
    all.push_back({{"name", each.name},
                   {"promised_bytes", each.promised_bytes},
                   {"seen_bytes", each.seen_bytes},
                   {"failure", each.failure}});
  }
  return all;
}

}  // namespace

Json overview_json(const share::Overview& overview) {
  Json json = {{"total_bytes", overview.total_bytes},
               {"free_bytes", overview.free_bytes},
               {"set_aside_bytes", overview.set_aside_bytes},
               {"untracked_bytes", overview.untracked_bytes},
               {"waiting", overview.waiting},
               {"consumers", Json::array()},
               {"leases", Json::array()}};
  for (const share::Belief& each : overview.consumers) {
    json["consumers"].push_back({{"name", each.name},
                                 {"priority", each.priority},
                                 {"exempt", each.exempt},
                                 {"bytes", each.bytes},
                                 {"loading_bytes", each.loading_bytes},
                                 {"busy", each.busy},
                                 {"failure", each.failure}});
  }
  for (const share::Lease& lease : overview.leases) json["leases"].push_back(lease_json(lease));
  return json;
}

Response response_to(const Error& error) {
  switch (error.code()) {
    case Code::invalid_argument:
      return error_response(400, "bad_request", error.what());
    case Code::unavailable:
      return error_response(404, "no_such_lease", error.what());
    case Code::conflict:
      return error_response(409, "name_taken", error.what());
    case Code::busy:
      return error_response(429, "too_many_requests", error.what());
    case Code::cancelled:
      return error_response(503, "closing", error.what());
    case Code::device_lost:
      return error_response(503, "card_unreadable", error.what());
    default:
      return error_response(500, "failed", error.what());
  }
}

bool is_short(const share::Decision& decision) {
  const Code code = decision.lease.status().code();
  return code == Code::out_of_device_memory || code == Code::too_large;
}

Response response_to(const share::LeaseRequest& request, const share::Decision& decision,
                     const std::vector<std::string>& warnings) {
  if (!decision.lease && !is_short(decision)) return response_to(decision.lease.error());
  Json body = decision.lease ? lease_json(decision.lease.value())
                             : error_json("cannot_be_met", decision.lease.status().message());
  body["victims"] = victims_json(decision.victims);
  if (!warnings.empty()) body["warnings"] = warnings;
  if (decision.lease) return json_response(200, body);
  body["needed_bytes"] = request.bytes;
  body.update(overview_json(decision.overview));
  return json_response(503, body);
}

}  // namespace sluice::broker
