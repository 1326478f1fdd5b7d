#pragma once

#include "broker/exchange.hpp"

namespace sluice::broker {

// The answer to a request that may not be served, if this is one. `token` is empty if the broker has none.
std::optional<Response> refusal_of(const Request& request, const std::string& token);

}  // namespace sluice::broker
