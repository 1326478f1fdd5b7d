#include "api/sums.hpp"

#include <algorithm>
#include <new>
#include <utility>

#include "api/draft.hpp"
#include "support/own_tasks.hpp"

namespace sluice::detail {
namespace {

Data new_handle(Datum& datum) noexcept {
  datum.add_user();
  return Internals::handle(datum);
}

// The bodies know nothing of how a piece is laid out.
bool is_one_row(const Box& box) noexcept { return box.rows == 1 && box.planes == 1; }

// It has the sum's name and rows, and is packed on the host too.
Shape shape_of_partial(const Shape& sum) {
  const Pitched packed{sum.layout().row_bytes, sum.layout().rows, sum.layout().row_bytes};
  return {Home::none, sum.size_bytes(),
          std::make_unique<const Shape::Details>(
              Shape::Details{sum.herald(), false, std::string(sum.name()), packed})};
}

}  // namespace

void Sums::set_reduction(Datum& datum, Reduction bodies) {
  const char* objection = nullptr;
  if (!bodies.host_start != !bodies.host_merge) {
    objection = "needs both host_start and host_merge, or neither";
  }
  if (!bodies.start) objection = "cannot have a reduction with no start body";
  if (!bodies.merge) objection = "cannot have a reduction with no merge body";
  if (datum.has_family() && !is_one_row(core_.families().lineage(datum).box)) {
    objection = "cannot have a reduction, because only a part or a whole that is one row can";
  }
  if (objection) flow_error(Code::invalid_argument, {}, datum, objection).check();
  const auto refuse_as_busy = [&] {
    flow_error(Code::busy, {}, datum, "has partial sums, so its reduction cannot change").check();
  };
  if (datum.has_family() && !core_.families().end_sum(datum)) refuse_as_busy();
  Bodies shared = std::make_shared<const Reduction>(std::move(bodies));

  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = sums_.try_emplace(&datum);
  const Verdict verdict = datum.give_reduction();
  if (verdict == Verdict::go) {
    entry->second.datum = &datum;
    return entry->second.bodies.swap(shared);  // The old ones go after the lock.
  }
  if (is_new) sums_.erase(entry);
  if (verdict != Verdict::conflict) refusal({}, datum, verdict).check();
  refuse_as_busy();
}

Status Sums::lend(const Datum& name, Datum& piece) noexcept try {
  const std::lock_guard lock(mutex_);
  const auto lender = sums_.find(&name);
  if (lender == sums_.end()) return refusal({}, name, Verdict::retired);
  Bodies bodies = lender->second.bodies;
  Sum& sum = sums_[&piece];
  if (piece.give_reduction() == Verdict::go) {
    sum.datum = &piece;
    core_.defer_chore([old = std::exchange(sum.bodies, std::move(bodies))] {});
  }
  return {};
} catch (const std::bad_alloc&) {
  return bare_failure(Code::out_of_host_memory);
}

Verdict Sums::discard(Datum& datum) {
  Partials dropped;
  const std::lock_guard lock(mutex_);
  const Verdict verdict = datum.discard();
  if (verdict != Verdict::go) return verdict;
  Sum& sum = sums_.at(&datum);
  dropped.splice(dropped.end(), sum.open);
  dropped.splice(dropped.end(), sum.sealed);
  return verdict;
}

void Sums::forget(const Datum& datum) noexcept {
  const std::lock_guard lock(mutex_);
  if (auto dropped = sums_.extract(&datum)) core_.defer_chore([dropped = std::move(dropped)] {});
}

void Sums::close() noexcept {
  decltype(sums_) dropped;
  const std::lock_guard lock(mutex_);
  dropped.swap(sums_);
}

// Starting

Result<Datum*> Sums::partial_for(Datum& sum, const Request& task) noexcept try {
  const Place place = task.venue.place();
  const std::lock_guard lock(mutex_);
  Sum& entry = sums_.find(&sum)->second;
  const auto found = std::ranges::find(entry.open, place, &Partial::place);
  if (found != entry.open.end()) {
    Internals::datum(found->data)->restart_if_ruined_unused();
    return Internals::datum(found->data);
  }
  if (const Status fits = check_room(entry, task); !fits) return fits;
  Partials made{{place, task.tenant}};
  Datum& partial = core_.registry().create(shape_of_partial(sum.shape()), nullptr);
  made.front().data = Internals::handle(partial);
  if (Journal* journal = core_.journal()) journal->add_own_datum(&partial, partial.shape().size_bytes());
  entry.open.merge(made,
                   [](const Partial& a, const Partial& b) { return a.place.index() < b.place.index(); });
  partial.make_pending();
  sum.make_pending();
  return &partial;
} catch (const std::bad_alloc&) {
  return bare_failure(Code::out_of_host_memory);
}

// Better to refuse the task than everybody who wants the sum.
Status Sums::check_room(const Sum& sum, const Request& task) const noexcept {
  const Place place = task.venue.place();
  const Shape& shape = sum.datum->shape();
  if (!place.is_host()) {
    const std::size_t room_bytes = core_.device(place.index()).largest_task_bytes(task.tenant);
    if (footprint(shape.size_bytes()) <= room_bytes / 2) return {};
    if (!sum.bodies->host_merge || footprint(shape.size_bytes()) > room_bytes) {
      return flow_error(Code::too_large, task.name, *sum.datum,
                        "cannot be added into, because the device does not hold two of it");
    }
  }
  const std::size_t mirrors = place.is_host() && !shape.owns_mirror() ? 1 : 2;
  if (shape.size_bytes() <= core_.options().mirror_budget_bytes / mirrors) return {};
  return flow_error(Code::out_of_host_memory, task.name, *sum.datum,
                    "cannot be added into, because mirror_budget_bytes has no room to merge it");
}

void Sums::start(Datum& sum, const Request& task) noexcept {
  const Step step{Step::Kind::start_partial, task.tenant, task.venue.place(), task.priority};
  const std::lock_guard lock(mutex_);
  const Sum& entry = sums_.find(&sum)->second;
  Datum& partial = *Internals::datum(std::ranges::find(entry.open, step.place, &Partial::place)->data);
  if (!partial.begin_making()) return;
  core_.defer_chore([this, &partial, bodies = Bodies(entry.bodies), step] {
    submit(step, {write(new_handle(partial))}, bodies, [&partial](const Status& refusal) {
      refusal.ok() ? partial.end_making(false, false) : partial.give_up_making(refusal);
    });
  });
}

// Merging

void Sums::merge(Datum& datum, const Request& waiter) noexcept {
  const std::lock_guard lock(mutex_);
  const auto entry = sums_.find(&datum);
  if (entry == sums_.end()) return;  // It is a partial.
  Sum& sum = entry->second;
  sum.sealed.splice(sum.sealed.end(), sum.open);
  if (!datum.begin_making()) return;
  sum.priority = waiter.priority;
  sum.detours = 0;
  core_.defer_chore([this, &sum] { run_round(sum); });
}

// A round follows the release of the one before, so the devices' work is chained with no wait for the host.
void Sums::run_round(Sum& sum) noexcept {
  using Kind = Step::Kind;
  if (!review_round(sum) || (sum.batch.empty() && !take_batch(sum))) return;
  sum.unreleased = 1;
  const Data whole = new_handle(*sum.datum);
  Partial& first = sum.batch.front();
  if (sum.batch.size() > 1) {
    for (auto next = sum.batch.begin(); next != sum.batch.end() && std::next(next) != sum.batch.end();) {
      const Partial& kept = *next++;
      Partial& spent = *next++;
      run_in_round(sum, Kind::merge_partials, kept, spent,
                   {update(kept.data), read(spent.data).discard_after()});
    }
  } else if (sum.datum->lacks_value()) {
    run_in_round(sum, Kind::start_sum, first, first, {write(whole)});
  } else {
    run_in_round(sum, Kind::merge_into_sum, first, first, {update(whole), read(first.data).discard_after()});
  }
  leave_round(sum);
}

// False if the making has ended, so that the datum and `sum` may be gone. A task that was only refused has
// changed nothing, and is tried elsewhere.
bool Sums::review_round(Sum& sum) noexcept {
  sum.batch.remove_if([](const Partial& partial) { return partial.is_merged; });
  Status refusal;
  bool is_ruined = false;
  for (Partial& partial : sum.batch) {
    if (partial.refusal.ok()) continue;
    refusal = std::exchange(partial.refusal, {});
    is_ruined |= refusal.code() == Code::poisoned || refusal.code() == Code::data_lost;
  }
  if (refusal.ok()) return true;
  if (sum.detours++ == 0) sum.first_refusal = refusal;
  if (!is_ruined && detour_of(sum)) return true;

  Partials dropped;
  const std::lock_guard lock(mutex_);
  sum.sealed.splice(sum.sealed.begin(), sum.batch);
  if (is_ruined) {
    dropped.swap(sum.sealed);
    sum.datum->end_making(true, !sum.open.empty());
  } else {
    sum.datum->give_up_making(Status(sum.first_refusal));
  }
  return false;
}

// False likewise.
bool Sums::take_batch(Sum& sum) noexcept {
  Partials dropped;
  const std::lock_guard lock(mutex_);
  while (!sum.sealed.empty()) {
    Partials& target = Internals::datum(sum.sealed.front().data)->has_share() ? sum.batch : dropped;
    target.splice(target.end(), sum.sealed, sum.sealed.begin());
  }
  if (!sum.batch.empty()) return true;
  sum.datum->end_making(false, !sum.open.empty());
  return false;
}

// After a refusal: each device in turn, and then the host if it has bodies of its own.
std::optional<Place> Sums::detour_of(const Sum& sum) const noexcept {
  const std::size_t devices = core_.device_count();
  if (sum.detours == 0 || sum.detours > devices + (sum.bodies->host_merge ? 1 : 0)) return std::nullopt;
  return sum.detours <= devices ? Place::device(sum.detours - 1) : Place{};
}

void Sums::run_in_round(Sum& sum, Step::Kind kind, const Partial& at, Partial& operand,
                        Flows flows) noexcept {
  ++sum.unreleased;
  submit({kind, at.tenant, detour_of(sum).value_or(at.place), sum.priority}, flows, sum.bodies,
         [this, &sum, &operand, kind](const Status& refusal) {
           operand.refusal = refusal;
           operand.is_merged = refusal.ok() && kind != Step::Kind::start_sum;
           leave_round(sum);
         });
}

void Sums::leave_round(Sum& sum) noexcept {
  if (--sum.unreleased == 0) core_.defer_chore([this, &sum] { run_round(sum); });
}

// A blocking call may be waiting for it, so it does not go to the context's executor. A body that fails
// poisons its output, and those who want the sum learn no more than that.
template <class Next>
void Sums::submit(const Step& step, Flows flows, const Bodies& bodies, Next next) noexcept try {
  const bool is_start = step.kind <= Step::Kind::start_sum;
  const auto& usual = is_start ? bodies->start : bodies->merge;
  const auto& on_host = is_start ? bodies->host_start : bodies->host_merge;
  const auto& body = step.place.is_host() && on_host ? on_host : usual;
  const auto was_launched = std::make_shared<bool>(false);
  const auto go_on = [next](const Status& refusal) {
    const Scope scope;  // Which delivers the mail.
    next(refusal);
  };

  const Scope scope;
  Draft draft(
      scope, core_, step.place, Request::Kind::submit,
      {.name = is_start ? starting_task : merging_task, .priority = step.priority, .tenant = step.tenant},
      Caller::sluice);
  draft->has_prelude = draft->is_maker = step.kind != Step::Kind::merge_partials;
  draft->handoff.body = [bodies, &body, was_launched, go_on](const Launch& on) {
    on.after_release([go_on] { go_on({}); });
    *was_launched = true;
    body(on);
  };
  draft->handoff.done = [this, was_launched, go_on](const Status& outcome) {
    if (!*was_launched) return go_on(outcome);
    if (!outcome) core_.note_unheard(outcome);
  };
  draft.send(flows);
} catch (const std::bad_alloc&) {
  next(bare_failure(Code::out_of_host_memory));
}

}  // namespace sluice::detail
