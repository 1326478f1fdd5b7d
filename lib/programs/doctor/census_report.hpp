// A census, for people and for programs.
#pragma once

#include <span>
#include <string>

#include "common/json_text.hpp"
#include "sluice/share.hpp"

namespace sluice::doctor {

std::string title_of(const share::Card& card);
std::string census_table(std::span<const share::Card> cards, const Status& nvml);
tools::Json census_json(std::span<const share::Card> cards, const Status& nvml);
tools::Json breach_json(const share::Breach& breach);

}  // namespace sluice::doctor
