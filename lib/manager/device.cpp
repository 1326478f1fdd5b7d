// A device's reactions to news: mail, operations that end, and its own loss.
#include "manager/device.hpp"

#include <fmt/format.h>

#include "manager/core.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {

Device::Device(Core& core, DeviceId id, std::unique_ptr<Backend> backend, const DeviceOptions& options)
    : Manager(core, Place::device(id)),
      tenancy(*this, core.options().tenants),
      name_(fmt::format("device {} ({})", id, backend->info().name)),
      compute_streams_(std::max<std::size_t>(backend->info().compute_streams, 1)),
      lookahead_(options.lookahead),
      has_express_(!journal() && !tenancy.is_shared()),
      gathers_copies_(backend->info().small_copy_bytes > 0),
      stager_(*backend, core.host_memory(), options.staging_bytes,
              core.options().progress == Progress::thread ? options.staging_threads : 1) {
  backend_ = std::move(backend);
  const BackendInfo info = backend_->info();
  fetcher.gather_up_to(info.small_copy_bytes);
  write_back.gather_up_to(info.small_copy_bytes);
  in_flight.skip_queries(info.failures_are_sticky);
  pool.open(options);
}

void Device::adopt_home(Datum& datum) {
  Copy& copy = residency.create(datum, 0);
  copy.is_home = true;
  copy.standing = Standing::owner;
  datum.attach_home(copy);
}

SLUICE_RARE void Device::stage(Stager::Job job) {
  stager_.add(std::move(job));
  ++staged_operations_;
}

void Device::handle_device_mail(Mail mail) {
  if (mail.kind == Mail::Kind::review) return review(*static_cast<Datum*>(mail.subject));
  if (mail.kind == Mail::Kind::pool_swapped) return pool.end_swap();
  Operation& operation = *static_cast<Operation*>(mail.subject);
  switch (mail.kind) {
    case Mail::Kind::lend:
      return fetcher.lend(operation);
    case Mail::Kind::lent:
      return fetcher.borrow(operation);
    case Mail::Kind::staged:
      --staged_operations_;
      return conclude(operation, std::exchange(operation.staging_outcome, {}));
    default:
      return conclude(operation, {});
  }
}

void Device::review(Datum& datum) {
  const Review review = datum.review(id());
  if (auto* copy = static_cast<Copy*>(review.replica)) {
    if (copy->standing != review.standing) copy->failures = 0;
    copy->standing = review.standing;
    if (review.released) copy->is_home = false;
    if (review.standing == Standing::owner && review.mirror_wanted) write_back.add(*copy);
    residency.shelve(*copy);
  }
  Notices notices;
  datum.end_review(notices);
  core().publish(datum, notices);
}

SLUICE_HOT_ENTRY void Device::conclude(Operation& operation, const Status& outcome) {
  if (outcome.code() == Code::device_lost) note_loss(outcome.error());
  operation.ended = true;
  if (journal() && operation.kind != Operation::Kind::task) journal()->end(operation.span);
  waiters.note_change();
  switch (operation.kind) {
    case Operation::Kind::task:
      operation.uses.clear();
      conclude_task(*operation.request, outcome);
      break;
    case Operation::Kind::loan:
      operation.uses.front().unlink();
      residency.unpin(*operation.uses.front().copy);
      break;
    case Operation::Kind::write_back:
      write_back.conclude(operation, outcome);
      break;
    default:
      fetcher.conclude(operation, outcome);
  }
  operation.uses.clear();
  supply_each(operation.waiting);
  in_flight.close(operation);
}

bool Device::supply_each(LooseList<Request, AwaitingOperation>& requests) {
  const bool any = !requests.empty();
  while (!requests.empty()) {
    Request& request = requests.front();
    requests.pop_front();
    supply(request);
  }
  return any;
}

// Each round either ends something or starts something that ends later, so the loop is finite.
void Device::settle() {
  settling_ = true;
  for (bool moved = true; moved;) {
    if (!health_ && !abandoned_) [[unlikely]] {
      abandon_everything();
    }
    moved = waiters.serve();
    if (!pool.is_ready()) moved |= pool.advance();
    write_back.clean_next_victims();
    moved |= issue_copies();
    moved |= supply_each(resumed_);
    moved |= !health_ && !abandoned_;
  }
  settling_ = unsettled_ = false;
  if (journal()) journal_levels();
  note_need_for_polling();
}

void Device::note_need_for_polling() {
  const bool busy =
      in_flight.has_events() || poll_is_due_ || staged_operations_.load() > 0 || waiters.needs_sweep();
  if (busy == needs_polling_.load()) return;
  needs_polling_ = busy;
  if (busy) announce_work();
}

// A write-back that is not issued is no operation yet, so it only waits while others keep the device open.
bool Device::issue_copies() {
  const bool uploads = !next_poll_will_issue() && fetcher.issue_gathered();
  const bool may_wait = next_poll_will_issue() && in_flight.has_events();
  return (may_wait ? write_back.issue_unless_small() : write_back.issue()) || uploads;
}

// The loss is acted on in settle(), when no list is being walked.
SLUICE_RARE void Device::note_loss(const Error& cause) {
  unsettle();
  if (health_.ok()) health_ = Error(Code::device_lost, fmt::format("{} was lost: {}", name_, cause.what()));
}

// Grants that are held keep their pins, and learn of the loss when they end.
void Device::abandon_everything() {
  abandoned_ = true;
  issue_copies();  // So that they are failed with the rest.
  waiters.revoke_all();
  for (Copy* copy : residency.all()) {
    Notices notices;
    copy->datum->forfeit(*copy, notices);
    core().publish(*copy->datum, notices);
    copy->standing = Standing::stale;
    copy->is_home = false;
    residency.shelve(*copy);
  }
  for_each_live([&](Request& request) {
    if (request.stage < Request::Stage::granted) abort_for_loss(request);
  });
  in_flight.fail_all(health_);
}

}  // namespace sluice::detail
