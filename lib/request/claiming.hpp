// A request's dealings with families. A flow that names a member is a claim there. Once all of a task's
// claims have been served, their pieces take the places of those flows. All of this needs an open Scope.
#pragma once

#include "request/request.hpp"

namespace sluice::detail {

// Null if the datum can be left with this size.
const char* objection_to_resizing(Datum& datum, Mode mode, std::size_t size_bytes) noexcept;

// For the flows of a task that have Entry::claim. If it is refused, it has no claims.
Status open_claims(Request& request);
// For a flush or a retire of a name.
void claim_for_errand(Request& request);
// For a prefetch. If it returns false, the request holds nothing, and its outcome says why.
bool become_user_of_pieces(Request& request);

// These three need the token. The first takes the flows of the claims out of the task, if that has not been
// done.
void set_names_aside(Request& request);
// Opens the pieces of the claims that have none among the flows.
Status take_pieces(Request& request);
// Takes the views out again, so that their claims are served afresh.
void give_up_views(Request& request);
// Sends a tentative task that has been unwound back to its prelude. False if it has no views to give up.
bool start_over(Request& request);

// Where a claim's bytes are, from the address of its piece.
Box box_granted(const Request& request, const Claim& claim) noexcept;
// As Grant::shrink().
Status shrink_flow(Request& request, std::size_t index, std::size_t used_bytes);
// Before a grant's accesses close: shrinks what was to be left smaller than it was granted.
void settle_sizes(Request& request);
// After its accesses have closed. The claims that go on as push-outs stay.
void close_claims(Request& request, bool poisons);

}  // namespace sluice::detail
