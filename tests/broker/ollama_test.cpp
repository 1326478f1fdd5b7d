#include "broker/site.hpp"

namespace sluice::test {
namespace {

using BrokerOllama = Site;

TEST_F(BrokerOllama, ModelsComeBackAsTheyWereThroughTheirOwnRouteEvenAfterARestart) {
  add_ollama("restore = true");
  hold("embed:v2", 500);
  models["embed:v2"].expiry = [] { return "2318-01-01T00:00:00Z"; };
  start();
  const Reply granted = lease(11000, 2);
  broker->end(SIGKILL);
  start();
  release(granted);
  await_holding("llama:8b", 8192);
  meanwhile([&] {
    EXPECT_EQ(models["llama:8b"].last_load,
              Json::parse(R"({"model": "llama:8b", "options": {"num_ctx": 32768}})"));
    EXPECT_EQ(models["embed:v2"].last_load.at("keep_alive"), -1);
  });
  EXPECT_EQ(held("embed:v2"), 500);
}

TEST_F(BrokerOllama, AModelThatFailsToLoadBlocksNoOtherAndIsTriedAgain) {
  add_ollama("restore = true");
  hold("embed:v2", 500);
  models["embed:v2"].load_status = 500;
  start("settle_seconds = 1");
  release(lease(11000, 2));
  await_log("gave status 500");
  EXPECT_EQ(held("llama:8b"), 8192);
  meanwhile([&] { models["embed:v2"].load_status = 200; });
  await_holding("embed:v2", 500);
}

TEST_F(BrokerOllama, AModelThatARestoreIsLoadingIsNotBusy) {
  add_ollama("restore = true");
  start("settle_seconds = 100");
  const Reply first = lease(11000, 2);
  meanwhile([&] {
    models["llama:8b"].hangs_once_listed = true;
    models["llama:8b"].expiry = [tick = 0]() mutable {
      return fmt::format("2099-01-01T00:00:00.{:06}Z", ++tick);
    };
  });
  release(first);
  await_holding("llama:8b", 8192);
  EXPECT_EQ(lease(11000, 2, 40).status, 200);
  await_log("it was interrupted");
}

TEST_F(BrokerOllama, NoRoomIsKeptForARestoreWithNothingToLoad) {
  folder.write("broker.toml.state",
               R"({"version": 1, "debts": [{"consumer": "chat", "bytes": 8589934592}]})");
  add_ollama("restore = true");
  hold("llama:8b", 0);
  start("settle_seconds = 100");
  await_log("'chat' was told to load");
  EXPECT_EQ(lease(11000, 0, 0).status, 200);
}

TEST_F(BrokerOllama, AModelWhoseExpiryHasPassedOrMovesWithTheClockIsBusy) {
  add_ollama();
  start();
  const auto is_busy_with = [&](const std::function<std::string()>& expiry) {
    meanwhile([&] { models["llama:8b"].expiry = expiry; });
    return status().at("consumers").at(0).at("busy");
  };
  const auto in_zone = [](int hours_ahead, const char* zone) {
    const std::time_t moment = std::time(nullptr) + hours_ahead * 3600;
    std::tm parts{};
    std::string text(19, ' ');
    std::strftime(text.data(), text.size() + 1, "%FT%T", gmtime_r(&moment, &parts));
    return [text = text + zone] { return text; };
  };
  EXPECT_EQ(is_busy_with(in_zone(-6, ".25-07:00")), false);
  EXPECT_EQ(is_busy_with([] { return "unknown"; }), false);
  EXPECT_EQ(is_busy_with([tick = 0]() mutable { return fmt::format("2099-01-01T00:00:00.{:03}Z", ++tick); }),
            true);
  EXPECT_EQ(is_busy_with(in_zone(1, "+02:00")), true);
  EXPECT_THAT(lease(11000, 2, 0.2).body.at("message"), HasSubstr("'chat' holds 8192 MiB, and is busy"));
  EXPECT_EQ(unloads, 0);
}

TEST_F(BrokerOllama, AModelThatIsStillLoadedCountsTowardItsOwnLease) {
  add_ollama();
  start();
  const Reply granted =
      send("POST", "/v1/lease",
           R"({"bytes": "11000M", "holder": "chat", "counts_held": true, "wait_seconds": 0})");
  EXPECT_EQ(granted.body.at("used_bytes"), 8192 * MiB);
  broker->end(SIGKILL);
  hold("llama:8b", 0);
  start();
  EXPECT_EQ(status().at("set_aside_bytes"), 11000 * MiB);
}

TEST_F(BrokerOllama, AModelThatLoadsDuringAnExclusiveLeaseIsUnloadedAgain) {
  add_ollama();
  start();
  EXPECT_EQ(send("POST", "/v1/lease", R"({"exclusive": true, "priority": 2, "wait_seconds": 100})").status,
            200);
  hold("llama:8b", 8192);
  await_log("has loaded into the room");
  EXPECT_EQ(held("llama:8b"), 0);
}

}  // namespace
}  // namespace sluice::test
