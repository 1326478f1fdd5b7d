#include "qualify/report.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/text.hpp"

namespace sluice::qualify {
namespace {

// A card's name and a driver's message must stay text.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char each : tools::printable(text)) {
    if (std::string_view("\\`*_[]<>|&~").find(each) != std::string_view::npos) result += '\\';
    result += each;
  }
  return result;
}

std::string cell(const Json& value) {
  if (value.is_string()) return escaped(value.get<std::string>());
  if (!value.is_number_float()) return value.is_null() ? "" : value.dump();
  const auto number = value.get<double>();
  return number >= 100 ? fmt::format("{:.0f}", number) : fmt::format("{:.3g}", number);
}

std::string heading(std::string key) {
  std::ranges::replace(key, '_', ' ');
  return key;
}

std::string table(const Json& rows) {
  if (rows.empty()) return {};
  std::string text = "|";
  std::string rule = "|";
  for (const auto& column : rows.front().items()) {
    text += fmt::format(" {} |", heading(column.key()));
    rule += "---|";
  }
  text += "\n" + rule + "\n";
  for (const Json& row : rows) {
    text += "|";
    for (const Json& value : row) text += fmt::format(" {} |", cell(value));
    text += "\n";
  }
  return text + "\n";
}

}  // namespace

bool Report::passed() const {
  return std::ranges::all_of(sections,
                             [](const SectionReport& each) { return each.findings.problems.empty(); });
}

std::string to_markdown(const Report& report) {
  std::string text = "# sluice-qualify\n\n";
  for (const auto& fact : report.machine.items()) {
    text += fmt::format("- {}: {}\n", heading(fact.key()), cell(fact.value()));
  }
  text += "\n";
  for (const SectionReport& section : report.sections) {
    text += fmt::format("## {}\n\n{}", section.title, table(section.findings.rows));
    for (const std::string& problem : section.findings.problems) {
      text += fmt::format("**FAILED:** {}\n\n", escaped(problem));
    }
  }
  return text + fmt::format("Result: {}\n", report.passed() ? "passed" : "FAILED");
}

std::string to_json(const Report& report) {
  Json sections = Json::object();
  for (const auto& [name, title, findings, seconds] : report.sections) {
    sections[name] = {{"passed", findings.problems.empty()},
                      {"seconds", seconds},
                      {"rows", findings.rows},
                      {"problems", findings.problems}};
  }
  const Json whole = {{"passed", report.passed()}, {"machine", report.machine}, {"sections", sections}};
  return whole.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace sluice::qualify
