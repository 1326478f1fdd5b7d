#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "request/accesses.hpp"

namespace sluice::detail {

// The requests that a place has taken in and not yet ended, in order of arrival. Guarded by its token.
class Roll {
 public:
  using Requests = List<Request, Enrolled>;

  explicit Roll(Lifeline& lifeline) noexcept : lifeline_(lifeline) {}

  [[nodiscard]] const Requests& requests() const noexcept { return requests_; }

  // The grants that hold room. Throws std::bad_alloc.
  [[nodiscard]] std::vector<Holder> holders() const {
    std::vector<Holder> holders;
    for (const Request& request : requests_) {
      if (!request.stage.is_granted() || request.room_bytes == 0) continue;
      Holder& holder = holders.emplace_back(Holder{request.name, {}, request.room_bytes});
      for (const FlowState& flow : request.flows) holder.data.emplace_back(flow.datum->shape().name());
    }
    return holders;
  }

  void enrol(Request& request) noexcept {
    request.enrolled_serial = request.serial;
    requests_.push_back(request);
  }
  // Ends a request that holds nothing of the place, with the outcome that it has.
  void finish(Request& request) {
    requests_.erase(Requests::s_iterator_to(request));
    request.enrolled_serial = 0;
    if (request.has_epilogue || !request.is_task()) [[unlikely]] {
      let_go_of_data(request);
    }
    request.handoff.send_outcome();
  }
  // The same for one that has failed, and may still have its accesses.
  SLUICE_RARE void fail(Request& request, Status failure) {
    if (request.outcome.ok()) request.outcome = std::move(failure);
    if (request.stage.can_withdraw()) close_ungranted_accesses(request);
    finish(request);
  }

  // Ending one request can end others, so this goes by a list that is made first.
  template <class Action>
  void for_each(Action act) {
    std::pmr::vector<std::pair<Request*, std::uint64_t>> snapshot(&lifeline_);
    for (Request& request : requests_) snapshot.emplace_back(&request, request.enrolled_serial);
    for (const auto& [request, serial] : snapshot) {
      if (request->enrolled_serial == serial) act(*request);
    }
  }

 private:
  Lifeline& lifeline_;
  Requests requests_;
};

}  // namespace sluice::detail
