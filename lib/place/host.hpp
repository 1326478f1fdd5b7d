#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "place/lobby.hpp"
#include "place/mirrors.hpp"
#include "place/site.hpp"

namespace sluice::detail {

// The host as a place, and as the tier below the devices. The data that have no home in its memory take room
// there, and all of that is guarded by its token.
class Host final : public Site {
 public:
  // Throws Error if the spill file cannot be made.
  explicit Host(Commons& commons);

  // These need no token, and must not be called with one.
  void take_back(Request& request) override;
  [[nodiscard]] DiskQueue& disk_queue() noexcept { return disk_.queue(); }
  // Drops every mirror and closes the files, unless something is still in flight. The devices close first.
  bool try_close();

  // These need a Visit.
  [[nodiscard]] Disk& disk() noexcept { return disk_; }
  [[nodiscard]] HostUsage usage();
  [[nodiscard]] bool has_work_in_flight() noexcept;
  [[nodiscard]] std::optional<Error> stall_report();
  void audit(std::vector<std::string>& faults);

 private:
  // Whose release could make room for a waiter that is blocked.
  enum class Relief : std::uint8_t { none, only_named_grants, a_grant };

  // A request's steps, in host.cpp.
  void reserve(Request& request, bool has_sightings) override;
  void admit(Request& request);
  void supply(Request& request) override;
  void flush(Request& request);
  void grant(Request& request);
  void release_mirrors(Request& request);
  void unwind(Request& request) override;
  void command(Request& request) override;
  void retire(Request& request);
  void trim(Request& request);
  void end_trim();

  // Mail, and who gets room, in host_room.cpp.
  void handle(Mail mail) override;
  void review(Datum& datum);
  void conclude(DiskCopy& copy);
  void settle() override;
  void call_for_relief() override;
  // Returns whether the next in line is worth a look.
  bool serve_first();
  bool serve_blocked(Lobby::Waiter& waiter);
  void refuse_first(Mirrors::Room room, const Status& disk_failure = {});
  Reservation& needs_of(const Lobby::Waiter& waiter);
  [[nodiscard]] Relief relief_in_sight();
  Status waiting_error(Code code, std::string_view task, std::size_t needed_bytes,
                       std::string_view predicate);
  Status timeout_error(const Request& request) override;

  Disk disk_;
  Mirrors mirrors_;
  Lobby lobby_;
  Reservation for_transfers_;
  std::pmr::unordered_set<Request*> holders_;  // The requests that hold mirrors until the caller lets go.
  std::size_t passing_holders_ = 0;            // Those that will let go by themselves.
  std::uint64_t releases_ = 0;
  Request* trim_ = nullptr;
  Tracts::Spans unused_;  // What that is giving back.
  bool has_orphans_ = false;
};

}  // namespace sluice::detail
