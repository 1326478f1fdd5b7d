// The host has no thread, or no memory, for a request.
#include <pthread.h>

#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

// No thread can start while it lasts, because its stack would not fit any address space.
class NoThreads {
 public:
  NoThreads() {
    pthread_getattr_default_np(&usual_);
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60U);
    pthread_setattr_default_np(&impossible);
    pthread_attr_destroy(&impossible);
  }
  NoThreads(const NoThreads&) = delete;
  NoThreads& operator=(const NoThreads&) = delete;
  ~NoThreads() {
    pthread_setattr_default_np(&usual_);
    pthread_attr_destroy(&usual_);
  }

 private:
  pthread_attr_t usual_{};
};

using HostFailures = Rig;

TEST_F(HostFailures, ATaskFailsIfItsUploadHasNoThreadAndTheNextOneRuns) {
  const Place device = context->add_device(host_device(), {.capacity_bytes = block});
  const Data input = wrap("input", 3);
  const auto acquire = [&] {
    return context->acquire_blocking(device, {read(input)}, {.arrival = Arrival::landed});
  };
  {
    const NoThreads no_threads;
    const Status refused = acquire().status();
    EXPECT_EQ(refused.code(), Code::transfer_failed);
    EXPECT_THAT(refused.message(), AllOf(HasSubstr("'input'"), HasSubstr("no thread")));
  }
  Grant grant = acquire().value();
  EXPECT_EQ(*grant.data<char>(0), 3);
  grant.release_now();
}

TEST_F(HostFailures, ARequestThatThrowsWhileItIsMadeHasNoCallbackAndLeavesNothingBehind) {
  const Data datum = wrap("datum");
  const auto captured = std::make_shared<int>();
  const std::vector<Flow> one = {read(datum)};
  // No list of this many flows can be made, and the attempt comes before any is read.
  const std::span too_many(one.data(), static_cast<std::size_t>(PTRDIFF_MAX) / sizeof(Flow));
  EXPECT_THROW(context->submit(
                   host, too_many, [captured](const Launch&) { ADD_FAILURE(); },
                   [captured](const Status&) { ADD_FAILURE(); }),
               std::length_error);
  EXPECT_EQ(captured.use_count(), 1);
  EXPECT_TRUE(context->wait_idle(std::chrono::seconds(0)));
  EXPECT_TRUE(run(host, {write(datum)}).ok());
}

TEST_F(HostFailures, ATaskThatCouldNotBeOrderedBehindItsUploadIsNotReportedAsDone) {
  struct Forgetful final : Forwarder {
    using Forwarder::Forwarder;
    void wait(Stream /*stream*/, Event /*event*/) override {
      failing_queries = 3;
      throw std::runtime_error("no wait");
    }
    Result<bool> query(Event event) override {
      if (failing_queries-- > 0) throw std::runtime_error("no query");
      return Forwarder::query(event);
    }
    int failing_queries = 0;
  };
  const Place device =
      context->add_device(std::make_unique<Forgetful>(sim.add_device()), {.capacity_bytes = MiB});
  const Data datum = wrap("datum");
  EXPECT_EQ(run(device, {update(datum)}).code(), Code::device_lost);
  EXPECT_EQ(context->flush_blocking(datum).code(), Code::data_lost);
}

}  // namespace
}  // namespace sluice::test
