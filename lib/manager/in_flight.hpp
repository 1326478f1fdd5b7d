#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "manager/copy.hpp"

namespace sluice::detail {

// A device's operations. Those with an event wait in a lane for each stream, so that a poll asks about few
// of them.
class InFlight {
 public:
  explicit InFlight(Device& device) noexcept : device_(device) {}

  void skip_queries(bool may) noexcept { skips_queries_ = may; }
  [[nodiscard]] bool skips_queries() const noexcept { return skips_queries_; }

  Operation& open(Operation::Kind kind);
  // Watches a copy that was just queued. If it failed or has already ended, it is concluded here and now.
  void watch(Operation& operation, Route route, Result<Event> event);
  void watch(Operation& operation, Stream stream, Event event);
  // Called by the device once it has dealt with the operation's end.
  void close(Operation& operation);
  void unreference(Operation& operation);

  // Concludes a bounded number of the operations that have ended, and returns whether there were any.
  bool poll();
  void fail_all(const Status& failure);

  [[nodiscard]] bool empty() const noexcept { return open_ == 0; }
  [[nodiscard]] bool has_events() const noexcept { return watched_ > 0; }

 private:
  static constexpr std::size_t route_lanes = 3;
  struct Lane {
    Stream stream;
    List<Operation, InLane> operations;
    std::size_t stride = 1;    // How many operations the next query is to stand for.
    bool was_running = false;  // At the last poll.
  };

  void enqueue(Operation& operation, Lane& lane, Event event);
  Lane& uploads() noexcept { return lanes_.front(); }
  bool poll(Lane& lane, bool uploads_are_known);
  bool has_uploads_through(std::uint64_t number) noexcept;
  void conclude_oldest(Lane& lane, const Status& outcome);

  Device& device_;
  std::deque<Operation> all_;
  std::vector<Operation*> spare_;
  std::deque<Lane> lanes_ = std::deque<Lane>(route_lanes);  // One for each Route, then any stream's.
  std::uint64_t last_number_ = 0;
  bool skips_queries_ = false;
  std::size_t open_ = 0;
  std::size_t watched_ = 0;
};

}  // namespace sluice::detail
