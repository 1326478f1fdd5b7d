#include "api/hauling.hpp"

#include <atomic>
#include <mutex>

#include "api/draft.hpp"
#include "backend/pages.hpp"
#include "support/own_tasks.hpp"

namespace sluice::detail {
namespace {

// One haul on its way. A copy follows the release of the one before, so the devices' work is chained with no
// wait for the host. Other steps of one kind go together. It destroys itself at the end.
class Convoy {
 public:
  Convoy(Core& core, Claim& claim) noexcept : core_(core), claim_(claim), haul_(claim.haul) {}

  void advance() noexcept {
    if (!outcome_ || next_ == haul_.steps.size()) {
      const Scope scope;
      core_.families().end_haul(claim_, outcome_);
      return std::pmr::polymorphic_allocator<>(&core_.lifeline()).delete_object(this);
    }
    unfinished_ = 1;
    const HaulStep::Kind kind = haul_.steps[next_].kind;
    do {
      ++unfinished_;
      begin(haul_.steps[next_++]);
    } while (kind > HaulStep::Kind::patch && next_ < haul_.steps.size() && haul_.steps[next_].kind == kind);
    end_step({});
  }

 private:
  void note(const Status& outcome) noexcept {
    const std::lock_guard lock(lock_);
    if (outcome_.ok()) outcome_ = outcome;
  }

  void end_step(const Status& outcome) noexcept {
    note(outcome);
    if (--unfinished_ == 0) core_.defer_chore([this] { advance(); });
  }

  void begin(const HaulStep& step) noexcept try {
    if (step.kind == HaulStep::Kind::lodge) return end_step(lodge(*step.piece));
    step.kind <= HaulStep::Kind::patch ? copy(step) : send_errand(step);
  } catch (const std::bad_alloc&) {
    end_step(bare_failure(Code::out_of_host_memory));
  }

  Status lodge(const Piece& piece) {
    const Manager::Visit visit(core_.host());
    if (core_.is_closing()) return shutdown_error({});
    core_.host().disk().adopt_piece(piece.datum, claim_.member.kin.family.whole(), piece.box.offset_bytes);
    return {};
  }

  // A value that has been lost meanwhile is the family's to report.
  void send_errand(const HaulStep& step) {
    Datum& datum = step.piece->datum;
    const bool is_flush = step.kind == HaulStep::Kind::flush;
    const Place home = is_flush && datum.shape().home() == Home::device
                           ? Place::device(datum.shape().home_device())
                           : Place{};
    const Scope scope;
    Draft draft(scope, core_, home, is_flush ? Request::Kind::flush : Request::Kind::retire, {},
                Caller::sluice);
    draft->follows_readers = false;
    draft->duty = step.kind == HaulStep::Kind::vacate ? Request::Duty::vacate : Request::Duty::rest;
    draft->handoff.done = [this, &datum](const Status& outcome) {
      end_step(outcome.code() == Code::cancelled || datum.whereabouts().presence == Verdict::go ? outcome
                                                                                                : Status());
    };
    draft.send({Internals::flow_on_piece(datum, Mode::read)});
  }

  // A blocking call may be waiting for it, so it does not go to the context's executor.
  void copy(const HaulStep& step) {
    std::vector<Flow> flows = {Internals::flow_on_piece(
        step.piece->datum, step.kind == HaulStep::Kind::fill ? Mode::write : Mode::update)};
    for (const Slice& slice : slices_of(step)) {
      flows.push_back(Internals::flow_on_piece(slice.from->datum, Mode::read));
    }
    const auto was_launched = std::make_shared<bool>(false);
    const Claimant& claimant = haul_.claimant;
    const Scope scope;
    Draft draft(scope, core_, step.place, Request::Kind::submit,
                {.name = copying_task,
                 .priority = claimant.priority,
                 .position = step.place == claimant.place ? claimant.position : std::nullopt,
                 .tenant = claimant.tenant},
                Caller::sluice);
    draft->has_prelude = draft->is_tentative = true;
    if (step.place == claimant.place) draft->parking.seniority = claimant.seniority;
    draft->handoff.body = [this, &step, was_launched](const Launch& on) {
      on.after_release([this] { end_step({}); });
      *was_launched = true;
      const Status copied = copy_slices(step, on);
      note(copied);
      // A patch that fails has only touched bytes that were out of date, and the rest may be nowhere else.
      if (step.kind == HaulStep::Kind::fill) copied.check();
    };
    draft->handoff.done = [this, was_launched](const Status& outcome) {
      if (!*was_launched) end_step(outcome);
    };
    draft.send(flows);
  }

  [[nodiscard]] std::span<const Slice> slices_of(const HaulStep& step) const noexcept {
    return std::span(haul_.slices).subspan(step.first_slice, step.slices);
  }

  Status copy_slices(const HaulStep& step, const Launch& on) const noexcept try {
    const auto box_in = [&](const Piece& piece, const Box& box) {
      return located(box, piece.box, step.place.is_host() ? piece.datum.shape().layout() : Pitched{});
    };
    std::vector<Transfer> transfers;
    std::size_t flow = 0;
    for (const Slice& slice : slices_of(step)) {
      const Box to = box_in(*step.piece, slice.box);
      const Box from = box_in(*slice.from, slice.box);
      const auto* source = on.data<const std::byte>(++flow);
      const bool is_one_run = is_range(to) && is_range(from);
      for (std::size_t plane = 0; plane < (is_one_run ? 1 : to.planes); ++plane) {
        Transfer& each =
            transfers.emplace_back(Transfer{on.data<std::byte>(0) + plane_of(to, plane).offset_bytes,
                                            source + plane_of(from, plane).offset_bytes, to.row_bytes,
                                            to.rows, to.pitch_bytes, from.pitch_bytes});
        if (is_one_run) each = {each.to, each.from, to.size_bytes(), 1, to.size_bytes(), to.size_bytes()};
      }
    }
    if (!step.place.is_host()) {
      return core_.device(step.place.index()).driver().copy_within(on.stream(), transfers);
    }
    if (!core_.host_memory().only_counts()) std::ranges::for_each(transfers, copy_rows);
    return {};
  } catch (const std::bad_alloc&) {
    return bare_failure(Code::out_of_host_memory);
  }

  Core& core_;
  Claim& claim_;
  const Haul& haul_;
  std::size_t next_ = 0;
  std::atomic<std::size_t> unfinished_ = 0;
  SpinLock lock_;  // Guards the outcome while steps are unfinished.
  Status outcome_;
};

}  // namespace

SLUICE_RARE void Hauling::start(Claim& claim) noexcept {
  auto* convoy = std::pmr::polymorphic_allocator<>(&core_.lifeline()).new_object<Convoy>(core_, claim);
  core_.defer_chore([convoy] { convoy->advance(); });
}

bool Hauling::can_copy_within(DeviceId device) const noexcept {
  return core_.device(device).can_copy_within();
}

}  // namespace sluice::detail
