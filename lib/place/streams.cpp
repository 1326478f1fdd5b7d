#include "place/streams.hpp"

#include <algorithm>
#include <vector>

namespace sluice::detail {
namespace {

// Of two operations on one of sluice's own streams, the later stands for both.
void add_prerequisite(std::pmr::vector<Operation*>& prerequisites, Operation& operation) {
  if (operation.own_stream != Operation::no_stream) {
    for (Operation*& known : prerequisites) {
      if (known->own_stream != operation.own_stream) continue;
      if (known->number < operation.number) known = &operation;
      return;
    }
  }
  if (prerequisites.empty() || prerequisites.back() != &operation) prerequisites.push_back(&operation);
}

// A task follows the last writer of its output on the same stream, where it needs no event.
std::size_t stream_to_follow(const Request& request) noexcept {
  for (const FlowState& flow : request.flows) {
    const Operation* writer = writes(flow.mode) ? writer_of(*flow.copy) : nullptr;
    if (writer && writer->own_stream != Operation::no_stream) return writer->own_stream;
  }
  return Operation::no_stream;
}

}  // namespace

Operation* Streams::gather_prerequisites(Request& request) {
  const bool waits_on_host = request.wants_landed || !request.is_task();
  std::pmr::vector<Operation*>& prerequisites = request.granted.prerequisites;
  prerequisites.clear();
  for (const FlowState& flow : request.flows) {
    for (const Use& use : flow.copy->uses) {
      if (!use.writes && !writes(flow.mode)) break;
      Operation& operation = operation_of(use);
      if (waits_on_host || !operation.chainable) return &operation;
      add_prerequisite(prerequisites, operation);
    }
  }
  return nullptr;
}

void Streams::prepare(Request& request) {
  if (!request.granted.prerequisites.empty()) return prepare_behind_others(request);
  if (request.kind == Request::Kind::submit) request.granted.stream_index = take_next_stream();
}

std::size_t Streams::take_next_stream() noexcept {
  return std::exchange(next_, next_ + 1 == count_ ? 0 : next_ + 1);
}

// Passing other uploads would gain nothing if the body were then queued behind theirs. So bodies whose
// uploads stand in a queue leave the last stream to the urgent ones, if there are streams to spare.
std::size_t Streams::choose_stream(const Request& request) {
  const auto& prerequisites = request.granted.prerequisites;
  const std::size_t last = count_ - 1;
  if (std::ranges::any_of(prerequisites, &Operation::is_urgent)) return last;
  if (const std::size_t followed = stream_to_follow(request); followed != Operation::no_stream) {
    return followed;
  }
  const auto stands_in_queue = [&](const Operation* each) {
    return each->kind == Operation::Kind::upload && in_flight_.has_uploads_through(each->number - 1);
  };
  if (next_ == last && count_ > 2 && std::ranges::any_of(prerequisites, stands_in_queue)) next_ = 0;
  return take_next_stream();
}

SLUICE_RARE void Streams::prepare_behind_others(Request& request) {
  Granted& granted = request.granted;
  if (request.kind == Request::Kind::submit) {
    granted.stream_index = choose_stream(request);
    std::erase_if(granted.prerequisites,
                  [&](const Operation* each) { return each->own_stream == granted.stream_index; });
    for (Operation* prerequisite : granted.prerequisites) ++prerequisite->bodies;
  }
  for (Operation* prerequisite : granted.prerequisites) ++prerequisite->references;
}

SLUICE_RARE std::uint64_t Streams::unreference(Request& request) {
  Granted& granted = request.granted;
  const bool has_no_event = granted.ending == Ending::now ||
                            (granted.ending == Ending::stream_refused && granted.event == Event::none);
  if (has_no_event) record_behind_prerequisites(granted);
  std::uint64_t last_upload = 0;
  for (Operation* each : granted.prerequisites) {
    if (each->kind == Operation::Kind::upload && !each->is_urgent) {
      last_upload = std::max(last_upload, each->number);
    }
    if (request.kind == Request::Kind::submit) --each->bodies;
    in_flight_.unreference(*each);
  }
  return granted.ending == Ending::on_stream && in_flight_.skips_queries() ? last_upload : 0;
}

Result<Event> Streams::record_on_own_stream(Granted& granted) {
  const Result<Stream> stream = backend_.compute_stream(0);
  if (!stream) return stream.status();
  granted.stream = stream.value();
  for (const Operation* each : granted.prerequisites) {
    if (const Status waited = backend_.wait(granted.stream, each->event); !waited) return waited;
  }
  return backend_.record(granted.stream);
}

// A grant that ends with no stream may not have waited for its prerequisites, and yet what follows it must.
void Streams::record_behind_prerequisites(Granted& granted) {
  if (std::ranges::all_of(granted.prerequisites, &Operation::has_ended)) return;
  Result<Event> event = record_on_own_stream(granted);
  if (!event && event.status().code() != Code::device_lost) event = backend_.record_all();
  if (event) granted.event = *event;
  health_.note_if_lost(event.status());
}

}  // namespace sluice::detail
