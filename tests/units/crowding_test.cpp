// When a thread stops yielding. The times are made up, so nothing here waits.
#include "support/crowding.hpp"

#include <gtest/gtest.h>

namespace sluice::detail {
namespace {

using namespace std::chrono_literals;

Crowding::Time at(std::chrono::microseconds elapsed) { return Crowding::Time(1h + elapsed); }

TEST(Crowding, AYieldThatSoonReturnsChangesNothing) {
  Crowding crowding;
  crowding.note_yield(at(0us), at(100us));
  EXPECT_FALSE(crowding.is_crowded(at(100us)));
}

TEST(Crowding, ALostTimeSlicePutsOffTheNextYieldInProportion) {
  Crowding crowding;
  crowding.note_yield(at(0ms), at(4ms));
  EXPECT_TRUE(crowding.is_crowded(at(100ms)));
  EXPECT_FALSE(crowding.is_crowded(at(200ms)));
}

TEST(Crowding, AProcessThatWasStoppedForLongSoonYieldsAgain) {
  Crowding crowding;
  crowding.note_yield(at(0s), at(60s));
  EXPECT_FALSE(crowding.is_crowded(at(61s)));
}

}  // namespace
}  // namespace sluice::detail
