// What a layer that tracks dependencies needs of the core.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

TEST(Layering, AFlowGivesBackWhatItWasMadeOf) {
  Context context;
  const Data data = context.temporary(8);
  EXPECT_TRUE(data.is_last_handle());
  const Flow flow = update(data).push_out();
  const Data another = flow.data();
  EXPECT_EQ(another, data);
  EXPECT_FALSE(data.is_last_handle());
  EXPECT_EQ(flow.mode(), Mode::update);
  EXPECT_TRUE(flow.pushes_out() && !flow.discards());
  EXPECT_TRUE(read(data).discard_after().discards());
  EXPECT_FALSE(read(Data()).data());
}

TEST(Layering, PoisonSparesOpenReadersAndLastsUntilTheNextWrite) {
  int home = 5;
  Context context;
  const Data data = context.wrap(&home, sizeof home);
  Grant reader = context.acquire_blocking(Context::host(), {read(data)}).value();
  EXPECT_TRUE(context.poison(data));
  EXPECT_EQ(context.acquire_blocking(Context::host(), {read(data)}).status().code(), Code::poisoned);
  EXPECT_EQ(*reader.data<int>(0), 5);
  reader = {};
  EXPECT_EQ(context.flush_blocking(data).code(), Code::poisoned);
  EXPECT_TRUE(context.acquire_blocking(Context::host(), {write(data)}));
  EXPECT_TRUE(context.flush_blocking(data));

  const int constant = 0;
  const Data fixed = context.wrap(&constant, sizeof constant);
  EXPECT_TRUE(fixed.is_read_only() && !data.is_read_only());
  EXPECT_EQ(context.poison(fixed).code(), Code::invalid_argument);
}

// A task whose input is poisoned is refused, and poisons an output whose last value is still on its way home.
class RefusedWriter : public Rig {
 protected:
  RefusedWriter() {
    sim.hold(0, Work::download);
    pushing = &run(gpu, {update(output).push_out()});
    EXPECT_TRUE(context->poison(input));
    EXPECT_EQ(run(gpu, {read(input), update(output)}).code(), Code::poisoned);
  }

  const Place gpu = add_device(2);
  const Data input = wrap("input");
  const Data output = wrap("output");
  const Outcome* pushing = nullptr;
};

TEST_F(RefusedWriter, DoesNotFailTheTaskBeforeIt) {
  EXPECT_EQ(run(host, {read(output)}).code(), Code::poisoned);
  sim.resume(0, Work::download);
  settle();
  EXPECT_TRUE(pushing->ok());
  EXPECT_EQ(context->flush_blocking(output).code(), Code::poisoned);
}

TEST_F(RefusedWriter, IsNotHiddenFromAFlushByAWriterThatIsCancelled) {
  const Outcome& writer = run(gpu, {write(output)});
  Code flushed = Code::ok;
  context->flush(output, [&](const Status& outcome) { flushed = outcome.code(); });
  context->cancel(writer.ticket);
  sim.resume(0, Work::download);
  settle();
  EXPECT_EQ(flushed, Code::poisoned);
}

TEST(Layering, TheEpochRisesWhenADeviceIsAddedOrResized) {
  Context context;
  const std::uint64_t empty = context.device_epoch();
  const Place device = context.add_device(host_device(), {.capacity_bytes = KiB});
  const std::uint64_t added = context.device_epoch();
  EXPECT_GT(added, empty);
  context.submit(device, {write(context.temporary(8))}, [](const Launch&) {});
  EXPECT_TRUE(context.wait_idle());
  EXPECT_EQ(context.device_epoch(), added);
  EXPECT_TRUE(context.set_capacity_blocking(device, 2 * KiB));
  EXPECT_GT(context.device_epoch(), added);
}

TEST(Layering, EachCallbackAfterAReleaseRunsOnceAndMayRequestASuccessor) {
  Context context;
  const Data data = context.temporary(8);
  std::string heard;
  Grant grant = context.acquire_blocking(Context::host(), {write(data)}).value();
  grant.after_release([&] { heard += "first, "; });
  grant.after_release([] { throw std::runtime_error("oops"); });
  grant.after_release([&] {
    context.submit(Context::host(), {update(data)}, [&](const Launch&) { heard += "successor, "; });
  });
  EXPECT_EQ(heard, "");
  grant.release_now();
  grant.after_release([&] { heard += "late"; });
  EXPECT_TRUE(context.acquire_blocking(Context::host(), {write(data)}));
  EXPECT_EQ(heard, "first, successor, late");
  EXPECT_THAT(context.wait_idle().message(), HasSubstr("oops"));
}

}  // namespace
}  // namespace sluice::test
