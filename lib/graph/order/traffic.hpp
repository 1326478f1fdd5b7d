// The bytes that a part loads and stores, from an empty device to an empty device.
#pragma once

#include "graph/order/part.hpp"

namespace sluice::graph::detail {

// In any order, and with any capacity.
Bytes compulsory_traffic(const Part& part);

// By Belady's rule, byte by byte.
Bytes traffic_of(const Part& part, const Order& order, Bytes capacity);

}  // namespace sluice::graph::detail
