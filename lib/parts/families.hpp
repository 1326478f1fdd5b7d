#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>

#include "parts/claims.hpp"

namespace sluice::detail {

// A context's families, under one mutex, so that the claims of a request open at one instant. Thread-safe,
// and safe with a token held. Unless it says otherwise, a function needs an open Scope and takes the name of
// a member.
class Families {
 public:
  // Why a task's claims were not opened.
  struct Refusal {
    Datum* name = nullptr;
    Verdict verdict = Verdict::go;
    const char* objection = nullptr;  // In place of a verdict.
  };
  struct Finding {
    Verdict verdict = Verdict::go;
    Status failure = {};            // In place of a verdict.
    Datum* awaited = nullptr;       // The datum that it has subscribed to, if it waits for that and not here.
    bool waits_for_caller = false;  // For a task, and not just for transfers.
  };
  // How a task's claim ends.
  struct Ending {
    bool was_granted = false;
    bool poisons = false;  // Although it was not.
    bool pushes_out = false;
    bool discards = false;
  };
  struct Lineage {
    Datum* whole;
    Box box;
  };

  Families(Registry& registry, Journal* journal, Lifeline& lifeline) noexcept
      : registry_(registry), journal_(journal), lifeline_(lifeline) {}

  // Names, in families.cpp. These two take any datum.
  // Throws Error. The part has one user.
  Datum& add_part(Datum& parent, const Box& box, std::string_view name);
  // For a task that asks for another size. Throws std::bad_alloc.
  void adopt(Datum& whole);
  // For a name that is to get another reduction. False if tasks are adding into it.
  [[nodiscard]] bool end_sum(const Datum& name) noexcept;
  // For a name that is about to be destroyed.
  void forget(Datum& name) noexcept;

  // Questions, which need no Scope.
  [[nodiscard]] Lineage lineage(const Datum& name);
  [[nodiscard]] std::size_t size_bytes(const Datum& name);
  [[nodiscard]] std::uint64_t version(const Datum& name);
  [[nodiscard]] std::size_t missing_bytes(const Datum& name, DeviceId device);
  void audit(std::vector<std::string>& faults);

  // The piece to fetch for a name, with one more user. Null if there is none that is quick to find.
  Datum* piece_to_prefetch(const Datum& name, DeviceId device) noexcept;
  // `claim` is null for an access in the datum's own gate. Returns an objection, or null.
  const char* shrink(Datum& name, Claim* claim, std::size_t size_bytes) noexcept;

  // Claims, in families_claims.cpp. Appends one for each flow, unless the task is refused.
  Refusal open(std::span<const FlowFields> flows, std::pmr::vector<Claim*>& claims) noexcept;
  Claim& open(Datum& name, Claim::Role role, bool follows_readers) noexcept;
  // After `wait`, the subscriber gets one letter, unless it withdraws.
  Finding serve(Claim& claim, const Claimant& claimant, Subscriber& subscriber, Hauler& hauler) noexcept;
  // False if its letter has already been sent.
  bool withdraw(Claim& claim) noexcept;
  void give_up_view(Claim& claim) noexcept;
  void make_irrevocable(Claim& drain) noexcept;
  // Returns whether it goes on as a flush, which must then be served and closed in its turn.
  bool close(Claim& claim, const Ending& ending) noexcept;
  void end_haul(Claim& claim, Status outcome) noexcept;
  // A discard is refused while a task has any of the bytes. A poisoning comes after those tasks.
  Verdict erase(Datum& name, Verdict reason) noexcept;

 private:
  class Lock;

  Kin& kin_for(Datum& whole);
  [[nodiscard]] Member& member(const Datum& name) const noexcept { return *members_.find(&name)->second; }
  Claim& add_claim(Member& member, Claim::Role role, std::uint64_t serial, const FlowFields& asked = {},
                   Claim* after = nullptr);
  static Finding look(Claim& claim, Hauler& hauler);
  static void conclude_haul(Claim& claim, const Status& outcome);
  static void unpin(Claim& claim);
  void erase_in_turn(Member& member, Verdict reason, Claim* after = nullptr);
  void leave(Claim& claim);
  void remove(Claim& claim);
  void wake_followers(Claim& claim);
  void run_erasures();

  Registry& registry_;
  Journal* const journal_;
  Lifeline& lifeline_;

  std::mutex mutex_;  // Guards what follows, and all that is reached from it.
  std::unordered_map<const Datum*, std::unique_ptr<Kin>> kins_;
  std::unordered_map<const Datum*, Member> parts_;
  std::pmr::unordered_map<const Datum*, Member*> members_{&lifeline_};
  LooseList<Claim, Following> due_erasures_;
  std::uint64_t last_serial_ = 0;
};

}  // namespace sluice::detail
