// The context on each back end, with its threads.
#include <algorithm>
#include <atomic>
#include <latch>
#include <numeric>
#include <thread>

#include "contract/contract.hpp"
#include "support/forwarder.hpp"

namespace sluice::test {
namespace {

using Bytes = std::vector<unsigned char>;

class ContextContract : public Contract {
 protected:
  // Moves the first byte of flow 0 to `offset` in flow 1.
  Body move_byte(std::size_t offset) {
    return [this, offset](const Launch& on) {
      hardware.copy(on.stream(), on.data<char>(1) + offset, on.data(0), 1);
    };
  }
  Body fill(std::size_t offset, int value, std::size_t size_bytes = 1) {
    return [=, this](const Launch& on) {
      hardware.fill(on.stream(), on.data<char>(0) + offset, static_cast<std::byte>(value), size_bytes);
    };
  }

  // Submits, and waits only until a successor may be requested.
  static void chain(Context& context, Place place, Flows flows, Body body) {
    const auto released = std::make_shared<std::latch>(1);
    context.submit(place, flows, [released, body = std::move(body)](const Launch& on) mutable {
      on.after_release([released] { released->count_down(); });
      body(on);
    });
    while (!released->try_wait()) context.poll();
  }
};

TEST_P(ContextContract, AChainThroughMoreDataThanFitGivesTheRightValues) {
  for (const Progress progress : {Progress::thread, Progress::poll}) {
    std::vector<Bytes> homes(12, Bytes(1000));
    homes[0][0] = 42;
    Context context({.progress = progress});
    const std::array places = {add_device(context, 3 * KiB), add_device(context, 2 * KiB), Context::host()};
    std::vector<Data> data;
    for (Bytes& home : homes) data.push_back(context.wrap(home.data(), home.size()));
    for (std::size_t index = 1; index < data.size(); ++index) {
      chain(context, places[index / 2 % 3], {read(data[index - 1]), update(data[index])}, move_byte(0));
    }
    for (const Data& datum : data) ASSERT_TRUE(context.retire_blocking(datum));
    for (const Bytes& home : homes) EXPECT_EQ(home[0], 42);
    EXPECT_TRUE(context.wait_idle());
    EXPECT_THAT(context.audit(), testing::IsEmpty());
  }
}

TEST_P(ContextContract, PitchedTilesTouchOnlyTheirOwnRowsPinnedOrStaged) {
  for (const bool pinned : {true, false}) {
    constexpr Pitched layout{300, 7, 1000};
    Bytes matrix(layout.rows * layout.pitch_bytes);
    std::iota(matrix.begin(), matrix.end(), 0);
    Bytes wanted = matrix;
    Context context;
    const Place device = add_device(context, 2 * footprint(2100), KiB);
    ASSERT_TRUE(!pinned || context.pin(matrix.data(), matrix.size()));
    const Data from = context.wrap(matrix.data(), layout);
    const Data to = context.wrap(&matrix[500], layout);
    context.submit(device, {read(from), write(to).push_out()}, [&](const Launch& on) {
      EXPECT_EQ(on.pitch_bytes(0), layout.row_bytes);
      hardware.copy(on.stream(), on.data(1), on.data(0), 2100);
    });
    ASSERT_TRUE(context.wait_idle());
    for (std::size_t row = 0; row < layout.rows; ++row) {
      std::copy_n(&wanted[row * 1000], 300, &wanted[row * 1000 + 500]);
    }
    EXPECT_EQ(matrix, wanted);
    const bool needs_pins = GetParam() == tools::Kind::cuda || GetParam() == tools::Kind::queue_device;
    EXPECT_EQ(context.counters(device).staged_bytes, needs_pins && !pinned ? 4200 : 0);
  }
}

TEST_P(ContextContract, TemporariesOfEverySizeSurviveEvictionAndAResize) {
  Context context;
  const Place device = add_device(context, 2 * MiB);
  std::vector<Data> data;
  for (const std::size_t size_bytes : {std::size_t{0}, std::size_t{1}, 257 * KiB, 2 * MiB, MiB + 1}) {
    chain(context, device, {write(data.emplace_back(context.temporary(size_bytes)))}, fill(0, 9, size_bytes));
  }
  ASSERT_TRUE(context.set_capacity_blocking(device, 3 * MiB));
  for (const Data& datum : data) {
    chain(context, device, {update(datum)}, [](const Launch&) {});
    const Result<Grant> view = context.acquire_blocking(Context::host(), {read(datum)});
    EXPECT_EQ(std::count(view->data<char>(0), view->data<char>(0) + datum.size_bytes(), 9),
              datum.size_bytes());
  }
}

TEST_P(ContextContract, AGrantWorksOnTheCallersStreamWithDataAtHomeOnTheDevice) {
  Bytes result(4);
  Context context;
  const Place device = add_device(context, KiB);
  Backend& backend = context.backend(device);
  void* memory = backend.allocate(4).value();
  const Data resident = context.wrap_device(device, memory, 4);
  const Data copy = context.wrap(result.data(), 4);
  *context.acquire_blocking(Context::host(), {write(resident)})->data<char>(0) = 5;

  Grant grant = context.acquire_blocking(device, {read(resident), update(copy)}).value();
  EXPECT_EQ(grant.data(0), memory);
  const Stream stream = backend.compute_stream(1);
  grant.order(stream);
  hardware.copy(stream, grant.data<char>(1) + 2, grant.data(0), 1);
  grant.release(stream);
  ASSERT_TRUE(context.retire_blocking(copy) && context.retire_blocking(resident));
  backend.deallocate(memory, 4);
  EXPECT_THAT(result, testing::ElementsAre(0, 0, 5, 0));
}

// F22
TEST_P(ContextContract, AcquiringWhileAnotherThreadEvictsNeverGivesADeadCopy) {
  constexpr int rounds = 200;
  std::array<Bytes, 2> homes = {Bytes(256), Bytes(256)};
  Context context;
  const Place device = add_device(context, 256);
  const auto mark_every_byte = [&](Bytes& home, int value) {
    const Data datum = context.wrap(home.data(), home.size());
    for (int round = 0; round < rounds; ++round) chain(context, device, {update(datum)}, fill(round, value));
    EXPECT_TRUE(context.retire_blocking(datum));
    EXPECT_EQ(std::ranges::count(home, value), rounds);
  };
  const std::jthread other([&] { mark_every_byte(homes[0], 1); });
  mark_every_byte(homes[1], 2);
}

// F07
TEST_P(ContextContract, ManySpillersWithTheLeastStagingAllFinish) {
  std::vector<Bytes> homes(32, Bytes(512));
  Context context;
  std::vector<Place> devices;
  for (int index = 0; index < 4; ++index) {
    std::unique_ptr<Backend> backend =
        hardware.simulator() ? hardware.simulator()->add_device({.pinnable_bytes = 0}) : hardware.device(0);
    devices.push_back(context.add_device(std::move(backend), {.capacity_bytes = KiB, .staging_bytes = 512}));
  }
  std::vector<Data> data;
  for (Bytes& home : homes) data.push_back(context.wrap(home.data(), home.size()));
  std::vector<std::jthread> threads;
  for (std::size_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (std::size_t step = 0; step < 24; ++step) {
        chain(context, devices[(thread + step / 8) % 4], {update(data[4 * thread + step % 4])},
              fill(step, 1));
      }
    });
  }
  threads.clear();
  for (const Data& datum : data) ASSERT_TRUE(context.retire_blocking(datum));
  for (const Bytes& home : homes) EXPECT_EQ(std::ranges::count(home, 1), 6);
}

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
