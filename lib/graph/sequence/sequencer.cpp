#include "graph/sequence/sequencer.hpp"

#include "graph/program.hpp"
#include "graph/sequence/admission.hpp"
#include "support/exception_text.hpp"

namespace sluice::graph::detail {
namespace {

// A task that has been requested can be neither planned again nor passed by an urgent one.
constexpr std::size_t most_waiting_on_device = 32;
constexpr std::size_t most_on_host = 256;

}  // namespace

Sequencer::Sequencer(Context& on, const SequenceOptions& options)
    : JobExecutor(on, {options.host_workers, options.simulator}), options_(options), devices_(on, options) {
  if (options.window == 0) {
    throw Error(Code::invalid_argument, "a sequence's window must hold at least 1 task");
  }
  if (!(options.link_bytes_per_second > 0)) {
    throw Error(Code::invalid_argument, "the link's rate must be positive");
  }
  lanes().grow_to(devices_.count());
  lanes().pace = {.most_waiting = most_waiting_on_device,
                  .most_on_host = most_on_host,
                  .firm_until = gives_hints(options.policy) ? 0 : UINT64_MAX,
                  .fills_gaps = true};
}

void Sequencer::insert(Flows flows, Body& body, TaskOptions& options) {
  Handles handles = checked_handles(context(), flows, options.name);
  if (options.cost.count() < 0) {
    throw about_task(options.name, {Code::invalid_argument, "has a negative cost"});
  }
  if (options.place == Context::host() && !options.host_body) options.host_body = std::exchange(body, {});
  if (options.workspace_bytes > largest_size_bytes) {
    throw about_task(options.name,
                     {Code::invalid_argument, "has a workspace that is larger than any memory"});
  }

  Lock lock = locked();
  look_at_devices(lock);
  const TaskNeeds needs{
      static_cast<bool>(body), static_cast<bool>(options.host_body), options.place,
      room_for(flows, handles, backlog_, !options.host_body) + footprint(options.workspace_bytes)};
  const Result<std::optional<Place>> allowed = devices_.required_place(needs);
  if (!allowed) throw about_task(options.name, allowed.error());
  const std::optional<Place> required = allowed.value();
  make_room(lock);
  const Place place =
      required ? *required
               : first_choice(context(), devices_, backlog_, lanes(), flows, handles, options.cost);
  PendingTask& task = backlog_.add(flows, handles, options.name);
  task.place = place;
  task.is_bound = required.has_value();
  task.number = inserted_++;
  task.cost = options.cost;
  task.workspace_bytes = options.workspace_bytes;
  task.body = std::move(place.is_host() ? options.host_body : body);
  task.done = std::move(options.done);
  ++unfinished_;
  lanes().push_back(task);
  horizon_.note_queued(task);
  advance(lock);
}

bool Sequencer::look_at_devices(Lock& lock) noexcept {
  if (devices_.epoch == context().device_epoch()) return false;
  try {
    lock.unlock();
    Devices now(context(), options_);
    lock.lock();
    if (now.epoch <= devices_.epoch) return true;  // Another thread has looked since.
    lanes().grow_to(now.count());
    devices_ = std::move(now);
    leave_lost_devices(devices_, backlog_, lanes());
    return true;
  } catch (const std::exception&) {  // The old figures must do for now.
    if (!lock) lock.lock();
    return false;
  }
}

bool Sequencer::step(Lock& lock) {
  // The end of a plan is held back for the next one to improve, unless there will be none.
  Pace& pace = lanes().pace;
  if (!horizon_.has_unplanned() && blocked_inserters_ == 0) {
    pace.firm_until = std::max(pace.firm_until, horizon_.end());
  }
  return look_at_devices(lock) || request_next(lock) || summon_planner(lock);
}

void Sequencer::describe(Job& job, Submission& submission) {
  auto& task = static_cast<PendingTask&>(job);
  task.LooseHook<Unrequested>::unlink();
  horizon_.note_taken(task);
  submission.options = {.name = task.name,
                        .tenant = options_.tenant,
                        .planned = options_.policy == Policy::lru,
                        .workspace_bytes = task.workspace_bytes};
  submission.cost = task.cost;
  for (const PendingFlow& each : task.flows) submission.flows.push_back(each.flow);
  if (task.step != none) window_->annotate(task, submission);
}

void Sequencer::launch(Job& job, const Launch& on) {
  auto& task = static_cast<PendingTask&>(job);
  task.was_launched = true;
  std::exchange(task.body, {})(on);
}

void Sequencer::hear_release(Job& job, std::uint64_t serial) {
  Lock lock = locked();
  if (job.serial != serial) return;
  release(lock, static_cast<PendingTask&>(job));
  advance(lock);
}

// The handles go before any more is requested, so that a dead value is not written back to make room.
void Sequencer::release(Lock& lock, PendingTask& task) {
  lanes().release(task);
  Handles parting = backlog_.release(task);
  while (auto* junction = static_cast<PendingTask*>(lanes().take_junction())) {
    lanes().release(*junction);
    static_cast<void>(backlog_.release(*junction));  // It has no handles.
    backlog_.recycle(*junction);
  }
  if (std::ranges::none_of(parting, &Data::operator bool)) return;
  lock.unlock();
  parting.clear();
  lock.lock();
}

void Sequencer::hear_end(Job& job, const Status& outcome) {
  auto& task = static_cast<PendingTask&>(job);
  const Status status = conclude(task, outcome);
  Lock lock = locked();
  if (!status && task.number < failure_.task) failure_ = {status, task.number};
  if (!status && is_closed_) pass_on_failure(lock);
  if (task.state != Job::State::released) release(lock, task);
  lanes().end(task);
  backlog_.recycle(task);
  --unfinished_;
  consider_planning();
  advance(lock);
}

// A refusal leaves the old values, which the task's successors must not take for new ones.
Status Sequencer::conclude(PendingTask& task, const Status& outcome) noexcept try {
  if (!task.was_launched) {
    task.body.reset();
    for (const PendingFlow& each : task.flows) {
      if (writes(each.flow.mode())) {
        static_cast<void>(context().poison(*each.datum->handle));  // Or it is retired.
      }
    }
  }
  try {
    if (Done done = std::move(task.done)) done(outcome);
  } catch (...) {
    if (outcome) {
      return about_task(
          task.name, {Code::task_failed, "had a callback that threw: " + sluice::detail::exception_text()});
    }
  }
  return outcome;
} catch (const std::bad_alloc&) {
  return out_of_memory();
}

}  // namespace sluice::graph::detail
