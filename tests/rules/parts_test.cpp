// Ranges and boxes of a datum.
#include "support/folder.hpp"
#include "support/forwarder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Parts : public Rig {
 protected:
  Data blocks_of(const Data& whole, std::size_t first, std::size_t count = 1, std::string_view name = {}) {
    return context->part(whole, {first * block, count * block}, name);
  }
  // The first byte of each block of the latest buffer.
  std::vector<int> at_home() {
    std::vector<int> firsts;
    for (std::size_t at = 0; at < buffers.back().size(); at += block) firsts.push_back(buffers.back()[at]);
    return firsts;
  }
  std::uint64_t moved_bytes() {
    Counters all;
    for (std::uint32_t device = 0; device < devices; ++device) all += counters(Place::device(device));
    return all.loaded_bytes + all.stored_bytes + all.peer_bytes;
  }
};

TEST_F(Parts, OnlyTheirBytesTravelAndTheWholeNeedNotFit) {
  const Place gpu = add_device(2);
  const Data whole = wrap("whole", 7, 8);
  EXPECT_EQ(value_at(gpu, blocks_of(whole, 3)), 7);
  set(gpu, blocks_of(whole, 5, 2), 9);
  ASSERT_TRUE(flush(whole).ok());
  EXPECT_THAT(at_home(), ElementsAre(7, 7, 7, 7, 7, 9, 9, 7));
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
  EXPECT_EQ(counters(gpu).stored_bytes, 2 * block);
  EXPECT_EQ(context->host_usage().peak_mirror_bytes, 0);
}

TEST_F(Parts, DisjointOnesAreWrittenAtOnceAndOverlappingOnesConflict) {
  const Place first = add_device(4);
  const Place second = add_device(4);
  const Data whole = wrap("whole", 0, 4);
  Outcome& left = hold(first, {update(blocks_of(whole, 0, 2))});
  Outcome& right = hold(second, {update(blocks_of(whole, 2, 2))});
  ASSERT_TRUE(left.ok() && right.ok());
  EXPECT_EQ(run(first, {read(blocks_of(whole, 1, 2))}).code(), Code::conflict);
  EXPECT_EQ(run(host, {read(whole)}).code(), Code::conflict);
  *left.grant.data<char>(0) = 1;
  *right.grant.data<char>(0) = 2;
  release(left);
  release(right);
  EXPECT_EQ(hold(host, {read(whole)}).grant.data(0), buffers.back().data());
  EXPECT_THAT(at_home(), ElementsAre(1, 0, 2, 0));
}

TEST_F(Parts, OneOfAResidentWholeIsAnAddressAndAPitch) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 4);
  const Grant& all = hold(gpu, {read(whole)}).grant;
  const Grant& box = hold(gpu, {read(context->part(whole, {16, 8, 2, 64, 3, block}))}).grant;
  EXPECT_EQ(box.data<char>(0), all.data<char>(0) + 16);
  EXPECT_EQ(box.pitch_bytes(0), 64);
  EXPECT_EQ(box.plane_pitch_bytes(0), block);
  EXPECT_EQ(box.size_bytes(0), 48);
  EXPECT_EQ(moved_bytes(), 4 * block);
  EXPECT_EQ(counters(gpu).tasks, 2);
}

TEST_F(Parts, AnUpdateWithinAResidentWholeCrossesNoLink) {
  const Place gpu = add_device(8);
  const Data whole = context->temporary(4 * block);
  set(gpu, whole, 3);
  EXPECT_THAT(run(gpu, {update(blocks_of(whole, 0))}, 5, block).saw, ElementsAre(3));
  EXPECT_EQ(value_at(gpu, whole), 5);
  EXPECT_EQ(value_at(gpu, blocks_of(whole, 1)), 3);
  EXPECT_EQ(moved_bytes(), 0);
}

TEST_F(Parts, AResidentWholeIsSentOnlyWhatWasWrittenElsewhere) {
  const Place gpu = add_device(12);
  const Data whole = wrap("whole", 1, 8);
  EXPECT_EQ(value_at(gpu, whole), 1);
  set(host, blocks_of(whole, 0), 2);
  EXPECT_EQ(context->missing_bytes(gpu, {read(whole)}), block);
  EXPECT_EQ(value_at(gpu, whole), 2);
  EXPECT_EQ(moved_bytes(), 9 * block);
}

TEST_F(Parts, AHaloComesFromThePeerThatWroteIt) {
  const Place first = add_device(12);
  const Place second = add_device(12);
  const Data whole = wrap("whole", 0, 8);
  set(first, blocks_of(whole, 0, 4), 1);
  set(second, blocks_of(whole, 4, 4), 2);
  const Grant& grant = hold(second, {read(blocks_of(whole, 3, 5))}, {.arrival = Arrival::landed}).grant;
  EXPECT_EQ(grant.data<char>(0)[0], 1);
  EXPECT_EQ(grant.data<char>(0)[block], 2);
  EXPECT_EQ(counters(second).peer_bytes, block);
  EXPECT_EQ(moved_bytes(), block);
}

TEST_F(Parts, WhatWasOnlyPutTogetherToBeReadIsNeverWrittenBack) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 2);
  set(gpu, blocks_of(whole, 0), 1);
  set(gpu, blocks_of(whole, 1), 2);
  EXPECT_EQ(value_at(gpu, whole), 1);
  set(gpu, wrap("other", 0, 4), 3);
  EXPECT_EQ(counters(gpu).stored_bytes, 2 * block);
}

TEST_F(Parts, AreGatheredOnTheHostForABackEndThatCannotCopyWithinItself) {
  const Place gpu = add_device(8, {.copies_within = false});
  const Data whole = context->temporary(2 * block);
  set(gpu, blocks_of(whole, 0), 1);
  set(gpu, blocks_of(whole, 1), 2);
  EXPECT_EQ(hold(gpu, {read(whole)}, {.arrival = Arrival::landed}).grant.data<char>(0)[block], 2);
  EXPECT_EQ(counters(gpu).stored_bytes, 2 * block);
}

TEST_F(Parts, ATaskThatFitsDoesNotWaitForRoomToGatherIn) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 2);
  set(gpu, blocks_of(whole, 0), 1);
  set(gpu, blocks_of(whole, 1), 2);
  ASSERT_TRUE(hold(gpu, {read(wrap("held", 0, 2))}).ok());
  EXPECT_EQ(value_at(gpu, whole), 1);
}

TEST_F(Parts, OneWithNoRoomToBeCutGoesThroughTheHostEvenBesideALostOne) {
  const Place gpu = add_device(4);
  const Place doomed = add_device(2);
  const Data whole = wrap("whole", 0, 5);
  set(doomed, blocks_of(whole, 0, 2), 1);
  set(gpu, blocks_of(whole, 1, 4), 2);
  sim.lose(1);
  ASSERT_EQ(run(doomed, {}).code(), Code::device_lost);
  ASSERT_TRUE(flush(blocks_of(whole, 1)).ok());
  EXPECT_EQ(at_home()[1], 2);
}

TEST_F(Parts, AViewIsGivenUpIfItsWholeIsInTheWay) {
  for (const std::size_t other_blocks : {1, 3}) {
    const Place gpu = add_device(5);
    const Data whole = wrap("whole", 4, 4);
    EXPECT_EQ(value_at(gpu, whole), 4);
    ASSERT_TRUE(hold(gpu, {read(wrap("held"))}).ok());
    EXPECT_THAT(run(gpu, {read(blocks_of(whole, 1)), read(wrap("other", 5, other_blocks))}).saw,
                ElementsAre(4, 5));
  }
}

TEST_F(Parts, ADiscardThatIsQueuedHidesOnlyThePoisonThatItWillErase) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 1, 2);
  const Data left = blocks_of(whole, 0);
  const Data right = blocks_of(whole, 1);
  ASSERT_TRUE(context->poison(right));
  set(gpu, left, 2);
  sim.hold(0, Work::download);
  const Outcome& flushing = flush(left);
  ASSERT_TRUE(context->discard(left));
  EXPECT_EQ(run(gpu, {read(left)}).code(), Code::no_value);
  EXPECT_EQ(run(gpu, {read(whole)}).code(), Code::poisoned);
  ASSERT_TRUE(context->poison(whole));
  EXPECT_EQ(run(gpu, {read(left)}).code(), Code::poisoned);
  EXPECT_FALSE(flushing.ended());
}

TEST_F(Parts, AFailurePoisonsOnlyWhatItCouldHaveWritten) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 1, 3);
  set(gpu, blocks_of(whole, 0), 2);
  hold(gpu, {update(blocks_of(whole, 1))}).grant.fail();
  EXPECT_EQ(value_at(gpu, blocks_of(whole, 2)), 1);
  EXPECT_EQ(run(gpu, {read(whole)}).code(), Code::poisoned);
  EXPECT_EQ(flush(whole).code(), Code::poisoned);
  EXPECT_EQ(at_home()[0], 2);
  set(gpu, blocks_of(whole, 1), 3);
  ASSERT_TRUE(retire(whole, Retire::keep).ok());
  EXPECT_THAT(at_home(), ElementsAre(2, 3, 1));
}

TEST_F(Parts, ALostDeviceTakesOnlyThePartsThatItHad) {
  const Place doomed = add_device(4);
  const Place other = add_device(4);
  const Data whole = wrap("whole", 1, 2);
  set(doomed, blocks_of(whole, 0, 1, "first"), 2);
  sim.lose(0);
  EXPECT_EQ(run(doomed, {read(wrap("any"))}).code(), Code::device_lost);
  EXPECT_EQ(run(other, {read(whole)}).code(), Code::data_lost);
  EXPECT_EQ(value_at(other, blocks_of(whole, 1)), 1);
  EXPECT_THAT(context->lost_data(), ElementsAre("first"));
}

TEST_F(Parts, AnUpdateDoesNotRelyOnWhatADeviceOnlyPutTogether) {
  const Place doomed = add_device(8);
  const Place other = add_device(8);
  const Data whole = context->temporary(2 * block);
  set(other, blocks_of(whole, 0), 1);
  set(other, blocks_of(whole, 1), 2);
  EXPECT_EQ(value_at(doomed, whole), 1);
  sim.lose(0);
  EXPECT_THAT(run(other, {update(whole)}, 3, block).saw, ElementsAre(1));
  EXPECT_EQ(value_at(other, blocks_of(whole, 0)), 3);
  EXPECT_EQ(value_at(other, blocks_of(whole, 1)), 2);
}

TEST_F(Parts, CanBeMadeWhileTheWholeIsInUse) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 2);
  Outcome& writer = hold(gpu, {write(whole)});
  const Data part = blocks_of(whole, 1);
  EXPECT_EQ(run(gpu, {read(part)}).code(), Code::conflict);
  const Outcome& flushed = flush(part);
  EXPECT_FALSE(flushed.ended());
  writer.grant.data<char>(0)[block] = 6;
  release(writer);
  EXPECT_TRUE(flushed.ok());
  EXPECT_EQ(at_home()[1], 6);
}

TEST_F(Parts, ARetireOfTheWholeWaitsForThemAndEndsThem) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 2);
  const Data part = blocks_of(whole, 1);
  Outcome& reader = hold(gpu, {read(part)});
  const Outcome& retired = retire(whole, Retire::drop);
  EXPECT_FALSE(retired.ended());
  EXPECT_THAT(run(gpu, {read(part)}).message(), HasSubstr("retired"));
  release(reader);
  EXPECT_TRUE(retired.ok());
  EXPECT_EQ(usage(gpu).free_bytes, 4 * block);
  EXPECT_TRUE(context->wrap(buffers.back().data(), block));
}

TEST_F(Parts, TheirValuesOutlastTheirHandles) {
  const Place gpu = add_device(4);
  Data whole = context->temporary(2 * block);
  const Data first = blocks_of(whole, 0);
  set(gpu, first, 1);
  ASSERT_TRUE(retire(first, Retire::drop).ok());
  Data again = blocks_of(whole, 0);
  whole = {};
  EXPECT_EQ(value_at(gpu, again), 1);
  EXPECT_FALSE(again.is_last_handle());
  EXPECT_EQ(again.whole().size_bytes(), 2 * block);
}

TEST_F(Parts, OfAFileAreReadAndWrittenAlone) {
  const Folder folder;
  folder.write("table", std::string(64 * block, 'a'));
  restart({.mirror_budget_bytes = 2 * block});
  const Place gpu = add_device(2);
  const Data whole = context->wrap_file(folder / "table", 0, 64 * block, FileAccess::read_write);
  EXPECT_THAT(run(gpu, {update(blocks_of(whole, 9))}, 'b', block).saw, ElementsAre('a'));
  ASSERT_TRUE(retire(whole, Retire::keep).ok());
  EXPECT_EQ(context->host_usage().disk_read_bytes, block);
  EXPECT_EQ(context->host_usage().disk_written_bytes, block);
  EXPECT_EQ(std::ifstream(folder / "table").seekg(9 * block).get(), 'b');
}

TEST_F(Parts, CanBePrefetched) {
  const Place gpu = add_device(2);
  const Data part = blocks_of(wrap("whole", 3, 8), 2);
  ASSERT_TRUE(prefetch(gpu, read(part)).ok());
  EXPECT_TRUE(is_on(gpu, part));
  EXPECT_EQ(value_at(gpu, part), 3);
  EXPECT_EQ(moved_bytes(), block);
}

TEST_F(Parts, ATaskMayReadWhatOverlapsItsOutput) {
  const Place gpu = add_device(8);
  const Data whole = wrap("whole", 1, 4);
  EXPECT_EQ(value_at(gpu, whole), 1);
  EXPECT_TRUE(run(gpu, {read(blocks_of(whole, 0, 2)), write(blocks_of(whole, 1, 3))}, 2, 3 * block).ok());
  ASSERT_TRUE(flush(whole).ok());
  EXPECT_THAT(at_home(), ElementsAre(1, 2, 2, 2));
}

TEST_F(Parts, ACallerThatNamesItsGrantsBacksOffFromAFlushThatWaitsForThem) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 2);
  Outcome& first = hold(gpu, {write(blocks_of(whole, 0))});
  const Outcome& flushed = flush(whole);
  const Grant* named = &first.grant;
  EXPECT_EQ(hold(gpu, {write(blocks_of(whole, 1))}, {.holding = {&named, 1}}).code(), Code::back_off);
  release(first);
  EXPECT_TRUE(flushed.ok());
}

TEST_F(Parts, AFlushOrARetireOfOneWaitsForThatOfItsWhole) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 0, 3);
  const Data first = blocks_of(whole, 0);
  const Data second = blocks_of(whole, 1);
  set(gpu, first, 5);
  Outcome& reader = hold(gpu, {read(blocks_of(whole, 2))});
  const Outcome& dropped = retire(whole, Retire::drop);
  const Outcome& retired = retire(first, Retire::keep);
  EXPECT_FALSE(retired.ended());
  context->cancel(dropped.ticket);
  settle();
  EXPECT_TRUE(retired.ok());
  EXPECT_EQ(at_home()[0], 5);
  retire(whole, Retire::drop);
  const Outcome& flushed = flush(second);
  release(reader);
  EXPECT_THAT(flushed.message(), HasSubstr("retired"));
}

TEST_F(Parts, ACopyThatFailsWithinTheDeviceLosesNothing) {
  struct Clumsy : Forwarder {
    using Forwarder::Forwarder;
    bool can_copy_within() override { return true; }
  };
  ++devices;
  const Place gpu =
      context->add_device(std::make_unique<Clumsy>(sim.add_device()), {.capacity_bytes = 12 * block});
  const Data whole = context->temporary(8 * block);
  set(gpu, whole, 1);
  set(host, blocks_of(whole, 1), 2);
  const Grant& grant = hold(gpu, {read(whole)}, {.arrival = Arrival::landed}).grant;
  ASSERT_TRUE(grant);
  EXPECT_EQ(grant.data<char>(0)[0], 1);
  EXPECT_EQ(grant.data<char>(0)[block], 2);
}

TEST_F(Parts, ACopyWhoseEndCannotBeRecordedIsNotTriedForEver) {
  struct Forgetful : Forwarder {
    using Forwarder::Forwarder;
    bool can_copy_within() override { return true; }
    Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
      has_copied = true;
      return inner().copy_within(stream, transfers);
    }
    Result<Event> record(Stream stream) override {
      if (std::exchange(has_copied, false)) return Error(Code::transfer_failed, "no event is left");
      return Forwarder::record(stream);
    }
    bool has_copied = false;
  };
  ++devices;
  const Place gpu =
      context->add_device(std::make_unique<Forgetful>(sim.add_device()), {.capacity_bytes = 12 * block});
  const Data whole = context->temporary(2 * block);
  set(gpu, blocks_of(whole, 0), 1);
  set(gpu, blocks_of(whole, 1), 2);
  EXPECT_EQ(value_at(gpu, whole), 1);
  EXPECT_EQ(value_at(host, blocks_of(whole, 1)), 2);
}

TEST_F(Parts, ANewReductionLeavesEarlierAddsToTheOld) {
  const Data sum = blocks_of(wrap("whole", 2, 2), 0);
  const auto reduce_by = [&](char start, auto merge) {
    context->set_reduction(sum, {[start](const Launch& on) { *on.data<char>(0) = start; },
                                 [merge](const Launch& on) {
                                   *on.data<char>(0) =
                                       static_cast<char>(merge(*on.data<char>(0), *on.data<char>(1)));
                                 }});
  };
  reduce_by(0, std::plus());
  run(host, {add(sum)}, 3, 1);
  reduce_by(1, std::multiplies());
  run(host, {add(sum)}, 4, 1);
  EXPECT_EQ(value_at(host, sum), 20);
}

TEST_F(Parts, AnAddThatNeverRanDoesNotKeepTheRestFromGoingHome) {
  const Place gpu = add_device(4);
  const Data large = wrap("large", 0, 4);
  const Data whole = wrap("whole", 0, 2);
  const Data sum = blocks_of(whole, 0);
  const auto nothing = [](const Launch&) {};
  context->set_reduction(sum, {nothing, nothing});
  ASSERT_TRUE(context->discard(sum));
  EXPECT_EQ(run(gpu, {add(sum), read(large)}).code(), Code::too_large);
  set(gpu, context->part(whole, {block, 8, 2, 16, 2, 64}), 5);
  EXPECT_TRUE(retire(whole, Retire::keep).ok());
  EXPECT_EQ(at_home()[1], 5);
}

TEST_F(Parts, WhatIsPutTogetherForLaterTasksDoesNotPushOutAnEarlierOnes) {
  constexpr std::size_t bands = 16;
  const Place gpu = add_device(20);
  const Data whole = context->temporary(4 * bands * block);
  for (std::size_t band = 0; band < bands; ++band) set(gpu, blocks_of(whole, 4 * band, 4), 1);
  const std::uint64_t stored_bytes = counters(gpu).stored_bytes;
  for (std::size_t band = 0; band + 1 < bands; ++band) {
    submit(gpu, {read(context->part(whole, {4 * band * block, 4 * block + 8}))});
  }
  settle();
  EXPECT_LE(counters(gpu).stored_bytes - stored_bytes, 20 * block);
}

TEST_F(Parts, MisuseIsRefusedByNameAndLosesNothing) {
  const Place gpu = add_device(4);
  const Data whole = wrap("whole", 1, 4);
  const auto refusal_of = [&](const Data& parent, const Box& box) {
    const Status refused = thrown_by([&] { context->part(parent, box, "edge"); });
    EXPECT_EQ(refused.code(), Code::invalid_argument);
    return refused.message();
  };
  EXPECT_THAT(refusal_of(whole, {1000, 25}), AllOf(HasSubstr("'edge' of 'whole'"), HasSubstr("1024 bytes")));
  EXPECT_THAT(refusal_of(whole, {SIZE_MAX, 2}), HasSubstr("does not end within"));
  EXPECT_THAT(refusal_of(whole, {0, 1, SIZE_MAX / 2 + 2, 2}), HasSubstr("does not end within"));
  EXPECT_THAT(refusal_of(whole, {0, 0}), HasSubstr("is empty"));
  EXPECT_THAT(refusal_of(whole, {0, 8, 2, 4}), HasSubstr("only 4 apart"));
  EXPECT_THAT(refusal_of(whole, {0, 8, 2, 16, 2, 20}), HasSubstr("only 20 apart"));
  EXPECT_THAT(refusal_of(blocks_of(whole, 1), {1, block}), HasSubstr("256 bytes"));
  const Data box = context->part(whole, {0, 8, 2, 16}, "box");
  EXPECT_THAT(refusal_of(box, {0, 1}), HasSubstr("take it from the whole"));
  const auto nothing = [](const Launch&) {};
  EXPECT_THAT(thrown_by([&] { context->set_reduction(box, {nothing, nothing}); }).message(),
              HasSubstr("one row"));
  EXPECT_THAT(run(gpu, {write(whole), write(box)}).message(), HasSubstr("'box' overlaps"));
  EXPECT_EQ(value_at(gpu, whole), 1);
}

}  // namespace
}  // namespace sluice::test
