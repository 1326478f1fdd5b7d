#pragma once

#include "broker/service.hpp"

namespace sluice::broker {

// Answers one request, whatever goes wrong.
void route(Service& service, Exchange& exchange) noexcept;

}  // namespace sluice::broker
