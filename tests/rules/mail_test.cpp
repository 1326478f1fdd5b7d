// Requests that find the token taken, and are read in one round of mail.
#include <thread>

#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

struct Hooked final : Forwarder {
  using Forwarder::Forwarder;

  Result<Event> record(Stream stream) override {
    if (with_token) std::exchange(with_token, {})();
    return Forwarder::record(stream);
  }
  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    if (dies_at_next_copy) return Error(Code::device_lost, "it fell off the bus");
    return Forwarder::copy(route, transfers, source);
  }

  std::function<void()> with_token;
  bool dies_at_next_copy = false;
};

class Mail : public Rig {
 protected:
  Mail() {
    ++devices;
    gpu = context->add_device(std::make_unique<Hooked>(sim.add_device()), {.capacity_bytes = 4 * block});
  }

  Hooked& backend() { return static_cast<Hooked&>(context->backend(gpu)); }

  // Another thread makes the calls while this one has the device's token.
  void post(const std::function<void()>& calls) {
    Grant grant = context->acquire_blocking(gpu, {}).value();
    backend().with_token = [&] { std::thread(calls).join(); };
    grant.release(backend().compute_stream(0), [](const Status&) {});
    settle();
  }

  Place gpu;
};

TEST_F(Mail, ATaskRunsBeforeALaterResizeThatLeavesNoRoomForIt) {
  const Data large = wrap("large", 7, 3);
  Outcome* task = nullptr;
  Outcome& shrink = outcomes.emplace_back();
  post([&] {
    task = &submit(gpu, {read(large)});
    context->set_capacity(gpu, block, shrink.done());
  });
  EXPECT_THAT(task->saw, ElementsAre(7));
  EXPECT_TRUE(shrink.ok());
}

TEST_F(Mail, AResizeBehindTheTaskThatFindsTheDeviceLostEndsOnce) {
  const Data input = wrap("input");
  Outcome* task = nullptr;
  Outcome& shrink = outcomes.emplace_back();
  backend().dies_at_next_copy = true;
  post([&] {
    task = &submit(gpu, {read(input)});
    context->set_capacity(gpu, block, shrink.done());
  });
  EXPECT_EQ(task->code(), Code::device_lost);
  EXPECT_EQ(shrink.code(), Code::device_lost);
}

TEST_F(Mail, ATaskThatHasRoomIsLookedAtBeforeTheLetterThatWithdrawsIt) {
  const Data output = context->temporary(block);
  Outcome* task = nullptr;
  post([&] {
    task = &submit(gpu, {write(output)});
    context->cancel(task->ticket);
  });
  EXPECT_TRUE(task->ok()) << task->message();
}

TEST_F(Mail, APostedTaskFindsItsCopiesAgain) {
  const Data evicted = wrap("evicted", 5);
  run(gpu, {read(evicted)});
  const std::array others = {wrap("a", 1), wrap("b", 2), wrap("c", 3), wrap("d", 4)};
  for (const Data& each : std::span(others).first(3)) run(gpu, {read(each)});
  Outcome* reader = nullptr;
  post([&] {
    submit(gpu, {read(others[3])});
    reader = &submit(gpu, {read(evicted)});
  });
  EXPECT_THAT(reader->saw, ElementsAre(5));
}

}  // namespace
}  // namespace sluice::test
