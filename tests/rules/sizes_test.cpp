// Temporaries that shrink and grow.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Sizes : public Rig {
 protected:
  void write_and_shrink(Place place, const Data& data, std::size_t used_bytes, int value) {
    Outcome& writer = hold(place, {write(data)}, {.arrival = Arrival::landed});
    std::memset(writer.grant.data(0), value, used_bytes);
    ASSERT_TRUE(writer.grant.shrink(0, used_bytes));
    release(writer);
  }
};

TEST_F(Sizes, TheRestIsFreedAndNeverCopied) {
  const Place first = add_device(8);
  const Place second = add_device(2);
  const Data output = context->temporary(8 * block);
  write_and_shrink(first, output, 300, 5);
  EXPECT_EQ(output.size_bytes(), 300);
  EXPECT_EQ(usage(first).free_bytes, 6 * block);
  EXPECT_EQ(value_at(second, output), 5);
  EXPECT_EQ(value_at(host, output), 5);
  EXPECT_EQ(counters(second).peer_bytes, 300);
  EXPECT_EQ(counters(first).stored_bytes, 300);
  EXPECT_EQ(context->host_usage().mirror_bytes, 300);
}

TEST_F(Sizes, TheRestIsKeptUntilTheWorkHasEnded) {
  const Place gpu = add_device(4);
  const Data output = context->temporary(4 * block);
  sim.hold(0, Work::kernel);
  context->submit(gpu, {write(output)}, [](const Launch& on) {
    Simulator::launch(on.stream(), std::chrono::microseconds(1));
    on.shrink(0, 1).check();
  });
  const Outcome& next = run(gpu, {write(context->temporary(3 * block))});
  EXPECT_FALSE(next.launched);
  resume(0, Work::kernel);
  EXPECT_TRUE(next.ok());
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
}

TEST_F(Sizes, AHostWriterGivesBackItsShareOfTheBudget) {
  restart({.mirror_budget_bytes = 4 * block});
  const Data output = context->temporary(4 * block);
  write_and_shrink(host, output, 10, 5);
  EXPECT_EQ(context->host_usage().mirror_bytes, 10);
  EXPECT_TRUE(run(host, {write(context->temporary(3 * block))}).ok());
  EXPECT_EQ(value_at(host, output), 5);
}

TEST_F(Sizes, AnOutputCanBeEmptyAndGrowAgain) {
  const Place gpu = add_device(4);
  for (const std::size_t first_bytes : {std::size_t{0}, 2 * block}) {
    const Data output = context->temporary(first_bytes);
    Outcome& writer = hold(gpu, {write(output)});
    ASSERT_TRUE(writer.grant.shrink(0, 0));
    release(writer);
    EXPECT_EQ(output.size_bytes(), 0);
    EXPECT_TRUE(flush(output).ok());
    ASSERT_TRUE(run(gpu, {update(output).resized(block)}, 3, block).ok());
    EXPECT_EQ(value_at(host, output), 3);
    ASSERT_TRUE(run(gpu, {write(output).resized(0)}).ok());
    EXPECT_EQ(output.size_bytes(), 0);
  }
}

TEST_F(Sizes, AnUpdateThatGrowsFindsTheOldValueAndCrossesNoLink) {
  const Place gpu = add_device(4);
  const Data list = context->temporary(block);
  set(gpu, list, 7);
  EXPECT_THAT(run(gpu, {update(list).resized(3 * block)}, 8, 3 * block).saw, ElementsAre(7));
  EXPECT_EQ(list.size_bytes(), 3 * block);
  EXPECT_EQ(usage(gpu).free_bytes, block);
  EXPECT_EQ(counters(gpu).loaded_bytes + counters(gpu).stored_bytes, 0);
}

TEST_F(Sizes, AnUpdateCanGrowToAllOfTheDevice) {
  const Place gpu = add_device(4);
  const Data list = context->temporary(3 * block);
  set(gpu, list, 7);
  EXPECT_THAT(run(gpu, {update(list).resized(4 * block)}).saw, ElementsAre(7));
}

TEST_F(Sizes, ARequestThatIsNeverGrantedLeavesTheSizeAndTheValue) {
  const Place gpu = add_device(4);
  const Data list = context->temporary(block);
  set(gpu, list, 7);
  EXPECT_EQ(run(gpu, {write(list).resized(5 * block)}).code(), Code::too_large);
  ASSERT_TRUE(hold(gpu, {read(wrap("held", 0, 2))}).ok());
  const Outcome& waiter = run(gpu, {update(list).resized(3 * block)});
  context->cancel(waiter.ticket);
  settle();
  EXPECT_EQ(waiter.code(), Code::cancelled);
  EXPECT_EQ(list.size_bytes(), block);
  EXPECT_EQ(value_at(gpu, list), 7);
}

TEST_F(Sizes, MisuseIsRefusedByNameAndLosesNothing) {
  const Place gpu = add_device(8);
  const Data output = context->temporary(block, "output");
  const Data input = context->temporary(block, "input");
  const Data wrapped = wrap("wrapped");
  set(gpu, input, 4);
  Outcome& task = hold(gpu, {write(output), read(input), update(wrapped)}, {.name = "filter"});
  EXPECT_THAT(task.grant.shrink(0, block + 1).message(),
              AllOf(HasSubstr("'filter'"), HasSubstr("'output'"), HasSubstr("257"), HasSubstr("256")));
  EXPECT_THAT(task.grant.shrink(1, 1).message(), HasSubstr("writes or updates"));
  EXPECT_THAT(task.grant.shrink(2, 1).message(), HasSubstr("not a temporary"));
  EXPECT_THAT(task.grant.shrink(3, 1).message(), HasSubstr("no flow 3"));
  release(task);
  EXPECT_EQ(output.size_bytes(), block);
  EXPECT_THAT(run(gpu, {write(wrapped).resized(1)}).message(), HasSubstr("not a temporary"));
  EXPECT_THAT(run(gpu, {write(input).resized(1), write(input).resized(2)}).message(), HasSubstr("two sizes"));
  const Data part = context->part(input, {0, 1});
  EXPECT_THAT(run(gpu, {write(input).resized(1)}).message(), HasSubstr("has had parts"));
  EXPECT_EQ(value_at(gpu, input), 4);
}

}  // namespace
}  // namespace sluice::test
