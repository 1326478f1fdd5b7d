// A grant, from its callback to its end. This runs on its holder's thread, which has no token.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "request/guest_streams.hpp"
#include "sluice/grant.hpp"
#include "transfer/operation.hpp"

namespace sluice::detail {

enum class Ending : std::uint8_t { on_stream, now, failed, stream_refused };

struct Granted {
  explicit Granted(Lifeline& lifeline) noexcept : prerequisites(&lifeline), guests(lifeline) {}

  // Whether its work had ended by the time that the grant did.
  [[nodiscard]] bool left_no_work() const noexcept { return event == Event::none && prerequisites.empty(); }

  // Written by the place before it grants.
  std::pmr::vector<Operation*> prerequisites;  // What a stream must wait for.
  std::size_t stream_index = 0;                // Of a body.

  // Written by the holder.
  bool is_ordered = false;
  bool may_have_work = false;     // False while it has only been ordered on streams that capture.
  bool failure_is_known = false;  // To the caller, who need not hear of it from wait_idle().
  Ending ending = Ending::now;
  int exceptions_at_grant = 0;
  Stream ordered_stream;
  Stream stream;  // The one that it was released on.
  Event event = Event::none;
  GuestStreams guests;
};

// Makes `stream` wait for the prerequisites.
void order_stream(Request& request, Stream stream);
// `request` is null if the grant has been ended before, and `done` may be null. `failure` says why it is
// Ending::failed.
void end_grant(Request* request, Ending ending, Stream stream, Done* done, std::string_view failure = {});
// For a grant that Handoff::seize_grant() gave to the context's destructor.
void end_orphaned_grant(Request& request);
// Takes the event that stands for the grant's work, or the reason why there is none.
void note_event(Request& request, const Result<Event>& event);

}  // namespace sluice::detail
