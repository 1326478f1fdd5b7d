// What must not stand between an urgent request and its lease.
#include "share/arbitration.hpp"

namespace sluice::test {
namespace {

using Urgency = Arbitration;

TEST_F(Urgency, AWithdrawnRequestEndsAndNobodyIsAskedForIt) {
  start({{"model", {.held = 8, .busy = true}}}, {.poll = 1h});
  std::stop_source client;
  auto gone =
      ask_later({.bytes = 11 * MiB, .priority = 1, .wait = 200s, .withdrawal = client.get_token()}, 1);
  client.request_stop();
  EXPECT_EQ(gone.get().lease.status().code(), Code::cancelled);
  meanwhile([&] { fakes["model"].busy = false; });
  EXPECT_FALSE(arbiter->lease({.bytes = 11 * MiB, .priority = 1, .withdrawal = client.get_token()}).lease);
  EXPECT_THAT(calls_so_far(), IsEmpty());
}

TEST_F(Urgency, AVictimThatIsSlowToAnswerOneRequestDoesNotHoldUpAnother) {
  start({{"slow", {.held = 8, .hangs_in_let_go = true}}, {"quick", {8, 1}}});
  std::stop_source client;
  auto first =
      ask_later({.bytes = 8 * MiB, .priority = 1, .wait = 200s, .withdrawal = client.get_token()}, 1);
  first_calls(1);
  const Decision urgent = ask(4, 2);
  EXPECT_THAT(urgent.lease->displaced, ElementsAre("quick"));
  client.request_stop();
  EXPECT_TRUE(ask(4, 0, 0s).lease)
      << "one that is withdrawn is ahead of nobody, even in the middle of a call";
  meanwhile([&] { fakes["slow"].hangs_in_let_go = false; });
  EXPECT_FALSE(first.get().lease);
}

TEST_F(Urgency, OneThatRanOutOfTimeForOneRequestIsTheLastChoiceOfTheNext) {
  start({{"slow", {.held = 8, .timeouts = 9}}, {"quick", {8, 1}}}, {.settle = 1h, .poll = 1ms});
  auto first = ask_later({"first", 8 * MiB, 1, false, 200s}, 1);
  await_event(share::Event::Kind::not_yielded);
  EXPECT_THAT(ask(4, 2).lease->displaced, ElementsAre("quick"));
  arbiter->close();
  EXPECT_FALSE(first.get().lease);
}

TEST_F(Urgency, WhatAHolderHasCountsTowardItsRequestOnce) {
  start({{"model", {10}}});
  const LeaseRequest again{.holder = "model", .bytes = 11 * MiB, .wait = 0s, .counts_held = true};
  EXPECT_THAT(ask(11, 0, 0s, "model").lease.status().message(), HasSubstr("counts_held would count that"));
  const Decision granted = arbiter->lease(again);
  EXPECT_EQ(granted.lease->used_bytes, 10 * MiB);
  EXPECT_EQ(arbiter->overview()->set_aside_bytes, MiB);
  EXPECT_FALSE(arbiter->lease(again).lease) << "its first lease covers that memory";

  meanwhile([&] { fakes["model"].held = 0; });
  EXPECT_FALSE(ask(6, 0, 0s).lease) << "what it freed is still leased";
  EXPECT_TRUE(ask(5, 0, 0s).lease);
}

TEST_F(Urgency, CountedMemoryStaysLeasedIfItIsFreedDuringAProbeOrItsHolderLeaves) {
  start({{"model", {10}}});
  EXPECT_TRUE(arbiter->lease({.holder = "model", .bytes = 11 * MiB, .counts_held = true}).lease);
  meanwhile([&] { fakes["model"].frees_after_answering = 10; });
  EXPECT_FALSE(ask(14, 0, 0s).lease);
  arbiter->set_consumers({});
  EXPECT_FALSE(ask(14, 0, 0s).lease);
}

TEST_F(Urgency, CountingWhatIsHeldSparesVictimsAndTakesNobodysWord) {
  start({{"model", {8}}, {"a", {4}}, {"b", {4, 1}}});
  LeaseRequest request{
      .holder = "stranger", .bytes = 12 * MiB, .priority = 2, .wait = 0s, .counts_held = true};
  EXPECT_THAT(arbiter->lease(request).lease.status().message(), HasSubstr("'stranger' is no consumer"));
  request.holder = "model";
  request.bytes = 8 * MiB;
  meanwhile([&] { fakes["model"].answers = false; });
  EXPECT_FALSE(arbiter->lease(request).lease);
  meanwhile([&] { fakes["model"].answers = true; });
  request.bytes = 12 * MiB;
  request.wait = 200s;
  EXPECT_THAT(arbiter->lease(request).lease->displaced, ElementsAre("a"));
}

TEST_F(Urgency, RoomThatIsKeptForALoadGoesToAMoreUrgentRequest) {
  start({{"service", {.held = 8, .restores = true, .loads_late = true}}}, {.settle = 200s, .poll = 1ms});
  EXPECT_TRUE(arbiter->release(ask(11, 1).lease->id));
  await_event(share::Event::Kind::restored);
  EXPECT_THAT(ask(11, 0, 0s).lease.status().message(),
              HasSubstr("is loading 8 MiB, and has an equal priority"));
  const Decision urgent = ask(11, 1);
  EXPECT_EQ(urgent.victims.at(0).promised_bytes, 0);
  EXPECT_THAT(calls_so_far(), ElementsAre("-service", "+service", "-service"))
      << "the load is called off first";

  meanwhile([&] { fakes["service"].held = 8; });
  EXPECT_EQ(first_calls(4).back(), "-service") << "it loaded all the same";
  EXPECT_TRUE(arbiter->release(urgent.lease->id));
  EXPECT_EQ(first_calls(5).back(), "+service");
}

TEST_F(Urgency, AnotherAllocationIsNotTakenForALoad) {
  start({{"service", {.restores = true, .loads_late = true}}},
        {.settle = 200s, .poll = 1ms, .records = {.debts = {{"service", 6 * MiB}}}});
  await_event(share::Event::Kind::restored);
  meanwhile([&] { strangers = 6; });
  EXPECT_EQ(arbiter->overview()->set_aside_bytes, 6 * MiB);
  arbiter->set_consumers({});
  EXPECT_TRUE(ask(10, 0, 0s).lease) << "no room is kept for one that has left";
}

TEST_F(Urgency, NoRoomIsKeptForOneThatHasDied) {
  start({{"service", {.restores = true, .loads_late = true}}},
        {.settle = 1h, .poll = 1ms, .records = {.debts = {{"service", 6 * MiB}}}});
  await_event(share::Event::Kind::restored);
  meanwhile([&] { fakes["service"] = {.answers = false, .obeys = false, .refusal = Code::unavailable}; });
  EXPECT_TRUE(ask(16, 1).lease);
}

TEST_F(Urgency, APoolThatIsInterruptedWhileItIsReplacedKeepsItsWholeRoomUntilItIsAsked) {
  start({{"pool",
          {.held = 8,
           .restores = true,
           .divisible = true,
           .hangs_in_restore = true,
           .can_be_interrupted = true}}},
        {.settle = 200s, .poll = 1ms, .records = {.debts = {{"pool", 12 * MiB}}}});
  first_calls(1);
  meanwhile([&] {
    fakes["pool"].held = 0;
    fakes["pool"].hangs_in_let_go = true;
  });
  auto urgent = ask_later({"urgent", 11 * MiB, 1, false, 200s}, 1);
  EXPECT_EQ(first_calls(2).at(1), "-pool hangs");
  meanwhile([&] { fakes["pool"] = {.held = 12, .divisible = true}; });
  EXPECT_TRUE(urgent.get().lease);
  meanwhile([&] { EXPECT_LE(fakes["pool"].held, 5); });
}

TEST_F(Urgency, NoRoomIsKeptForOneThatHasLoadedAllThatItWill) {
  start({{"empty", {.restores = true, .loads_before_answering = true}}},
        {.settle = 200s, .poll = 1ms, .records = {.debts = {{"empty", 8 * MiB}}}});
  await_event(share::Event::Kind::restored);
  EXPECT_TRUE(ask(16, 0, 0s).lease);
}

TEST_F(Urgency, ARestoreThatHangsIsInterruptedForAMoreUrgentRequestAndForTheEnd) {
  start({{"service", {.held = 8, .restores = true, .hangs_in_restore = true, .can_be_interrupted = true}}});
  EXPECT_TRUE(arbiter->release(ask(11, 1).lease->id));
  first_calls(2);
  EXPECT_FALSE(ask(11, 0, soon).lease);
  const std::string id = ask(4, 0).lease->id;
  EXPECT_FALSE(ask(13, 1, soon).lease) << "the restore's room would not be enough";
  EXPECT_TRUE(arbiter->release(id));
  meanwhile([&] {
    EXPECT_EQ(std::ranges::count(events, share::Event::Kind::not_restored, &share::Event::kind), 0);
  });
  const Decision urgent = ask(11, 1);
  EXPECT_THAT(await_event(share::Event::Kind::not_restored).message, HasSubstr("interrupted"));
  std::size_t before = 0;
  meanwhile([&] {
    fakes["service"].is_interrupted = false;
    before = calls.size();
  });
  EXPECT_TRUE(arbiter->release(urgent.lease->id));
  EXPECT_EQ(first_calls(before + 1).back(), "+service hangs");
  arbiter.reset();
}

TEST_F(Urgency, ARestoreThatCannotBeInterruptedKeepsNoOtherVictimFromBeingAsked) {
  start({{"service", {.held = 8, .restores = true, .hangs_in_restore = true}}, {"other", {4, 1}}});
  EXPECT_TRUE(arbiter->release(ask(11, 1).lease->id));
  first_calls(2);
  EXPECT_THAT(ask(8, 2).lease->displaced, ElementsAre("other"));
  meanwhile([&] { fakes["service"].hangs_in_restore = false; });
}

TEST_F(Urgency, AFullQueueLosesItsLeastUrgentAndOnlyToOneThatMustWait) {
  start({}, {.most_waiting = 2});
  const std::string id = ask(12, 0).lease->id;
  auto early = ask_later({"early", 8 * MiB, 1, false, 200s}, 1);
  auto late = ask_later({"late", 8 * MiB, 1, false, 200s}, 2);
  EXPECT_EQ(ask(8, 1).lease.status().code(), Code::busy);
  EXPECT_TRUE(arbiter->release(ask(4, 2).lease->id));
  EXPECT_EQ(ask(8, 2, 0s).lease.status().code(), Code::out_of_device_memory);
  EXPECT_EQ(arbiter->overview()->waiting, 2);
  auto urgent = ask_later({"urgent", 8 * MiB, 2, false, 200s}, 2);
  EXPECT_EQ(late.get().lease.status().code(), Code::busy);
  EXPECT_TRUE(arbiter->release(id));
  EXPECT_TRUE(urgent.get().lease);
  EXPECT_TRUE(early.get().lease);
}

}  // namespace
}  // namespace sluice::test
