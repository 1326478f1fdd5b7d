// The gate of a family. Tasks whose boxes overlap conflict as they would on one datum. Any other two claims
// that overlap, and of which one changes the value, go in the order of their arrival.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "coherence/herald.hpp"
#include "parts/family.hpp"
#include "parts/haul.hpp"

namespace sluice::detail {

struct Following;
struct Member;
struct OnMember;
struct BesideAdders;

// One request's use of a whole or a part.
struct Claim : ListHook<OnMember>, ListHook<BesideAdders>, LooseHook<Following> {
  enum class Role : std::uint8_t {
    task,
    flush,
    drain,    // A retire, which waits for the tasks on its own handle, or for all if that is the whole's.
    vacate,   // The same once it cannot go back. It waits for the home to be free.
    erase,    // A discard or a poisoning, which has no request.
    residue,  // Its request has gone, and its haul has not.
  };
  static constexpr std::uint32_t no_flow = UINT32_MAX;

  Claim(Member& of, Role as, std::uint64_t arrival, Lifeline& lifeline) noexcept
      : member(of), role(as), serial(arrival), haul(lifeline) {}

  [[nodiscard]] bool is_writer() const noexcept { return role == Role::task && writes(asked.mode); }
  [[nodiscard]] bool is_adder() const noexcept { return role == Role::task && asked.mode == Mode::add; }
  [[nodiscard]] bool changes_value() const noexcept;

  Member& member;
  Role role;
  bool follows_readers = false;
  Verdict reason = Verdict::go;  // Why an erase leaves no value.
  const std::uint64_t serial;    // Those of one request share theirs.
  FlowFields asked;

  Subscriber* sleeper = nullptr;  // Its request, while that waits for a letter.
  LooseList<Claim, Following> followers;
  Haul haul;
  std::uint8_t gatherings = 0;  // The second goes through the host.
  bool has_flushed = false;
  Status failure;  // Of its latest haul.

  // Once it has been served, these are its request's to read with no lock.
  Piece* piece = nullptr;
  bool is_served = false;
  bool is_view = false;
  bool is_blank = false;                 // Its piece need have no value.
  Box box;                               // As it is granted.
  std::size_t granted_bytes = 0;         // Which may be 0, though the box is not.
  std::optional<std::size_t> new_bytes;  // The size that it leaves.
  std::uint32_t flow = no_flow;          // Its piece's index among the request's flows.
};

struct Kin;

// A name in a family: the whole's, or a part's.
struct Member : Spot {
  Member(Kin& of, Datum& handle, const Box& bytes, std::uint64_t serial) noexcept
      : kin(of), name(handle), box(bytes), number(serial) {}

  Kin& kin;
  Datum& name;
  Box box;
  std::uint64_t number;                  // Changes with its reduction.
  List<Claim, OnMember> claims;          // By serial.
  List<Claim, BesideAdders> non_adders;  // Likewise.
  std::uint32_t changers = 0;
  std::array<std::uint32_t, static_cast<std::size_t>(Mode::add) + 1> tasks = {};  // By mode.
  // The tasks that add into it at one time all have one piece, and only one of them hauls at a time.
  Piece* sum = nullptr;
  std::uint32_t served_adders = 0;
  Claim* hauling_adder = nullptr;
};

// A family and its gate.
struct Kin {
  Kin(Datum& datum, std::uint64_t number, Registry& registry, Journal* journal, Lifeline& lifeline)
      : family(datum, registry, journal, lifeline),
        whole(*this, datum, family.box(), number),
        claimed(&lifeline) {}

  // `after` is a claim of its member with the same serial, or null if it is the latest.
  void add(Claim& claim, Claim* after = nullptr);
  void remove(Claim& claim);
  static void change_role(Claim& claim, Claim::Role role) noexcept;

  // Whether a task may open on `member`, or a discard if `mode` is a write.
  [[nodiscard]] bool admits(Member& member, Mode mode);
  // Another claim of the same task that overlaps it and cannot go with it, or null.
  [[nodiscard]] const Claim* rival_of(const Claim& claim);
  // Whether its own task writes any of its bytes through another claim.
  [[nodiscard]] bool is_beside_writer(const Claim& claim);
  // An earlier claim that it must wait for, or null.
  [[nodiscard]] Claim* blocker_of(Claim& claim);
  // Why `claim` will find no value, given one erasure that it follows.
  [[nodiscard]] Verdict reason_after(const Claim& erasure, const Claim& claim);

  Family family;
  Member whole;
  Atlas claimed;  // The parts that have claims.
  std::size_t parts = 0;
  bool has_had_parts = false;
  bool is_retired = false;
  std::size_t resizers = 0;  // Claims that may leave another size.
  bool has_elders = true;    // Accesses from before it was a family may be open in the whole's own gate.

 private:
  [[nodiscard]] std::pmr::vector<Member*> around(Member& member);
};

}  // namespace sluice::detail
