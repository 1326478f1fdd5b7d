#include <future>

#include "broker/site.hpp"

namespace sluice::test {
namespace {

using BrokerLeases = Site;

TEST_F(BrokerLeases, AnUrgentJobTakesAnIdleModelsMemoryAndAgainAfterItReloadsUnseen) {
  add_ollama();
  start();
  const Reply first = lease(11000, 2);
  ASSERT_EQ(first.status, 200) << first.body;
  EXPECT_EQ(first.body.at("victims").at(0).at("seen_bytes"), 8192 * MiB);
  EXPECT_EQ(held("llama:8b"), 0);
  release(first);
  EXPECT_EQ(send("GET", "/v1/status").body.at("consumers").at(0).at("bytes"), 0);

  hold("llama:8b", 8192);
  hold("embed:v2", 500);
  EXPECT_EQ(lease(11000, 2).status, 200);
  EXPECT_EQ(held("llama:8b") + held("embed:v2"), 0);
  EXPECT_EQ(unloads, 3);
}

TEST_F(BrokerLeases, AModelThatAskedForItIsReloadedOnRelease) {
  add_ollama("restore = true");
  start();
  const Reply granted = lease(11000, 2);
  EXPECT_EQ(held("llama:8b"), 0);
  release(granted);
  await_holding("llama:8b", 8192);
}

TEST_F(BrokerLeases, AnEqualPriorityIsRefusedWithTheFigures) {
  add_ollama();
  hold("strangers", 300);
  start();
  const Reply refused = lease(11000, 1, 0.3);
  ASSERT_EQ(refused.status, 503);
  EXPECT_THAT(refused.body.at("message"), HasSubstr("'chat' holds 8192 MiB, and has an equal priority"));
  EXPECT_EQ(refused.body.at("needed_bytes"), 11000 * MiB);
  EXPECT_EQ(refused.body.at("free_bytes"), 7892 * MiB);
  EXPECT_EQ(refused.body.at("untracked_bytes"), 300 * MiB);
  EXPECT_EQ(unloads, 0);
}

TEST_F(BrokerLeases, MemoryThatFreesLateIsWaitedFor) {
  add_service("slow", 8192, 0, [this] { unloads.notify_all(); });
  add_service("next", 4000, 1, [] {});
  start("settle_seconds = 100");
  std::future<Reply> reply = std::async(std::launch::async, [this] { return lease(11000, 2); });
  unloads.wait(0);
  folder.await_readings(10);  // The broker has looked at the card again and again, and nothing was free.
  EXPECT_EQ(reply.wait_for(std::chrono::seconds(0)), std::future_status::timeout);
  hold("slow", 0);
  EXPECT_EQ(reply.get().status, 200);
  EXPECT_EQ(unloads, 1);
}

TEST_F(BrokerLeases, AConsumerThatSaysYesAndFreesNothingGetsNobodyALease) {
  add_service("liar", 8192, 0, [] {});
  start("settle_seconds = 1");
  const Reply refused = lease(11000, 1, 2);
  ASSERT_EQ(refused.status, 503);
  EXPECT_EQ(
      refused.body.at("victims"),
      Json::parse(R"([{"name": "liar", "promised_bytes": 8589934592, "seen_bytes": 0, "failure": ""}])"));
  EXPECT_EQ(refused.body.at("untracked_bytes"), 0);
}

TEST_F(BrokerLeases, AfterAVictimThatFreesLittleTheNextIsTriedAndThenItIsRefused) {
  add_service("liar", 9216, -1, [this] { hold("liar", 8192); });
  add_service("next", 5120, 0, [this] { hold("next", 0); });
  start("settle_seconds = 1");
  const Reply refused = lease(11264, 1, 4);
  ASSERT_EQ(refused.status, 503);
  EXPECT_THAT(refused.body.at("message"), AllOf(HasSubstr("'liar' promised 9216 MiB, and 1024 MiB were seen"),
                                                HasSubstr("'next' promised 5120 MiB")));
}

TEST_F(BrokerLeases, AVictimThatDiedEarlierIsNotWaitedFor) {
  add_service("crashed", 8192, 0, [] {});
  hold("strangers", 4096);
  start();
  stop_consumers();
  hold("crashed", 0);
  const Reply granted = lease(10240, 1, 0);
  EXPECT_EQ(granted.status, 200);
  EXPECT_THAT(granted.body.at("victims"), IsEmpty());
  EXPECT_THAT(send("GET", "/v1/status").body.at("consumers").at(0).at("failure"),
              HasSubstr("gave no answer"));
}

TEST_F(BrokerLeases, OfTwoAtOnceThatDoNotBothFitTheSecondWaitsForTheFirst) {
  add_ollama();
  start();
  std::array rivals = {std::async(std::launch::async, [&] { return lease(11000, 2); }),
                       std::async(std::launch::async, [&] { return lease(11000, 2); })};
  Json status;
  while (status["leases"].empty() || status["waiting"] != 1) status = send("GET", "/v1/status").body;
  ASSERT_EQ(status.at("leases").size(), 1);
  EXPECT_EQ(status.at("set_aside_bytes"), 11000 * MiB);
  release({200, status.at("leases").at(0)});
  for (auto& rival : rivals) EXPECT_EQ(rival.get().status, 200);
  EXPECT_EQ(lease(5384, 0, 0).status, 200);
  EXPECT_EQ(lease(1, 9, 0).status, 503);
}

TEST_F(BrokerLeases, ARestartKeepsLiveLeasesAndStillRestoresAStoppedService) {
  // The script is the service: it moves its own memory in the files that stand for the card.
  const auto copy_state = [&](const std::string& name, std::size_t mib) {
    hold("service", mib);
    for (const char* file : {"held", "nvml.json"}) {
      std::filesystem::copy(folder / file, folder / (name + file));
    }
  };
  copy_state("stopped.", 0);
  copy_state("started.", 8192);
  folder.write("script",
               R"(cd "${0%/*}"; for f in held nvml.json; do cp $1.$f new; mv new $f; done; echo "$1 $2")");
  tables = fmt::format(
      "[[consumer]]\nname = 'service'\nkind = 'command'\nsize = '8 GiB'\nprobe = ['grep', '-q', '8192', "
      "'{0}']\n"
      "stop = ['sh', '{1}', 'stopped', '$HOME;']\nstart = ['sh', '{1}', 'started']\n",
      folder / "held", folder / "script");
  start();
  const Reply granted = lease(11000, 1);
  ASSERT_EQ(granted.status, 200) << granted.body;
  EXPECT_EQ(await_log("stopped"), "stopped $HOME;");
  broker->end(SIGKILL);

  start();
  EXPECT_EQ(lease(6000, 9, 0).status, 503);
  const Reply renewed = send("POST", path_of(granted) + "/renew", R"({"term_seconds": 1000})");
  EXPECT_GT(renewed.body.at("expires_at"), granted.body.at("expires_at"));
  EXPECT_EQ(send("POST", path_of(granted) + "/renew", R"({"term_seconds": 0.01})").status, 200);
  EXPECT_EQ(await_log("started"), "started ");
  EXPECT_EQ(send("DELETE", path_of(granted)).status, 404);
}

}  // namespace
}  // namespace sluice::test
