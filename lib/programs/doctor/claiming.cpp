#include "doctor/claiming.hpp"

#include <fmt/ranges.h>

#include <thread>

#include "common/command_line.hpp"
#include "common/supervise.hpp"
#include "doctor/census_report.hpp"

namespace sluice::doctor {

using share::Card;

std::vector<Card> chosen_cards(const share::Census& census, const Wish& wish) {
  if (wish.cards.empty()) return census.cards();
  std::vector<Card> cards;
  for (const std::string& id : wish.cards) {
    Card card = census.card(id).value();
    if (std::ranges::count(cards, card.uuid, &Card::uuid) > 0) {
      throw Error(Code::invalid_argument, title_of(card) + " is named twice");
    }
    cards.push_back(std::move(card));
  }
  return cards;
}

// A card whose figures cannot be read has none free.
std::vector<Card> fit_cards(std::vector<Card> cards, const Wish& wish, std::vector<std::string>& complaints) {
  const std::size_t required_bytes = wish.free_bytes.value_or(0);
  for (Card& card : cards) card.hidden &= wish.cards.empty();
  std::erase_if(cards, [](const Card& card) { return card.hidden; });
  if (cards.empty()) complaints.emplace_back("there is no card that this process can use");
  std::erase_if(cards, [&](const Card& card) {
    if (card.free_bytes >= required_bytes) return false;
    const std::string why =
        card.source == share::Source::none ? "its memory cannot be read" : describe_holders(card);
    complaints.push_back(fmt::format("{} has {} MiB free of {} MiB, and {} MiB are required: {}",
                                     title_of(card), card.free_bytes / MiB, card.total_bytes / MiB,
                                     (required_bytes + MiB - 1) / MiB, why));
    return true;
  });
  return cards;
}

int complain(const std::vector<std::string>& complaints) {
  for (const std::string& each : complaints) tools::print_message(program, each);
  return complaints.empty() ? 0 : tools::exit_fault;
}

// Each try takes a new census, since memory comes and goes with the claims.
int run_under_claim(const share::Census& census, const Wish& wish, std::size_t count,
                    const share::ClaimOptions& options, const std::vector<std::string>& command) {
  constexpr std::chrono::milliseconds between_tries{100};
  const auto deadline = std::chrono::steady_clock::now() + options.wait;
  for (bool has_said_why = false;; std::this_thread::sleep_for(between_tries)) {
    const std::vector<Card> cards = chosen_cards(census, wish);
    if (count > 1 && count > cards.size()) {
      throw Error(Code::unavailable, fmt::format("{} cards are wanted, out of {}", count, cards.size()));
    }
    std::vector<std::string> complaints;
    if (const std::vector<Card> fit = fit_cards(cards, wish, complaints); fit.size() >= count) {
      const Result<std::vector<share::Claim>> claims = claim_several(fit, count, {.folder = options.folder});
      if (claims.status().code() != Code::busy) {
        std::vector<std::string> uuids;
        for (const share::Claim& claim : claims.value()) uuids.push_back(claim.card.uuid);
        return tools::supervise(
            {program, command, {{"CUDA_VISIBLE_DEVICES", fmt::format("{}", fmt::join(uuids, ","))}}});
      }
      complaints.push_back(claims.status().message());
    } else if (!fit.empty()) {
      complaints.push_back(fmt::format("{} cards are wanted, and {} will do", count, fit.size()));
    }
    if (std::chrono::steady_clock::now() >= deadline) return complain(complaints);
    if (!std::exchange(has_said_why, true)) {
      tools::print_message(
          program, fmt::format("waiting up to {} for a claim: {}", tools::format_duration(options.wait),
                               fmt::join(complaints, "; ")));
    }
  }
}

}  // namespace sluice::doctor
