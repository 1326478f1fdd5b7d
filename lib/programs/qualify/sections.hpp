// What sluice-qualify checks and measures.
#pragma once

#include <span>

#include "common/hardware.hpp"
#include "qualify/report.hpp"

namespace sluice::qualify {

struct Settings {
  tools::Kind backend = tools::Kind::cuda;
  bool small = false;  // Every section runs, on sizes whose figures mean nothing.
};

struct Section {
  const char* name;
  const char* title;
  void (*run)(const Settings&, Findings&);  // What it throws is one more problem.
};

std::span<const Section> sections();

// One row: the card and its driver. Throws Error if there is none.
void describe_machine(const Settings& settings, Findings& findings);

}  // namespace sluice::qualify
