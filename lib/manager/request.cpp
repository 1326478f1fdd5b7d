#include "manager/request.hpp"

#include <algorithm>
#include <unordered_map>

#include "manager/copy.hpp"
#include "manager/core.hpp"
#include "manager/errors.hpp"
#include "manager/internals.hpp"
#include "support/exception_text.hpp"

namespace sluice::detail {
namespace {

void merge(FlowState& into, const FlowState& repeat) noexcept {
  into.mode = merged(into.mode, repeat.mode);
  into.push_out |= repeat.push_out;
  into.discard_after |= repeat.discard_after;
  into.hinted |= repeat.hinted;
  into.next_use = into.discard_after ? never : std::min(into.next_use, repeat.next_use);
}

}  // namespace

Verdict FlowState::open_on(DeviceId device) noexcept {
  Opening found;
  const Verdict verdict = datum->open(mode, device, found);
  open = verdict == Verdict::go;
  behind_flush = found.behind_flush;
  copy = static_cast<Copy*>(found.replica);
  supplied = found.current;
  return verdict;
}

const Core& Request::core() const noexcept { return manager.core(); }

FlowState* Request::flow_at(std::size_t index) noexcept {
  if (flow_of_index.empty()) return index < flows.size() ? &flows[index] : nullptr;
  return index < flow_of_index.size() ? &flows[flow_of_index[index]] : nullptr;
}

SLUICE_RARE bool Request::take_flows(Flows given) {
  flows.resize(given.size());
  has_commands = false;
  for (std::size_t index = 0; index < given.size(); ++index) {
    const Datum* datum = Internals::datum(given[index]);
    if (!datum || &datum->core() != &manager.core()) {
      return refuse_flows(foreign_datum_error(name, index, datum));
    }
    Internals::unpack(given[index], flows[index]);
    has_commands |= Internals::has_command(given[index]);
  }
  merge_repeats();
  if (!check_commands()) return false;
  if (is_task()) return open_accesses();

  for (const FlowState& flow : flows) flow.datum->add_user();
  if (kind == Kind::flush) {
    flush_turn = flows.front().datum->begin_flush();
    flows.front().flushing = true;
  }
  return true;
}

SLUICE_RARE bool Request::check_commands() {
  for (const FlowState& flow : flows) {
    const char* objection = nullptr;
    if (flow.push_out && flow.discard_after) objection = "is both pushed out and discarded";
    if (flow.discard_after && flow.datum->home() == Home::read_only_host) {
      objection = "is read-only, and cannot be discarded";
    }
    if (!is_task() && (flow.push_out || flow.discard_after || writes(flow.mode))) {
      objection = "can only be prefetched as a plain read";
    }
    if (objection) return refuse_flows(flow_error(Code::invalid_argument, name, *flow.datum, objection));
  }
  return true;
}

SLUICE_RARE bool Request::refuse_flows(const Error& reason) {
  outcome = reason;
  flows.clear();
  return false;
}

SLUICE_RARE void Request::merge_repeats() {
  std::unordered_map<const Datum*, std::uint32_t> seen;
  std::uint32_t kept = 0;
  for (const FlowState& flow : flows) {
    std::uint32_t index = 0;
    if (flows.size() > few_flows) {
      index = seen.try_emplace(flow.datum, kept).first->second;
    } else {
      while (index < kept && flows[index].datum != flow.datum) ++index;
    }
    if (index == kept) {
      flows[kept++] = flow;
    } else {
      merge(flows[index], flow);
    }
    flow_of_index.push_back(index);
  }
  flows.resize(kept);
}

bool Request::open_accesses() {
  const auto device = static_cast<DeviceId>(manager.place().index());  // The host's is no_device.
  for (FlowState& flow : flows) {
    if (const Verdict verdict = flow.open_on(device); verdict != Verdict::go) {
      return refuse_accesses(flow, verdict);
    }
  }
  return true;
}

// A task whose input was ruined by a failure passes that failure on to its outputs, so that a chain behind it
// cannot read older values. Any other refusal changes nothing.
SLUICE_RARE bool Request::refuse_accesses(FlowState& first, Verdict reason) {
  const auto is_inherited = [](Verdict verdict) {
    return verdict == Verdict::poisoned || verdict == Verdict::lost;
  };
  const FlowState* refused = &first;
  for (FlowState* flow = &first + 1; flow != flows.data() + flows.size() && is_inherited(reason); ++flow) {
    const Verdict verdict = flow->open_on(no_device);
    if (flow->open || is_inherited(verdict)) continue;
    refused = flow;
    reason = verdict;
  }
  const Error error = refusal(name, *refused->datum, reason);
  close_ungranted_accesses(is_inherited(reason));
  return refuse_flows(error);
}

SLUICE_RARE void Request::note_no_event(const Error& cause) {
  outcome = cause;
  const bool is_refusal = cause.code() == Code::invalid_argument || cause.code() == Code::busy;
  if (ending != Ending::on_stream || !is_refusal) return;
  ending = Ending::stream_refused;
  outcome = task_error(Code::invalid_argument, name, std::string("was refused: ") + cause.what());
  // Work from before a capture began can only be outlasted with the whole device.
  if (cause.code() == Code::busy && may_have_work) note_end(manager.backend()->record_all());
}

// What a task with a refused stream was to update still holds a value. What it was to overwrite may not.
void Request::close_granted_accesses() {
  const bool refused = ending == Ending::stream_refused;
  const bool failed = ending == Ending::failed;
  const bool landed = ended_with_grant() && outcome.ok();
  for (FlowState& flow : flows) {
    Closing closing{.landed = landed ? flow.copy : nullptr,
                    .wrote_mirror = flow.locked_mirror,
                    .poison = failed || (refused && !reads(flow.mode))};
    if (has_commands && !failed && !refused) [[unlikely]] {
      closing.push_out = flow.flushing = flow.push_out;
      closing.discard = flow.discard_after;
    }
    Notices notices;
    flow.datum->close(flow.mode, closing, notices);
    manager.core().publish(*flow.datum, notices);
  }
}

SLUICE_RARE void Request::close_ungranted_accesses(bool poison) {
  for (FlowState& flow : flows) {
    if (!std::exchange(flow.open, false)) continue;
    Notices notices;
    if (flow.locked_mirror) flow.datum->unlock_mirror(notices);
    flow.datum->close(flow.mode, {.poison = poison}, notices);
    manager.core().publish(*flow.datum, notices);
  }
}

SLUICE_RARE void Request::let_go_of_data() {
  for (const FlowState& flow : flows) {
    if (!flow.flushing && is_task()) continue;
    Notices notices;
    if (flow.flushing) flow.datum->end_flush(is_task() ? FlushTurn{} : flush_turn, notices);
    if (!is_task()) flow.datum->drop_user(notices);
    manager.core().publish(*flow.datum, notices);
  }
}

void Request::dispatch(void (Request::*call)() noexcept) noexcept {
  if (executor) return hand_to_executor(call);
  (this->*call)();
  let_go();
}

// An executor that cannot take a job would otherwise cost the caller a callback.
SLUICE_RARE void Request::hand_to_executor(void (Request::*call)() noexcept) noexcept {
  const auto job = [this, call] {
    {
      const Scope scope;
      (this->*call)();
    }
    let_go();
  };
  // The job may end, and the context and executor with it, before this returns.
  const Core::Reference core(manager.core());
  try {
    const Executor own_copy = *executor;
    own_copy(job);
  } catch (...) {
    job();
  }
}

SLUICE_HOT_ENTRY void Request::deliver_grant() noexcept {
  if (manager.place().is_host()) exceptions_at_grant = std::uncaught_exceptions();
  try {
    if (kind == Kind::submit) {
      run_body(Internals::grant(*this));
    } else {
      on_grant(Internals::grant(*this));
    }
  } catch (...) {
    manager.core().note_unheard(callback_error(name, exception_text()));
  }
  on_grant.reset();
  delivered.store(true, std::memory_order_release);  // Pairs with the load in Manager::shut_down().
}

SLUICE_HOT_ENTRY void Request::run_body(Grant grant) {
  Callback<void()> next;
  if (Backend* backend = manager.backend()) {
    backend->group_calls([&] { launch(grant, backend->compute_stream(stream_index), next); });
  } else {
    launch(grant, {}, next);
  }
  if (next) next();
}

SLUICE_HOT_ENTRY void Request::launch(Grant& grant, Stream stream, Callback<void()>& next) {
  try {
    grant.order(stream);
    const auto call = [&] {
      body(Internals::launch(grant, stream, stream_index, next));
      body.reset();  // Its captures are the caller's code too.
    };
    if (Backend* backend = manager.backend()) {
      backend->run_on_device(name, call);
    } else {
      call();
    }
    grant.release(stream);
  } catch (...) {
    body.reset();
    grant.fail("its body threw: " + exception_text());
  }
}

void Request::deliver_outcome() noexcept {
  try {
    if (stage < Stage::granted) body.reset();
    if (stage < Stage::granted && kind == Kind::acquire) {
      if (on_grant) std::exchange(on_grant, {})(std::move(outcome));
    } else if (done) {
      std::exchange(done, {})(std::move(outcome));
    } else if (!outcome && kind != Kind::prefetch && outcome.code() != Code::cancelled && !failure_is_known) {
      manager.core().note_unheard(outcome);
    }
  } catch (...) {
    manager.core().note_unheard(callback_error(name, exception_text()));
  }
}

void Request::let_go() noexcept {
  // Nobody can join once the count is 1. Acquire and release order every party's writes before the reuse.
  const unsigned count = parties.load(std::memory_order_acquire);
  if (count == 2 && is_inside_delivery()) {
    return parties.store(1, std::memory_order_relaxed);  // Both are this thread.
  }
  if (count == 1 || parties.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    manager.requests().put(*this);
  }
}

}  // namespace sluice::detail
