/// @file
/// Exclusive claims on cards, among the processes of one machine that ask for them.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sluice/share/census.hpp"

namespace sluice::share {

namespace detail {
class CardLock;
}

/// For each of the functions below.
struct ClaimOptions {
  /// Where the lock files are. Every rival must name the same folder, and containers must share it.
  std::string folder = "/run/lock";
  /// How long to wait for a card that is claimed.
  std::chrono::milliseconds wait = {};
};

/// A claim ends when its last copy is destroyed, or when its process ends, however that happens. A child does
/// not inherit it. It is advice: it does not stop a program that never asks.
struct Claim {
  Card card;                                     ///< As it was given.
  std::shared_ptr<const detail::CardLock> lock;  ///< Reset it to end the claim early.
};

/// Claims `card`. Gives Code::busy, naming the holder, if this or another process has it.
SLUICE_ABI Result<Claim> claim(const Card& card, const ClaimOptions& options = {});
/// Claims the unclaimed card with the most memory free, leaving out those that are hidden.
SLUICE_ABI Result<Claim> claim_emptiest(std::span<const Card> cards, const ClaimOptions& options = {});
/// Claims the `count` emptiest such cards, or none: it holds no card while it waits for another.
SLUICE_ABI Result<std::vector<Claim>> claim_several(std::span<const Card> cards, std::size_t count,
                                                    const ClaimOptions& options = {});

}  // namespace sluice::share
