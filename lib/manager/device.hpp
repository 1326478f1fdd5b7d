#pragma once

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "backend/patience.hpp"
#include "manager/fetcher.hpp"
#include "manager/in_flight.hpp"
#include "manager/manager.hpp"
#include "manager/pool.hpp"
#include "manager/reservation.hpp"
#include "manager/residency.hpp"
#include "manager/tenancy.hpp"
#include "manager/waiters.hpp"
#include "manager/write_back.hpp"
#include "memory/stager.hpp"
#include "support/signal.hpp"

namespace sluice::detail {

// One device's manager. Its parts work on each other through it, and all of them are guarded by its token.
class Device final : public Manager {
 public:
  Device(Core& core, DeviceId id, std::unique_ptr<Backend> backend, const DeviceOptions& options);

  [[nodiscard]] DeviceId id() const noexcept { return static_cast<DeviceId>(place().index()); }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  // Progress, with no token held. In device_progress.cpp.
  void start_thread();
  void stop_thread();
  // Returns false if nothing has moved. Only the device's own thread passes its patience.
  bool poll(const Patience* own_thread = nullptr);
  [[nodiscard]] bool needs_polling() const noexcept { return needs_polling_.load() || token_.has_mail(); }
  // Drops every copy, unless something is still in flight.
  bool try_close();
  void free_memory();
  void destroy_backend() { backend_.reset(); }

  // The rest need the token. Tasks are in device_tasks.cpp.
  [[nodiscard]] Moment moment() const noexcept { return {clock_, next_position_}; }
  [[nodiscard]] Moment moment(const Request& request) const noexcept {
    return {clock_, request.has_position ? request.position : next_position_};
  }
  std::uint64_t advance_clock(const Request& request) noexcept {
    if (request.is_task()) next_position_ = moment(request).position + 1;
    return ++clock_;
  }
  [[nodiscard]] bool lookahead_is_spent(std::size_t new_bytes) const noexcept;
  void admit(Request& request);

  [[nodiscard]] void* address_of(const Copy& copy) const noexcept {
    if (copy.in_pool()) return pool.base() + copy.offset;
    return copy.datum->is_at_home_on(id()) ? copy.datum->home_memory() : nullptr;
  }
  void adopt_home(Datum& datum);
  void stage(Stager::Job job);
  // Whether a small copy that is not queued now will be soon: before the token is given up, or by the next
  // poll.
  [[nodiscard]] bool may_gather_copies() const noexcept { return settling_ || next_poll_will_issue(); }
  // Those that waited for `operation` to be queued look again, once no list is being walked.
  void resume_waiters_of(Operation& operation) { resumed_.splice(resumed_.end(), operation.waiting); }
  void conclude(Operation& operation, const Status& outcome);
  void note_loss(const Error& cause);
  [[nodiscard]] const Status& health() const noexcept { return health_; }

  // For a copy that is being queued. In device_journal.cpp.
  void journal_copy(Operation& operation);

  // Reports, in device_reports.cpp.
  [[nodiscard]] Counters current_counters();
  [[nodiscard]] Usage usage();
  [[nodiscard]] bool has_work_in_flight() const noexcept;
  [[nodiscard]] std::optional<Error> stall_report();
  [[nodiscard]] bool is_too_large(const Request& request) const noexcept {
    return request.room_bytes > tenancy.largest_task_bytes(request.tenant);
  }
  [[nodiscard]] Error too_large_error(const Request& request) const;
  void audit(std::vector<std::string>& faults);

  Counters counters;
  Arena arena;
  Residency residency{*this};
  Reservation reservation{*this};
  Waiters waiters{*this};
  InFlight in_flight{*this};
  Fetcher fetcher{*this};
  WriteBack write_back{*this};
  Pool pool{*this};
  Tenancy tenancy;

 private:
  void begin(Request& request) override;
  void supply(Request& request) override;
  void unwind(Request& request) override;
  void released(Request& request) override;
  void handle_device_mail(Mail mail) override;
  void settle() override;
  void call_for_relief() override;
  [[nodiscard]] Error timeout_error(const Request& request) override;

  // In device_express.cpp.
  bool start_express(Request& request, Flows given) override;
  void swap_and_admit(Request& request, FlowState& missing, bool rest_at_hand);
  void admit_and_grant(Request& request);
  bool end_express(Request& request);

  void abort_for_loss(Request& request);
  [[nodiscard]] std::size_t room_for(const Datum& datum) const noexcept;
  void pin_copies(Request& request);
  enum class Supply : std::uint8_t { complete, again, waiting, aborted };
  [[nodiscard]] bool may_wait_for_company(const Request& request) const noexcept;
  Supply fetch_values(Request& request, Operation*& awaited);
  Operation* gather_prerequisites(Request& request);
  void choose_stream(Request& request);
  void grant_copies(Request& request);
  void hand_over(FlowState& flow);
  void unhold(const Request& request);
  void let_go_of_prerequisites(Request& request);
  void watch_task(Request& request);
  void conclude_task(Request& request, const Status& outcome);

  void journal_grant(const Request& request);
  void journal_levels();

  [[nodiscard]] bool next_poll_will_issue() const noexcept { return poll_is_due_ && health_.ok(); }
  void note_need_for_polling();
  bool issue_copies();
  bool supply_each(LooseList<Request, AwaitingOperation>& requests);
  bool look_at_work();
  void review(Datum& datum);
  void abandon_everything();
  void announce_work();
  void run_thread();
  [[nodiscard]] std::string where_it_waits(const Request& request) const;
  [[nodiscard]] Shortage shortage(const Request& request);
  void audit_copy(Copy& copy, Shelf shelf, std::vector<std::string>& faults);

  const std::string name_;
  const std::size_t compute_streams_;
  const double lookahead_;
  const bool has_express_;
  const bool gathers_copies_;
  Stager stager_;

  std::uint64_t clock_ = 0;
  Position next_position_ = 0;
  std::size_t next_stream_ = 0;
  std::size_t running_tasks_ = 0;  // Admitted, and sure to end without the caller's help.
  Status health_;
  bool abandoned_ = false;
  bool settling_ = false;
  bool poll_is_due_ = false;  // The device's own thread will be back within microseconds.
  LooseList<Request, AwaitingOperation> resumed_;

  // Written with the token held, and read without.
  std::atomic<std::size_t> staged_operations_ = 0;
  std::atomic<bool> needs_polling_ = false;

  Signal wake_up_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace sluice::detail
