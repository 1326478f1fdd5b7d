// A census, for people and for programs.
#pragma once

#include <nlohmann/json.hpp>
#include <span>
#include <string>

#include "sluice/share.hpp"

namespace sluice::doctor {

std::string title_of(const share::Card& card);
std::string census_table(std::span<const share::Card> cards, const Status& nvml);
nlohmann::ordered_json census_json(std::span<const share::Card> cards, const Status& nvml);
nlohmann::ordered_json breach_json(const share::Breach& breach);
// On one line. A command need not be UTF-8.
std::string to_text(const nlohmann::ordered_json& json);

}  // namespace sluice::doctor
