#include "sluice/graph/sequence.hpp"

#include "graph/sequence/sequencer.hpp"

namespace sluice::graph {

Sequence::Sequence(Context& context, const SequenceOptions& options)
    : sequencer_(std::make_shared<detail::Sequencer>(context, options)) {}

Sequence::~Sequence() {
  try {
    sequencer_->close();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): only the report of a failure is lost.
  }
}

void Sequence::insert(Flows flows, Body body, TaskOptions options) {
  sequencer_->insert(flows, body, options);
}

Result<Grant> Sequence::acquire_blocking(Place place, Flows flows, const RequestOptions& options,
                                         Timeout timeout) {
  try {
    return sequencer_->acquire(place, flows, options, timeout);
  } catch (const Error& error) {
    return error;
  }
}

Status Sequence::wait(Timeout timeout) { return sequencer_->wait(timeout); }

std::chrono::nanoseconds Sequence::planning_time() const { return sequencer_->planning_time(); }

}  // namespace sluice::graph
