#include <stdexcept>

#include "support/rig.hpp"

namespace sluice::test {
namespace {

using Requests = Rig;

TEST_F(Requests, AConflictInsideTheAccessWindowIsRefusedByName) {
  const Place gpu = add_device(4);
  const Data a = wrap("a", 1);
  const Data b = wrap("b", 2);
  Outcome& reader = hold(gpu, {read(a)});
  EXPECT_TRUE(run(host, {read(a)}).ok());
  const Outcome& writer = run(gpu, {update(b), write(a)});
  ASSERT_EQ(writer.code(), Code::conflict);
  EXPECT_EQ(writer.error().datum(), "a");
  EXPECT_EQ(context->discard(a).code(), Code::conflict);
  EXPECT_EQ(value_at(gpu, b), 2) << "a refusal leaves the other flows as they were";
  release(reader);
  hold(gpu, {write(a)});
  EXPECT_EQ(run(host, {read(a)}).code(), Code::conflict);
}

TEST_F(Requests, AChainIsQueuedWithNoRoundTripThroughTheHost) {
  const Place gpu = add_device(4);
  const Data a = wrap("a", 1);
  const Data b = wrap("b");
  const Outcome& first = submit(gpu, {update(a)}, 2, block);
  const Outcome& second = submit(gpu, {read(a), write(b)}, 3, block);
  const Outcome& third = submit(gpu, {update(a)}, 4, block);
  EXPECT_TRUE(third.launched);
  while (sim.step()) {
  }
  EXPECT_THAT(first.saw, ElementsAre(1));
  EXPECT_EQ(second.saw.at(0), 2);
  EXPECT_THAT(third.saw, ElementsAre(2));
}

TEST_F(Requests, AWriterIsOrderedBehindReadersOnOtherStreams) {
  const Place gpu = add_device(2);
  const Data a = wrap("a", 1);
  run(gpu, {read(a)});
  sim.hold(0, Work::upload);
  const Outcome& slow_reader = run(gpu, {read(a), read(wrap("late"))});
  const Outcome& writer = run(gpu, {write(a)}, 2, block);
  EXPECT_THAT(writer.saw, IsEmpty());
  resume(0, Work::upload);
  EXPECT_EQ(slow_reader.saw.at(0), 1);
}

TEST_F(Requests, AGrantArrivesWhenQueuedOrWhenLanded) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 5);
  sim.hold(0, Work::upload);
  EXPECT_TRUE(hold(gpu, {read(a)}).ok());
  const Outcome& landed = hold(gpu, {read(a)}, {.arrival = Arrival::landed});
  EXPECT_FALSE(landed.ended());
  resume(0, Work::upload);
  EXPECT_EQ(*landed.grant.data<char>(0), 5);
  EXPECT_EQ(counters(gpu).loaded_bytes, block);
}

TEST_F(Requests, AGrantThatEndsWithoutOrderingStillOrdersItsSuccessors) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 5);
  sim.hold(0, Work::upload);
  release(hold(gpu, {update(a)}));
  const Outcome& reader = run(host, {read(a)});
  resume(0, Work::upload);
  EXPECT_THAT(reader.saw, ElementsAre(5));
}

TEST_F(Requests, ADatumListedTwiceIsOneFlowWithTheModesMerged) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 1);
  EXPECT_THAT(run(gpu, {read(a), write(a)}, 2, block).saw, ElementsAre(1, 1));
  const std::vector<Flow> many(40, read(a));
  EXPECT_THAT(run(gpu, many).saw, AllOf(testing::SizeIs(40), testing::Each(2)));
  EXPECT_EQ(a.version(), 1);
}

TEST_F(Requests, ABodyThatThrowsPoisonsItsOutputsAndThoseOfItsChain) {
  const Place gpu = add_device(4);
  const Data input = wrap("input", 1);
  const Data a = wrap("a");
  const Data b = wrap("b");
  const Outcome& failed = request([&](Done done) {
    const auto body = [](const Launch&) { throw std::runtime_error("boom"); };
    return context->submit(gpu, {read(input), write(a)}, body, std::move(done), {.name = "bad"});
  });
  EXPECT_EQ(failed.code(), Code::task_failed);
  EXPECT_THAT(failed.message(), AllOf(HasSubstr("'bad'"), HasSubstr("boom")));
  EXPECT_EQ(run(gpu, {read(a), write(b)}).code(), Code::poisoned);
  EXPECT_EQ(run(host, {read(b)}).code(), Code::poisoned);
  EXPECT_EQ(flush(b).code(), Code::poisoned);
  EXPECT_EQ(value_at(host, input), 1);
  set(gpu, b, 3);
  EXPECT_EQ(value_at(host, b), 3);
}

TEST_F(Requests, ADroppedDeviceGrantFailsAndKeepsItsMemoryUntilTheDeviceDrains) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  Outcome& holder = hold(gpu, {write(a)});
  sim.hold(0, Work::kernel);
  Simulator::launch(context->backend(gpu).compute_stream(2), {},
                    [to = holder.grant.data(0)] { std::memset(to, 9, block); });
  holder.grant = {};
  const Outcome& next = run(gpu, {read(wrap("b", 2))});
  EXPECT_FALSE(next.launched);
  resume(0, Work::kernel);
  EXPECT_THAT(next.saw, ElementsAre(2));
  EXPECT_EQ(run(host, {read(a)}).code(), Code::poisoned);
  EXPECT_THAT(context->wait_idle().message(), HasSubstr("dropped"));
}

TEST_F(Requests, ADroppedHostGrantIsReleasedUnlessAnExceptionIsUnwinding) {
  const Data a = wrap("a");
  {
    *context->acquire_blocking(host, {update(a)})->data<char>(0) = 4;
  }
  EXPECT_EQ(value_at(host, a), 4);
  const auto interrupted = [&] {
    const Result<Grant> view = context->acquire_blocking(host, {update(a)});
    throw Error(Code::busy, "half way");
  };
  EXPECT_EQ(thrown_by(interrupted).code(), Code::busy);
  EXPECT_EQ(run(host, {read(a)}).code(), Code::poisoned);
}

TEST_F(Requests, CancellingAfterTheGrantOrWithAStaleTicketDoesNothing) {
  const Place gpu = add_device(1);
  Outcome& holder = hold(gpu, {read(wrap("b"))});
  const Ticket stale = run(gpu, {}).ticket;  // The next request reuses its slot.
  const Outcome& parked = run(gpu, {read(wrap("c"))});
  for (const Ticket& ticket : {stale, holder.ticket, Ticket{}}) context->cancel(ticket);
  Context().cancel(parked.ticket);
  release(holder);
  EXPECT_TRUE(parked.ok());
}

TEST_F(Requests, CancellingOneThatWaitsForItsValueFreesItsRoom) {
  const Place gpu = add_device(1);
  const Data a = wrap("a", 1);
  sim.hold(0, Work::upload);
  const Outcome& waiting = hold(gpu, {update(a)}, {.arrival = Arrival::landed});
  context->cancel(waiting.ticket);
  EXPECT_EQ(waiting.code(), Code::cancelled);
  const Outcome& next = run(gpu, {read(wrap("b", 2))});
  EXPECT_FALSE(next.launched) << "the upload still touches the block";
  resume(0, Work::upload);
  EXPECT_THAT(next.saw, ElementsAre(2));
  EXPECT_EQ(value_at(host, a), 1);
}

TEST_F(Requests, ACallbackMaySubmitAndDestroyDataAndIsNeverNested) {
  const Place gpu = add_device(1);
  Data a = wrap("a");
  const Data b = wrap("b", 2);
  const Outcome* inner = nullptr;
  const auto done = [&](const Status&) {
    a = {};
    inner = &submit(gpu, {read(b)});
    EXPECT_FALSE(inner->launched);
    EXPECT_EQ(usage(gpu).in_use_bytes, block);
  };
  context->submit(gpu, {write(a)}, [](const Launch&) {}, done);
  settle();
  ASSERT_NE(inner, nullptr);
  EXPECT_THAT(inner->saw, ElementsAre(2));
}

TEST_F(Requests, ABlockingCallInACallbackIsAnError) {
  const Data a = wrap("a");
  std::vector<Code> codes;
  context->submit(host, {}, [&](const Launch&) {
    codes = {context->acquire_blocking(host, {read(a)}).status().code(), context->flush_blocking(a).code(),
             context->retire_blocking(a).code(), context->wait_idle().code()};
  });
  EXPECT_THAT(codes, AllOf(testing::SizeIs(4), testing::Each(Code::would_block)));
}

TEST_F(Requests, SuccessorsCanBeRequestedAsSoonAsTheBodyHasReturned) {
  const Place gpu = add_device(1);
  const Data a = wrap("a");
  sim.hold(0, Work::upload);
  const Outcome* successor = nullptr;
  context->submit(gpu, {update(a)}, [&](const Launch& on) {
    on.after_release([&] { successor = &submit(gpu, {update(a)}); });
  });
  ASSERT_NE(successor, nullptr);
  EXPECT_TRUE(successor->launched);
}

TEST_F(Requests, AnExecutorRunsTheCallbacks) {
  std::deque<Callback<void()>> jobs;
  restart({.executor = [&](Callback<void()> job) { jobs.push_back(std::move(job)); }});
  const Outcome& task = run(host, {read(wrap("a", 3))});
  EXPECT_FALSE(task.launched);
  ASSERT_EQ(jobs.size(), 1);
  jobs[0]();
  EXPECT_TRUE(task.launched);
  EXPECT_FALSE(task.ended());
  ASSERT_EQ(jobs.size(), 2);
  jobs[1]();
  EXPECT_TRUE(task.ok());
  EXPECT_TRUE(context->flush_blocking(wrap("b"))) << "a blocking call does not depend on the executor";
}

TEST_F(Requests, AHookSaysWhenToStartPolling) {
  const auto calls = std::make_shared<int>(0);
  restart({.on_work = [calls] { ++*calls; }});
  const Place gpu = add_device(2);
  for (const int round : {1, 2}) {
    EXPECT_FALSE(context->poll());
    submit(gpu, {read(wrap("a"))});
    const Outcome& last = submit(gpu, {read(wrap("b"))});
    EXPECT_EQ(*calls, round);
    while (context->poll()) {
    }
    EXPECT_TRUE(last.ok());
  }
}

TEST_F(Requests, FailuresThatNobodyHeardReachWaitIdleOnce) {
  context->submit(host, {read(context->temporary(1, "t"))}, [](const Launch&) {});
  EXPECT_EQ(context->wait_idle().code(), Code::no_value);
  context->flush(wrap("a"), [](const Status&) { throw std::runtime_error("oops"); });
  EXPECT_THAT(context->wait_idle().message(), HasSubstr("oops"));
  EXPECT_TRUE(context->wait_idle());
}

TEST_F(Requests, BadArgumentsGetOneCallbackThatNamesTheCause) {
  const Place gpu = add_device(1);
  Context other;
  const Data a = wrap("a");
  EXPECT_THAT(run(Place::device(3), {read(a)}).message(), HasSubstr("no device 3"));
  EXPECT_THAT(run(gpu, {read(a), read(Data{})}).message(), HasSubstr("empty handle as flow 1"));
  EXPECT_THAT(run(gpu, {read(other.temporary(1, "x"))}).message(),
              HasSubstr("'x' belongs to another context"));
  EXPECT_THAT(run(gpu, {update(a).push_out().discard_after()}).message(), HasSubstr("both"));
  EXPECT_THAT(prefetch(gpu, write(a)).message(), HasSubstr("plain read"));
  EXPECT_THAT(flush(Data{}).message(), HasSubstr("empty"));
  EXPECT_THAT(resize(host, 1).message(), HasSubstr("needs a device"));
  EXPECT_THAT(request([&](Done done) { return context->submit(gpu, {}, {}, std::move(done)); }).message(),
              HasSubstr("no body"));
  EXPECT_EQ(thrown_by([&] { context->add_device(nullptr); }).code(), Code::invalid_argument);
  EXPECT_EQ(a.version(), 0);
}

TEST_F(Requests, TheDoneOfAGrantFromABlockingCallRunsOnTheExecutor) {
  std::deque<Callback<void()>> jobs;
  const Executor own = [&](Callback<void()> job) { jobs.push_back(std::move(job)); };
  restart({.executor = own});
  const Data datum = wrap("datum");
  for (const Executor* executor : {static_cast<const Executor*>(nullptr), &own}) {
    Outcome& released = outcomes.emplace_back();
    context->acquire_blocking(host, {read(datum)}, {.executor = executor})->release_now(released.done());
    EXPECT_FALSE(released.ended());
    for (; !jobs.empty(); jobs.pop_front()) jobs.front()();
    EXPECT_TRUE(released.ok());
    EXPECT_TRUE(context->flush_blocking(datum)) << "the next blocking call does not depend on the executor";
  }
}

TEST_F(Requests, TryingAgainWithNoTimeToWaitSucceedsInTheEnd) {
  const Place gpu = add_device(1);
  const Data datum = wrap("datum");
  const auto attempt = [&] {
    return context->acquire_blocking(host, {read(datum)}, {}, std::chrono::seconds(0));
  };
  EXPECT_TRUE(attempt());
  sim.hold(0, Work::kernel);
  submit(gpu, {write(datum)}, 5, block);
  EXPECT_EQ(attempt().status().code(), Code::timed_out);
  sim.resume(0, Work::kernel);
  for (int tries = 0; tries < 100 && !attempt();) ++tries;
  EXPECT_EQ(*attempt()->data<char>(0), 5);
}

}  // namespace
}  // namespace sluice::test
