#pragma once

#include "place/site.hpp"

namespace sluice::detail {

// The host as a place. It has no arena and no work in flight: its requests only wait for mirrors.
class Host final : public Site {
 public:
  explicit Host(Commons& commons) : Site(commons, Place{}, Driver()) {}

  void take_back(Request& request) override;

 private:
  void reserve(Request& request, bool has_sightings) override;
  void supply(Request& request) override;
  void command(Request& retire) override;
  void unwind(Request& /*request*/) override {}
  void settle() override { agenda_.take(Agenda::Item::look_around); }
  void call_for_relief() override;

  void grant(Request& request);
};

}  // namespace sluice::detail
