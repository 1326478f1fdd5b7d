#include "share/arbitration.hpp"

namespace sluice::test {
namespace {

TEST_F(Arbitration, OnlyAnIdleConsumerOfALowerPriorityIsEverAVictim) {
  start({{"equal", {2, 5}},
         {"higher", {2, 6}},
         {"busy", {.held = 2, .busy = true}},
         {"exempt", {.held = 2, .exempt = true}},
         {"job", {2}},
         {"holder", {2}},
         {"empty", {0}},
         {"idle", {3, 4}}});
  ASSERT_TRUE(ask(1, 0, 0s, "holder").lease);
  const Decision refused = ask(4, 5, soon);
  EXPECT_THAT(refused.lease.status().message(),
              AllOf(HasSubstr("'equal' holds 2 MiB, and has an equal priority"),
                    HasSubstr("'holder' holds 2 MiB, and is busy")));
  EXPECT_THAT(calls_so_far(), IsEmpty()) << "the one that may be asked is not enough";
  EXPECT_TRUE(ask(3, 5).lease);
  EXPECT_THAT(calls_so_far(), ElementsAre("-idle"));
}

TEST_F(Arbitration, VictimsGoByPriorityThenByAgeAndNoMoreThanAreNeeded) {
  start({{"a", {4, 2, 9s}}, {"b", {4, 1, 1s}}, {"c", {4, 1, 5s}}, {"d", {4, 0, 0s}}});
  EXPECT_THAT(ask(12, 3).lease->displaced, ElementsAre("d", "c", "b"));
  start({{"small", {1, 0}}, {"medium", {3, 1}}, {"large", {10, 2}}});
  EXPECT_THAT(ask(13, 3).lease->displaced, ElementsAre("small", "large"));
  start({{"small", {1, 0}}, {"large", {10, 2}}});
  EXPECT_THAT(ask(15, 3).lease->displaced, ElementsAre("large"));
}

TEST_F(Arbitration, HoldingsAreProbedAgainAndAFailedProbeKeepsTheLastBelief) {
  start({{"was empty", {0, 1}}, {"was full", {6, 0}}, {"silent", {6, 2}}});
  meanwhile([&] {
    std::swap(fakes["was empty"].held, fakes["was full"].held);
    fakes["silent"].answers = false;
  });
  EXPECT_THAT(ask(16, 3).lease->displaced, ElementsAre("was empty", "silent"));
  EXPECT_EQ(arbiter->overview()->consumers.at(0).failure, "no answer");
}

TEST_F(Arbitration, OneThatBecomesBusyAfterThePlanIsSpared) {
  start({{"first", {.held = 8, .keeps = 8}}, {"second", {8, 1}}}, {.settle = 200s, .poll = 1ms});
  auto decision = ask_later({"job", 16 * MiB, 2, false, 200s}, 1);
  first_calls(1);
  meanwhile([&] {
    fakes["second"].busy = true;
    fakes["first"].held = 0;
  });
  await_looks();
  EXPECT_THAT(calls_so_far(), ElementsAre("-first"));
  meanwhile([&] { fakes["second"].busy = false; });
  EXPECT_TRUE(decision.get().lease);
}

TEST_F(Arbitration, AVictimsWordIsNotEnoughAndTheNextIsTried) {
  strangers = 1;
  start({{"liar", {.held = 8, .keeps = 7}},
         {"refuser", {.held = 1, .priority = 1, .obeys = false}},
         {"honest", {4, 2}}});
  const Decision refused = ask(11, 3, 2s);
  EXPECT_EQ(refused.lease.status().code(), Code::out_of_device_memory);
  EXPECT_THAT(
      refused.lease.status().message(),
      AllOf(HasSubstr("'liar' promised 8 MiB, and 1 MiB were seen"),
            HasSubstr("'refuser' would not let go: it said no"),
            HasSubstr("'honest' promised 4 MiB, and 4 MiB were seen"), HasSubstr("1 MiB are untracked")));
  EXPECT_THAT(calls_so_far(), ElementsAre("-liar", "-refuser", "-honest"));
}

TEST_F(Arbitration, WithNoTimeToWaitOrMoreThanTheCardHasNobodyIsDisturbed) {
  start({{"idle", {8}}});
  EXPECT_EQ(ask(11, 1, 0s).lease.status().code(), Code::out_of_device_memory);
  EXPECT_EQ(ask(17, 1).lease.status().code(), Code::too_large);
  EXPECT_EQ(ask(0, 1).lease.status().code(), Code::invalid_argument);
  EXPECT_THAT(calls_so_far(), IsEmpty());
}

TEST_F(Arbitration, RivalsNeverCountTheSameBytesAndReportedUseIsNotCountedTwice) {
  start({});
  std::vector<std::future<Decision>> rivals;
  for (int count = 0; count < 12; ++count) {
    rivals.push_back(std::async(std::launch::async, [&] { return ask(3, 0, 300ms); }));
  }
  for (const auto& rival : rivals) rival.wait();
  const std::vector<share::Lease> leases = arbiter->overview()->leases;
  ASSERT_EQ(leases.size(), 5);
  meanwhile([&] { strangers = 3; });
  EXPECT_FALSE(ask(1, 0, 0s).lease);
  EXPECT_TRUE(arbiter->renew(leases[0].id, 1h, 3 * MiB));
  EXPECT_EQ(arbiter->overview()->untracked_bytes, 0);
  EXPECT_TRUE(ask(1, 0, 0s).lease);
}

TEST_F(Arbitration, WaitersAreServedByPriorityAndALowerOneTakesOnlyWhatIsLeftOver) {
  start({});
  const std::string first = ask(14, 9).lease->id;
  auto low = ask_later({"low", 10 * MiB, 1, false, 200s}, 1);
  auto high = ask_later({"high", 10 * MiB, 2, false, 200s}, 2);
  EXPECT_THAT(ask(2, 0, 0s).lease.status().message(), HasSubstr("requests ahead of it: 2"));
  EXPECT_TRUE(arbiter->release(first));
  const std::string second = high.get().lease->id;
  EXPECT_EQ(arbiter->overview()->waiting, 1);
  EXPECT_TRUE(arbiter->release(second));
  EXPECT_TRUE(low.get().lease);
  EXPECT_EQ(arbiter->release(second).code(), Code::unavailable);

  auto cancelled = ask_later({"late", 10 * MiB, 1, false, 200s}, 1);
  arbiter->close();
  EXPECT_EQ(cancelled.get().lease.status().code(), Code::cancelled);
}

TEST_F(Arbitration, ALeaseExpiresUnlessItIsRenewed) {
  start({{"model", {.held = 8, .restores = true}}});
  const std::string id = ask(12, 1).lease->id;
  ASSERT_TRUE(arbiter->renew(id, 2s));
  ASSERT_TRUE(arbiter->renew(id, 1h));
  ASSERT_TRUE(arbiter->lease({.bytes = MiB, .term = 2s}).lease);
  ASSERT_TRUE(ask(4, 0).lease) << "it fits once a lease has expired";
  EXPECT_FALSE(ask(8, 9, soon).lease) << "a lease is never revoked";
  ASSERT_TRUE(arbiter->renew(id, 10ms));
  EXPECT_THAT(first_calls(2), ElementsAre("-model", "+model"));
  EXPECT_EQ(arbiter->renew(id, 1h).status().code(), Code::unavailable);
}

TEST_F(Arbitration, AnExclusiveLeaseClearsTheCardOrDisturbsNobody) {
  start({{"a", {2, 0}}, {"b", {2, 5}}, {"display", {.held = 1, .exempt = true}}});
  EXPECT_FALSE(arbiter->lease({.priority = 5, .exclusive = true, .wait = soon}).lease);
  const std::string shared = ask(1, 0).lease->id;
  EXPECT_FALSE(arbiter->lease({.priority = 6, .exclusive = true, .wait = soon}).lease);
  EXPECT_THAT(calls_so_far(), IsEmpty());
  EXPECT_TRUE(arbiter->release(shared));
  EXPECT_THAT(arbiter->lease({.priority = 6, .exclusive = true, .wait = 200s}).lease->displaced,
              ElementsAre("a", "b"));
  EXPECT_THAT(ask(1, 9, 0s).lease.status().message(), HasSubstr("has an exclusive lease"));
}

TEST_F(Arbitration, ReleaseRestoresThoseThatAskedOnceTheHolderHasLetGo) {
  start({{"eager", {.held = 8, .restores = true}}, {"lazy", {8}}});
  const std::string id = ask(16, 1).lease->id;
  meanwhile([&] { strangers = 16; });
  EXPECT_TRUE(arbiter->release(id));
  await_looks();
  EXPECT_EQ(calls_so_far().size(), 2);
  meanwhile([&] {
    strangers = 0;
    fakes["eager"].obeys = false;
  });
  first_calls(3);
  meanwhile([&] { fakes["eager"].obeys = true; });
  EXPECT_THAT(first_calls(4), testing::Not(testing::Contains("+lazy")))
      << "a restore that fails is tried again";
}

TEST_F(Arbitration, ADivisibleConsumerGivesOnlyWhatIsShortAndTakesBackWhatThereIs) {
  start({{"pool", {.held = 14, .restores = true, .divisible = true}}});
  const Decision decision = ask(10, 1);
  EXPECT_EQ(decision.victims.at(0).promised_bytes, 8 * MiB);
  meanwhile([&] { strangers = 5; });
  EXPECT_TRUE(arbiter->release(decision.lease->id));
  first_calls(2);
  meanwhile([&] {
    EXPECT_EQ(fakes["pool"].held, 11);
    strangers = 0;
  });
  first_calls(3);
  meanwhile([&] { EXPECT_EQ(fakes["pool"].held, 14); });
}

TEST_F(Arbitration, APoolThatIsBeingReplacedIsNotFree) {
  std::atomic<std::size_t> pool = 14;
  std::optional<Code> in_the_gap;
  const auto replace_pool = [&](std::size_t bytes, auto /*patience*/) {
    const std::size_t smaller = pool.exchange(0) - bytes / MiB;
    in_the_gap = ask(8, 0, 0s).lease.status().code();
    pool = smaller;
    return Status();
  };
  arbiter.emplace(
      [&] {
        return share::Card{
            .source = share::Source::nvml, .total_bytes = 16 * MiB, .free_bytes = (16 - pool) * MiB};
      },
      std::vector<share::Consumer>{{.name = "pool",
                                    .probe = [&](auto) { return share::Holding{pool * MiB, false, true}; },
                                    .let_go = replace_pool}});
  EXPECT_TRUE(ask(6, 1).lease);
  EXPECT_EQ(in_the_gap, Code::out_of_device_memory);
}

TEST_F(Arbitration, TheRoomOfOneThatIsStillLoadingIsKept) {
  start({{"service", {.held = 8, .restores = true, .loads_late = true}}}, {.settle = 200s, .poll = 1ms});
  EXPECT_TRUE(arbiter->release(ask(11, 1).lease->id));
  first_calls(2);
  EXPECT_FALSE(ask(11, 0, soon).lease);
  meanwhile([&] { fakes["service"].held = 8; });
  EXPECT_TRUE(ask(8, 0).lease);
}

TEST_F(Arbitration, OneWhoseMemoryCameTooLateIsStillRestoredAndOneThatReloadedItselfIsNot) {
  std::promise<void> settled;
  const auto save = [&](const share::Records& records) {
    if (records.debts.empty() && calls_so_far().size() == 4) settled.set_value();
    return Status();
  };
  start({{"model", {.held = 8, .restores = true, .keeps = 8}}}, {.settle = 200s, .poll = 1ms, .save = save});
  while (calls_so_far().empty()) EXPECT_FALSE(ask(11, 1, soon).lease);
  await_looks();
  meanwhile([&] {
    fakes["model"].frees_after_answering = 8;  // So a probe's answer is out of date when the card is read.
    fakes["model"].keeps = 0;
  });
  EXPECT_THAT(first_calls(2), ElementsAre("-model", "+model"));

  const std::string id = ask(9, 1).lease->id;
  meanwhile([&] {
    fakes["model"].held = 8;
    calls.emplace_back("by itself");
  });
  EXPECT_TRUE(arbiter->release(id));
  settled.get_future().wait();
  arbiter.reset();
  EXPECT_EQ(calls.back(), "by itself");
}

TEST_F(Arbitration, AConsumerThatHasDiedDoesNotBlockAnExclusiveLease) {
  strangers = 1;
  start({{"crashed", {8}}});
  meanwhile([&] { fakes["crashed"] = {.answers = false, .obeys = false}; });
  EXPECT_TRUE(arbiter->lease({.priority = 1, .exclusive = true, .wait = 0s}).lease);
}

TEST_F(Arbitration, OneThatRanOutOfTimeIsAskedAgainIfNobodyElseWillDo) {
  start({{"slow", {.held = 8, .timeouts = 2}}, {"other", {4, 1}}});
  EXPECT_THAT(ask(8, 2).lease->displaced, ElementsAre("slow", "other"));
  EXPECT_TRUE(ask(8, 2).lease);
  EXPECT_THAT(calls_so_far(), ElementsAre("-slow", "-other", "-slow", "-slow"));
}

TEST_F(Arbitration, NothingIsPromisedThatCouldNotBeSaved) {
  const auto disk_is_full = [](const share::Records&) {
    return Error(Code::unavailable, "the disk is full");
  };
  start({}, {.save = disk_is_full});
  EXPECT_THAT(ask(1, 0).lease.status().message(), HasSubstr("could not be saved: the disk is full"));
  EXPECT_THAT(arbiter->overview()->leases, IsEmpty());
}

TEST_F(Arbitration, BadConsumersAndAnUnreadableCardAreNamed) {
  const auto no_figures = [] { return share::Card{}; };
  const share::Consumer good = consumer_for("a", {});
  EXPECT_THAT(thrown_by([&] { share::Arbiter(no_figures, {good, good}); }).message(),
              HasSubstr("'a' needs a name of its own"));
  EXPECT_THAT(thrown_by([&] { share::Arbiter(no_figures, {{"b"}}); }).message(), HasSubstr("has no probe"));
  EXPECT_EQ(share::Arbiter(no_figures, {}).lease({.bytes = 1}).lease.status().code(), Code::device_lost);
}

}  // namespace
}  // namespace sluice::test
