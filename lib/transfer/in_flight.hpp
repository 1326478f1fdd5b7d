#pragma once

#include <array>
#include <cstddef>
#include <deque>
#include <span>
#include <vector>

#include "observe/recorder.hpp"
#include "transfer/health.hpp"
#include "transfer/operation.hpp"

namespace sluice::detail {

// A device's operations. Those with an event wait in a lane for each stream, so that a poll asks about few of
// them. Nothing here concludes an operation: one that has ended is put on the agenda.
class InFlight {
 public:
  // `skips_queries` is for a back end whose failures are sticky.
  InFlight(Driver backend, bool skips_queries, Health& health, Recorder& recorder, Agenda& agenda,
           Lifeline& lifeline)
      : backend_(backend),
        skips_queries_(skips_queries),
        health_(health),
        recorder_(recorder),
        agenda_(agenda),
        lifeline_(lifeline) {}

  [[nodiscard]] bool empty() const noexcept { return unconcluded_ == 0; }
  [[nodiscard]] bool has_events() const noexcept { return queued_ > 0; }
  [[nodiscard]] bool skips_queries() const noexcept { return skips_queries_; }
  // Whether an upload with this number or a lower one is still queued, apart from the urgent ones.
  [[nodiscard]] bool has_uploads_through(std::uint64_t number) noexcept;

  Operation& open(Operation::Kind kind);
  // Gives the transfers to the device. Returns false if they failed at once, or the device is lost.
  bool queue_transfers(Operation& operation, Route route, std::span<const Transfer> transfers,
                       Backend* source = nullptr);
  void queue_task(Operation& operation, Stream stream, Event event);
  void record_transfer(Operation& operation);
  void end(Operation& operation, const Status& outcome);

  // Ends a bounded number of the operations whose events have passed, and returns whether there were any.
  bool poll();
  void fail_all();

  // In the order that they ended. Null if there are no more.
  Operation* take_ended() noexcept;
  // For an operation that the device has concluded.
  void close(Operation& operation);
  // Those whose operation has been queued or closed. Null if there are no more.
  Dependent* take_unblocked() noexcept;
  void unreference(Operation& operation);

 private:
  using Operations = List<Operation, InLane>;

  struct Lane {
    Stream stream;
    Operations operations;
    std::size_t stride = 1;    // How many operations the next query is to stand for.
    bool was_running = false;  // At the last poll.
  };

  Lane& lane_of(Route route) noexcept { return transfer_lanes_[static_cast<std::size_t>(route)]; }
  Lane& urgent_lane() noexcept { return transfer_lanes_.back(); }
  bool outranks_queued_uploads(int priority) noexcept;
  Lane& lane_of(Stream stream);
  Lane& spare_lane(Stream stream);
  void grow();
  void enqueue(Operation& operation, Lane& lane, Event event);
  bool poll(Lane& lane, bool uploads_are_known);
  void end_oldest(Lane& lane, const Status& outcome);

  const Driver backend_;
  const bool skips_queries_;
  Health& health_;
  Recorder& recorder_;
  Agenda& agenda_;
  Lifeline& lifeline_;
  std::pmr::deque<Operation> all_{&lifeline_};
  Operations spare_;
  std::array<Lane, 4> transfer_lanes_;  // By route, and then the urgent uploads.
  std::pmr::vector<Lane> task_lanes_{&lifeline_};
  Operations ended_;
  Dependents unblocked_;
  std::uint64_t last_number_ = 0;
  std::size_t unconcluded_ = 0;
  std::size_t queued_ = 0;
};

}  // namespace sluice::detail
