#pragma once

#include <httplib.h>

#include "broker/config.hpp"

namespace sluice::broker {

// Sets the server's bounds, its guard and its routes. The other two must outlive it.
void serve_leases(httplib::Server& server, share::Arbiter& arbiter, const Config& config);

}  // namespace sluice::broker
