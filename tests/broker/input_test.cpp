// What the broker does with bad files, bad requests and consumers that misbehave.
#include <future>

#include "broker/site.hpp"

namespace sluice::test {
namespace {

class BrokerInput : public Site {
 protected:
  std::string complaint_about(const std::string& text) {
    folder.write("broker.toml", text);
    const Ran ran = run_to_end({SLUICE_BROKER, "--check", folder / "broker.toml"});
    EXPECT_THAT(ran.status, testing::AnyOf(0, 2));
    return ran.status == 0 ? "" : ran.said;
  }
};

TEST_F(BrokerInput, ABadFileIsRefusedWithItsLineAndCause) {
  const std::string top = "listen = '127.0.0.1:1'\n";
  const std::string chat = top + "[[consumer]]\nname = 'chat'\nkind = 'ollama'\n";
  const std::string whole = chat + "url = 'http://127.0.0.1:1'\n";
  const std::string service = top + "[[consumer]]\nname = 'a'\nkind = 'command'\nprobe = ['true']\n";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "'listen' is missing"},
      {"listen = ", "line 1"},
      {"listen = '7070'", "not a numeric address and a port"},
      {"listen = '127.0.0.1:70000'", "not a numeric address and a port"},
      {"listen = '0.0.0.0:1'", "needs a 'token'"},
      {"listen = '[::]:1'", "needs a 'token'"},
      {top + "token = 'short'", "at least 16"},
      {top + "token_file = 'missing'", "missing' cannot be read"},
      {top + "version = 2", "later broker"},
      {top + "settle_seconds = 'soon'", "line 2: 'settle_seconds' is wrong: 'soon' is not a duration"},
      {top + "settle_seconds = 0", "must be above 0"},
      {top + "state = 'missing/leases'", "missing' cannot be used as a folder to write in"},
      {top + "state = 'broker.toml'", "cannot be understood"},
      {top + "[consumer]\nname = 'a'", "[[consumer]]"},
      {chat, "line 2: 'url' is missing"},
      {chat + "url = '127.0.0.1:1'", "not a URL"},
      {whole + "exmept = true", "line 6: 'exmept' is not a key"},
      {whole + "priority = 1.5", "must be a whole number"},
      {whole + whole.substr(top.size()), "earlier consumer"},
      {service, "'stop' is missing"},
      {service + "stop = 'systemctl stop a'", "there is no shell"},
      {service + "stop = []", "list of words"},
      {service + "exempt = true\nsize = '8 XB'", "'size' is wrong"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(complaint_about(text), HasSubstr(cause)) << text;
  EXPECT_EQ(complaint_about("\xEF\xBB\xBFlisten = '[::1]:1'\r\n"), "");
  EXPECT_EQ(complaint_about("listen = '0.0.0.0:1'\ntoken = '0123456789abcdef'"), "");
  EXPECT_EQ(run_to_end({SLUICE_BROKER, "--check", SLUICE_EXAMPLE_CONFIG}).status, 0);
}

TEST_F(BrokerInput, CheckSaysWhatItReadAndWhatIsDoubtful) {
  folder.write("secret",
               "\xEF\xBB\xBF"
               "0123456789abcdef \r\n");
  std::filesystem::permissions(folder / "secret", std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  folder.write("broker.toml", R"(listen = '127.0.0.1:1'
    token_file = 'secret'
    settle_seconds = '1m'
    longest_wait_seconds = 0.25
    [[consumer]]
    name = "a\u001b[2J"
    kind = 'Command'
    priority = '-2'
    size = 11000
    probe = ['true']
    stop = ['stop', 'it'])");
  const Ran ran =
      run_to_end({SLUICE_BROKER, "--check", "--state", folder / "elsewhere", folder / "broker.toml"});
  EXPECT_EQ(ran.status, 0);
  for (const char* words : {"16 characters", "60 s", "0.25 s", "elsewhere (leases: 0",
                            R"('a\x1b[2J' at priority -2: holds 11000 bytes)", R"(unloaded by ["stop","it"])",
                            "line 9", "11000 MiB was probably meant", "can be read by every user"}) {
    EXPECT_THAT(ran.said, HasSubstr(words));
  }
  EXPECT_THAT(ran.said, testing::Not(testing::AnyOf(HasSubstr("\x1b"), HasSubstr("0123456789abcdef"))));
  EXPECT_FALSE(std::filesystem::exists(folder / "elsewhere"));
}

TEST_F(BrokerInput, SizesAndTimesAreAsPeopleTypeThem) {
  start();
  const Json decimal =
      send("POST", "/v1/lease", R"({"bytes": "8 gb", "term_seconds": "1h", "wait_seconds": "30s"})").body;
  EXPECT_EQ(decimal.at("bytes"), 8'000'000'000);
  EXPECT_EQ(decimal.at("term_seconds"), 3600);
  EXPECT_THAT(decimal.at("warnings").at(0), HasSubstr("7629.4 MiB"));
  EXPECT_THAT(send("POST", "/v1/lease", R"({"bytes": 11000})").body.at("warnings").at(0),
              HasSubstr("11000 MiB was probably"));
  const Json floating = send("POST", "/v1/lease", R"({"bytes": 1.5e9, "wait_seconds": -0.0})").body;
  EXPECT_EQ(floating.at("bytes"), 1'500'000'000);
  EXPECT_FALSE(floating.contains("warnings"));
  EXPECT_EQ(send("POST", "/v1/lease", R"({"bytes": 18446744073709551615})").status, 503);
}

TEST_F(BrokerInput, ABadRequestIsRefusedWithItsCauseAndLeasesNothing) {
  start("longest_wait_seconds = 10");
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"{", "not JSON"},
      {"[]", "not a JSON object"},
      {std::string(1000, '['), "nested too deeply"},
      {"{}", "needs some bytes"},
      {R"({"bytes": -1})", "'bytes' must be"},
      {R"({"bytes": "11 XB"})", "'bytes' is wrong"},
      {R"({"bytes": 1, "prio": 2})", "'prio' is not a field"},
      {R"({"bytes": 1, "priority": 99999999999})", "too large"},
      {R"({"bytes": 1, "wait_seconds": 11})", "from 0 to 10"},
      {R"({"bytes": 1, "wait_seconds": "1m"})", "from 0 to 10"},
      {R"({"bytes": 1, "counts_held": true})", "needs a holder"},
      {R"({"bytes": 1, "term_seconds": 0})", "term must be above 0"},
      {R"({"bytes": 1, "holder": 7})", "must be text"}};
  for (const auto& [body, cause] : cases) {
    const Reply reply = send("POST", "/v1/lease", body);
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_THAT(reply.body.at("message"), HasSubstr(cause));
  }
  EXPECT_EQ(send("POST", "/v1/lease", "{}", {{"Content-Length", "1000000"}}).status, 413);
  EXPECT_EQ(send("POST", "/v1/lease", "", {{"Content-Encoding", "gzip"}}).status, 411);
  EXPECT_EQ(send("POST", "/v1/lease/unknown/renew", "{}").body.at("error"), "no_such_lease");
  EXPECT_EQ(send("GET", "/v2").body.at("error"), "no_such_route");
  EXPECT_EQ(send("GET", "/v1/status", "", {{"Origin", "null"}}).status, 403);
  EXPECT_EQ(send("GET", "/v1/status", "", {{"Host", "rebound.invalid"}}).status, 403);
  EXPECT_EQ(lease(card_mib + 1, 0, 10).status, 503);
  EXPECT_THAT(send("GET", "/v1/status").body.at("leases"), IsEmpty());

  const std::string holder = "\"</script>\n\\";
  EXPECT_EQ(send("POST", "/v1/lease", Json{{"bytes", 1}, {"holder", holder}}.dump()).body.at("holder"),
            holder);
}

TEST_F(BrokerInput, ATokenIsNeededOnEveryRouteButThatOfHealth) {
  folder.write("secret", "0123456789abcdef\n");
  start("token_file = 'secret'");
  EXPECT_EQ(send("GET", "/v1/status").status, 401);
  EXPECT_EQ(send("GET", "/metrics").status, 401);
  EXPECT_EQ(send("GET", "/healthz").status, 200);
  EXPECT_EQ(send("DELETE", "/v1/lease/a", "", {{"Authorization", "Bearer 0123456789abcde"}}).status, 401);
  for (const char* path : {"/v1/lease", "/v1/lease/a/renew", "/v1/consumer", "/v1/order/a"}) {
    EXPECT_EQ(send("POST", path, R"({"bytes": 1})").status, 401) << path;
  }
  EXPECT_EQ(send("GET", "/v1/status", "", {{"Authorization", "Bearer 0123456789abcdeX"}}).status, 401);
  EXPECT_EQ(send("GET", "/v1/status", "", {{"Authorization", "Bearer 0123456789abcdef"}}).status, 200);
}

TEST_F(BrokerInput, AFullQueueStillLetsAnUrgentRequestAndAReleaseThroughAndAStopAnswersTheRest) {
  start();
  const Reply granted = lease(card_mib, 0);
  std::vector<std::future<Reply>> waiters;
  for (int count = 1; count <= 48; ++count) {
    waiters.push_back(std::async(std::launch::async, [&] { return lease(card_mib, 0); }));
    await_waiting(count);
  }
  EXPECT_EQ(lease(1, 0).status, 429);
  std::future<Reply> urgent = std::async(std::launch::async, [&] { return lease(card_mib, 1); });
  EXPECT_EQ(waiters.back().get().status, 429);
  release(granted);
  EXPECT_EQ(urgent.get().status, 200);
  EXPECT_EQ(broker->end(SIGTERM), 0);
  EXPECT_EQ(waiters.front().get().body.at("error"), "closing");
}

TEST_F(BrokerInput, ProbesThatHangFloodOrBabbleAreFailuresWithACause) {
  consumers.Get("/flood", [](const auto&, auto& response) {
    response.set_content(std::string(2 * MiB, ' '), "text/plain");
  });
  for (const char* probe :
       {"['sleep', '1000']", "['echo', 'plenty']", "['no such program']", "['echo', '3 GiB']"}) {
    tables +=
        fmt::format("[[consumer]]\nname = \"{0}\"\nkind = 'command'\nexempt = true\nprobe = {0}\n", probe);
  }
  tables += fmt::format("[[consumer]]\nname = 'flood'\nkind = 'http'\nexempt = true\nprobe_url = '{}'\n",
                        url("/flood"));
  start();
  const Json all = send("GET", "/v1/status").body.at("consumers");
  std::vector<std::string> failures;
  for (const Json& consumer : all) failures.push_back(consumer.at("failure"));
  EXPECT_THAT(failures, ElementsAre(HasSubstr("took too long"), HasSubstr("plenty"),
                                    HasSubstr("No such file"), "", HasSubstr("too long")));
  EXPECT_EQ(all.at(3).at("bytes"), 3 * GiB);
}

// The first release shipped the one file, and wrote the other.
TEST_F(BrokerInput, TheFilesOfTheFirstReleaseOpenWhole) {
  const std::filesystem::path first = SLUICE_FIRST_RELEASE;
  const Ran checked =
      run_to_end({SLUICE_BROKER, "--check", "--state", folder / "none", first / "broker.toml"});
  EXPECT_EQ(checked.status, 0);
  EXPECT_THAT(checked.said, AllOf(HasSubstr("'chat' at priority 1: ollama"),
                                  HasSubstr("'speech' at priority 0: holds 3072 MiB")));

  std::filesystem::copy(first / "broker.toml.state", folder.path());
  Json state = Json::parse(std::ifstream(folder / "broker.toml.state"));
  state["leases"][0]["expires_at"] = 4e9;  // So that this test does not expire with the lease.
  folder.write("broker.toml.state", state.dump());
  start();
  Json expected = state["leases"][0];
  expected.update({{"used_bytes", 11000 * MiB}, {"term_seconds", 86400}, {"counts_held", false}});
  EXPECT_EQ(status().at("leases"), Json::array({expected}));
  EXPECT_EQ(Json::parse(std::ifstream(folder / "broker.toml.state")).at("debts").at(0).at("bytes"), 8 * GiB);
  release({200, expected});
}

TEST_F(BrokerInput, TheFirstStateFormatOpensAndADamagedOrSharedFileStopsTheStart) {
  folder.write("broker.toml.state", R"({"version": 1, "debts": [{"consumer": "gone", "bytes": 1}], "leases": [
    {"id": "live", "holder": "a", "bytes": 5, "priority": 1, "exclusive": false, "used_bytes": 2, "expires_at": 4000000000.5, "displaced": ["gone"]},
    {"id": "over", "holder": "b", "bytes": 9, "priority": 1, "exclusive": true, "used_bytes": 0, "expires_at": 1000, "displaced": []}]})");
  start();
  const Json status = send("GET", "/v1/status").body;
  EXPECT_EQ(status.at("leases").size(), 1);
  EXPECT_EQ(status.at("set_aside_bytes"), 3);
  EXPECT_THAT(run_to_end(command()).said, HasSubstr("another broker"));

  EXPECT_EQ(broker->end(SIGTERM), 0);
  folder.write("broker.toml.state", R"({"version": 1, "leases": [{)");
  const Ran damaged = run_to_end(command());
  EXPECT_EQ(damaged.status, 2);
  EXPECT_THAT(damaged.said, HasSubstr("left as it is"));
  EXPECT_EQ(std::filesystem::file_size(folder / "broker.toml.state"), 27);
}

}  // namespace
}  // namespace sluice::test
