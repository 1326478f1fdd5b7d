// What an arbiter does between requests.
#include "share/arbitration.hpp"

namespace sluice::test {
namespace {

using Upkeep = Arbitration;
using Happening = share::Event::Kind;

TEST_F(Upkeep, ARenewalKeepsTheLeasesOwnTermAndUseCannotPassItsSize) {
  start({});
  const std::string id = arbiter->lease({.bytes = 4 * MiB, .term = 10h}).lease->id;
  EXPECT_GT(arbiter->renew(id)->expires, std::chrono::system_clock::now() + 9h);
  EXPECT_EQ(arbiter->renew(id, 1h)->term, 1h);
  const share::Lease renewed = arbiter->renew(id, {}, 9 * MiB).value();
  EXPECT_EQ(renewed.term, 1h);
  EXPECT_EQ(renewed.used_bytes, 4 * MiB);
  meanwhile([&] { strangers = 9; });
  EXPECT_EQ(arbiter->overview()->untracked_bytes, 5 * MiB);
  EXPECT_TRUE(arbiter->renew(id, 1ms));
  EXPECT_THAT(await_event(Happening::expired).message, HasSubstr(id));
}

TEST_F(Upkeep, AReleaseThatCouldNotBeSavedIsReportedAndIsSavedLater) {
  std::atomic<bool> is_full = false;
  std::atomic<std::size_t> saved_leases = 0;
  const auto save = [&](const share::Records& records) -> Status {
    if (is_full) return Error(Code::disk_full, "the disk is full");
    saved_leases = records.leases.size();
    return {};
  };
  start({}, {.poll = 1ms, .save = save});
  const std::string id = ask(4, 0).lease->id;
  is_full = true;
  EXPECT_TRUE(arbiter->release(id));
  EXPECT_THAT(arbiter->saved().message(), HasSubstr("the disk is full"));
  EXPECT_THAT(await_event(Happening::unsaved).message, HasSubstr("the disk is full"));
  EXPECT_EQ(saved_leases, 1);
  is_full = false;
  await_event(Happening::saved);
  EXPECT_EQ(saved_leases, 0);
  EXPECT_TRUE(arbiter->saved());
  arbiter.reset();
}

TEST_F(Upkeep, OneThatLoadsDuringAnExclusiveLeaseIsUnloadedAgainIfTheRuleAllows) {
  start({{"again", {2}},
         {"busy", {.busy = true}},
         {"equal", {0, 5}},
         {"exempt", {.exempt = true}},
         {"job", {}},
         {"new", {}}});
  const Decision alone = arbiter->lease({.holder = "job", .priority = 5, .exclusive = true, .wait = 200s});
  meanwhile([&] {
    for (auto& [name, fake] : fakes) fake.held = 2;
  });
  first_calls(3);
  await_looks();
  EXPECT_THAT(calls_so_far(), testing::UnorderedElementsAre("-again", "-again", "-new"));
  meanwhile([&] {
    EXPECT_THAT(events.at(1).message, HasSubstr("has loaded into the room of 'job'"));
    fakes["busy"].busy = false;
  });
  EXPECT_EQ(first_calls(4).back(), "-busy");
  EXPECT_TRUE(arbiter->release(alone.lease->id));
}

TEST_F(Upkeep, OneThatLetsGoOnlyWhenItsWorkEndsIsStillRestored) {
  start({{"model", {.held = 8, .busy = true, .restores = true}}},
        {.poll = 1ms, .records = {.debts = {{"model", 8 * MiB}}}});
  await_looks();
  meanwhile([&] { fakes["model"] = {}; });
  EXPECT_THAT(first_calls(1), ElementsAre("+model"));
}

TEST_F(Upkeep, ADebtIsNotForgivenOnAnOldBelief) {
  start({{"model", {.held = 8, .restores = true}}}, {.settle = 1ms, .poll = 1ms});
  meanwhile([&] { fakes["model"] = {.held = 8, .answers = false, .timeouts = INT32_MAX}; });
  while (calls_so_far().empty()) EXPECT_FALSE(ask(11, 1, soon).lease);
  for (int twice = 0; twice < 2; ++twice) await_looks();
  meanwhile([&] { fakes["model"] = {}; });
  await_event(Happening::restored);
}

TEST_F(Upkeep, AForgivenDebtThatCouldNotBeSavedIsSavedLater) {
  std::atomic<bool> is_full = true;
  const auto save = [&](const share::Records&) {
    return is_full ? Error(Code::disk_full, "full") : Status();
  };
  start({{"model", {.held = 8, .restores = true}}},
        {.poll = 1ms, .records = {.debts = {{"model", 8 * MiB}}}, .save = save});
  await_event(Happening::unsaved);
  is_full = false;
  await_event(Happening::saved);
  arbiter.reset();
}

TEST_F(Upkeep, ConsumersCanBeReplacedWhileLeasesAndDebtsStay) {
  start({{"model", {.held = 8, .restores = true}}}, {.settle = 200s, .poll = 1ms});
  const std::string id = ask(11, 1).lease->id;
  const share::Consumer same = consumer_for("model", {.held = 8, .priority = 3, .restores = true});
  EXPECT_THAT(thrown_by([&] { arbiter->set_consumers({same, same}); }).message(),
              HasSubstr("a name of its own"));
  EXPECT_EQ(arbiter->overview()->consumers.at(0).priority, 0);
  arbiter->set_consumers({});
  EXPECT_THAT(arbiter->overview()->consumers, IsEmpty());
  EXPECT_TRUE(arbiter->release(id));
  arbiter->set_consumers({same});
  EXPECT_THAT(first_calls(2), ElementsAre("-model", "+model"));
}

TEST_F(Upkeep, TheDebtOfOneThatNeverComesBackIsForgotten) {
  std::promise<std::size_t> debts;
  const auto save = [&](const share::Records& records) {
    debts.set_value(records.debts.size());
    return Status();
  };
  start({}, {.settle = 200s, .records = {.debts = {{"gone", MiB}}}, .save = save});
  arbiter->set_settle(1ms);
  EXPECT_EQ(debts.get_future().get(), 0);
  arbiter.reset();
}

}  // namespace
}  // namespace sluice::test
