// The broker as its operator meets it: rude clients, a full disk, the log, the metrics and a reload.
#include <arpa/inet.h>
#include <poll.h>

#include <deque>
#include <future>

#include "broker/site.hpp"

namespace sluice::test {
namespace {

// A client that sends just what it is given, to the test's own broker.
class Socket {
 public:
  Socket(int port, const std::string& text) {
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    EXPECT_EQ(connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    say(text);
  }
  Socket(const Socket&) = delete;
  Socket& operator=(const Socket&) = delete;
  ~Socket() { close(socket_); }

  void say(const std::string& text) const { ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL); }
  // What comes first.
  [[nodiscard]] std::string hear() const {
    std::string text(4 * KiB, '\0');
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(recv(socket_, text.data(), text.size(), 0), 0)));
    return text;
  }
  [[nodiscard]] bool has_news_within(int milliseconds) const {
    pollfd news{socket_, POLLIN, 0};
    return poll(&news, 1, milliseconds) > 0;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
};

class BrokerService : public Site {
 protected:
  [[nodiscard]] std::string metrics() const { return send("GET", "/metrics").body; }
  void reload(const std::string& settings) {
    write_config(settings);
    kill(broker->pid(), SIGHUP);
  }
};

TEST_F(BrokerService, ARequestWhoseClientHangsUpIsWithdrawn) {
  add_ollama();
  start();
  const Reply first = lease(8000, 0);
  const std::string body =
      R"({"bytes": "11000M", "priority": 2, "holder": "impatient", "wait_seconds": 200})";
  std::optional<Socket> client(
      std::in_place, port,
      fmt::format("POST /v1/lease HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}", body.size(), body));
  await_waiting(1);
  client.reset();
  EXPECT_THAT(await_log("'impatient'"), HasSubstr("withdrawn"));
  release(first);
  EXPECT_THAT(status().at("leases"), IsEmpty());
  EXPECT_EQ(unloads, 0);
  EXPECT_THAT(metrics(), HasSubstr("sluice_broker_requests_total{outcome=\"withdrawn\"} 1"));
}

TEST_F(BrokerService, AnyNumberOfSlowClientsBlockNeitherAReleaseNorALease) {
  start();
  const Reply first = lease(card_mib, 0);
  std::deque<Socket> slow;
  for (int count = 0; count < 400; ++count) {
    slow.emplace_back(port, count % 2 == 0 ? "POST /v1/lease HTTP/1.1\r\nX: "
                                           : "POST /v1/lease HTTP/1.1\r\nContent-Length: 99\r\n\r\n{");
  }
  release(first);
  EXPECT_EQ(lease(card_mib, 9).status, 200);
  EXPECT_EQ(slow.front().hear(), "") << "the oldest made way, and did not wait out its time";
}

TEST_F(BrokerService, ARequestIsBoundedInSizeAndInTotalTime) {
  start();
  std::string headers = "GET /v1/status HTTP/1.1\r\n";
  for (int count = 0; count < 4000; ++count) headers += "X: yz\r\n";
  EXPECT_THAT(Socket(port, headers + "\r\n").hear(), HasSubstr("431"));
  EXPECT_THAT(Socket(port, "\x16\x03\x01 not HTTP\r\n\r\n").hear(), HasSubstr("400"));
  EXPECT_THAT(Socket(port, "GET /healthz?from=probe HTTP/1.0\r\n\r\n").hear(), HasSubstr("200 OK"));
  const Socket polite(port, "POST /v1/lease HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 15\r\n\r\n");
  EXPECT_THAT(polite.hear(), HasSubstr("100 Continue"));
  polite.say(R"({"bytes": "1M"})");
  EXPECT_THAT(polite.hear(), HasSubstr("200 OK"));

  const Socket dripping(port, "GET /v1/status HTTP/1.1\r\nX: ");
  while (!dripping.has_news_within(500)) dripping.say("y");
  EXPECT_THAT(dripping.hear(), HasSubstr("408"));
}

TEST_F(BrokerService, AHangingRestoreOutranksNoUrgentRequestAndDelaysNoStop) {
  int restores = 0;
  add_service("images", 8192, 0, [this] { hold("images", 0); });
  consumers.Post("/restore", [&](const auto&, auto&) {
    meanwhile([&] { ++restores; });
    await([this] { return is_over; });
  });
  tables += fmt::format("restore_url = '{}'\n", url("/restore"));
  start("settle_seconds = 1");
  release(lease(11000, 1));
  await([&] { return restores == 1; });
  const Reply urgent = lease(11000, 1, 30);
  await_log("it was interrupted");
  release(urgent);
  await([&] { return restores == 2; });
  kill(broker->pid(), SIGTERM);
  await_log("it was interrupted");
}

TEST_F(BrokerService, AVictimThatHangsDelaysNoStop) {
  add_service("images", 8192, 0, [this] {
    unloads.notify_all();
    await([this] { return is_over; });
  });
  start("settle_seconds = 1000");
  std::future<Reply> waiter = std::async(std::launch::async, [&] { return lease(11000, 1, 300); });
  unloads.wait(0);
  EXPECT_EQ(broker->end(SIGTERM), 0);
  EXPECT_EQ(waiter.get().body.at("error"), "closing");
}

TEST_F(BrokerService, ARenewalKeepsTheTermAcrossARestartAndUseStopsAtTheSize) {
  start();
  const Reply granted = send("POST", "/v1/lease", R"({"bytes": "1G", "term_seconds": "2h"})");
  broker->end(SIGKILL);
  start();
  const Json renewed = send("POST", path_of(granted) + "/renew", R"({"used_bytes": "3G"})").body;
  EXPECT_EQ(renewed.at("term_seconds"), 7200);
  EXPECT_GE(renewed.at("expires_at"), granted.body.at("expires_at"));
  EXPECT_EQ(renewed.at("used_bytes"), GiB);
  EXPECT_THAT(renewed.at("warnings").at(0), HasSubstr("only the lease's 1024 MiB"));
}

TEST_F(BrokerService, WithAFullDiskAReleaseIsReportedAndIsSavedOnceThereIsRoom) {
  start();
  const Reply granted = lease(1000, 0);
  folder.link("broker.toml.state.new", "/dev/full");
  const Reply released = send("DELETE", path_of(granted));
  EXPECT_EQ(released.status, 200);
  EXPECT_EQ(released.body.at("saved"), false);
  await_log("No space left");
  EXPECT_EQ(send("GET", "/healthz").body.at("error"), "state_unsaved");
  EXPECT_THAT(metrics(), HasSubstr("\nsluice_broker_state_saved 0"));
  EXPECT_EQ(lease(1000, 0).status, 500);

  std::filesystem::remove(folder / "broker.toml.state.new");
  await_log("have now been saved");
  EXPECT_EQ(send("GET", "/healthz").status, 200);
  EXPECT_THAT(Json::parse(std::ifstream(folder / "broker.toml.state")).at("leases"), IsEmpty());
}

TEST_F(BrokerService, TheLogAndTheMetricsSayWhoAskedWhoYieldedAndWhy) {
  add_ollama();
  tables +=
      "[[consumer]]\nname = \"q\\\"\\n\\u001b\"\nkind = 'command'\nexempt = true\nprobe = ['echo', '7']\n";
  start();
  await_log("7 MiB was probably meant");
  const Reply granted = send(
      "POST", "/v1/lease",
      Json{{"bytes", "11000M"}, {"priority", 2}, {"holder", "a\n\x1b[2Jb"}, {"wait_seconds", 100}}.dump());
  EXPECT_THAT(await_log("'chat', which is idle at priority 1"),
              HasSubstr("at priority 2 is short of 2808 MiB"));
  EXPECT_THAT(await_log(R"('a\x0a\x1b[2Jb' at 127.0.0.1 asked for 11000 MiB at priority 2)"),
              HasSubstr("'chat' yielded 8192 MiB"));
  EXPECT_EQ(lease(11000, 9, 0).status, 503);
  EXPECT_THAT(await_log("not granted"), HasSubstr("has a lease of 11000 MiB"));
  const std::string text = metrics();
  for (const char* line : {R"(requests_total{outcome="granted"} 1)", R"(requests_total{outcome="refused"} 1)",
                           R"(events_total{kind="yielded"} 1)", "leased_bytes 11534336000",
                           "wait_seconds_count 1", R"(consumer_bytes{consumer="q\"\\x0a\\x1b"} 7)"}) {
    EXPECT_THAT(text, HasSubstr(std::string("\nsluice_broker_") + line));
  }
  release(granted);
  await_log("was released by 127.0.0.1");
}

TEST_F(BrokerService, AReloadKeepsLeasesAndWaitersAndRefusesABadFile) {
  add_service("images", 8192, 0, [this] { hold("images", 0); });
  const std::string with_images = std::exchange(tables, "");
  start();
  const Reply first = lease(4000, 0);
  std::future<Reply> waiter = std::async(std::launch::async, [&] { return lease(11000, 1); });
  await_waiting(1);

  tables = with_images;
  reload("settle_secodns = 1");
  EXPECT_THAT(await_log("not reloaded"), HasSubstr("line 3: 'settle_secodns'"));
  reload("state = 'other'");
  EXPECT_THAT(await_log("not reloaded"), HasSubstr("'state' has changed, which needs a restart"));
  EXPECT_THAT(status().at("consumers"), IsEmpty());

  reload("token = '0123456789abcdef'");
  await_log("info: reloaded");
  EXPECT_EQ(waiter.get().status, 200);
  EXPECT_EQ(send("DELETE", path_of(first)).status, 401);
  EXPECT_EQ(send("DELETE", path_of(first), "", {{"Authorization", "Bearer 0123456789abcdef"}}).status, 200);
}

}  // namespace
}  // namespace sluice::test
