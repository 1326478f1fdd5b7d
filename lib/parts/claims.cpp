#include "parts/claims.hpp"

#include <numeric>

namespace sluice::detail {
namespace {

std::uint32_t& tasks_like(Member& member, Mode mode) noexcept {
  return member.tasks[static_cast<std::size_t>(mode)];
}

void count_in(Claim& claim) noexcept {
  Member& member = claim.member;
  if (claim.changes_value()) ++member.changers;
  if (claim.role == Claim::Role::task) ++tasks_like(member, claim.asked.mode);
  if (claim.is_adder()) return;
  auto after = member.non_adders.end();
  while (after != member.non_adders.begin() && std::prev(after)->serial > claim.serial) --after;
  member.non_adders.insert(after, claim);
}

void count_out(Claim& claim) noexcept {
  Member& member = claim.member;
  if (claim.changes_value()) --member.changers;
  if (claim.role == Claim::Role::task) --tasks_like(member, claim.asked.mode);
  if (!claim.is_adder()) member.non_adders.erase(member.non_adders.iterator_to(claim));
}

bool waits_for_all_on(const Claim& claim, const Member& member) noexcept {
  const bool is_its_own = &member == &claim.member || &claim.member == &member.kin.whole;
  return claim.changes_value() || (claim.follows_readers && is_its_own);
}

bool must_follow(const Claim& later, const Claim& earlier) noexcept {
  // The poisoning that a request leaves comes after that request's own hauls.
  if (earlier.serial == later.serial) return later.role == Claim::Role::erase && earlier.role != later.role;
  return earlier.changes_value() || waits_for_all_on(later, earlier.member);
}

// On its own member it is the nearest, so that a line of commuting updates wakes one by one.
Claim* blocker_on(Member& member, Claim& claim) noexcept {
  if (member.changers == 0 && !waits_for_all_on(claim, member)) return nullptr;
  if (&member != &claim.member) {
    for (auto each = member.claims.begin(); each != member.claims.end() && each->serial <= claim.serial;
         ++each) {
      if (must_follow(claim, *each)) return &*each;
    }
    return nullptr;
  }
  if (claim.is_adder()) {
    const bool is_behind = !member.non_adders.empty() && member.non_adders.front().serial < claim.serial;
    return is_behind ? &member.non_adders.front() : nullptr;
  }
  for (auto each = member.claims.iterator_to(claim); each != member.claims.begin();) {
    if (must_follow(claim, *--each)) return &*each;
  }
  return nullptr;
}

}  // namespace

bool Claim::changes_value() const noexcept {
  const bool retires_whole = (role == Role::drain || role == Role::vacate) && &member == &member.kin.whole;
  return is_writer() || role == Role::erase || retires_whole;
}

void Kin::add(Claim& claim, Claim* after) {
  Member& member = claim.member;
  if (member.claims.empty() && &member != &whole) claimed.add(member, family.grid());
  member.claims.insert(after ? std::next(member.claims.iterator_to(*after)) : member.claims.end(), claim);
  count_in(claim);
}

void Kin::remove(Claim& claim) {
  Member& member = claim.member;
  count_out(claim);
  member.claims.erase(member.claims.iterator_to(claim));
  if (member.claims.empty() && &member != &whole) claimed.remove(member);
}

void Kin::change_role(Claim& claim, Claim::Role role) noexcept {
  count_out(claim);
  claim.role = role;
  count_in(claim);
}

std::pmr::vector<Member*> Kin::around(Member& member) {
  std::pmr::vector<Member*> found =
      &member == &whole ? claimed.all<Member>() : claimed.find<Member>(member.box, family.grid());
  if (!whole.claims.empty()) found.push_back(&whole);
  return found;
}

bool Kin::admits(Member& member, Mode mode) {
  if (has_elders) {
    has_elders = family.whole().await_elders(nullptr, true) == Verdict::wait;
    if (has_elders && !family.whole().admits(mode)) return false;
  }
  const bool is_shared = mode == Mode::read || is_unordered(mode);
  return std::ranges::all_of(around(member), [&](Member* other) {
    return std::reduce(other->tasks.begin(), other->tasks.end()) ==
           (is_shared ? tasks_like(*other, mode) : 0);
  });
}

const Claim* Kin::rival_of(const Claim& claim) {
  for (const Member* member : around(claim.member)) {
    const Claim& other = member->claims.back();
    if (&other == &claim || other.serial != claim.serial) continue;
    if ((claim.is_writer() && other.is_writer()) || claim.is_adder() || other.is_adder()) return &other;
  }
  return nullptr;
}

bool Kin::is_beside_writer(const Claim& claim) {
  return std::ranges::any_of(around(claim.member), [&](const Member* member) {
    const auto is_its_writer = [&](const Claim& other) {
      return other.serial == claim.serial && other.is_writer();
    };
    return member->changers > 0 && std::ranges::any_of(member->claims, is_its_writer);
  });
}

// It is the middle one, so that half of them have gone by the next look, whether the oldest go first or the
// newest.
Claim* Kin::blocker_of(Claim& claim) {
  std::pmr::vector<Claim*> blockers(&family.lifeline());
  for (Member* member : around(claim.member)) {
    if (Claim* found = blocker_on(*member, claim)) blockers.push_back(found);
  }
  if (blockers.empty()) return nullptr;
  const auto middle = blockers.begin() + static_cast<std::ptrdiff_t>(blockers.size() / 2);
  std::ranges::nth_element(blockers, middle, {}, &Claim::serial);
  return *middle;
}

// A discard must not hide a poisoning, which would then not spread to the task's outputs.
Verdict Kin::reason_after(const Claim& erasure, const Claim& claim) {
  const bool erases_all = family.grid().encloses(erasure.member.box, claim.member.box);
  Verdict gravest = erases_all ? erasure.reason : std::max(erasure.reason, family.presence(claim.member.box));
  for (const Member* member : around(claim.member)) {
    for (const Claim& other : member->claims) {
      const bool counts = other.serial < claim.serial && (!erases_all || other.serial > erasure.serial);
      if (other.role == Claim::Role::erase && counts) gravest = std::max(gravest, other.reason);
    }
  }
  return gravest;
}

}  // namespace sluice::detail
