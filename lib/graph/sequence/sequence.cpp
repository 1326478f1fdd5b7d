#include "sluice/graph/sequence.hpp"

#include "graph/sequence/sequencer.hpp"

namespace sluice::graph {

Sequence::Sequence(Context& context, const SequenceOptions& options)
    : sequencer_(std::make_shared<detail::Sequencer>(context, options)) {}

Sequence::~Sequence() { sequencer_->close(); }

// A callback that runs during a call may destroy the sequence, so each call takes a reference of its own.
void Sequence::insert(Flows flows, Body body, TaskOptions options) {
  std::shared_ptr(sequencer_)->insert(flows, body, options);
}

Result<Grant> Sequence::acquire_blocking(Place place, Flows flows, const RequestOptions& options,
                                         Timeout timeout) {
  try {
    return std::shared_ptr(sequencer_)->acquire(place, flows, options, timeout);
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return sequencer_->out_of_memory();
  }
}

Status Sequence::wait(Timeout timeout) { return std::shared_ptr(sequencer_)->wait(timeout); }

std::chrono::nanoseconds Sequence::planning_time() const { return sequencer_->planning_time(); }

}  // namespace sluice::graph
