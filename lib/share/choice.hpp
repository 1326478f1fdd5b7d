// Who is asked to let go, and what is said when that is not enough. Nothing here has any effect.
#pragma once

#include <span>

#include "share/roster.hpp"
#include "share/saturating.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::share::detail {

// A consumer's own figure can be somewhat off what the card sees.
constexpr std::size_t most_of(std::size_t bytes) noexcept { return bytes - bytes / 10; }

// Why a consumer may not be this request's victim, or null if it may. This is the only such test.
const char* protection(const Belief& consumer, const LeaseRequest& request) noexcept;

// Whether an exclusive request needs this consumer's memory gone.
bool is_in_the_way(const Belief& consumer, const LeaseRequest& request) noexcept;

struct Tally {
  std::size_t promised_bytes = 0;
  std::size_t seen_bytes = 0;
};
Tally tally_of(std::span<const Victim> victims) noexcept;

struct Candidate {
  Roster::Entry entry;
  std::size_t held_bytes = 0;
  std::size_t loading_bytes = 0;
  std::size_t order = 0;  // Among the consumers, which breaks a tie.

  // The room that is kept for it to load is to be had too.
  [[nodiscard]] std::size_t bytes() const noexcept { return sum({held_bytes, loading_bytes}); }
};

// The first of the fewest victims that cover `short_bytes`, taking the lowest priority first, then one that
// has yet to load, and then the least recently used. If only the bytes that earlier victims still owe would
// make up the rest, it is the first of them all. Null if even that would not be enough.
const Candidate* first_victim(std::span<Candidate> candidates, std::size_t short_bytes,
                              std::size_t owed_bytes);

Error refusal(const LeaseRequest& request, const Overview& overview, std::span<const Victim> victims,
              std::size_t requests_ahead);

}  // namespace sluice::share::detail
