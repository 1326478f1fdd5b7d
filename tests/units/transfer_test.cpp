#include <map>
#include <set>

#include "transfer/host_traffic.hpp"
#include "transfer/links.hpp"
#include "units/data_rig.hpp"

namespace sluice::detail {
namespace {

// Its events pass, or fail, when the test says so.
struct Scripted final : Backend {
  [[nodiscard]] BackendInfo info() const override { return {.holds_bytes = false}; }
  std::size_t available_bytes() override { return 0; }
  Result<void*> allocate(std::size_t /*size_bytes*/) override { return nullptr; }
  void deallocate(void* /*memory*/, std::size_t /*size_bytes*/) override {}
  bool reaches(const void* /*host*/, std::size_t /*size_bytes*/) override { return reaches_host; }
  Result<Event> copy(Route /*route*/, std::span<const Transfer> transfers, Backend* /*source*/) override {
    calls.push_back(transfers.size());
    return reply.value_or(static_cast<Event>(calls.size()));
  }
  Stream compute_stream(std::size_t /*index*/) override { return this; }
  Result<Event> record(Stream /*stream*/) override { return Event::none; }
  Result<Event> record_all() override { return Event::none; }
  void wait(Stream /*stream*/, Event /*event*/) override {}
  Result<bool> query(Event event) override {
    ++queries;
    return answers.contains(event) ? answers.at(event) : Result(false);
  }
  void recycle(Event event) override { recycled.insert(event); }

  void answer(std::uintptr_t event, const Result<bool>& result = true) {
    answers.emplace(static_cast<Event>(event), result);
  }

  bool reaches_host = true;
  std::optional<Result<Event>> reply;  // To copy(). By default, the events are 1, 2, 3...
  std::vector<std::size_t> calls;      // The transfers in each.
  std::map<Event, Result<bool>> answers;
  std::set<Event> recycled;
  std::size_t queries = 0;
};

class TransferAlone : public DataRig {
 protected:
  Copy& add(Batcher& batcher, std::size_t blocks = 1) {
    Datum& datum = make_datum(blocks);
    Copy& copy = copies.emplace_back(datum, 0);
    batcher.add(copy, on_device.data(), 0, datum.mirror());
    return copy;
  }
  Operation& queue_one(Batcher& batcher) {
    const Copy& copy = add(batcher);
    batcher.issue();
    return operation_of(copy.uses.front());
  }
  Operation& queue_task(std::uintptr_t event, const Operation* behind = nullptr) {
    Operation& task = in_flight.open(Operation::Kind::task);
    task.own_stream = 0;
    task.behind_upload = behind ? behind->number : 0;
    in_flight.queue_task(task, &backend, static_cast<Event>(event));
    return task;
  }
  std::vector<Operation*> ended() {
    std::vector<Operation*> all;
    while (Operation* operation = in_flight.take_ended()) all.push_back(operation);
    return all;
  }

  const std::string name = "the card";
  std::vector<char> on_device = std::vector<char>(2 * block);
  std::deque<Copy> copies;
  Scripted backend;
  Health health{name, agenda};
  Recorder recorder{nullptr, Place::device(0)};
  InFlight in_flight{backend, true, health, recorder, agenda, lifeline};
  Stager stager{backend, host_memory, 64 * KiB, 1, lifeline};
  Staging staging{stager, in_flight, inbox, lifeline};
  HostTraffic traffic{{backend, in_flight, staging, counters, agenda, block}, health};
};

TEST_F(TransferAlone, ACopyThatEndsAtOnceIsLeftForTheDeviceToConclude) {
  backend.reply = Event::none;
  const Copy& copy = add(traffic.uploads);
  traffic.uploads.issue();
  Operation* upload = writer_of(copy);
  ASSERT_NE(upload, nullptr);
  EXPECT_FALSE(upload->chainable);
  EXPECT_TRUE(agenda.take(Item::operation_moved));
  EXPECT_THAT(ended(), ElementsAre(upload));
  EXPECT_FALSE(in_flight.empty());
  in_flight.close(*upload);
  EXPECT_TRUE(in_flight.empty());
  EXPECT_EQ(writer_of(copy), nullptr);
}

TEST_F(TransferAlone, ACopyThatIsRefusedEndsWithTheCauseAndCountsNoBytes) {
  backend.reply = Error(Code::transfer_failed, "no");
  Operation& upload = queue_one(traffic.uploads);
  EXPECT_THAT(ended(), ElementsAre(&upload));
  EXPECT_EQ(upload.outcome.code(), Code::transfer_failed);
  EXPECT_EQ(counters.loaded_bytes, 0);
  EXPECT_FALSE(health.is_lost());
}

TEST_F(TransferAlone, ABatchIsQueuedWhenItIsFullAndEveryCopyKnowsItsWriter) {
  for (int index = 0; index < 65; ++index) add(traffic.uploads);
  EXPECT_THAT(backend.calls, ElementsAre(64));
  EXPECT_EQ(counters.loaded_bytes, 64 * block);
  ASSERT_NE(writer_of(copies.front()), nullptr);
  EXPECT_EQ(writer_of(copies.front()), writer_of(copies[63]));
  EXPECT_EQ(writer_of(copies.back()), traffic.uploads.open_batch());
}

TEST_F(TransferAlone, ThoseWhoWaitForAnOpenBatchAreUnblockedWhenItIsQueued) {
  Dependent dependent;
  writer_of(add(traffic.uploads))->dependents.push_back(dependent);
  traffic.uploads.issue_unless_small();
  EXPECT_EQ(in_flight.take_unblocked(), nullptr);
  add(traffic.uploads, 2);
  EXPECT_THAT(backend.calls, ElementsAre(1)) << "the large one is in a batch of its own";
  EXPECT_TRUE(agenda.take(Item::operation_moved));
  EXPECT_EQ(in_flight.take_unblocked(), &dependent);
}

TEST_F(TransferAlone, SmallBatchesWaitForAnImminentPollUntilSomebodyIsInAHurry) {
  queue_task(100);
  traffic.expect_poll();
  add(traffic.uploads);
  add(traffic.downloads);
  EXPECT_TRUE(agenda.take(Item::batch_open));
  traffic.issue_due();
  EXPECT_THAT(backend.calls, IsEmpty());
  traffic.hurry();
  EXPECT_TRUE(agenda.take(Item::batch_open));
  traffic.issue_due();
  EXPECT_THAT(backend.calls, ElementsAre(1, 1));
}

TEST_F(TransferAlone, AWriteBackDoesNotWaitOnADeviceThatHasNothingElseToDo) {
  traffic.expect_poll();
  add(traffic.downloads);
  traffic.issue_due();
  EXPECT_EQ(counters.stored_bytes, block);
}

TEST_F(TransferAlone, NothingIsStartedOnALostDevice) {
  traffic.expect_poll();
  Operation* upload = writer_of(add(traffic.uploads));
  health.note_loss(Error(Code::device_lost, "it fell off the bus"));
  traffic.issue_due();
  EXPECT_THAT(backend.calls, IsEmpty());
  EXPECT_THAT(ended(), ElementsAre(upload));
  EXPECT_EQ(upload->outcome.message(), "the card was lost: it fell off the bus");
}

TEST_F(TransferAlone, TheEndOfATaskEndsItsUploadFirstWithNoQueryOfItsOwn) {
  Operation& upload = queue_one(traffic.uploads);
  Operation& task = queue_task(100, &upload);
  backend.answer(100);
  EXPECT_TRUE(in_flight.poll());
  EXPECT_THAT(ended(), ElementsAre(&upload, &task));
  EXPECT_EQ(backend.queries, 1);
}

TEST_F(TransferAlone, AFailedDownloadEndsAlone) {
  Operation& failed = queue_one(traffic.downloads);
  Operation& next = queue_one(traffic.downloads);
  backend.answer(1, Error(Code::transfer_failed, "no"));
  backend.answer(2);
  in_flight.poll();
  EXPECT_THAT(ended(), ElementsAre(&failed, &next));
  EXPECT_EQ(failed.outcome.code(), Code::transfer_failed);
  EXPECT_TRUE(next.outcome);
  EXPECT_FALSE(health.is_lost());
}

TEST_F(TransferAlone, AFailedUploadLosesTheDeviceAndEndsWithEverythingElse) {
  Operation& upload = queue_one(traffic.uploads);
  Operation& task = queue_task(100);
  backend.answer(1, Error(Code::transfer_failed, "no"));
  in_flight.poll();
  EXPECT_TRUE(agenda.take(Item::device_lost));
  EXPECT_THAT(ended(), IsEmpty());
  in_flight.fail_all();
  EXPECT_THAT(ended(), ElementsAre(&upload, &task));
  EXPECT_EQ(task.outcome.code(), Code::device_lost);
}

TEST_F(TransferAlone, AnEventIsKeptWhileAGrantMayWaitForIt) {
  Operation& upload = queue_one(traffic.uploads);
  ++upload.references;
  backend.answer(1);
  in_flight.poll();
  in_flight.close(*in_flight.take_ended());
  EXPECT_THAT(backend.recycled, IsEmpty());
  in_flight.unreference(upload);
  EXPECT_THAT(backend.recycled, ElementsAre(Event{1}));
}

TEST_F(TransferAlone, MemoryThatTheDeviceCannotReachIsStagedAndComesBackByMail) {
  backend.reaches_host = false;
  backend.reply = Event::none;
  Operation* upload = writer_of(add(traffic.uploads));
  EXPECT_EQ(traffic.uploads.open_batch(), nullptr);
  EXPECT_EQ(counters.staged_bytes, block);
  while (staging.pump()) {
  }
  Mail mail;
  ASSERT_TRUE(inbox.try_take(mail));
  EXPECT_EQ(mail.subject, upload);
  staging.end(*upload);
  EXPECT_TRUE(staging.empty());
  EXPECT_THAT(ended(), ElementsAre(upload));
  stager.free_buffer();
}

TEST_F(TransferAlone, AmongEqualLinksTheLeastBusySourceIsTheCheapest) {
  Port busy{inbox, backend, 3};
  Port idle{inbox, backend};
  Links links(lifeline);
  links.set(0, busy, 1U);
  links.set(1, idle, 1U);
  links.set(2, idle, 2U);
  links.set(3, idle, Error(Code::unavailable, "no link"));
  const LinkCosts costs = links.costs();
  EXPECT_LT(costs[1], costs[0]);
  EXPECT_LT(costs[0], costs[2]);
  EXPECT_FALSE(has_link(costs, 3));
  EXPECT_EQ(links.status(3).message(), "no link");
}

}  // namespace
}  // namespace sluice::detail
