// Callers that hold grants while they wait for more.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class HoldAndWait : public Rig {
 protected:
  Outcome& take(Place device, std::size_t blocks, RequestOptions options = {}) {
    return hold(device, {read(wrap("data", 0, blocks))}, options);
  }
  Outcome& take_more(const Outcome& holder, Place device, std::size_t blocks, RequestOptions options = {}) {
    const Grant* named = &holder.grant;
    options.holding = {&named, 1};
    return take(device, blocks, options);
  }
};

TEST_F(HoldAndWait, TheLaterOfTwoBacksOffAndTheOtherRuns) {
  const Place device = add_device(8);
  const Outcome& first = take(device, 3, {.name = "first"});
  Outcome& second = take(device, 3, {.name = "second"});
  const Outcome& earlier = take_more(first, device, 3);
  EXPECT_FALSE(earlier.ended()) << "the second worker may yet release";
  const Outcome& later = take_more(second, device, 3, {.name = "later"});
  EXPECT_EQ(later.code(), Code::back_off);
  EXPECT_THAT(later.message(), AllOf(HasSubstr("'later' must release"), HasSubstr("'first'")));
  EXPECT_FALSE(earlier.ended());
  release(second);
  EXPECT_TRUE(earlier.ok());
}

TEST_F(HoldAndWait, TheLowerPriorityBacksOffThoughItCameFirst) {
  const Place device = add_device(8);
  Outcome& first = take(device, 3);
  const Outcome& second = take(device, 3);
  const Outcome& humble = take_more(first, device, 3);
  const Outcome& urgent = take_more(second, device, 3, {.priority = 1});
  EXPECT_EQ(humble.code(), Code::back_off);
  release(first);
  EXPECT_TRUE(urgent.ok());
}

TEST_F(HoldAndWait, OneThatItsOwnGrantBlocksBacksOff) {
  const Place device = add_device(8);
  EXPECT_EQ(take_more(take(device, 6), device, 3).code(), Code::back_off);
}

TEST_F(HoldAndWait, NobodyBacksOffWhileAnotherCallersReleaseWouldHelp) {
  const Place device = add_device(9);
  const Outcome& first = take(device, 3);
  const Outcome& second = take(device, 3);
  Outcome& bystander = take(device, 3);
  const Outcome& earlier = take_more(first, device, 3);
  const Outcome& later = take_more(second, device, 3);
  EXPECT_FALSE(earlier.ended() || later.ended());
  release(bystander);
  EXPECT_TRUE(earlier.ok());
  EXPECT_FALSE(later.ended());
}

TEST_F(HoldAndWait, AGrantThatIsHeldForGoodDoesNotHideADeadlock) {
  const Place device = add_device(8);
  const Outcome& first = take(device, 3);
  const Outcome& second = take(device, 3);
  take(device, 1);
  take_more(first, device, 3);
  EXPECT_EQ(take_more(second, device, 3).code(), Code::back_off);
}

TEST_F(HoldAndWait, ADeadlockOfGapsAndNotOfBytesIsFound) {
  const Place device = add_device(7);
  Outcome& left = take(device, 3);
  const Outcome& middle = take(device, 1);
  release(left);
  const Grant* named = &middle.grant;
  const Outcome& three_pairs =
      hold(device, {read(wrap("a", 0, 2)), read(wrap("b", 0, 2)), read(wrap("c", 0, 2))},
           {.holding = {&named, 1}});
  EXPECT_EQ(three_pairs.code(), Code::back_off);
  take(device, 1);
  EXPECT_EQ(take_more(middle, device, 4).code(), Code::back_off);
}

TEST_F(HoldAndWait, ACycleThroughTwoDevicesIsFoundOnEither) {
  const Place left = add_device(4);
  const Place right = add_device(4);
  Outcome& on_left = take(left, 3);
  const Outcome& on_right = take(right, 3);
  const Outcome& humble = take_more(on_left, right, 3);
  EXPECT_FALSE(humble.ended());
  const Outcome& urgent = take_more(on_right, left, 3, {.priority = 1});
  EXPECT_EQ(humble.code(), Code::back_off);
  release(on_left);
  EXPECT_TRUE(urgent.ok());
}

TEST_F(HoldAndWait, AWaiterWhoseGrantIsInNobodysWayIsSpared) {
  const Place device = add_device(4);
  const Place elsewhere = add_device(4);
  Outcome& culprit = take(device, 3);
  const Outcome& innocent = take_more(take(elsewhere, 1), device, 2, {.priority = -1});
  EXPECT_EQ(take_more(culprit, device, 2).code(), Code::back_off);
  release(culprit);
  EXPECT_TRUE(innocent.ok());
}

TEST_F(HoldAndWait, AWaiterThatWillRunHidesNoDeadlockOfOthers) {
  const Place device = add_device(8);
  const Place elsewhere = add_device(4);
  take(elsewhere, 3);
  const Outcome& patient = take_more(take(elsewhere, 1), elsewhere, 1);
  const Outcome& first = take(device, 3);
  const Outcome& second = take(device, 3);
  take_more(first, device, 3);
  EXPECT_EQ(take_more(second, device, 3).code(), Code::back_off);
  EXPECT_FALSE(patient.ended());
}

TEST_F(HoldAndWait, NobodyBacksOffForTheGrantOfAWaiterThatWillRun) {
  const Place device = add_device(4);
  const Place elsewhere = add_device(4);
  take(elsewhere, 3);
  const Outcome& patient = take_more(take(device, 3), elsewhere, 2);
  const Outcome& behind = take_more(take(elsewhere, 1), device, 2);
  EXPECT_FALSE(patient.ended() || behind.ended());
}

TEST_F(HoldAndWait, OneThatOnlyWaitsBehindADeadlockIsSpared) {
  const Place outer = add_device(4);
  const Place inner = add_device(8);
  const Outcome& first = take(inner, 3);
  const Outcome& second = take(inner, 3);
  const Outcome& behind = take_more(take(outer, 3), inner, 3, {.priority = -1});
  const Outcome& last = take_more(take(add_device(1), 1), outer, 2, {.priority = -2});
  take_more(first, inner, 3);
  EXPECT_EQ(take_more(second, inner, 3).code(), Code::back_off);
  EXPECT_FALSE(behind.ended() || last.ended());
}

TEST_F(HoldAndWait, OneThatBlocksItselfGoesBeforeTheLessUrgent) {
  const Place device = add_device(8);
  const Outcome& large = take(device, 7);
  const Outcome& humble = take_more(take(device, 1), device, 1, {.priority = -1});
  EXPECT_EQ(take_more(large, device, 2).code(), Code::back_off);
  EXPECT_FALSE(humble.ended());
}

TEST_F(HoldAndWait, ANamedGrantThatIsReleasedAfterAllTiesNothing) {
  const Place device = add_device(8);
  Outcome& first = take(device, 2);
  const Outcome& second = take(device, 2);
  Outcome& bystander = take(device, 4);
  const Outcome& earlier = take_more(first, device, 4);
  release(first);
  take(device, 2);
  const Outcome& later = take_more(second, device, 4);
  EXPECT_FALSE(earlier.ended() || later.ended());
  release(bystander);
  EXPECT_TRUE(earlier.ok());
}

TEST_F(HoldAndWait, GrantsThatFillATenantsQuotaAreADeadlockToo) {
  restart({.tenants = {{.quota = 0.5}, {.quota = 0.5}}});
  const Place device = add_device(16);
  const Outcome& first = take(device, 3);
  const Outcome& second = take(device, 3);
  take(device, 1, {.tenant = 1});
  take_more(first, device, 3);
  EXPECT_EQ(take_more(second, device, 3).code(), Code::back_off);
}

TEST_F(HoldAndWait, OneThatWaitsBehindAResizeThatWaitsForItsGrantBacksOff) {
  const Place device = add_device(8, without_mapping);
  Outcome& holder = take(device, 1);
  const Outcome& growth = resize(device, 16);
  EXPECT_EQ(take_more(holder, device, 1).code(), Code::back_off);
  release(holder);
  EXPECT_TRUE(growth.ok());
}

TEST_F(HoldAndWait, AGrantThatIsNotHeldOrIsAnotherContextsIsRefused) {
  const Place device = add_device(8);
  Outcome& holder = take(device, 1);
  release(holder);
  EXPECT_THAT(take_more(holder, device, 1).message(), HasSubstr("names a grant that is not held"));

  Context other;
  Outcome foreign;
  foreign.grant = other.acquire_blocking(host, {}).value();
  EXPECT_THAT(take_more(foreign, device, 1).message(), HasSubstr("names a grant of another context"));
}

}  // namespace
}  // namespace sluice::test
