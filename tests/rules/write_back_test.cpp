#include "support/rig.hpp"

namespace sluice::test {
namespace {

using WriteBacks = Rig;

TEST_F(WriteBacks, OneThatSucceedsMakesTheMirrorCurrentAndTheCopyClean) {
  const Place gpu = add_device(2);
  const Data a = dirty(gpu, 1)[0];
  EXPECT_EQ(usage(gpu).owned_bytes, block);
  sim.hold(0, Work::download);
  const Outcome& flushed = flush(a);
  EXPECT_EQ(usage(gpu).writing_back_bytes, block);
  EXPECT_EQ(usage(gpu).owned_bytes, 0);
  EXPECT_FALSE(flushed.ended());
  resume(0, Work::download);
  EXPECT_TRUE(flushed.ok());
  EXPECT_THAT(buffers[0], testing::Each(1));
  EXPECT_EQ(usage(gpu).clean_bytes, block);
  EXPECT_TRUE(flush(a).ok());
  EXPECT_EQ(counters(gpu).stored_bytes, block);
}

TEST_F(WriteBacks, OneOvertakenByAWriterLeavesTheCopyOwnedAndTheMirrorStale) {
  const Place gpu = add_device(2);
  const std::vector<Data> data = dirty(gpu, 2);
  sim.hold(0, Work::download);
  const Outcome& starved = run(gpu, {read(wrap("other"))});
  const Outcome& writer = run(gpu, {update(data[0])}, 7, block);
  EXPECT_TRUE(writer.launched);
  EXPECT_THAT(writer.saw, IsEmpty()) << "the writer must wait for the transfer that reads its copy";
  resume(0, Work::download);

  EXPECT_TRUE(starved.ok());
  EXPECT_THAT(writer.saw, ElementsAre(1));
  EXPECT_EQ(counters(gpu).superseded_write_backs, 1);
  EXPECT_FALSE(is_on(host, data[0]));
  EXPECT_EQ(usage(gpu).owned_bytes, block);
  EXPECT_TRUE(run(gpu, {read(wrap("big", 0, 2))}).ok());
  EXPECT_EQ(value_at(host, data[0]), 7);
}

TEST_F(WriteBacks, OneOvertakenOnAnotherDeviceDoesNotMakeTheMirrorCurrent) {
  const Place first = add_device(1);
  const Place second = add_device(1);
  const Data a = dirty(first, 1)[0];
  sim.hold(0, Work::download);
  const Outcome& starved = run(first, {read(wrap("other"))});
  set(second, a, 9);
  resume(0, Work::download);
  EXPECT_TRUE(starved.ok());
  EXPECT_EQ(counters(first).superseded_write_backs, 1);
  EXPECT_FALSE(is_on(host, a));
  EXPECT_EQ(value_at(host, a), 9);
}

TEST_F(WriteBacks, ASupersededCopyOwesNothing) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  set(host, a, 5);
  EXPECT_EQ(usage(gpu).free_bytes, block);
  EXPECT_TRUE(run(gpu, {read(wrap("other"))}).ok());
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
  EXPECT_EQ(value_at(gpu, a), 5);
}

TEST_F(WriteBacks, OneThatFailsOnceIsTriedAgain) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  sim.fail(0, Fault::download);
  EXPECT_TRUE(run(gpu, {read(wrap("other"))}).ok());
  EXPECT_EQ(counters(gpu).failed_copies, 1);
  EXPECT_EQ(counters(gpu).reclaimed_copies, 1);
  EXPECT_EQ(value_at(host, a), 1);
}

TEST_F(WriteBacks, OneThatKeepsFailingFailsItsDependantsAndKeepsTheDirtyCopy) {
  const Place gpu = add_device(1, without_mapping);
  const Data a = dirty(gpu, 1)[0];
  sim.fail(0, Fault::download, always);
  const Outcome& starved = run(gpu, {read(wrap("other"))});
  EXPECT_EQ(starved.code(), Code::transfer_failed);
  EXPECT_THAT(starved.message(), HasSubstr("'dirty0'"));
  EXPECT_EQ(run(host, {read(a)}).code(), Code::transfer_failed);
  EXPECT_EQ(flush(a).code(), Code::transfer_failed);
  EXPECT_EQ(retire(a, Retire::keep).code(), Code::transfer_failed);
  EXPECT_EQ(resize(gpu, 4).code(), Code::transfer_failed);
  EXPECT_LT(counters(gpu).failed_copies, 30);
  EXPECT_EQ(counters(gpu).reclaimed_copies, 0);
  EXPECT_EQ(usage(gpu).owned_bytes, block);
  EXPECT_EQ(value_at(gpu, a), 1);

  sim.fail(0, Fault::download, 0);
  EXPECT_TRUE(run(gpu, {read(wrap("later"))}).ok());
  EXPECT_EQ(value_at(host, a), 1);
}

TEST_F(WriteBacks, ABatchReportsExactlyWhatItMadeReclaimable) {
  const Place gpu = add_device(4);
  const std::vector<Data> data = dirty(gpu, 4);
  sim.hold(0, Work::download);
  const Outcome& big = run(gpu, {read(wrap("big", 0, 4))});
  ASSERT_EQ(usage(gpu).writing_back_bytes, 4 * block);
  Outcome& reader = hold(gpu, {read(data[0])});
  run(gpu, {update(data[1])}, 9, block);
  resume(0, Work::download);

  EXPECT_EQ(counters(gpu).write_backs, 4);
  EXPECT_EQ(counters(gpu).reclaimed_copies, 2);
  EXPECT_EQ(counters(gpu).reclaimed_bytes, 2 * block);
  EXPECT_EQ(usage(gpu).clean_bytes, 2 * block);
  EXPECT_EQ(usage(gpu).in_use_bytes, block);
  EXPECT_EQ(usage(gpu).owned_bytes, block);
  EXPECT_FALSE(big.launched);
  release(reader);
  EXPECT_TRUE(big.ok());
}

TEST_F(WriteBacks, ReadersWaitForAMirrorThatIsBeingFilledAndShareOneTransfer) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  sim.hold(0, Work::download);
  const Outcome& first = run(host, {read(a)});
  const Outcome& second = run(host, {read(a)});
  EXPECT_FALSE(first.launched || second.launched);
  resume(0, Work::download);
  EXPECT_THAT(first.saw, ElementsAre(1));
  EXPECT_THAT(second.saw, ElementsAre(1));
  EXPECT_EQ(counters(gpu).stored_bytes, block);
}

TEST_F(WriteBacks, OneIsOrderedBehindAnUnfinishedWriter) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  sim.hold(0, Work::kernel);
  run(gpu, {write(a)}, 3, block);
  const Outcome& reader = run(host, {read(a)});
  EXPECT_FALSE(reader.launched);
  resume(0, Work::kernel);
  EXPECT_THAT(reader.saw, ElementsAre(3));
}

TEST_F(WriteBacks, AHostWriterWaitsForTransfersThatTouchTheMirror) {
  const Place gpu = add_device(2);
  const Data a = wrap("a", 1);
  sim.hold(0, Work::upload);
  const Outcome& reader = run(gpu, {read(a)});
  const Outcome& writer = run(host, {write(a)}, 2, block);
  EXPECT_FALSE(writer.launched);
  resume(0, Work::upload);
  EXPECT_THAT(reader.saw, ElementsAre(1));
  EXPECT_EQ(value_at(gpu, a), 2);
}

TEST_F(WriteBacks, OneWaitsForAnUploadOfAnOlderValueToAnotherDevice) {
  const Place first = add_device(1);
  const Place second = add_device(1);
  const Data a = wrap("a", 1);
  sim.hold(0, Work::upload);
  const Outcome& reader = run(first, {read(a)});
  set(second, a, 2);
  const Outcome& flushed = flush(a);
  EXPECT_FALSE(flushed.ended());
  resume(0, Work::upload);
  EXPECT_THAT(reader.saw, ElementsAre(1));
  EXPECT_TRUE(flushed.ok());
}

TEST_F(WriteBacks, AnOwnerThatIsHeldForReadingIsStillWrittenBack) {
  const Place gpu = add_device(1);
  const Data a = dirty(gpu, 1)[0];
  Outcome& reader = hold(gpu, {read(a)});
  EXPECT_EQ(value_at(host, a), 1);
  EXPECT_EQ(counters(gpu).reclaimed_copies, 0);
  release(reader);
  EXPECT_EQ(usage(gpu).clean_bytes, block);
}

TEST_F(WriteBacks, PushOutMakesTheMirrorCurrentBeforeDoneAndBeforeTheNextWriter) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  sim.hold(0, Work::download);
  const Outcome& pusher = run(gpu, {write(a).push_out()}, 4, block);
  const Outcome& next = run(gpu, {update(a)}, 5, block);
  EXPECT_FALSE(pusher.ended());
  EXPECT_FALSE(next.launched);
  resume(0, Work::download);
  EXPECT_TRUE(pusher.ok());
  EXPECT_THAT(buffers[0], testing::Each(4));
  EXPECT_EQ(value_at(host, a), 5);
}

TEST_F(WriteBacks, ADiscardDoesNotUndoAnEarlierPushOut) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  sim.hold(0, Work::kernel);
  const Outcome& pusher = run(gpu, {write(a).push_out()}, 4, block);
  EXPECT_TRUE(context->discard(a));
  EXPECT_EQ(run(gpu, {update(a)}).code(), Code::no_value);
  resume(0, Work::kernel);
  EXPECT_TRUE(pusher.ok());
  EXPECT_THAT(buffers[0], testing::Each(4));
  EXPECT_EQ(usage(gpu).free_bytes, block);
}

TEST_F(WriteBacks, AFlushWaitsItsTurnBehindAnOpenWriter) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  Outcome& writer = hold(gpu, {write(a)});
  const Outcome& flushed = flush(a);
  EXPECT_FALSE(flushed.ended());
  std::memset(writer.grant.data(0), 6, block);
  release(writer);
  EXPECT_TRUE(flushed.ok());
  EXPECT_THAT(buffers[0], testing::Each(6));
}

TEST_F(WriteBacks, TheNextVictimsAreCleanedAheadOnlyUnderPressure) {
  const Place gpu = add_device(16);
  const std::vector<Data> data = dirty(gpu, 16);
  EXPECT_EQ(counters(gpu).stored_bytes, 0);
  const Data other = wrap("other");
  run(gpu, {read(other)});
  EXPECT_TRUE(is_on(host, data[1]) && is_on(gpu, data[1]));
  EXPECT_FALSE(is_on(host, data[8]));
  const std::uint64_t parks = counters(gpu).parks;
  run(gpu, {read(wrap("next"))});
  EXPECT_EQ(counters(gpu).parks, parks);
}

TEST_F(WriteBacks, CleaningAheadLeavesAPlansCopiesThatWillBeUsedAgain) {
  const Place gpu = add_device(16);
  std::vector<Data> data;
  for (Position index = 0; index < 17; ++index) {
    data.push_back(wrap("d"));
    run(gpu, {write(data.back()).next_use(index == 15 ? never : 100 + index)}, 1, block, {.planned = true});
    EXPECT_EQ(counters(gpu).stored_bytes, index < 15 ? 0 : block);
  }
}

TEST_F(WriteBacks, AWriterElsewhereWaitsForAnEarlierFlush) {
  const Place owner = add_device(1);
  const Place other = add_device(1);
  for (const Place place : {other, host}) {
    const Data datum = wrap("datum");
    set(owner, datum, 1);
    sim.hold(0, Work::kernel);
    run(owner, {update(datum)}, 2, block);
    const Outcome& flushed = flush(datum);
    const Outcome& writer = run(place, {write(datum)}, 3, block);
    EXPECT_FALSE(writer.launched);
    resume(0, Work::kernel);
    EXPECT_TRUE(flushed.ok() && writer.ok());
    EXPECT_EQ(value_at(host, datum), 3);
  }
}

TEST_F(WriteBacks, CancellingAWriterThatWaitsForAFlushGivesItsRoomToAWaiter) {
  const Place owner = add_device(1);
  const Place other = add_device(1);
  const Data datum = wrap("datum");
  set(owner, datum, 1);
  ASSERT_EQ(value_at(other, datum), 1);
  sim.hold(0, Work::download);
  ASSERT_FALSE(flush(datum).ended());
  const Outcome& writer = hold(other, {write(datum)});
  const Outcome& waiter = run(other, {read(wrap("input"))});
  ASSERT_FALSE(writer.ended() || waiter.launched);
  context->cancel(writer.ticket);
  EXPECT_TRUE(waiter.launched);
}

}  // namespace
}  // namespace sluice::test
