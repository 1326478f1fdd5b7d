// Scratch memory that is granted with a task's flows.
#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Workspaces = Rig;

TEST_F(Workspaces, AreGrantedWithTheFlowsOrNotAtAll) {
  const Place gpu = add_device(4);
  Outcome& holder = hold(gpu, {read(wrap("held", 0, 2))});
  const Data input = wrap("input");
  const Outcome& task = hold(gpu, {read(input)}, {.workspace_bytes = block + 1});
  EXPECT_FALSE(task.ended());
  EXPECT_EQ(usage(gpu).free_bytes, 2 * block);
  release(holder);
  ASSERT_TRUE(task.ok());
  EXPECT_EQ(usage(gpu).in_use_bytes, 3 * block);
}

TEST_F(Workspaces, AreNeverCopiedAndAreFreeOnceTheWorkHasEnded) {
  const Place gpu = add_device(2);
  sim.hold(0, Work::kernel);
  const Outcome& first = run(gpu, {}, 0, 0, {.workspace_bytes = 2 * block});
  const Outcome& second = run(gpu, {}, 0, 0, {.workspace_bytes = block});
  EXPECT_TRUE(first.launched);
  EXPECT_FALSE(second.launched);
  resume(0, Work::kernel);
  EXPECT_TRUE(second.ok());
  EXPECT_EQ(usage(gpu).free_bytes, 2 * block);
  EXPECT_EQ(counters(gpu).loaded_bytes + counters(gpu).stored_bytes, 0);
}

TEST_F(Workspaces, AreAlignedAndHaveNoIndex) {
  const Data a = wrap("a");
  for (const Place place : {add_device(4), host}) {
    const Grant& grant = hold(place, {read(a), read(a)}, {.workspace_bytes = 10}).grant;
    ASSERT_NE(grant.workspace(), nullptr);
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(grant.workspace()) % alignment_bytes, 0);
    EXPECT_NE(grant.workspace(), grant.data(1));
    EXPECT_EQ(grant.data(2), nullptr);
    EXPECT_EQ(hold(place, {}, {.workspace_bytes = 10}).grant.data(0), nullptr);
    EXPECT_EQ(hold(place, {read(a)}).grant.workspace(), nullptr);
  }
}

TEST_F(Workspaces, OneThatCannotFitIsRefusedAndLosesNothing) {
  const Place gpu = add_device(2);
  const Data a = wrap("a", 7);
  const Outcome& refused = run(gpu, {update(a)}, 0, 0, {.name = "qr", .workspace_bytes = 2 * block});
  EXPECT_EQ(refused.code(), Code::too_large);
  EXPECT_THAT(refused.message(), AllOf(HasSubstr("'qr'"), HasSubstr("768")));
  EXPECT_THAT(run(gpu, {update(a)}, 0, 0, {.workspace_bytes = SIZE_MAX}).message(), HasSubstr("workspace"));
  EXPECT_EQ(value_at(gpu, a), 7);
}

TEST_F(Workspaces, CountAgainstTheHostsBudget) {
  restart({.mirror_budget_bytes = 2 * block});
  Outcome& first = hold(host, {}, {.workspace_bytes = 2 * block});
  const Outcome& second = run(host, {}, 0, 0, {.workspace_bytes = block});
  EXPECT_FALSE(second.launched);
  release(first);
  EXPECT_TRUE(second.ok());
  EXPECT_EQ(context->host_usage().mirror_bytes, 0);
}

TEST_F(Workspaces, AreNamedInAStallAndNotAmongLostData) {
  const Place gpu = add_device(2);
  Outcome& holder = hold(gpu, {}, {.workspace_bytes = 2 * block});
  run(gpu, {read(wrap("a"))});
  EXPECT_THAT(context->stall_report().value().what(), HasSubstr("512 bytes: 'workspace'"));
  sim.lose(0);
  holder.grant.release(context->backend(gpu).compute_stream(0));
  settle();
  EXPECT_EQ(context->health(gpu).code(), Code::device_lost);
  EXPECT_THAT(context->lost_data(), IsEmpty());
}

}  // namespace
}  // namespace sluice::test
