// The token and the inbox on each back end, with real threads.
#include <atomic>
#include <latch>
#include <thread>

#include "contract/contract.hpp"
#include "support/forwarder.hpp"

namespace sluice::test {
namespace {

using Bytes = std::vector<unsigned char>;

class ContextContract : public Contract {};

// More mail than one visit reads, from more threads than the token can serve at once.
TEST_P(ContextContract, NoRequestIsStrandedInAnInbox) {
  constexpr int each = 20'000;
  Context context;
  const Data nothing = context.wrap(static_cast<void*>(nullptr), 0);
  std::atomic<int> ended = 0;
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&] {
      for (int index = 0; index < each; ++index) context.flush(nothing, [&](const Status&) { ++ended; });
    });
  }
  threads.clear();
  EXPECT_EQ(ended, 4 * each) << "the host has no thread, so only the callers can have read its mail";
}

SLUICE_ON_EVERY_BACKEND(ContextContract);

TEST(HostBackend, AKernelThatThrowsLosesTheDeviceAndSaysWhy) {
  Context context;
  const Place device = context.add_device(host_device(), {.capacity_bytes = KiB});
  const Data result = context.temporary(1, "result");
  context.submit(device, {write(result)}, [](const Launch& on) {
    host_launch(on.stream(), [] { throw std::runtime_error("crash"); });
  });
  EXPECT_THAT(context.wait_idle().message(), testing::HasSubstr("crash"));
  EXPECT_THAT(context.lost_data(), testing::ElementsAre("result"));
}

// Holds the token inside the back end, so that what arrives meanwhile can only be posted.
TEST(Token, MailThatArrivesWhileItIsHeldIsReadByTheHolderBeforeItLeaves) {
  struct Slow final : Forwarder {
    using Forwarder::Forwarder;
    Result<Event> copy(Route /*route*/, std::span<const Transfer> /*transfers*/,
                       Backend* /*source*/) override {
      entered.count_down();
      may_leave.wait();
      return Event::none;
    }
    std::latch entered{1};
    std::latch may_leave{1};
  };
  Bytes home(1);
  Context context({.progress = Progress::poll});
  const Place device = context.add_device(std::make_unique<Slow>(host_device()), {.capacity_bytes = KiB});
  auto& slow = static_cast<Slow&>(context.backend(device));
  const Data datum = context.wrap(home.data(), 1);
  std::jthread holder([&] { context.prefetch(device, {read(datum)}); });
  slow.entered.wait();
  std::atomic<bool> served = false;
  context.prefetch(device, {}, [&](const Status&) { served = true; });
  EXPECT_FALSE(served);
  slow.may_leave.count_down();
  holder.join();
  EXPECT_TRUE(served);
}

}  // namespace
}  // namespace sluice::test
