// Turns the caller's places and handles into the objects behind them, or says what is wrong with them.
#pragma once

#include <string>

#include "api/core.hpp"
#include "request/errors.hpp"
#include "request/internals.hpp"

namespace sluice::detail {

SLUICE_RARE inline Error no_such_device(Place place) {
  if (place.is_host()) return {Code::invalid_argument, "this needs a device, and not the host"};
  return {Code::invalid_argument, "this context has no device " + std::to_string(place.index())};
}

SLUICE_RARE inline Status no_such_tenant(const RequestOptions& options) {
  return task_error(Code::invalid_argument, options.name,
                    "is for tenant " + std::to_string(options.tenant) + ", which this context does not have");
}

inline Result<Device*> find_device(Core& core, Place place) {
  if (place.is_host() || !core.site(place)) return no_such_device(place);
  return &core.device(place.index());
}

inline Result<Datum*> find_datum(const Core& core, Datum* datum) {
  if (!datum) return Error(Code::invalid_argument, "the handle is empty");
  if (!core.owns(*datum)) return foreign_datum_error({}, 0, datum);
  return datum;
}

}  // namespace sluice::detail
