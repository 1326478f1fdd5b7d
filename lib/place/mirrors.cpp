#include "place/mirrors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "memory/pool_memory.hpp"

namespace sluice::detail {
namespace {

std::size_t own_bytes(const Copy& copy) noexcept { return copy.size_bytes - copy.padding_bytes; }

// A datum can shrink at any time, so it is counted as no smaller than its room says.
std::size_t own_bytes(const Datum& datum, std::size_t room_bytes) noexcept {
  if (room_bytes == 0) return 0;
  return std::clamp(datum.shape().size_bytes(), room_bytes - (alignment_bytes - 1), room_bytes);
}

void note_padding(Copy& copy) noexcept {
  copy.padding_bytes = static_cast<std::uint8_t>(copy.size_bytes - own_bytes(*copy.datum, copy.size_bytes));
}

bool is_stuck_mirror(const Copy& copy) noexcept { return copy.failures == transfer_attempts; }

}  // namespace

Mirrors::Mirrors(Commons& commons, Disk& disk, Agenda& agenda)
    : commons_(commons),
      disk_(disk),
      budget_bytes_(commons.options().mirror_budget_bytes),
      cache_(in_host_cache, {}, Eviction::lru, counters_, agenda, commons.lifeline()),
      tracts_(cache_.arena, commons.host_memory(), commons.lifeline()),
      worth_retrying_(&commons.lifeline()) {}

void Mirrors::describe(HostUsage& usage) const noexcept {
  usage.mirror_bytes = bytes_;
  usage.peak_mirror_bytes = peak_bytes_;
  usage.mapped_bytes = tracts_.mapped_bytes();
  usage.evictions = evictions_;
}

Moment Mirrors::now() const noexcept {
  return cache_.policy.now(commons_.next_position().load(std::memory_order_relaxed));
}

// Making room

// Each round adds a tract that the next one can use, or drops a mirror, or makes one stuck.
Mirrors::Room Mirrors::make_room(Reservation& reservation) {
  for (Demand demand = look_up(reservation); demand.missing_bytes > 0; demand = look_up(reservation)) {
    if (demand.unheld_bytes > budget_bytes_ - held_bytes_) return Room::blocked;
    if (is_trimming_) return Room::delayed;
    if (!cache_.arena.holes().best_fit(demand.missing_room_bytes)) {
      was_refused_ |= !grow_within_budget(demand.missing_room_bytes);
    }
    const bool is_in_budget = demand.missing_bytes <= budget_bytes_ - bytes_;
    Copies victims(&commons_.lifeline());
    if (cache_.reserver.reserve(reservation, {.now = now(), .is_first = true})) {
      reservation.for_each_victim([&](Copy& victim) { victims.push_back(&victim); });
      if (victims.empty() && is_in_budget) break;
      cache_.ledger.cancel(reservation);
    }
    if (victims.empty() && is_in_budget) {
      if (!grow_past_budget(demand.missing_room_bytes)) return Room::refused;
      continue;
    }
    if (victims.empty()) victims.push_back(&best_victim_beside(reservation));
    is_pressed_ = true;
    bool must_wait = false;
    for (Copy* victim : victims) must_wait |= take_back(*victim);
    if (!must_wait) continue;
    spill_ahead(demand.missing_bytes);
    return Room::delayed;
  }
  commit(reservation);
  return Room::made;
}

Mirrors::Demand Mirrors::look_up(Reservation& reservation) {
  cache_.reserver.look_up(reservation);
  Demand demand;
  for (const Need& need : reservation.needs) {
    const std::size_t size_bytes =
        need.copy ? own_bytes(*need.copy) : own_bytes(*need.datum, need.room_bytes);
    if (!need.copy || need.copy->holds == 0) demand.unheld_bytes += size_bytes;
    if (need.copy) continue;
    demand.missing_bytes += size_bytes;
    demand.missing_room_bytes += need.room_bytes;
  }
  return demand;
}

// A budget is mapped whole, so that any datum within it has a window. Without one, or if the system refuses
// that much, the tracts double. Returns false if the system refuses what the budget allows.
bool Mirrors::grow_within_budget(std::size_t room_bytes) {
  constexpr std::size_t least_tract_bytes = 16 * MiB;
  const std::size_t mapped_bytes = tracts_.mapped_bytes();
  const std::size_t left_bytes = aligned_down(budget_bytes_ - std::min(budget_bytes_, mapped_bytes));
  if (room_bytes > left_bytes) return true;
  const std::size_t doubling_bytes =
      std::min(std::max({room_bytes, mapped_bytes, least_tract_bytes}), left_bytes);
  return (commons_.host_is_bounded() && tracts_.add(left_bytes)) || tracts_.add(doubling_bytes) ||
         tracts_.add(room_bytes);
}

// The budget counts bytes, so mirrors within it must not fail for padding, or for the gaps between held ones.
SLUICE_RARE bool Mirrors::grow_past_budget(std::size_t room_bytes) {
  constexpr std::size_t least_tract_bytes = 64 * KiB;
  Tracts::Spans unused(&commons_.lifeline());
  tracts_.take_empty(unused);
  for (const std::span<std::byte> tract : unused) {
    commons_.defer_chore([&memory = commons_.host_memory(), tract] { memory.give_back(tract); });
  }
  return tracts_.add(std::max({room_bytes, least_tract_bytes, aligned_down(tracts_.mapped_bytes() / 16)})) ||
         tracts_.add(room_bytes);
}

// There is one, since the held mirrors and the needs are within the budget, and all the mirrors are not.
SLUICE_RARE Copy& Mirrors::best_victim_beside(const Reservation& reservation) {
  Victims victims(cache_.residency.racks(), {}, now());
  while (true) {
    Copy* victim = victims.next();
    ensure(victim != nullptr, "the mirrors that exceed the budget are ranked");
    if (victim->holds == 0 && std::ranges::count(reservation.needs, victim, &Need::copy) == 0) return *victim;
  }
}

void Mirrors::commit(Reservation& reservation) {
  SmallVector<Need*, 8> newcomers(&commons_.lifeline());
  for (Need& need : reservation.needs) {
    if (need.room_bytes > 0 && !need.copy) newcomers.push_back(&need);
  }
  if (reservation.is_in_force) cache_.reserver.commit(reservation);
  const std::size_t old_bytes = bytes_;
  for (const Need* need : newcomers) {
    need->copy->standing = Standing::owner;
    note_padding(*need->copy);
    bytes_ += own_bytes(*need->copy);
    need->datum->adopt_mirror(tracts_.address(*need->copy), is_bounded());
  }
  peak_bytes_ = std::max(peak_bytes_, bytes_);
  const std::uint64_t clock = cache_.policy.note_admission(false, {});
  for (const Need& need : reservation.needs) {
    if (need.room_bytes == 0) continue;
    hold(*need.copy);
    need.datum->keep_mirror();
    cache_.policy.note_use(*need.copy, clock, {});
  }
  if (std::exchange(is_pressed_, false)) spill_ahead(bytes_ - old_bytes);
}

void Mirrors::release(Copy& copy) {
  copy.datum->leave_mirror();
  unhold(copy);
}

SLUICE_RARE void Mirrors::trim(Copy& copy) {
  const std::size_t old_bytes = own_bytes(copy);
  cache_.residency.trim(copy, room_on_host(*copy.datum));
  note_padding(copy);
  bytes_ -= old_bytes - own_bytes(copy);
  held_bytes_ -= old_bytes - own_bytes(copy);
}

// Taking mirrors back

// One that has been stuck has shown that the disk may not take it.
bool Mirrors::take_back(Copy& victim) {
  Datum& datum = *victim.datum;
  const bool disk_would_do = victim.failures == 0 && disk_.has_room_for(datum);
  const Reclaiming outcome = datum.reclaim_mirror(disk_would_do ? Offer::mild : Offer::pressing);
  if (outcome == Reclaiming::later) return true;
  if (outcome != Reclaiming::only_copy) {
    drop(victim, outcome);
    return false;
  }
  if (!disk_.serves(datum)) {
    stick(victim, datum.is_on_a_device());
    return false;
  }
  const Status stored = disk_.store(datum);
  if (!stored) note_failure(datum, stored);
  return stored.ok();
}

// The next mirrors will probably need as much as the last did, and the disk should not wait for them.
void Mirrors::spill_ahead(std::size_t needed_bytes) {
  constexpr std::size_t admissions_ahead = 8;
  constexpr std::size_t largest_share = 4;
  constexpr std::size_t most_victims = 32;
  const std::size_t wanted_bytes = std::min(admissions_ahead * needed_bytes, budget_bytes_ / largest_share);
  Victims victims(cache_.residency.racks(), {}, now());
  std::size_t ready_bytes = budget_bytes_ - bytes_;
  for (std::size_t count = 0; count < most_victims && ready_bytes < wanted_bytes; ++count) {
    const Copy* victim = victims.next();
    if (!victim) return;
    if (victim->holds > 0) continue;
    ready_bytes += own_bytes(*victim);
    if (victim->standing == Standing::owner && victim->failures == 0 && disk_.has_room_for(*victim->datum)) {
      static_cast<void>(disk_.store(*victim->datum));
    }
  }
}

bool Mirrors::drop_if_spare(Copy& copy) {
  if (copy.holds > 0) return false;
  const Reclaiming outcome = copy.datum->reclaim_mirror(Offer::none);
  if (outcome == Reclaiming::later || outcome == Reclaiming::only_copy) return false;
  drop(copy, outcome);
  return true;
}

void Mirrors::drop(Copy& copy, Reclaiming outcome) {
  evictions_ += outcome == Reclaiming::was_evicted ? 1 : 0;
  bytes_ -= own_bytes(copy);
  cache_.residency.drop(copy);
}

// With no budget a stale mirror stays for the next write-back, and only that of a value that has gone goes.
void Mirrors::review(const HostReview& review) {
  auto* copy = static_cast<Copy*>(review.room);
  if (!copy) return;
  if (is_stuck_mirror(*copy) && !review.mirror_is_only_copy) unstick(*copy);
  const bool is_useless = !review.has_value || (is_bounded() && !review.mirror_is_current);
  if (is_useless && drop_if_spare(*copy)) return;
  cache_.residency.anchor(*copy);
  copy->standing = review.mirror_is_only_copy ? Standing::owner : Standing::clean;
  if (review.was_used) {
    const FlowFields use{.next_use = review.next_use.value_or(never), .hinted = review.next_use.has_value()};
    cache_.policy.note_use(*copy, cache_.policy.note_admission(false, {}), use);
  }
  cache_.residency.unanchor(*copy);
}

// Holding

void Mirrors::hold(Copy& copy) {
  if (copy.holds == 0) held_bytes_ += own_bytes(copy);
  cache_.residency.anchor(copy);
  cache_.residency.hold(copy);
}

void Mirrors::unhold(Copy& copy) {
  cache_.residency.unhold(copy);
  cache_.residency.unanchor(copy);
  if (copy.holds == 0) held_bytes_ -= own_bytes(copy);
}

SLUICE_RARE void Mirrors::note_failure(Datum& datum, const Status& failure) {
  disk_failure_ = failure;
  if (auto* copy = static_cast<Copy*>(datum.find(in_host_cache).replica)) stick(*copy, true);
}

void Mirrors::stick(Copy& copy, bool is_worth_retrying) {
  if (!is_stuck_mirror(copy)) hold(copy);
  copy.failures = transfer_attempts;
  if (is_worth_retrying) worth_retrying_.emplace(copy.offset, &copy);
}

void Mirrors::unstick(Copy& copy) {
  worth_retrying_.erase(copy.offset);
  if (worth_retrying_.empty()) disk_failure_ = {};
  copy.failures = 0;
  unhold(copy);
}

SLUICE_RARE bool Mirrors::retry_stuck() {
  if (worth_retrying_.empty()) return false;
  while (!worth_retrying_.empty()) {
    Copy& copy = *worth_retrying_.begin()->second;
    unstick(copy);
    copy.failures = 1;
    copy.datum->keep_mirror();  // Which forgets that it was declined.
  }
  return true;
}

SLUICE_RARE Status Mirrors::shortage(Room room, const Datum& subject, std::size_t needed_bytes,
                                     const Status& its_disk_failure) const {
  const bool is_too_large = needed_bytes > budget_bytes_;
  const Status& disk_failure = its_disk_failure.ok() && !is_too_large ? disk_failure_ : its_disk_failure;
  const bool blames_disk = room == Room::blocked && !disk_failure.ok();
  const Code code = blames_disk ? disk_failure.code() : Code::out_of_host_memory;
  return failure(code, [&]() -> Error {
    std::string cause =
        room == Room::refused
            ? fmt::format("the system refused {} bytes", needed_bytes)
            : fmt::format("{} more bytes would exceed mirror_budget_bytes: {} of {} are in use", needed_bytes,
                          bytes_, budget_bytes_);
    if (blames_disk) cause += ", and " + disk_failure.message();
    if (room == Room::blocked && !is_too_large && commons_.options().spill_folder.empty()) {
      cause += ", and there is no spill_folder";
    }
    return {code,
            fmt::format("there is no host memory for a mirror of {}: {}", detail::describe(subject), cause),
            {.datum = std::string(subject.shape().name()),
             .shortage = {needed_bytes, budget_bytes_, budget_bytes_ - bytes_}}};
  });
}

// Giving memory back

SLUICE_RARE void Mirrors::begin_trim(Tracts::Spans& unused) {
  is_trimming_ = true;
  cache_.residency.for_each([&](Copy& copy) { drop_if_spare(copy); });
  tracts_.take_empty(unused);
  tracts_.list_holes(unused);
}

void Mirrors::close(Tracts::Spans& unused) {
  cache_.residency.for_each([&](Copy& copy) {
    if (is_stuck_mirror(copy)) unstick(copy);
    copy.datum->forfeit_mirror();
    drop(copy, Reclaiming::was_stale);
  });
  tracts_.take_empty(unused);
}

void Mirrors::audit(std::vector<std::string>& faults) {
  cache_.audit("the host", faults);
  std::size_t bytes = 0;
  std::size_t held_bytes = 0;
  cache_.residency.for_each([&](Copy& copy) {
    bytes += own_bytes(copy);
    held_bytes += copy.holds > 0 ? own_bytes(copy) : 0;
    if (copy.datum->mirror() != tracts_.address(copy)) {
      faults.emplace_back("the host: a mirror is not in its room");
    }
  });
  if (bytes != bytes_ || held_bytes != held_bytes_) {
    faults.emplace_back("the host: the mirrors are miscounted");
  }
  if (bytes > budget_bytes_) faults.emplace_back("the host: the mirrors exceed their budget");
}

}  // namespace sluice::detail
