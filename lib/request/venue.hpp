#pragma once

#include "backend/driver.hpp"
#include "dispatch/manager.hpp"
#include "request/commons.hpp"
#include "request/request_pool.hpp"

namespace sluice::detail {

// What a request knows of the place that it was made for.
class Venue : public Manager {
 public:
  Venue(Commons& commons, Place place, Driver driver)
      : Manager(commons.lifeline()), driver_(driver), commons_(commons), place_(place) {}

  [[nodiscard]] Commons& commons() const noexcept { return commons_; }
  [[nodiscard]] Place place() const noexcept { return place_; }
  // The host's is no_device.
  [[nodiscard]] DeviceId id() const noexcept { return static_cast<DeviceId>(place_.index()); }
  [[nodiscard]] Driver driver() const noexcept { return driver_; }
  [[nodiscard]] RequestPool& requests() noexcept { return requests_; }

  // The request's grant has ended. This waits for the token and is never posted: the accesses must close
  // before the caller goes on, and whatever the place handles from then on must know of the work.
  virtual void take_back(Request& request) = 0;

 private:
  const Driver driver_;
  Commons& commons_;
  const Place place_;
  RequestPool requests_{commons_, *this, inbox()};
};

}  // namespace sluice::detail
