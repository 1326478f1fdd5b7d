// A claim's life: it opens, is served in its turn, and closes.
#include "parts/families.hpp"
#include "parts/serving.hpp"
#include "support/failure.hpp"
#include "support/objections.hpp"

namespace sluice::detail {

namespace {

using Role = Claim::Role;

void wake(Claim& claim) {
  if (Subscriber* sleeper = std::exchange(claim.sleeper, nullptr)) {
    sleeper->inbox.post({Mail::Kind::resume, sleeper});
  }
}

}  // namespace

// Holds the mutex, and leaves the family settled.
class Families::Lock {
 public:
  Lock(Families& families, Family& family) : families_(families), family_(family), lock_(families.mutex_) {}
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    families_.run_erasures();
    family_.settle();
  }

 private:
  Families& families_;
  Family& family_;
  const std::lock_guard<std::mutex> lock_;
};

// Opening

Claim& Families::add_claim(Member& member, Role role, std::uint64_t serial, const FlowFields& asked,
                           Claim* after) {
  Claim& claim =
      *std::pmr::polymorphic_allocator<>(&lifeline_).new_object<Claim>(member, role, serial, lifeline_);
  claim.asked = asked;
  if (asked.resizes) {
    claim.new_bytes = asked.size_bytes();
    ++member.kin.resizers;
  }
  member.name.add_user();
  member.kin.add(claim, after);
  return claim;
}

Families::Refusal Families::open(std::span<const FlowFields> flows,
                                 std::pmr::vector<Claim*>& claims) noexcept {
  const std::lock_guard lock(mutex_);
  for (const FlowFields& flow : flows) {
    Member& wanted = member(*flow.datum);
    if (!flow.datum->is_live() || !wanted.kin.family.whole().is_live()) return {flow.datum, Verdict::retired};
    if (flow.resizes && wanted.kin.has_had_parts) {
      return {.name = flow.datum, .objection = resizes_with_parts};
    }
    if (!wanted.kin.admits(wanted, flow.mode)) return {flow.datum, Verdict::conflict};
  }
  ++last_serial_;
  for (const FlowFields& flow : flows) {
    Claim& claim = *claims.emplace_back(&add_claim(member(*flow.datum), Role::task, last_serial_, flow));
    if (flows.size() == 1 || !claim.member.kin.rival_of(claim)) continue;
    for (Claim* each : claims) remove(*each);
    claims.clear();
    return {.name = flow.datum, .objection = overlaps_in_one_task};
  }
  return {};
}

Claim& Families::open(Datum& name, Role role, bool follows_readers) noexcept {
  const std::lock_guard lock(mutex_);
  Claim& claim = add_claim(member(name), role, ++last_serial_);
  claim.follows_readers = follows_readers;
  return claim;
}

// Serving

Families::Finding Families::serve(Claim& claim, const Claimant& claimant, Subscriber& subscriber,
                                  Hauler& hauler) noexcept {
  Kin& kin = claim.member.kin;
  const Lock lock(*this, kin.family);
  if (kin.has_elders) {
    Datum& whole = kin.family.whole();
    const bool waits_for_all = claim.is_writer() || claim.follows_readers;
    if (whole.await_elders(&subscriber, waits_for_all) == Verdict::wait) {
      return {Verdict::wait, {}, &whole, true};
    }
    kin.has_elders = !waits_for_all;
  }
  if (claim.role == Role::vacate) {
    Datum* busy = &claim.member == &kin.whole ? kin.family.vacate(subscriber) : nullptr;
    return {busy ? Verdict::wait : Verdict::go, {}, busy};
  }
  claim.haul.claimant = claimant;
  Finding finding = look(claim, hauler);
  if (finding.verdict == Verdict::wait) claim.sleeper = &subscriber;
  claim.is_served = finding.verdict == Verdict::go && finding.failure.ok();
  if (claim.is_served && claim.is_adder()) {
    claim.piece->sum_of = claim.member.number;
    claim.member.sum = claim.piece;
    if (claim.member.served_adders++ == 0) kin.family.note_written(*claim.piece);
  }
  return finding;
}

Families::Finding Families::look(Claim& claim, Hauler& hauler) {
  if (!claim.failure) return {.failure = std::exchange(claim.failure, {})};
  if (Claim* blocker = claim.member.kin.blocker_of(claim)) {
    const bool needs_value = claim.role == Role::task && reads(claim.asked.mode) && !claim.is_adder();
    if (blocker->role == Role::erase && needs_value) return {claim.member.kin.reason_after(*blocker, claim)};
    blocker->followers.push_back(claim);
    return {.verdict = Verdict::wait,
            .waits_for_caller = blocker->role == Role::task || !blocker->haul.is_under_way()};
  }
  if (claim.member.kin.is_retired) return {claim.follows_readers ? Verdict::go : Verdict::retired};
  claim.member.kin.family.sweep(claim.member.kin.parts);
  try {
    Serving serving(claim, hauler);
    const Verdict verdict = serving.look();
    if (!claim.failure) return {.failure = std::exchange(claim.failure, {})};
    if (Claim* leader = serving.leader()) leader->followers.push_back(claim);
    if (claim.haul.is_under_way()) hauler.start(claim);
    if (claim.haul.is_under_way() && claim.is_adder()) claim.member.hauling_adder = &claim;
    return {verdict};
  } catch (const std::bad_alloc&) {
    conclude_haul(claim, bare_failure(Code::out_of_host_memory));
    return {.failure = bare_failure(Code::out_of_host_memory)};
  }
}

bool Families::withdraw(Claim& claim) noexcept {
  const std::lock_guard lock(mutex_);
  claim.LooseHook<Following>::unlink();
  return std::exchange(claim.sleeper, nullptr) != nullptr;
}

void Families::give_up_view(Claim& claim) noexcept {
  const Lock lock(*this, claim.member.kin.family);
  unpin(claim);
}

void Families::make_irrevocable(Claim& drain) noexcept {
  const std::lock_guard lock(mutex_);
  Kin::change_role(drain, Role::vacate);
  drain.member.kin.is_retired |= &drain.member == &drain.member.kin.whole;
}

// Hauls

// One that copied on a device, and failed, is tried again through the host.
void Families::end_haul(Claim& claim, Status outcome) noexcept {
  const Lock lock(*this, claim.member.kin.family);
  // A copy's release can fail after its body has run.
  const auto is_spoilt = [](const Haul::Load& load) {
    const bool is_filled = load.fate == Haul::Fate::made || load.fate == Haul::Fate::stored;
    return is_filled && load.piece->datum.whereabouts().presence != Verdict::go;
  };
  if (outcome.ok() && std::ranges::any_of(claim.haul.loads, is_spoilt)) {
    outcome = failure(Code::transfer_failed, [&] {
      return Error(Code::transfer_failed, describe(claim.member.name) + " could not be put together");
    });
  }
  const bool was_on_device =
      std::ranges::any_of(claim.haul.steps, [](const HaulStep& step) { return !step.place.is_host(); });
  const bool was_misled = claim.haul.reads_an_author_with_no_value();
  conclude_haul(claim, outcome);
  if (claim.member.hauling_adder == &claim) claim.member.hauling_adder = nullptr;
  if (!outcome) {
    unpin(claim);
    if (!was_misled && (!was_on_device || claim.gatherings++ > 0)) claim.failure = outcome;
  }
  if (claim.role == Role::residue) return leave(claim);
  wake_followers(claim);
  wake(claim);
}

void Families::conclude_haul(Claim& claim, const Status& outcome) {
  using Fate = Haul::Fate;
  Haul& haul = claim.haul;
  Family& family = claim.member.kin.family;
  for (const auto& [piece, fate] : haul.loads) {
    if (piece->guard == &claim) piece->guard = nullptr;
    piece->haulers.erase(std::ranges::find(piece->haulers, &claim));
    family.unpin(*piece);
    if (!outcome || piece->is_dropped) continue;
    if (fate == Fate::made || fate == Fate::stored || fate == Fate::patched) family.note_filled(*piece);
    if (fate == Fate::stored || (fate == Fate::patched && piece->is_home)) {
      family.entrust(piece->box, *piece);
    } else if (fate == Fate::patched && piece->authored_bytes > 0) {
      family.absorb_temporaries(*piece);
    }
    if (fate == Fate::homed) {
      for (const Slice& slice : haul.slices) family.entrust(slice.box, *piece);
    }
  }
  haul.loads.clear();
  haul.steps.clear();
  haul.slices.clear();
}

// Closing

bool Families::close(Claim& claim, const Ending& ending) noexcept {
  Kin& kin = claim.member.kin;
  const Lock lock(*this, kin.family);
  if (ending.was_granted && claim.new_bytes) {
    kin.family.note_resized(*claim.piece, *claim.new_bytes);
    kin.whole.box = kin.family.box();
  } else if (ending.was_granted && claim.is_writer() && !claim.is_adder()) {
    kin.family.note_written(*claim.piece);
  }
  if (std::exchange(claim.new_bytes, std::nullopt)) --kin.resizers;
  unpin(claim);
  if (ending.poisons && claim.is_writer()) erase_in_turn(claim.member, Verdict::poisoned, &claim);
  if (ending.discards) erase_in_turn(claim.member, Verdict::discarded);
  if (!ending.pushes_out) {
    leave(claim);
    return false;
  }
  Kin::change_role(claim, Role::flush);
  claim.gatherings = 0;
  wake_followers(claim);
  return true;
}

void Families::unpin(Claim& claim) {
  if (std::exchange(claim.is_served, false) && claim.is_adder()) --claim.member.served_adders;
  if (!claim.piece) return;
  if (std::exchange(claim.is_view, false)) --claim.piece->views;
  claim.member.kin.family.unpin(*std::exchange(claim.piece, nullptr));
}

void Families::leave(Claim& claim) {
  claim.LooseHook<Following>::unlink();
  claim.sleeper = nullptr;
  wake_followers(claim);
  claim.haul.is_under_way() ? Kin::change_role(claim, Role::residue) : remove(claim);
}

// The name's last user leaves its family as a chore, so that lasts while the mutex is held.
void Families::remove(Claim& claim) {
  Member& owner = claim.member;
  if (claim.new_bytes) --owner.kin.resizers;
  owner.kin.remove(claim);
  std::pmr::polymorphic_allocator<>(&lifeline_).delete_object(&claim);
  owner.name.drop_user();
}

void Families::wake_followers(Claim& claim) {
  while (!claim.followers.empty()) {
    Claim& follower = claim.followers.front();
    claim.followers.pop_front();
    if (follower.role == Role::erase) due_erasures_.push_back(follower);
    wake(follower);
  }
}

// Erasing

Verdict Families::erase(Datum& name, Verdict reason) noexcept {
  std::unique_lock finding(mutex_);
  Member& wanted = member(name);
  finding.unlock();
  const Lock lock(*this, wanted.kin.family);
  if (!name.is_live() || !wanted.kin.family.whole().is_live()) return Verdict::retired;
  if (name.shape().is_read_only()) return Verdict::read_only;
  if (reason == Verdict::discarded && !wanted.kin.admits(wanted, Mode::write)) return Verdict::conflict;
  erase_in_turn(wanted, reason);
  return Verdict::go;
}

void Families::erase_in_turn(Member& member, Verdict reason, Claim* after) {
  Claim& erasure = add_claim(member, Role::erase, after ? after->serial : ++last_serial_, {}, after);
  erasure.reason = reason;
  due_erasures_.push_back(erasure);
}

void Families::run_erasures() {
  while (!due_erasures_.empty()) {
    Claim& erasure = due_erasures_.front();
    due_erasures_.pop_front();
    Kin& kin = erasure.member.kin;
    if (Claim* blocker = kin.blocker_of(erasure)) {
      blocker->followers.push_back(erasure);
      continue;
    }
    kin.family.erase(erasure.member.box, erasure.reason);
    leave(erasure);
  }
}

}  // namespace sluice::detail
