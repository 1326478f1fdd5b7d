#pragma once

#include <boost/container/static_vector.hpp>
#include <cstddef>

#include "sluice/counters.hpp"
#include "transfer/in_flight.hpp"
#include "transfer/staging.hpp"

namespace sluice::detail {

// Gathers the transfers in one direction between a device and the host into a *batch*: one operation, and so
// one call and one event. One whose host memory the device cannot reach is an operation of its own, on the
// stager.
class Batcher {
 public:
  // What the two directions share.
  struct Wiring {
    Driver backend;
    InFlight& in_flight;
    Staging& staging;
    Counters& counters;
    Agenda& agenda;
    std::size_t small_copy_bytes;  // 0 if no transfer is worth holding back.
  };

  Batcher(Route route, const Wiring& wiring) noexcept : route_(route), wiring_(wiring) {}

  // `on_device` is the copy's address. The open batch is on the agenda from here on.
  void add(Copy& copy, void* on_device, Version version, void* mirror, int priority = 0);
  // For a value that passes the host by.
  void add(Copy& copy, void* on_device, Version version, FileSpot spot, int priority = 0);
  // Queues the open batch, and returns whether there was one.
  bool issue() {
    if (!batch_) return false;
    queue_batch();
    return true;
  }
  // Leaves a batch of small transfers open for others to join.
  void issue_unless_small() {
    if (!batch_) return;
    if (has_large_one_) return queue_batch();
    was_left_open_ = true;
  }
  [[nodiscard]] const Operation* open_batch() const noexcept { return batch_; }

 private:
  // Past these, an event costs little beside the batch, and an earlier end is worth more.
  static constexpr std::size_t full_batch_bytes = 1 * MiB;
  static constexpr std::size_t full_batch_transfers = 64;

  [[nodiscard]] Transfer transfer_for(const Pitched& layout, void* on_device, void* mirror) const noexcept;
  Operation& open();
  void give_to_stager(Copy& copy, Version version, const Transfer& transfer, int priority,
                      FileSpot spot = {});
  void queue_batch();
  void count(std::size_t size_bytes);

  const Route route_;
  const Wiring wiring_;
  Operation* batch_ = nullptr;
  boost::container::static_vector<Transfer, full_batch_transfers> transfers_;
  std::size_t batch_bytes_ = 0;
  bool has_large_one_ = false;
  bool was_left_open_ = false;
};

}  // namespace sluice::detail
