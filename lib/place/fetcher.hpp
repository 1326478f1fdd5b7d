// Brings values to anchored copies, from the mirror or from a peer.
//
// Only a copy's own device anchors it, so a peer fetch borrows its source by mail: lend, lent, loan_returned.
// No stream waits for a peer copy. The host sees it end first, so one device's failure cannot leak into
// another's results, and events never cross between back ends.
#pragma once

#include "place/ground.hpp"
#include "request/request.hpp"
#include "transfer/batcher.hpp"
#include "transfer/links.hpp"

namespace sluice::detail {

class Fetcher {
 public:
  Fetcher(const Ground& ground, InFlight& in_flight, Batcher& uploads, Links& links, Port& port) noexcept
      : ground_(ground), in_flight_(in_flight), uploads_(uploads), links_(links), port_(port) {}

  // Starts every fetch that an admitted request needs and that can start. The request may subscribe to a
  // datum. Returns an operation that must move before it is worth another look, if there is one.
  Result<Operation*> fetch_values(Request& request);
  void conclude(Operation& fetch);

  // Whether the link has no second copy to go on with, or only a few bytes.
  [[nodiscard]] bool is_link_running_dry() const noexcept;

  // The letters of a loan: on the source's device, on the destination's, and on the source's again.
  void lend(Operation& fetch);
  void borrow(Operation& fetch);
  void conclude_loan(Operation& loan);

 private:
  Status fetch(Request& request, FlowState& flow);
  void ask_peer(Copy& copy, const Source& source);
  Status failure_to_copy(const Request& request, const Datum& datum) const;

  const Ground ground_;
  InFlight& in_flight_;
  Batcher& uploads_;
  Links& links_;
  Port& port_;
  std::size_t incoming_copies_ = 0;  // Of the fetches that have begun and not ended.
  std::size_t incoming_bytes_ = 0;
  Status last_failure_;
};

}  // namespace sluice::detail
