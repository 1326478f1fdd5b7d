// Pools that are resized in place, and pools from the caller's allocator.
#include <cstdlib>
#include <stdexcept>

#include "support/rig.hpp"

namespace sluice::test {
namespace {

using InPlace = Rig;

TEST_F(InPlace, GrowingTouchesNothingAndWaitsForNobody) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = dirty(gpu, 2);
  const char* held = hold(gpu, {read(data[1])}).grant.data<char>(0);
  const Outcome& parked = run(gpu, {read(data[0]), read(data[1])});
  EXPECT_TRUE(resize(gpu, 4).ok());
  EXPECT_TRUE(parked.ok());
  EXPECT_EQ(value_at(gpu, wrap("more", 5, 2)), 5);
  EXPECT_EQ(*held, 2);
  EXPECT_EQ(counters(gpu).stored_bytes + counters(gpu).evictions, 0);
  EXPECT_EQ(sim.allocated_bytes(0), 4 * block);
}

TEST_F(InPlace, ShrinkingWaitsForAndWritesBackOnlyTheTail) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = dirty(gpu, 4);
  hold(gpu, {read(data[0])});
  Outcome& in_tail = hold(gpu, {read(data[3])});
  const Outcome& shrunk = resize(gpu, 3);
  EXPECT_FALSE(shrunk.ended());
  release(in_tail);
  EXPECT_TRUE(shrunk.ok());
  EXPECT_EQ(counters(gpu).stored_bytes, block);
  EXPECT_EQ(usage(gpu).owned_bytes, 2 * block);
  EXPECT_EQ(sim.allocated_bytes(0), 3 * block);
  for (int index = 0; index < 4; ++index) EXPECT_EQ(value_at(gpu, data[index]), index + 1);
}

TEST_F(InPlace, ACopyThatCrossesTheNewEndGoes) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = temporaries(gpu, 2, 2);
  EXPECT_TRUE(resize(gpu, 3).ok());
  EXPECT_EQ(usage(gpu).free_bytes, block);
  EXPECT_EQ(value_at(gpu, data[1]), 2);
}

TEST_F(InPlace, AFailedGrowthKeepsThePoolAndItsCopies) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = dirty(gpu, 4);
  sim.set_memory(0, 6 * block);
  EXPECT_THAT(resize(gpu, 8).message(), HasSubstr("its capacity is now 1024 bytes"));
  EXPECT_EQ(usage(gpu).owned_bytes, 4 * block);
  EXPECT_EQ(sim.allocated_bytes(0), 4 * block);
}

TEST_F(InPlace, ALimitThatIsLiftedTakesWhatThereIs) {
  const Place gpu = add_device(16);
  const std::vector<Data> data = dirty(gpu, 2);
  ASSERT_TRUE(context->limit_pool_blocking(gpu, 2 * block));
  sim.set_memory(0, 10 * block);
  EXPECT_EQ(context->limit_pool_blocking(gpu, SIZE_MAX).code(), Code::out_of_device_memory);
  EXPECT_EQ(sim.allocated_bytes(0), 9 * block);
  EXPECT_EQ(usage(gpu).owned_bytes, 2 * block);
}

TEST_F(InPlace, AWaiterBacksOffOnlyIfTheTailIsHeld) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = dirty(gpu, 4);
  const auto ask_while_shrinking = [&](const Data& held, std::size_t blocks) -> Outcome& {
    const Grant* named = &hold(gpu, {read(held)}).grant;
    sim.hold(0, Work::download);
    resize(gpu, blocks);
    Outcome& more = hold(gpu, {read(data[1])}, {.holding = {&named, 1}});
    resume(0, Work::download);
    return more;
  };
  EXPECT_TRUE(ask_while_shrinking(data[0], 3).ok());
  EXPECT_EQ(ask_while_shrinking(data[2], 2).code(), Code::back_off);
}

TEST_F(InPlace, TenantsSharesFollowThePool) {
  restart({.tenants = {{.name = "low", .quota = 0.5}, {.name = "high", .quota = 0.5, .priority = 1}}});
  const Place gpu = add_device(4);
  const std::vector<Data> data = {wrap("a", 1), wrap("b", 2)};
  for (const Data& each : data) run(gpu, {read(each).next_use(9)}, 0, 0, {.tenant = 1});
  ASSERT_TRUE(resize(gpu, 8).ok());
  EXPECT_TRUE(is_on(gpu, data[0]) && is_on(gpu, data[1]));
  EXPECT_THAT(run(gpu, {read(wrap("whole quota", 3, 4))}).saw, ElementsAre(3));
}

class CallersAllocator : public Rig {
 protected:
  ~CallersAllocator() override { EXPECT_EQ(live_bytes, 0); }

  DeviceOptions options() {
    const auto allocate = [this](std::size_t size_bytes) -> void* {
      if (size_bytes > most_bytes) throw std::runtime_error("over its quota");
      live_bytes += size_bytes;
      return static_cast<char*>(std::aligned_alloc(block, size_bytes + block)) + skew_bytes;
    };
    const auto deallocate = [this](void* memory, std::size_t size_bytes) {
      live_bytes -= size_bytes;
      std::free(static_cast<char*>(memory) - skew_bytes);
    };
    return {.allocator = {allocate, deallocate}};
  }

  std::size_t live_bytes = 0;
  std::size_t most_bytes = 4 * block;
  std::size_t skew_bytes = 0;
};

TEST_F(CallersAllocator, SuppliesThePoolAndGetsItBack) {
  const Place gpu = add_device(2, {}, options());
  const std::vector<Data> data = dirty(gpu, 3);
  EXPECT_EQ(live_bytes, 2 * block);
  EXPECT_EQ(sim.allocated_bytes(0), 0);
  EXPECT_TRUE(resize(gpu, 4).ok());
  EXPECT_THAT(resize(gpu, 5).message(), HasSubstr("over its quota"));
  EXPECT_EQ(live_bytes, 4 * block);
  EXPECT_EQ(value_at(gpu, data[2]), 3);
  ASSERT_TRUE(context->release_memory_blocking(gpu));
  EXPECT_EQ(live_bytes, 0);
  EXPECT_EQ(value_at(gpu, data[0]), 1);
}

TEST_F(CallersAllocator, ThatIsUnfitIsRefusedByName) {
  const auto refusal = [&](const DeviceOptions& given) {
    return thrown_by([&] { add_device(1, {}, given); }).message();
  };
  DeviceOptions given = options();
  skew_bytes = 16;
  EXPECT_THAT(refusal(given), HasSubstr("not aligned"));
  given.allocator.allocate = [](std::size_t /*size_bytes*/) { return nullptr; };
  EXPECT_THAT(refusal(given), HasSubstr("gave null"));
  given.allocator.deallocate = {};
  EXPECT_THAT(refusal(given), HasSubstr("needs both"));
}

}  // namespace
}  // namespace sluice::test
