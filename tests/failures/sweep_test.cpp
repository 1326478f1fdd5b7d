// One busy program, with each of its allocations, thread starts and calls to a back end failing in turn.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <optional>
#include <vector>

#include "failures/brittle_backend.hpp"
#include "sluice/simulator.hpp"
#include "sluice/sluice.hpp"

namespace sluice::test {
namespace {

using Fails = Fuse::Fails;
using namespace std::chrono_literals;

// Nothing of its own allocates while a fuse is armed.
class Program {
 public:
  struct Setting {
    bool is_elaborate = false;  // Tenants, a journal, staging and many devices.
    bool has_threads = false;
  };

  Program(Setting setting, Fuse& calls) : setting_(setting), calls_(calls) {}

  // Returns whether all went well.
  bool run(Fuse& fuse, std::int64_t steps, Fails fails) {
    SCOPED_TRACE(steps);
    ContextOptions options{.progress = setting_.has_threads ? Progress::thread : Progress::poll};
    if (setting_.is_elaborate) {
      options.tenants = {{.reserved = 0.25}, {.reserved = 0.25}};
      options.journal_entries = 1000;
    }
    context_.emplace(std::move(options));
    fuse.arm(steps, fails);
    set_up();
    if (context_->device_count() > 0) work();
    fuse.disarm();
    set_up();
    check(fails == Fails::from_then_on && &fuse == &calls_);
    return !testing::Test::HasFailure();
  }

 private:
  static constexpr std::size_t block = 256;
  static constexpr std::size_t data_count = 10;

  struct Call {
    Done done() {
      return [this](const Status& outcome) {
        code = outcome.code();
        ++callbacks;
      };
    }

    bool was_made = false;
    std::atomic<int> callbacks = 0;
    std::atomic<Code> code = Code::ok;
    Grant grant;
  };

  // Returns whether it did not throw.
  template <class Action>
  static bool attempt(Action action) {
    try {
      action();
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
  template <class Start>
  Call& make(Start start) {
    Call& call = requests_.at(made_++);
    call.was_made = attempt([&] { start(call); });
    return call;
  }
  Place device(std::size_t index) {
    return Place::device(static_cast<std::uint32_t>(index % context_->device_count()));
  }
  void drain() { static_cast<void>(context_->wait_idle(60s)); }

  void set_up() {
    const std::size_t devices = setting_.is_elaborate ? 6 : 2;
    for (std::size_t index = context_->device_count(); index < devices; ++index) {
      attempt([&] {
        const bool reaches_host = !setting_.is_elaborate || index > 0;
        context_->add_device(
            setting_.has_threads ? host_device() : std::make_unique<BrittleBackend>(calls_, reaches_host),
            {.capacity_bytes = 8 * block, .staging_bytes = 4 * block});
      });
    }
    for (std::size_t index = 0; index < data_count; ++index) {
      if (data_[index].size_bytes() > 0) continue;
      attempt([&] {
        data_[index] = context_->wrap(homes_[index].data(), (1 + index % 2) * block, "a name that is long");
      });
    }
  }

  void add_one(Place place, std::size_t index, std::size_t input) {
    const auto body = [this, index](const Launch& on) {
      const auto kernel = [this, index, value = on.data<int>(0)] {
        ++*value;
        ++additions_[index];
      };
      const bool has_stream = setting_.has_threads && on.stream().handle != nullptr;
      has_stream ? host_launch(on.stream(), kernel) : kernel();
    };
    const RequestOptions options{.name = "a task with a long name",
                                 .tenant = setting_.is_elaborate ? index % 2 : 0};
    make([&](Call& call) {
      context_->submit(place, {update(data_[index]), read(data_[input]).next_use(index)}, body, call.done(),
                       options);
    });
  }
  Call& hold(std::size_t index, std::span<const Grant* const> holding = {}) {
    return make([&](Call& call) {
      const auto keep = [&call](Result<Grant> grant) {
        if (grant) call.grant = std::move(*grant);
        call.done()(grant.status());
      };
      context_->acquire(device(0), {read(data_[index])}, keep, {.holding = holding});
    });
  }

  void work() {
    for (std::size_t task = 0; task < 12; ++task) add_one(device(task / 8), task % 8, 8 + task % 2);
    drain();
    for (std::size_t index = 0; index < 6; ++index) {
      make([&](Call& call) { context_->prefetch(device(index), {read(data_[0])}, call.done()); });
    }
    drain();
    add_one(Context::host(), 0, 1);
    make([&](Call& call) { context_->flush(data_[2], call.done()); });
    make([&](Call& call) {
      const Data scratch = context_->temporary(block);
      context_->submit(device(0), {write(scratch).push_out()}, [](const Launch&) {}, call.done());
    });
    make([&](Call& call) { context_->submit(device(0), {}, [](const Launch&) { throw 1; }, call.done()); });
    make([&](Call& call) { context_->set_capacity(device(0), 4 * block, call.done()); });
    drain();
    if (!setting_.has_threads) hold_too_much();
    make([&](Call& call) { context_->retire(data_[9], Retire::keep, call.done()); });
    drain();
  }

  void hold_too_much() {
    const auto poll = [&] {
      while (context_->poll()) {
      }
    };
    Call& first = hold(1);
    hold(0);
    poll();
    const Grant* named = &first.grant;
    for (const std::size_t index : {3, 5, 7, 9}) hold(index, {&named, 1});
    for (const std::size_t index : {3, 5, 7, 9}) hold(index);
    static_cast<void>(context_->acquire_blocking(device(0), {read(data_[3])}, {}, 0s));
    for (int round = 0; round < 10; ++round, poll()) {
      for (Call& call : requests_) {
        if (call.grant) call.grant.release_now();
      }
    }
  }

  // A value is right, or else its loss is reported.
  void check(bool may_lose_devices) {
    static_cast<void>(context_->wait_idle(60s));
    ASSERT_TRUE(context_->wait_idle(0s));
    EXPECT_THAT(context_->audit(), testing::IsEmpty());
    bool any_task_failed = false;
    for (const Call& call : requests_) {
      EXPECT_EQ(call.callbacks, call.was_made ? 1 : 0) << "request " << &call - requests_.data();
      any_task_failed |= &call - requests_.data() < 19 && call.code == Code::task_failed;
    }
    for (std::size_t index = 0; index < 8; ++index) {
      const Code code = context_->flush_blocking(data_[index]).code();
      if (code == Code::ok) {
        EXPECT_EQ(homes_[index][0], additions_[index]);
      } else {
        EXPECT_TRUE(code == Code::poisoned ? any_task_failed || may_lose_devices : may_lose_devices)
            << to_string(code);
      }
    }
    for (std::size_t index = 0; index < context_->device_count(); ++index) {
      if (may_lose_devices && !context_->health(device(index))) continue;
      // A resize that could get no memory at all has left the device with none.
      ASSERT_TRUE(context_->set_capacity_blocking(device(index), 8 * block));
      Result<Grant> later =
          context_->acquire_blocking(device(index), {read(data_[8])}, {.arrival = Arrival::landed});
      ASSERT_TRUE(later) << later.error().what();
      later->release_now();
    }
    if (setting_.is_elaborate) {
      EXPECT_THAT(context_->report(Report::timeline), testing::HasSubstr("traceEvents"));
    }
  }

  const Setting setting_;
  Fuse& calls_;
  std::array<std::array<int, 2 * block / sizeof(int)>, data_count> homes_ = {};
  std::array<std::atomic<int>, data_count> additions_ = {};
  std::array<Call, 40> requests_;
  std::size_t made_ = 0;
  std::array<Data, data_count> data_;
  std::optional<Context> context_;
};

// With no fuse given, it is that of the calls to the back ends.
std::int64_t sweep_program(Program::Setting setting, Fails fails, Fuse* given = nullptr) {
  Fuse calls;
  Fuse& fuse = given ? *given : calls;
  return sweep(fuse, [&](std::int64_t steps) { return Program(setting, calls).run(fuse, steps, fails); });
}

TEST(WithNoMemory, AContextWithManyCopiesAndWaitersIsDestroyed) {
  constexpr std::size_t count = 100'000;
  Simulator simulator({.holds_bytes = false});
  std::size_t cancelled = 0;
  std::optional<Context> context(ContextOptions{.progress = Progress::poll});
  const Place device =
      context->add_device(simulator.add_device(), {.capacity_bytes = count * alignment_bytes});
  std::vector<Data> data;
  while (data.size() < count) {
    context->acquire_blocking(device, {write(data.emplace_back(context->temporary(1)))})->release_now();
  }
  const Grant in_the_way = context->acquire_blocking(device, {read(data.front())}).value();
  for (std::size_t waiter = 0; waiter < count / 5; ++waiter) {
    context->acquire(device, {write(context->temporary(count * alignment_bytes))},
                     [&](const Result<Grant>& grant) { cancelled += grant.ok() ? 0 : 1; });
  }
  allocations.arm(0, Fails::from_then_on);
  context.reset();
  allocations.disarm();
  EXPECT_EQ(cancelled, count / 5);
}

class Sweep : public testing::TestWithParam<Fails> {};

TEST_P(Sweep, EachAllocation) { EXPECT_GT(sweep_program({}, GetParam(), &allocations), 100); }
TEST_P(Sweep, EachAllocationWithTenantsAJournalAndStaging) {
  EXPECT_GT(sweep_program({.is_elaborate = true}, GetParam(), &allocations), 100);
}
TEST_P(Sweep, EachAllocationOnHostDevices) {
  EXPECT_GT(sweep_program({.has_threads = true}, GetParam(), &allocations), 100);
}
TEST_P(Sweep, EachThreadStart) {
  EXPECT_GT(sweep_program({.has_threads = true}, GetParam(), &thread_starts), 5);
}
TEST_P(Sweep, EachCallToABackEnd) { EXPECT_GT(sweep_program({}, GetParam()), 100); }
TEST_P(Sweep, EachCallToABackEndWithTenantsAJournalAndStaging) {
  EXPECT_GT(sweep_program({.is_elaborate = true}, GetParam()), 100);
}

INSTANTIATE_TEST_SUITE_P(Failing, Sweep, testing::Values(Fails::once, Fails::from_then_on),
                         [](const auto& each) {
                           return each.param == Fails::once ? "once" : "from_then_on";
                         });

}  // namespace
}  // namespace sluice::test
