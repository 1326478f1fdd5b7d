#include <random>

#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Tenants : public Rig {
 protected:
  static constexpr std::size_t high = 0;
  static constexpr std::size_t low = 1;

  void divide(std::size_t blocks, std::vector<Tenant> tenants) {
    restart({.tenants = std::move(tenants)});
    gpu = add_device(blocks);
  }

  std::vector<Data> load(std::size_t tenant, int count, std::size_t blocks = 1) {
    std::vector<Data> data;
    for (int index = 0; index < count; ++index) {
      data.push_back(kept.emplace_back(wrap("d", index, blocks)));
      const Outcome& outcome = run(gpu, {read(data.back())}, 0, 0, {.tenant = tenant});
      EXPECT_THAT(outcome.saw, ElementsAre(index)) << outcome.message();
    }
    return data;
  }

  std::vector<std::size_t> blocks() {
    std::vector<std::size_t> each = usage(gpu).tenant_bytes;
    for (std::size_t& bytes : each) bytes /= block;
    return each;
  }

  Place gpu;
  std::vector<Data> kept;
};

TEST_F(Tenants, OneOverItsQuotaUsesFreeRoomAndThenEvictsItsOwn) {
  divide(8, {{"a", 0.5}, {"b", 0.5}});
  const std::vector<Data> oldest = load(0, 2);
  load(1, 20);
  EXPECT_THAT(blocks(), ElementsAre(2, 6));
  EXPECT_TRUE(is_on(gpu, oldest[0]) && is_on(gpu, oldest[1]));
  load(0, 20);
  EXPECT_THAT(blocks(), ElementsAre(4, 4)) << "what was borrowed is given back";
}

TEST_F(Tenants, OneOverItsQuotaWaitsForItsOwnWorkAndTakesNothingElse) {
  divide(4, {{"a", 0.5}, {"b", 0.5}});
  load(0, 2);
  sim.hold(0, Work::kernel);
  for (int task = 0; task < 10; ++task) {
    submit(gpu, {update(kept.emplace_back(wrap("b")))}, 1, block, {.tenant = 1});
  }
  settle();
  EXPECT_THAT(blocks(), ElementsAre(2, 2));
  resume(0, Work::kernel);
  EXPECT_TRUE(std::ranges::all_of(outcomes, &Outcome::ok));
  EXPECT_THAT(blocks(), ElementsAre(2, 2));
}

TEST_F(Tenants, AHigherPriorityKeepsItsReservedShareAndALowerOneDoesNot) {
  divide(8, {{"high", 1, 1, 0.25}, {"low", 0.75, 0, 0.5}});
  load(high, 8);
  load(low, 30);
  EXPECT_THAT(blocks(), ElementsAre(2, 6));
  load(low, 1, 6);
  EXPECT_THAT(blocks(), ElementsAre(2, 6));
  load(high, 1, 8);
  EXPECT_THAT(blocks(), ElementsAre(8, 0));
}

TEST_F(Tenants, ATaskLargerThanItsQuotaIsRefusedByName) {
  divide(3, {{"third", 1.0 / 3}});
  load(0, 1);
  const Outcome& refused = run(gpu, {read(wrap("large", 0, 2))});
  EXPECT_EQ(refused.code(), Code::too_large);
  EXPECT_THAT(refused.message(), HasSubstr("quota of tenant 'third'"));
  EXPECT_THAT(run(gpu, {}, 0, 0, {.tenant = 1}).message(), HasSubstr("tenant 1"));
}

TEST_F(Tenants, GrantsHoldAtMostTheQuotaAndCopiesInUseAreNeverTaken) {
  divide(4, {{"high", 1, 1, 0.5}, {"low", 0.5, 0}});
  Outcome& first = hold(gpu, {read(wrap("a"))}, {.tenant = low});
  const Data b = wrap("b");
  for (int again = 0; again < 3; ++again) EXPECT_TRUE(hold(gpu, {read(b)}, {.tenant = low}).ok());
  const Outcome& third = hold(gpu, {read(wrap("c"))}, {.tenant = low});
  EXPECT_FALSE(third.ended());
  EXPECT_THAT(context->stall_report()->what(), HasSubstr("grants of tenant 'low' fill its quota"));
  load(high, 5, 2);
  const Outcome& whole = run(gpu, {read(wrap("large", 0, 3))}, 0, 0, {.tenant = high});
  EXPECT_FALSE(whole.ended());
  EXPECT_EQ(blocks()[low], 2);
  context->cancel(whole.ticket);
  release(first);
  EXPECT_TRUE(third.ok());
}

// The high tenant stays within its share, in pieces that would split the pool if they lay anywhere.
TEST_F(Tenants, AWholeQuotaRunsHoweverTheOthersHaveFragmentedThePool) {
  divide(16, {{"high", 0.5, 1}, {"low", 0.5, 0}});
  std::mt19937 random(1);
  std::vector<Data> precious;
  for (int round = 0; round < 300; ++round) {
    const std::size_t size = 1 + random() % 3;
    if (random() % 3 == 0 && !precious.empty()) {
      const auto gone = precious.begin() + static_cast<std::ptrdiff_t>(random() % precious.size());
      ASSERT_TRUE(context->discard(*gone));
      precious.erase(gone);
    } else if (blocks()[high] + size <= 8) {
      precious.push_back(load(high, 1, size)[0]);
    }
    const std::size_t before = blocks()[high];
    load(low, 2, 1 + random() % 8);
    ASSERT_EQ(blocks()[high], before);
  }
}

TEST_F(Tenants, BorrowedCopiesThatMakeUpAShareAreTakenLast) {
  divide(8, {{"high", 1, 1, 0.25}, {"low", 0.75, 0, 0.0}});
  const std::vector<Data> data = load(high, 4);
  ASSERT_TRUE(context->discard(data[0]) && context->discard(data[1]));
  load(low, 30);
  EXPECT_THAT(blocks(), ElementsAre(2, 6));
}

TEST_F(Tenants, SharesThatCannotAllBeKeptAreRefused) {
  const auto refusal = [](std::vector<Tenant> tenants) {
    return thrown_by([&] { Context({.tenants = tenants}); }).message();
  };
  EXPECT_THAT(refusal({{"a", 0.6}, {"b", 0.6}}), HasSubstr("'b' brings the reserved shares to 1.2"));
  EXPECT_THAT(refusal({{"a", 0.6, 1}, {"b", 0.6, 0, 0.0}}), HasSubstr("higher priorities reserve 0.6"));
  EXPECT_THAT(refusal({{"a", 0.0}}), HasSubstr("quota above 0"));
  EXPECT_THAT(refusal({{"a", 0.5, 0, 0.6}}), HasSubstr("from 0 to its quota"));
  EXPECT_THAT(refusal(std::vector<Tenant>(65, {"a", 0.01})), HasSubstr("at most 64"));
  EXPECT_EQ(refusal(std::vector<Tenant>(10, {"a", 0.1})), "ok");
}

TEST_F(Tenants, APrefetchDoesNotWaitForItsTenantsGrants) {
  restart({.tenants = {{.name = "half", .quota = 0.5}}});
  gpu = add_device(2);
  hold(gpu, {read(wrap("held"))});
  EXPECT_EQ(prefetch(gpu, read(wrap("guess"))).code(), Code::skipped);
}

}  // namespace
}  // namespace sluice::test
