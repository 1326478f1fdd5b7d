// What the arbiter says, as the routes give it.
#pragma once

#include "broker/exchange.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::broker {

tools::Json overview_json(const share::Overview& overview);
Response response_to(const Error& error);
Response response_to(const share::LeaseRequest& request, const share::Decision& decision,
                     const std::vector<std::string>& warnings);
// Whether there was no room for it.
bool is_short(const share::Decision& decision);

}  // namespace sluice::broker
