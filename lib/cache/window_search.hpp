#pragma once

#include <boost/container/static_vector.hpp>
#include <cstddef>
#include <optional>

#include "cache/bidding.hpp"
#include "cache/victims.hpp"

namespace sluice::detail {

// Finds cheap windows, one after another, while nothing changes but that they are earmarked.
//
// Pricing every window would cost as much as there are copies, so unless they are few it only prices those
// around the largest hole and a few victims, which are its *seeds*. The very best victims are often small
// copies that no window has had a use for, so it takes few seeds from the racks of smaller sizes.
class WindowSearch {
 public:
  WindowSearch(Arena& arena, Residency& residency, const Reach& reach, Moment now) noexcept
      : arena_(arena), residency_(residency), reach_(reach), now_(now) {}

  // Of at least `size_bytes`.
  std::optional<Window> cheapest(std::size_t size_bytes);

 private:
  // A rack's best victims that are within reach. It keeps them, so that the search for the next window need
  // not step over those that have been earmarked.
  class SeedWalk {
   public:
    SeedWalk(Rack& rack, Moment now, const Reach& reach)
        : walk_(rack, now, reach.beyond), reach_(&reach), now_(now), least_bytes_(rack.least_bytes) {}

    Copy* next();
    void rewind();
    [[nodiscard]] std::size_t taken() const noexcept { return taken_; }
    [[nodiscard]] std::size_t least_bytes() const noexcept { return least_bytes_; }

   private:
    RackWalk walk_;
    const Reach* reach_;
    Moment now_;
    std::size_t least_bytes_;
    boost::container::static_vector<Copy*, 32> seeds_;
    std::size_t taken_ = 0;
  };
  using Seeds = MergedWalks<SeedWalk>;

  std::optional<Window> hole_for(std::size_t size_bytes);
  Seeds& seeds_from_the_start();
  void price_around_holes(Bidding& bidding);
  void price_around_seeds(Bidding& bidding, Seeds& seeds, std::size_t size_bytes) const;

  Arena& arena_;
  Residency& residency_;
  const Reach& reach_;
  const Moment now_;
  std::optional<Seeds> seeds_;  // Making them sorts the hints, which a pool with room need not pay for.
};

}  // namespace sluice::detail
