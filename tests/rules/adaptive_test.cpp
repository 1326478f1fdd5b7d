// Eviction with no hints.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Adaptive : public Rig {
 protected:
  std::vector<Data> layers(std::size_t count) {
    std::vector<Data> data;
    while (data.size() < count) data.push_back(wrap("layer"));
    return data;
  }
  // Returns the loads of the last pass.
  std::uint64_t loop(Place device, const std::vector<Data>& data, int passes) {
    std::uint64_t before = 0;
    for (int pass = 0; pass < passes; ++pass) {
      before = counters(device).misses;
      for (const Data& datum : data) use(device, datum);
    }
    return counters(device).misses - before;
  }
  void use(Place device, const Data& datum) {
    context->acquire_blocking(device, {read(datum)}, {.arrival = Arrival::landed})->release_now();
  }
};

TEST_F(Adaptive, ALoopThatNearlyFitsReloadsLittleAfterAFewPasses) {
  EXPECT_LE(loop(add_device(36), layers(40), 4), 6);
}

TEST_F(Adaptive, PlainLruReloadsAllOfIt) {
  EXPECT_EQ(loop(add_device(36, {}, {.eviction = Eviction::lru}), layers(40), 3), 40);
}

TEST_F(Adaptive, DataThatStopComingBackMakeWayForANewLoop) {
  const Place device = add_device(36);
  const std::vector<Data> old = layers(40);
  loop(device, old, 10);
  EXPECT_EQ(loop(device, layers(30), 4), 0);
}

TEST_F(Adaptive, ItGoesBackToLruWhenTheGuessesStopPaying) {
  const auto loads = [&](Eviction eviction) {
    const Place device = add_device(36, {}, {.eviction = eviction});
    const std::vector<Data> data = layers(120);
    loop(device, {data.begin(), data.begin() + 40}, 10);
    // Each set of 30 is used just twice, so a long gap is always followed by a short one.
    std::uint64_t before = 0;
    for (std::ptrdiff_t set = 0; set < 80; ++set) {
      if (set == 40) before = counters(device).misses;
      loop(device, {data.begin() + set % 4 * 30, data.begin() + set % 4 * 30 + 30}, 2);
    }
    return counters(device).misses - before;
  };
  EXPECT_LE(loads(Eviction::adaptive), loads(Eviction::lru));
}

TEST_F(Adaptive, ItLearnsAgainAfterALongCalmAndAfterAResize) {
  const Place device = add_device(36);
  const std::vector<Data> data = layers(40);
  loop(device, data, 3);
  loop(device, {data.front()}, 3000);
  EXPECT_LE(loop(device, data, 5), 6);
  ASSERT_TRUE(resize(device, 30).ok());
  EXPECT_LE(loop(device, data, 4), 13);
}

}  // namespace
}  // namespace sluice::test
