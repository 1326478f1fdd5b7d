// A broker, and other processes that lease from it and yield to it.
#include <future>

#include "broker/site.hpp"
#include "sluice/share.hpp"
#include "support/forwarder.hpp"

namespace sluice::test {
namespace {

using namespace std::chrono_literals;

class BrokerClient : public Site {
 protected:
  [[nodiscard]] std::string broker_url() const { return fmt::format("http://127.0.0.1:{}", port); }

  // The command says its lease's id, and then waits.
  [[nodiscard]] std::vector<std::string> leasing(
      std::vector<std::string> flags, const std::string& script = "echo $SLUICE_LEASE; read line") const {
    flags.insert(flags.begin(), {SLUICE_LEASE, "--broker", broker_url()});
    flags.insert(flags.end(), {"--", "sh", "-c", script});
    return flags;
  }

  void restart() {
    asked_port = port;
    broker->end(SIGKILL);
    start("settle_seconds = 100");
  }
};

TEST_F(BrokerClient, ItLeasesRenewsAndReleasesWithTheArbitersCodes) {
  start("token = '0123456789abcdef'");
  EXPECT_THAT(share::Client(broker_url()).release("a").message(), HasSubstr("needs its token"));
  const share::Client client(broker_url(), {.token = "0123456789abcdef"});
  const share::Lease held =
      client.lease({.holder = "\"job\"", .bytes = 10 * GiB, .priority = 3, .term = 1h}).value();
  EXPECT_EQ(std::tie(held.holder, held.bytes, held.priority, held.term),
            std::tuple("\"job\"", 10 * GiB, 3, 1h));
  EXPECT_EQ(client.renew(held.id, {}, GiB)->used_bytes, GiB);
  const Result<share::Lease> refused = client.lease({.bytes = 10 * GiB, .wait = 0s});
  ASSERT_EQ(refused.status().code(), Code::out_of_device_memory);
  EXPECT_EQ(refused.error().shortage().free_bytes, 7 * GiB);
  EXPECT_EQ(client.lease({.bytes = 17 * GiB}).status().code(), Code::too_large);
  EXPECT_EQ(client.lease({}).status().code(), Code::invalid_argument);
  EXPECT_TRUE(client.release(held.id));
  EXPECT_EQ(client.renew(held.id).status().code(), Code::unavailable);
  EXPECT_EQ(client.release("a HTTP/1.0\r\n").code(), Code::unavailable);
}

TEST_F(BrokerClient, ABadAddressOrAServerThatIsNoBrokerIsNamed) {
  for (const char* text :
       {"", "127.0.0.1", "https://127.0.0.1:1", "http://127.0.0.1:99999", "http://a b:1"}) {
    EXPECT_THAT(thrown_by([&] { share::Client{text}; }).message(), HasSubstr("is not a broker's URL"));
  }
  consumers.Post("/slow/v1/lease", [this](const auto&, auto&) { await([this] { return is_over; }); });
  start();
  EXPECT_THAT(share::Client(url("/")).lease({.bytes = 1}).status().message(), HasSubstr("is no broker"));
  EXPECT_EQ(share::Client(url("/slow"), {.patience = 50ms}).lease({.bytes = 1, .wait = 0s}).status().code(),
            Code::timed_out);
}

TEST_F(BrokerClient, WithdrawingARequestHangsUp) {
  start();
  EXPECT_EQ(lease(card_mib, 0).status, 200);
  std::stop_source patience;
  auto waiter = std::async(std::launch::async, [&] {
    return share::Client(broker_url())
        .lease({.bytes = GiB, .wait = 200s, .withdrawal = patience.get_token()});
  });
  await_waiting(1);
  patience.request_stop();
  EXPECT_EQ(waiter.get().status().code(), Code::cancelled);
  await_log("withdrawn");
}

TEST_F(BrokerClient, AKeptLeaseIsRenewedAndItsLossIsReported) {
  start();
  std::promise<Code> trouble;
  const share::Client client(broker_url(),
                             {.on_trouble = [&](const Error& error) { trouble.set_value(error.code()); }});
  share::Lease held = client.lease({.bytes = GiB, .term = 1h}).value();
  const Json granted = status().at("leases").at(0);
  held.term = 3ms;  // The broker's own stays, so the lease cannot expire on a slow machine.
  share::Engagement renewals = client.keep(held);
  while (status().at("leases").at(0).at("expires_at") == granted.at("expires_at")) std::this_thread::yield();
  renewals.reset();
  EXPECT_THAT(status().at("leases"), IsEmpty());
  renewals = client.keep(held);
  EXPECT_EQ(trouble.get_future().get(), Code::unavailable);
}

TEST_F(BrokerClient, AProcessThatJoinedLeavesWhenItIsKilled) {
  start();
  Child neighbour({SLUICE_NEIGHBOUR, broker_url()});
  ASSERT_THAT(neighbour.read_until(), HasSubstr("joined"));
  EXPECT_EQ(status().at("consumers").at(0).at("bytes"), 64 * MiB);
  EXPECT_THAT(run_to_end({SLUICE_NEIGHBOUR, broker_url()}).said,
              HasSubstr("a consumer called 'solver' already"));
  neighbour.end(SIGKILL);
  await_log("'solver' is no longer a consumer");
  EXPECT_THAT(status().at("consumers"), IsEmpty());
}

TEST_F(BrokerClient, TheCommandsLeaseIsReleasedHoweverItEnds) {
  start();
  EXPECT_EQ(run_to_end(leasing({"--bytes", "11G"}, "exit 7")).status, 7);
  EXPECT_THAT(await_log("granted"), HasSubstr("'sh' at 127.0.0.1 asked for 11264 MiB"));
  EXPECT_EQ(run_to_end(leasing({"--bytes", "11G", "--wait", "0"}, "kill -9 $$")).status, 128 + SIGKILL);
  EXPECT_EQ(run_to_end({SLUICE_LEASE, "--broker", broker_url(), "--exclusive", "--wait", "0", "--",
                        folder / "missing"})
                .status,
            127);
  for (const int signal : {SIGTERM, SIGKILL}) {
    Child job(leasing({"--bytes", "11G", "--wait", "0", "--term", "1h"}));
    const std::string id = job.read_until();
    EXPECT_EQ(status().at("leases").at(0).at("id"), id);
    job.end(signal);
    EXPECT_EQ(job.read_all(), "");
    EXPECT_THAT(status().at("leases"), IsEmpty()) << signal;
  }
}

TEST_F(BrokerClient, TheCommandIsRenewedForAndDoesNotRunWithNoLease) {
  start();
  const Child job(leasing({"--bytes", "11G", "--term", "12s"}));
  ASSERT_EQ(job.read_until().size(), 32);
  const Json first = status().at("leases").at(0).at("expires_at");
  const Ran refused = run_to_end(leasing({"--bytes", "11G", "--wait", "0"}, "echo it ran"));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.said, AllOf(HasSubstr("cannot be met"), testing::Not(HasSubstr("it ran"))));
  EXPECT_EQ(run_to_end(leasing({})).status, 2);
  while (status().at("leases").at(0).at("expires_at") == first) std::this_thread::yield();
}

// A host device whose pool counts as the card's memory.
class Mirrored final : public Forwarder {
 public:
  explicit Mirrored(std::function<void(std::size_t)> mirror)
      : Forwarder(host_device()), mirror_(std::move(mirror)) {}

  Result<void*> allocate(std::size_t size_bytes) override {
    mirror_(size_bytes / MiB);
    return Forwarder::allocate(size_bytes);
  }
  void deallocate(void* memory, std::size_t size_bytes) override {
    Forwarder::deallocate(memory, size_bytes);
    mirror_(0);
  }

 private:
  std::function<void(std::size_t)> mirror_;
};

// This process computes, and others take its memory.
class BrokerComputation : public BrokerClient {
 protected:
  static constexpr std::size_t tiles = 12;
  static constexpr std::size_t cells = MiB / sizeof(int);

  BrokerComputation() {
    hold("strangers", card_mib - 16);
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      data_.push_back(context_.wrap(&matrix_[tile * cells], MiB));
    }
    computation_ = std::jthread([this](const std::stop_token& stop) { compute(stop); });
  }

  share::Consumer solver() { return share::consumer_of(context_, gpu_, "solver"); }
  void await_progress() const {
    for (int twice = 0; twice < 2; ++twice) rounds_.wait(rounds_.load());
  }
  void expect_the_right_answer() {
    await_holding("solver", 16);
    await_progress();
    computation_ = {};
    stop_consumers();
    for (const Data& tile : data_) EXPECT_TRUE(context_.retire_blocking(tile));
    EXPECT_EQ(std::ranges::count(matrix_, rounds_.load()), tiles * cells / 1024);
  }

 private:
  void compute(const std::stop_token& stop) {
    const auto increment = [](const Launch& on) {
      host_launch(on.stream(), [all = std::span(on.data<int>(0), cells)] {
        for (std::size_t cell = 0; cell < all.size(); cell += 1024) ++all[cell];
      });
    };
    for (; !stop.stop_requested(); ++rounds_, rounds_.notify_all()) {
      for (const Data& tile : data_) context_.submit(gpu_, {update(tile)}, increment);
      EXPECT_TRUE(context_.wait_idle());
    }
  }

  std::vector<int> matrix_ = std::vector<int>(tiles * cells);
  Context context_;
  const Place gpu_ =
      context_.add_device(std::make_unique<Mirrored>([this](std::size_t mib) { hold("solver", mib); }),
                          {.capacity_bytes = 16 * MiB});
  std::vector<Data> data_;
  std::atomic<int> rounds_ = 0;
  std::jthread computation_;
};

TEST_F(BrokerComputation, OneThatJoinedShrinksForAnotherProcessAndGrowsAgainAfterARestart) {
  start("settle_seconds = 100");
  const share::Engagement membership = share::Client(broker_url()).join(solver()).value();
  await_progress();
  Child urgent(leasing({"--bytes", "12M", "--priority", "1", "--wait", "200", "--term", "1h"}));
  ASSERT_EQ(urgent.read_until().size(), 32);
  EXPECT_EQ(held("solver"), 4);
  await_progress();
  restart();
  await_log("'solver' joined");
  EXPECT_EQ(held("solver"), 4);
  EXPECT_EQ(urgent.end(SIGTERM), 128 + SIGTERM);
  expect_the_right_answer();
}

TEST_F(BrokerComputation, OneWithRoutesOfItsOwnShrinksToNothingAndStillGetsTheRightAnswer) {
  consumers.Get("/memory", [own = solver()](const auto&, auto& response) {
    response.set_content(Json{{"bytes", own.probe(100s)->bytes}, {"divisible", true}}.dump(),
                         "application/json");
  });
  consumers.Post("/(unload|restore)", [own = solver()](const httplib::Request& request, auto&) {
    const Json bytes = Json::parse(request.body).at("bytes");
    (request.matches[1] == "unload" ? own.let_go : own.restore)(
        bytes.is_null() ? SIZE_MAX : bytes.get<std::size_t>(), 100s)
        .check();
  });
  tables = fmt::format(
      "[[consumer]]\nname = 'solver'\nkind = 'http'\nprobe_url = '{}'\nunload_url = '{}'\nrestore_url = "
      "'{}'\n",
      url("/memory"), url("/unload"), url("/restore"));
  start("settle_seconds = 100");
  await_progress();
  const Reply some = lease(12, 1);
  EXPECT_EQ(held("solver"), 4) << some.body;
  await_progress();
  const Reply all = lease(4, 1);
  EXPECT_EQ(held("solver"), 0) << all.body;
  release(some);
  release(all);
  expect_the_right_answer();
}

}  // namespace
}  // namespace sluice::test
