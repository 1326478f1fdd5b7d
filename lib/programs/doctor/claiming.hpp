// Choosing cards that will do, and running a command under a claim on them.
#pragma once

#include "sluice/share.hpp"

namespace sluice::doctor {

inline constexpr const char* program = "sluice-doctor";

struct Wish {
  std::vector<std::string> cards;  // Only these, if there are any.
  std::optional<std::size_t> free_bytes;
};

// Throws Error for a card that is not there.
std::vector<share::Card> chosen_cards(const share::Census& census, const Wish& wish);
// Those with enough free, and a complaint for each of the rest.
std::vector<share::Card> fit_cards(std::vector<share::Card> cards, const Wish& wish,
                                   std::vector<std::string>& complaints);
// Prints them, and returns the exit status.
int complain(const std::vector<std::string>& complaints);

int run_under_claim(const share::Census& census, const Wish& wish, std::size_t count,
                    const share::ClaimOptions& options, const std::vector<std::string>& command);

}  // namespace sluice::doctor
