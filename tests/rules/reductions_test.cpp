// Tasks that add into one datum side by side. Only each datum's first byte counts here.
#include <stdexcept>

#include "support/folder.hpp"
#include "support/rig.hpp"

namespace sluice::test {
namespace {

class Reductions : public Rig {
 protected:
  static constexpr std::chrono::microseconds kernel_time{100};

  template <class Kernel>
  static void launch(const Launch& on, Kernel kernel) {
    on.stream().handle ? Simulator::launch(on.stream(), kernel_time, kernel) : kernel();
  }
  static void start(const Launch& on) {
    launch(on, [sum = on.data<unsigned char>(0)] { *sum = 0; });
  }
  static void merge(const Launch& on) {
    launch(on, [sum = on.data<unsigned char>(0), more = on.data<unsigned char>(1)] { *sum += *more; });
  }

  Data summed(Data data, bool merges_on_host = false) {
    context->set_reduction(data,
                           merges_on_host ? Reduction{start, merge, start, merge} : Reduction{start, merge});
    return data;
  }
  // Its first flow is the sum.
  Outcome& add_one(Place place, Flows flows, const RequestOptions& options = {}) {
    const auto body = [](const Launch& on) { launch(on, [sum = on.data<char>(0)] { ++*sum; }); };
    return request([&](Done done) { return context->submit(place, flows, body, std::move(done), options); });
  }
  // A sum of 101 whose merge must wait until the returned grant is released.
  std::pair<Data, Outcome*> sum_behind_a_grant() {
    const Place gpu = add_device(2);
    Data sum = summed(wrap("sum", 100));
    add_one(gpu, {add(sum)});
    return {sum, &hold(gpu, {read(wrap("filler", 0, 2))})};
  }
  Data ruined() {
    Data data = wrap("ruined");
    context->poison(data).check();
    return data;
  }
};

TEST_F(Reductions, PlacesAddSideBySideAndTheNextAccessSeesTheWholeSum) {
  const Data sum = summed(wrap("sum", 100));
  std::vector<Outcome*> adders;
  for (const Place place : {add_device(2), add_device(2), add_device(2), host}) {
    adders.push_back(&hold(place, {add(sum)}, {.arrival = Arrival::landed}));
    ASSERT_TRUE(adders.back()->ok());
  }
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::conflict);
  EXPECT_EQ(run(host, {commute(sum)}).code(), Code::conflict);
  for (Outcome* adder : adders) {
    *adder->grant.data<char>(0) = static_cast<char>(*adder->grant.data<char>(0) + 2);
    release(*adder);
  }
  EXPECT_EQ(value_at(host, sum), 108);
  add_one(Place::device(1), {add(sum)});
  EXPECT_TRUE(flush(sum).ok());
  EXPECT_EQ(buffers[0][0], 109);
}

TEST_F(Reductions, MergesFormATree) {
  const Data sum = summed(wrap("sum"));
  for (int device = 0; device < 8; ++device) add_one(add_device(4), {add(sum)});
  const auto before = sim.now();
  EXPECT_EQ(value_at(host, sum), 8);
  EXPECT_LT(sim.now() - before, 5 * kernel_time);
}

TEST_F(Reductions, ASumWithNoValueStartsFromNothing) {
  const Place gpu = add_device(2);
  const Data sum = summed(context->temporary(block));
  for (int round = 0; round < 2; ++round) {
    add_one(gpu, {add(sum)});
    EXPECT_EQ(value_at(host, sum), 1);
    add_one(host, {add(sum)});
    EXPECT_TRUE(context->discard(sum));
    EXPECT_EQ(run(host, {read(sum)}).code(), Code::no_value);
  }
}

TEST_F(Reductions, PartialsCanBeEvictedAsFarAsTheDisk) {
  const Folder folder;
  restart({.mirror_budget_bytes = 2 * block, .spill_folder = folder.path()});
  const Place gpu = add_device(2);
  std::vector<Data> sums;
  while (sums.size() < 8) sums.push_back(summed(wrap("sum", 10)));
  for (int round = 0; round < 3; ++round) {
    for (const Data& sum : sums) add_one(gpu, {add(sum)});
  }
  EXPECT_GT(context->host_usage().disk_read_bytes, 0);
  for (const Data& sum : sums) EXPECT_EQ(value_at(host, sum), 13);
}

TEST_F(Reductions, AFlushGetsTheAddsBeforeItAndNoneAfter) {
  const Place gpu = add_device(4);
  const Data sum = summed(wrap("sum", 100));
  add_one(gpu, {add(sum)});
  sim.hold(0, Work::download);
  const Outcome& flushed = flush(sum);
  const Outcome& later = add_one(gpu, {add(sum)});
  EXPECT_FALSE(later.ended());
  EXPECT_EQ(context->discard(sum).code(), Code::conflict);
  resume(0, Work::download);
  EXPECT_TRUE(flushed.ok() && later.ok());
  EXPECT_EQ(buffers[0][0], 101);
  EXPECT_EQ(prefetch(gpu, read(sum)).code(), Code::skipped);
  EXPECT_TRUE(retire(sum, Retire::keep).ok());
  EXPECT_EQ(buffers[0][0], 102);
}

TEST_F(Reductions, MisuseIsRefusedByNameAndLosesNothing) {
  const Data sum = wrap("sum", 100);
  EXPECT_THAT(add_one(host, {add(sum)}).message(), HasSubstr("'sum' has no merge body"));
  EXPECT_THAT(thrown_by([&] { context->set_reduction(sum, {.start = start}); }).message(),
              HasSubstr("'sum' cannot have a reduction with no merge body"));
  EXPECT_THAT(thrown_by([&] { context->set_reduction(sum, {start, merge, start}); }).message(),
              HasSubstr("host_merge"));
  EXPECT_THAT(thrown_by([&] { summed(context->wrap("text", 4)); }).message(), HasSubstr("read-only"));
  add_one(host, {add(summed(sum))});
  EXPECT_THAT(add_one(host, {add(sum), read(sum)}).message(), HasSubstr("'sum' is added into"));
  EXPECT_THAT(add_one(host, {add(sum).push_out()}).message(), HasSubstr("'sum' is added into"));
  EXPECT_EQ(add_one(add_device(1), {add(sum)}).code(), Code::too_large);
  EXPECT_EQ(thrown_by([&] { summed(sum); }).code(), Code::busy);
  EXPECT_EQ(value_at(host, sum), 101);
}

TEST_F(Reductions, AnAddThatTheHostCouldNotMergeIsRefused) {
  restart({.mirror_budget_bytes = 3 * block});
  const Data sum = summed(context->temporary(2 * block));
  EXPECT_EQ(add_one(host, {add(sum)}).code(), Code::out_of_host_memory);
}

TEST_F(Reductions, AnAddThatIsRefusedOrWithdrawnChangesNothing) {
  const Place gpu = add_device(2);
  const Data sum = summed(context->temporary(block));
  const Data other = wrap("other", 7);
  Outcome& filler = hold(gpu, {read(wrap("filler", 0, 2))});
  context->cancel(add_one(gpu, {add(sum)}).ticket);
  release(filler);
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::no_value);

  add_one(host, {add(sum)});
  sim.lose(0);
  run(gpu, {read(other)});
  EXPECT_EQ(add_one(gpu, {add(sum), update(other)}).code(), Code::device_lost);
  EXPECT_EQ(value_at(host, sum), 1);
  EXPECT_EQ(value_at(host, other), 7);
}

TEST_F(Reductions, APartialThatNobodyAddedIntoMayGoDownWithItsDevice) {
  const Place gpu = add_device(2);
  const Data sum = summed(wrap("sum", 100));
  const Data other = wrap("other", 7);
  add_one(host, {add(sum)});
  EXPECT_EQ(add_one(gpu, {add(sum), read(wrap("large", 0, 2))}).code(), Code::too_large);
  sim.lose(0);
  run(gpu, {read(other)});
  EXPECT_EQ(add_one(gpu, {add(sum), update(other)}).code(), Code::device_lost);
  EXPECT_EQ(value_at(host, sum), 101);
  EXPECT_EQ(value_at(host, other), 7);
}

TEST_F(Reductions, AnAddThatFailsOrCannotRunPoisonsTheSumUntilItIsOverwritten) {
  const Place gpu = add_device(2);
  const Data sum = summed(wrap("sum"));
  add_one(gpu, {add(sum)});
  hold(host, {add(sum)}).grant.fail();
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::poisoned);
  set(host, sum, 5);
  EXPECT_EQ(value_at(gpu, sum), 5);
  EXPECT_EQ(add_one(gpu, {add(sum), read(ruined())}).code(), Code::poisoned);
  EXPECT_EQ(flush(sum).code(), Code::poisoned);
}

TEST_F(Reductions, AMergeThatThrowsPoisonsTheSumAndIsReported) {
  const Data sum = wrap("sum");
  context->set_reduction(sum, {start, [](const Launch&) { throw std::runtime_error("on purpose"); }});
  add_one(host, {add(sum)});
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::poisoned);
  EXPECT_THAT(context->wait_idle().message(), HasSubstr("on purpose"));
}

TEST_F(Reductions, AMergeThatIsRefusedFailsItsWaitersAndKeepsThePartials) {
  const Place gpu = add_device(2);
  const Data sum = summed(wrap("sum", 100));
  add_one(gpu, {add(sum)});
  resize(gpu, 1);
  EXPECT_EQ(retire(sum, Retire::keep).code(), Code::too_large);
  resize(gpu, 2);
  EXPECT_EQ(value_at(host, sum), 101);
}

TEST_F(Reductions, AMergeGoesElsewhereIfItsDeviceCannotDoIt) {
  const Place gpu = add_device(2);
  const Data by_host = summed(wrap("by host", 0, 2), true);
  add_one(gpu, {add(by_host)});
  EXPECT_EQ(value_at(host, by_host), 1);

  const Data by_peer = summed(wrap("by peer"));
  add_device(2);
  add_one(gpu, {add(by_peer)});
  request([&](Done done) { return context->release_memory(gpu, std::move(done)); });
  sim.lose(0);
  run(gpu, {read(by_host)});
  EXPECT_EQ(value_at(host, by_peer), 1);
}

TEST_F(Reductions, MergesCountForTheTenantThatAdded) {
  restart({.tenants = {{"small", 0.25}, {"large", 0.75}}});
  const Place gpu = add_device(4);
  const Data sum = summed(wrap("sum"));
  add_one(gpu, {add(sum)}, {.tenant = 1});
  EXPECT_TRUE(flush(sum).ok());
}

TEST_F(Reductions, PoisoningDuringAMergeSparesEarlierRequestsAndNoLaterOnes) {
  const auto [sum, filler] = sum_behind_a_grant();
  const Outcome& earlier = run(host, {read(sum)});
  context->poison(sum).check();
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::poisoned);
  release(*filler);
  EXPECT_THAT(earlier.saw, ElementsAre(101));
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::poisoned);
}

TEST_F(Reductions, AWriterThatCannotRunDuringAMergeSpoilsNeitherAnEarlierFlushNorALaterWrite) {
  const auto [sum, filler] = sum_behind_a_grant();
  const Outcome& flushed = flush(sum);
  EXPECT_EQ(context->discard(sum).code(), Code::conflict);
  EXPECT_EQ(run(host, {update(sum), read(ruined())}).code(), Code::poisoned);
  EXPECT_EQ(run(host, {read(sum)}).code(), Code::poisoned);
  run(host, {write(sum)}, 5, block);
  release(*filler);
  EXPECT_TRUE(flushed.ok());
  EXPECT_EQ(value_at(host, sum), 5);
}

TEST_F(Reductions, ADiscardIsRefusedWhileAFlushHasYetToAskForItsMerge) {
  const Place gpu = add_device(2);
  const Data sum = summed(wrap("sum", 100));
  Outcome& adder = hold(gpu, {add(sum)}, {.arrival = Arrival::landed});
  *adder.grant.data<char>(0) = 1;
  flush(sum);
  Status discarded;
  adder.grant.after_release([&] { discarded = context->discard(sum); });
  release(adder);
  EXPECT_EQ(discarded.code(), Code::conflict);
  EXPECT_EQ(buffers[0][0], 101);
}

TEST_F(Reductions, DroppingASumMergesNothingAndFreesItsPartials) {
  auto [sum, filler] = sum_behind_a_grant();
  EXPECT_TRUE(retire(sum, Retire::drop).ok());
  EXPECT_EQ(context->host_usage().mirror_bytes, 0);
  release(*filler);
  add_one(Place::device(0), {add(summed(context->temporary(block)))});
  settle();
  EXPECT_EQ(usage(Place::device(0)).owned_bytes, 0);
}

TEST_F(Reductions, ACallerThatKeepsGrantsBacksOffRatherThanWaitForAMerge) {
  const auto [sum, filler] = sum_behind_a_grant();
  const std::array<const Grant*, 1> holding = {&filler->grant};
  EXPECT_EQ(run(host, {read(sum)}, 0, 0, {.holding = holding}).code(), Code::back_off);
  release(*filler);
  EXPECT_EQ(value_at(host, sum), 101);
}

TEST_F(Reductions, BlockingCallsDoNotDependOnTheExecutor) {
  std::vector<Callback<void()>> jobs;
  restart({.executor = [&](Callback<void()> job) { jobs.push_back(std::move(job)); }});
  const Data sum = summed(wrap("sum"));
  ++*context->acquire_blocking(host, {add(sum)}, {}, std::chrono::seconds(5))->data<char>(0);
  EXPECT_TRUE(context->flush_blocking(sum, std::chrono::seconds(5)));
  EXPECT_EQ(buffers[0][0], 1);
  EXPECT_THAT(jobs, IsEmpty());
}

TEST_F(Reductions, TheDestructorEndsAFlushThatWaitsForAMerge) {
  const auto [sum, filler] = sum_behind_a_grant();
  const Outcome& flushed = flush(sum);
  context.reset();
  EXPECT_EQ(flushed.code(), Code::cancelled);
}

}  // namespace
}  // namespace sluice::test
