#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/patience.hpp"
#include "place/fetcher.hpp"
#include "place/resizer.hpp"
#include "place/site.hpp"
#include "place/streams.hpp"
#include "transfer/host_traffic.hpp"

namespace sluice::detail {

// One device as a place. It owns its parts and calls them, and none of them knows it: what a part cannot
// finish goes on the agenda, which only settle() drains. All of them are guarded by the token.
class Device final : public Site {
 public:
  // Throws Error if the pool cannot be taken.
  Device(Commons& commons, DeviceId id, std::unique_ptr<Backend> backend, const DeviceOptions& options);

  // These need no token, and must not be called with one.

  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] const BackendInfo& info() const noexcept { return info_; }
  [[nodiscard]] bool can_copy_within() const noexcept { return can_copy_within_; }
  [[nodiscard]] Port& port() noexcept { return port_; }
  [[nodiscard]] bool needs_polling() const noexcept { return needs_polling_.load() || has_mail(); }
  // Notified when the device comes to need polling.
  [[nodiscard]] Signal& work_signal() noexcept { return work_signal_; }
  // Returns false if nothing has moved. Only the device's own thread passes its patience.
  bool poll(const Patience* own_thread = nullptr);
  void take_back(Request& request) override;
  // Closing, in this order. The first drops every copy, unless something is still in flight.
  bool try_close();
  void free_memory();
  void destroy_backend() { owned_backend_.reset(); }

  // These need a Visit.

  [[nodiscard]] Links& links() noexcept { return links_; }
  [[nodiscard]] const Status& health() const noexcept { return health_.status(); }
  void adopt_home(Datum& datum) { cache_.residency.adopt_home(datum); }
  [[nodiscard]] std::size_t largest_task_bytes(std::size_t tenant) const noexcept override {
    return shortages_.largest_task_bytes(tenant);
  }
  [[nodiscard]] Counters counters();
  [[nodiscard]] Usage usage();
  [[nodiscard]] bool has_work_in_flight() const noexcept;
  [[nodiscard]] std::optional<Error> stall_report();
  void audit(std::vector<std::string>& faults);

 private:
  // A request's steps, in stages.cpp.
  void reserve(Request& request, bool has_sightings) override;
  bool replace_victim(Request& request, FlowState& missing);
  void wait_for_room(Request& request);
  void admit_waiter(Request& request);
  void admit(Request& request);
  void guess_next_uses(const Request& request);
  void pass_on_next_uses(const Request& request);
  void supply(Request& request) override;
  void wait_for(Operation& operation, Request& request);
  void grant(Request& request);
  void run(Request& request);
  void publish(Request& request, bool has_landed, const Status& outcome);
  void trim_outputs(const Request& request);
  void unhold(Request& request);
  void unwind(Request& request) override;
  void abort_for_loss(Request& request);

  // Mail and the agenda, in device.cpp.
  void handle(Mail mail) override;
  void review(Datum& datum);
  Standing answer_mirror_offer(Datum& datum, Copy* copy, Offer offer);
  void note_refusal(MirrorRefusal& refusal);
  [[nodiscard]] bool can_keep(const Copy& copy) const noexcept;
  [[nodiscard]] bool means_to_keep(const Copy& copy) const noexcept;
  void command(Request& resize) override;
  void settle() override;
  void conclude_operations();
  void serve_waiters();
  void judge_ties();
  void abandon_everything();
  void note_need_for_polling();
  bool look_at_work();
  std::uint64_t take_arrival() noexcept override { return waiters_.take_arrival(); }
  void call_for_relief() override;
  Status timeout_error(const Request& request) override;

  // Each part uses only those above it.
  std::unique_ptr<Backend> owned_backend_;
  const BackendInfo info_;
  const bool can_copy_within_ = owned_backend_->can_copy_within();
  const std::string name_;
  Counters counters_;
  Health health_{name_, agenda_};
  Stager stager_;
  PoolMemory pool_;
  Cache cache_;
  InFlight in_flight_{driver(), info_.failures_are_sticky, health_, recorder_, agenda_, commons().lifeline()};
  Staging staging_{stager_, in_flight_, inbox(), commons().lifeline()};
  HostTraffic traffic_{{driver(), in_flight_, staging_, counters_, agenda_, info_.small_copy_bytes}, health_};
  Port port_{inbox(), driver().backend()};
  Links links_{commons().lifeline()};
  const Ground ground_{name_, pool_, cache_, counters_, agenda_, commons().lifeline()};
  Lookahead lookahead_;
  Streams streams_{driver(), info_.compute_streams, in_flight_, health_};
  Shortages shortages_{ground_, roll_};
  Fetcher fetcher_{ground_, in_flight_, traffic_.uploads, links_, port_};
  WriteBack write_back_{ground_, traffic_.downloads};
  Headroom headroom_{ground_, lookahead_, fetcher_, write_back_};
  Waiters waiters_{ground_, lookahead_, fetcher_,         headroom_, write_back_,
                   roll_,   recorder_,  commons().ties(), driver()};
  Resizer resizer_{ground_, {waiters_, write_back_, shortages_, roll_, health_, commons(), inbox()}};

  std::size_t held_grants_ = 0;              // Those that have room in the pool.
  std::atomic<bool> needs_polling_ = false;  // Written with the token held, and read without.
  Signal work_signal_;
};

}  // namespace sluice::detail
