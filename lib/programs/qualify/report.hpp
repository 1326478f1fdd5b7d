// What sluice-qualify found, and its two written forms.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace sluice::qualify {

using Json = nlohmann::ordered_json;

struct Findings {
  Json rows = Json::array();               // Objects with the same keys, whose values are text or numbers.
  std::vector<std::string> problems = {};  // A missed target is not one.
};

struct SectionReport {
  std::string name;
  std::string title;
  Findings findings;
  double seconds = 0;
};

struct Report {
  Json machine;
  std::vector<SectionReport> sections = {};

  [[nodiscard]] bool passed() const;
};

std::string to_markdown(const Report& report);
std::string to_json(const Report& report);

}  // namespace sluice::qualify
