#include <random>

#include "support/rig.hpp"

namespace sluice::test {
namespace {

class DataLife : public Rig {
 protected:
  char* memory(std::size_t size_bytes, char value = 0) {
    return buffers.emplace_back(size_bytes, value).data();
  }
};

TEST_F(DataLife, OverlappingMemoryIsRefusedByNameAndAdjacentMemoryIsNot) {
  char* base = memory(200);
  const Data a = context->wrap(base, 100, "A");
  const Status refusal = thrown_by([&] { context->wrap(base + 50, 100, "B"); });
  ASSERT_EQ(refusal.code(), Code::invalid_argument);
  EXPECT_EQ(refusal.error().datum(), "A");
  EXPECT_TRUE(context->wrap(base + 100, 100, "C"));
  EXPECT_TRUE(context->wrap(base + 100, 100, "C again, since the first is gone"));
}

TEST_F(DataLife, TilesOverlapExactlyWhenTheyShareAByte) {
  char* base = memory(400);
  std::mt19937 random(1);
  const auto below = [&](std::size_t limit) { return std::size_t{random()} % limit; };
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<bool> taken(400);
    std::vector<Data> tiles;
    for (int tile = 0; tile < 24; ++tile) {
      const std::size_t pitch = below(2) == 0 ? 20 << below(2) : 9 + below(26);
      const Pitched layout{1 + below(9), 1 + below(6), pitch};
      const std::size_t offset = below(190);
      std::vector<std::size_t> bytes;
      for (std::size_t i = 0; i < layout.rows * layout.row_bytes; ++i) {
        bytes.push_back(offset + i / layout.row_bytes * pitch + i % layout.row_bytes);
      }
      const bool free = std::ranges::none_of(bytes, [&](std::size_t byte) { return taken[byte]; });
      ASSERT_EQ(thrown_by([&] { tiles.push_back(context->wrap(base + offset, layout)); }).ok(), free);
      for (const std::size_t byte : bytes) taken[byte] = taken[byte] || free;
    }
  }
}

TEST_F(DataLife, ImpossibleLayoutsAreRefused) {
  char* base = memory(16);
  EXPECT_THAT(thrown_by([&] { context->wrap(base, Pitched{8, 2, 4}, "t"); }).message(),
              HasSubstr("only 4 apart"));
  EXPECT_THAT(thrown_by([&] { context->wrap(base, Pitched{8, SIZE_MAX / 2, 8}); }).message(),
              HasSubstr("larger"));
  EXPECT_THAT(thrown_by([&] { context->temporary(SIZE_MAX); }).message(), HasSubstr("larger"));
  EXPECT_THAT(thrown_by([&] { context->wrap(static_cast<void*>(nullptr), 1); }).message(), HasSubstr("null"));
}

TEST_F(DataLife, ReadOnlyMemoryCannotBeWrittenOrDiscarded) {
  const Place gpu = add_device(1);
  const Data a = context->wrap(static_cast<const char*>(memory(block, 3)), block, "a");
  EXPECT_THAT(run(gpu, {update(a)}).message(), HasSubstr("read-only"));
  EXPECT_EQ(context->discard(a).code(), Code::invalid_argument);
  EXPECT_EQ(value_at(gpu, a), 3);
}

TEST_F(DataLife, ATemporaryHasNoValueUntilWrittenAndSurvivesEviction) {
  const Place gpu = add_device(2);
  const Data t = context->temporary(block, "t");
  const Data bystander = wrap("bystander", 4);
  EXPECT_THAT(run(gpu, {read(t), update(bystander)}).message(), HasSubstr("'t' has never been written"));
  set(gpu, t, 7);
  run(gpu, {read(wrap("big", 0, 2))});
  EXPECT_EQ(value_at(gpu, t), 7);
  EXPECT_EQ(value_at(gpu, bystander), 4);
}

TEST_F(DataLife, ADiscardedValueIsGoneWithNoWriteBack) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  EXPECT_TRUE(context->discard(a));
  EXPECT_EQ(usage(gpu).free_bytes, block);
  EXPECT_EQ(run(host, {read(a)}).code(), Code::no_value);
  EXPECT_EQ(run(gpu, {read(a)}).code(), Code::no_value);
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
}

TEST_F(DataLife, DiscardAfterSparesReadersThatAreAlreadyOpen) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 2);
  Outcome& blocker = hold(gpu, {read(wrap("blocker"))});
  const Outcome& parked = run(gpu, {read(a)});
  EXPECT_TRUE(run(host, {read(a).discard_after()}).ok());
  EXPECT_EQ(run(host, {read(a)}).code(), Code::no_value);
  release(blocker);
  EXPECT_THAT(parked.saw, ElementsAre(2));
  EXPECT_EQ(usage(gpu).free_bytes, block);
}

TEST_F(DataLife, ARequestKeepsItsDataAlive) {
  const Place gpu = add_device(1);
  Outcome& blocker = hold(gpu, {read(wrap("blocker"))});
  run(gpu, {update(wrap("a")).push_out()}, 6, block);
  release(blocker);
  EXPECT_THAT(buffers[1], testing::Each(6));
}

TEST_F(DataLife, DroppingAnIdleDirtyDatumFreesItsBlockWithNoDownload) {
  const Place gpu = add_device(2);
  std::vector<Data> data = dirty(gpu, 2);
  EXPECT_TRUE(retire(data[0], Retire::drop).ok());
  data.pop_back();
  EXPECT_EQ(usage(gpu).free_bytes, 2 * block);
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
  EXPECT_THAT(run(gpu, {read(data[0])}).message(), HasSubstr("retired"));
}

TEST_F(DataLife, RetireReportsOnlyWhenNoTransferTouchesTheBuffer) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  sim.hold(0, Work::download);
  const Outcome& next = run(gpu, {read(wrap("b", 2))});
  const Outcome& retired = retire(a, Retire::drop);
  EXPECT_FALSE(retired.ended());
  EXPECT_FALSE(thrown_by([&] { context->wrap(buffers[0].data(), block); }).ok());
  resume(0, Work::download);
  EXPECT_TRUE(retired.ok());
  EXPECT_THAT(next.saw, ElementsAre(2));
  EXPECT_TRUE(context->wrap(buffers[0].data(), block));
}

TEST_F(DataLife, RetireKeepWaitsForAnOpenWriterAndBringsItsValueHome) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  Outcome& writer = hold(gpu, {write(a)});
  const Outcome& retired = retire(a, Retire::keep);
  std::memset(writer.grant.data(0), 5, block);
  EXPECT_FALSE(retired.ended());
  release(writer);
  EXPECT_TRUE(retired.ok());
  EXPECT_THAT(buffers[0], testing::Each(5));
}

TEST_F(DataLife, ACancelledRetireLeavesTheDatumAsItWas) {
  const Data a = wrap("a", 2);
  for (const Retire how : {Retire::keep, Retire::drop}) {
    Outcome& writer = hold(host, {update(a)});
    const Outcome& retired = retire(a, how);
    context->cancel(retired.ticket);
    EXPECT_EQ(retired.code(), Code::cancelled);
    release(writer);
    EXPECT_EQ(value_at(host, a), 2);
  }
}

TEST_F(DataLife, ARetireThatWaitsForAReaderCanTimeOut) {
  const Data a = wrap("a", 2);
  Outcome& reader = hold(host, {read(a)});
  for (const Retire how : {Retire::keep, Retire::drop}) {
    EXPECT_EQ(context->retire_blocking(a, how, std::chrono::nanoseconds(0)).code(), Code::timed_out);
  }
  release(reader);
  EXPECT_EQ(value_at(host, a), 2);
}

TEST_F(DataLife, AContextCanLiveAndDieInAnothersCallback) {
  bool ran = false;
  const Outcome* later = nullptr;
  context->submit(host, {}, [&](const Launch&) {
    later = &submit(host, {});
    Context().submit(host, {}, [&](const Launch&) { ran = true; });
    EXPECT_TRUE(ran);
    EXPECT_FALSE(later->launched);
  });
  EXPECT_TRUE(later->ok());
}

TEST_F(DataLife, ATicketOfADeadContextCancelsNothingInItsSuccessor) {
  const Ticket stale = flush(wrap("old")).ticket;
  restart({});
  const Data a = wrap("a");

  const Place gpu = add_device(1);
  Outcome& writer = hold(gpu, {write(a)});
  const Outcome& waiting = flush(a);
  context->cancel(stale);
  release(writer);
  EXPECT_TRUE(waiting.ok());
}

TEST_F(DataLife, TheDestructorCancelsWaitersDrainsAndLeavesHandlesInert) {
  const Place gpu = add_device(2);
  const Data a = wrap("a");
  Outcome& holder = hold(gpu, {write(a)});
  const Outcome& pusher = submit(gpu, {update(wrap("b")).push_out()}, 3, block);
  const Outcome& parked = submit(gpu, {read(wrap("c", 0, 2))});
  const Outcome& flushed = flush(a);
  context.reset();

  EXPECT_TRUE(pusher.ok());
  EXPECT_THAT(buffers[1], testing::Each(3));
  EXPECT_EQ(parked.code(), Code::cancelled);
  EXPECT_EQ(flushed.code(), Code::poisoned);
  EXPECT_EQ(holder.grant.data(0), nullptr);
  Outcome late;
  holder.grant.release_now(late.done());
  EXPECT_EQ(late.code(), Code::cancelled);
  EXPECT_EQ(Data(a).name(), "a");
}

TEST_F(DataLife, MemoryThatCannotBePinnedIsStagedAndCounted) {
  const Place gpu = add_device(4, {.pinnable_bytes = 2 * block});
  char* callers_own = memory(block, 1);
  ASSERT_TRUE(context->backend(gpu).pin(callers_own, block));
  const std::array homes = {callers_own, memory(block, 2), memory(block, 3), memory(block, 4)};
  std::vector<Code> pins;
  for (const char* home : homes) pins.push_back(context->pin(home, block).code());
  EXPECT_THAT(pins, ElementsAre(Code::ok, Code::ok, Code::out_of_host_memory, Code::out_of_host_memory));
  {
    const Data read_only = context->wrap(static_cast<const char*>(homes[3]), block);
    const std::array data = {context->wrap(homes[0], block), context->wrap(homes[1], block),
                             context->wrap(homes[2], block)};
    const Outcome& task =
        run(gpu, {read(read_only), read(data[0]), read(data[1]), update(data[2]).push_out()}, 9, block);
    EXPECT_THAT(task.saw, ElementsAre(4, 1, 2, 3));
    EXPECT_EQ(homes[2][block - 1], 9);
    EXPECT_EQ(counters(gpu).staged_bytes, 3 * block);
    EXPECT_EQ(context->unpin(homes[1]).code(), Code::busy);
  }
  EXPECT_TRUE(context->unpin(homes[0]) && context->unpin(homes[1]));
  EXPECT_TRUE(context->backend(gpu).reaches(homes[0], block));
  EXPECT_FALSE(context->backend(gpu).reaches(homes[1], block));
}

TEST_F(DataLife, PinningStaysWithinItsBudget) {
  restart({.pin_budget_bytes = block});
  add_device(1, {.pinnable_bytes = GiB});
  const char* first = memory(block);
  const char* second = memory(block);
  EXPECT_TRUE(context->pin(first, block));
  EXPECT_THAT(context->pin(second, block).message(), HasSubstr("pin_budget_bytes"));
  EXPECT_TRUE(context->unpin(first));
  EXPECT_TRUE(context->pin(second, block));
}

TEST_F(DataLife, ASpentMirrorBudgetIsAClearErrorAndKeepsTheDirtyCopy) {
  restart({.mirror_budget_bytes = block});
  const Place gpu = add_device(1);
  const std::array t = {context->temporary(block, "t0"), context->temporary(block, "t1"),
                        context->temporary(block, "t2")};
  set(gpu, t[0], 1);
  set(gpu, t[1], 2);
  const Outcome& starved = run(gpu, {write(t[2])});
  EXPECT_EQ(starved.code(), Code::out_of_host_memory);
  EXPECT_THAT(starved.message(), AllOf(HasSubstr("mirror_budget_bytes"), HasSubstr("'t1'")));
  EXPECT_EQ(value_at(gpu, t[1]), 2);
  EXPECT_TRUE(context->discard(t[0]));
  set(gpu, t[2], 3);
  EXPECT_EQ(value_at(host, t[1]), 2);
}

TEST_F(DataLife, RetiringATemporaryWaitsForItsWriterAndStoresNothing) {
  const Place gpu = add_device(1);
  const Data scratch = context->temporary(block);
  sim.hold(0, Work::kernel);
  run(gpu, {write(scratch)});
  const Outcome& retired = retire(scratch, Retire::keep);
  EXPECT_FALSE(retired.ended());
  resume(0, Work::kernel);
  EXPECT_TRUE(retired.ok());
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
  EXPECT_EQ(usage(gpu).free_bytes, block);
}

TEST_F(DataLife, RetiringATemporaryStillSaysThatItWasPoisoned) {
  const Data scratch = context->temporary(block);
  hold(add_device(1), {write(scratch)}).grant.fail();
  EXPECT_EQ(retire(scratch, Retire::keep).code(), Code::poisoned);
}

TEST_F(DataLife, AnyOfManyFlushesCanBeCancelledAndTheRestStillEnd) {
  const Data datum = wrap("datum");
  Outcome& writer = hold(host, {write(datum)});
  std::vector<const Outcome*> flushes;
  while (flushes.size() < 7) flushes.push_back(&flush(datum));
  for (const std::size_t index : {3, 0, 6, 4}) context->cancel(flushes[index]->ticket);
  release(writer);
  std::vector<bool> ok;
  for (const Outcome* each : flushes) ok.push_back(each->code().value() == Code::ok);
  EXPECT_THAT(ok, ElementsAre(false, true, true, false, false, true, false));
}

}  // namespace
}  // namespace sluice::test
