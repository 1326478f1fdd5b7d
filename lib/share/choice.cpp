#include "share/choice.hpp"

#include <algorithm>

#include "share/wording.hpp"

namespace sluice::share::detail {
namespace {

bool takes_room(const Belief& consumer) noexcept { return consumer.bytes > 0 || consumer.loading_bytes > 0; }

}  // namespace

const char* protection(const Belief& consumer, const LeaseRequest& request) noexcept {
  if (!takes_room(consumer)) return "holds nothing";
  if (consumer.exempt) return "is exempt";
  if (consumer.name == request.holder) return "is the one that asks";
  if (consumer.priority >= request.priority) {
    return consumer.priority > request.priority ? "has a higher priority" : "has an equal priority";
  }
  return consumer.busy ? "is busy" : nullptr;
}

bool is_in_the_way(const Belief& consumer, const LeaseRequest& request) noexcept {
  return request.exclusive && takes_room(consumer) && !consumer.exempt && consumer.name != request.holder;
}

Tally tally_of(std::span<const Victim> victims) noexcept {
  Tally tally;
  for (const Victim& victim : victims) {
    tally = {sum({tally.promised_bytes, victim.promised_bytes}), sum({tally.seen_bytes, victim.seen_bytes})};
  }
  return tally;
}

const Candidate* first_victim(std::span<Candidate> candidates, std::size_t short_bytes,
                              std::size_t owed_bytes) {
  std::ranges::sort(candidates, {}, [](const Candidate& each) {
    return std::tuple(each.entry.consumer->priority, each.loading_bytes == 0, each.entry.last_used,
                      each.order);
  });
  std::size_t bytes = 0;
  std::size_t count = 0;
  while (count < candidates.size() && (count == 0 || bytes < short_bytes)) {
    bytes = sum({bytes, candidates[count++].bytes()});
  }
  if (count == 0 || sum({bytes, owed_bytes}) < short_bytes) return nullptr;

  // A large victim late in the order can make earlier ones needless. The most deserving of those are spared
  // first.
  const Candidate* first = &candidates[count - 1];
  for (std::size_t index = count - 1; index-- > 0;) {
    if (bytes - candidates[index].bytes() >= short_bytes) {
      bytes -= candidates[index].bytes();
    } else {
      first = &candidates[index];
    }
  }
  return first;
}

Error refusal(const LeaseRequest& request, const Overview& overview, std::span<const Victim> victims,
              std::size_t requests_ahead) {
  std::string text =
      fmt::format("{} lease of {} at priority {} cannot be met: the card has {} free of {}",
                  request.exclusive ? "an exclusive" : "a", in_mebibytes(request.bytes), request.priority,
                  in_mebibytes(overview.free_bytes), in_mebibytes(overview.total_bytes));
  for (const Lease& lease : overview.leases) {
    text += fmt::format("; '{}' has {} lease of {}", lease.holder, lease.exclusive ? "an exclusive" : "a",
                        in_mebibytes(lease.bytes));
  }
  if (requests_ahead > 0) text += fmt::format("; requests ahead of it: {}", requests_ahead);
  for (const Victim& victim : victims) {
    text += victim.failure.empty()
                ? fmt::format("; '{}' promised {}, and {} were seen", victim.name,
                              in_mebibytes(victim.promised_bytes), in_mebibytes(victim.seen_bytes))
                : fmt::format("; '{}' would not let go: {}", victim.name, victim.failure);
  }
  for (const Belief& consumer : overview.consumers) {
    if (!takes_room(consumer)) continue;
    text += fmt::format("; '{}' holds {}", consumer.name, in_mebibytes(consumer.bytes));
    if (consumer.loading_bytes > 0) {
      text += fmt::format(", is loading {}", in_mebibytes(consumer.loading_bytes));
    }
    if (const char* reason = protection(consumer, request)) text += fmt::format(", and {}", reason);
    if (consumer.name == request.holder && !request.counts_held) text += " (counts_held would count that)";
  }
  if (request.counts_held && std::ranges::count(overview.consumers, request.holder, &Belief::name) == 0) {
    text += fmt::format("; '{}' is no consumer, so what it holds is not known", request.holder);
  }
  text += fmt::format("; {} are untracked", in_mebibytes(overview.untracked_bytes));
  return {request.bytes > overview.total_bytes ? Code::too_large : Code::out_of_device_memory,
          text,
          {.task = request.holder,
           .shortage = {request.bytes, overview.total_bytes,
                        minus(overview.free_bytes, overview.set_aside_bytes)}}};
}

}  // namespace sluice::share::detail
