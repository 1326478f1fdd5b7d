// sluice-qualify: checks and measures sluice on the card at hand.
#include "common/command_line.hpp"
#include "measure/stopwatch.hpp"
#include "qualify/isolate.hpp"
#include "qualify/sections.hpp"

namespace sluice::qualify {
namespace {

struct Flags {
  Settings settings;
  bool json = false;
  std::chrono::milliseconds patience = std::chrono::minutes(10);
};

void describe(CLI::App& app, Flags& flags) {
  using tools::Kind;
  tools::add_choice<Kind, Kind>(app, "--backend", flags.settings.backend,
                                {{"cuda", Kind::cuda}, {"opencl", Kind::opencl}, {"host", Kind::host}},
                                "Where it runs (default: cuda, on the first card of CUDA_VISIBLE_DEVICES)");
  app.add_flag("--small", flags.settings.small,
               "Run every section at a tiny size, which checks but does not measure");
  app.add_flag("--json", flags.json, "Print one JSON object in place of Markdown");
  tools::add_duration(app, "--watchdog", flags.patience,
                      "The time after which a section counts as hung (default: 10m)",
                      std::chrono::seconds(1));
}

int run(const Flags& flags) {
  const auto apart = [&](auto work) {
    return isolate([&](Findings& findings) { work(flags.settings, findings); },
                   std::chrono::ceil<std::chrono::seconds>(flags.patience));
  };
  const Findings machine = apart(describe_machine);
  if (!machine.problems.empty()) throw Error(Code::unavailable, machine.problems.front());

  Report report;
  report.machine = machine.rows.front();
  for (const Section& section : sections()) {
    SectionReport& done = report.sections.emplace_back(SectionReport{section.name, section.title, {}});
    fmt::print(stderr, "[{}/{}] {}... ", report.sections.size(), sections().size(), section.title);
    done.seconds = tools::seconds_for([&] { done.findings = apart(section.run); });
    fmt::print(stderr, "{} ({:.1f} s)\n", done.findings.problems.empty() ? "passed" : "FAILED", done.seconds);
  }
  std::fputs((flags.json ? to_json(report) : to_markdown(report)).c_str(), stdout);
  return report.passed() ? 0 : tools::exit_fault;
}

}  // namespace
}  // namespace sluice::qualify

int main(int argc, char** argv) {
  using namespace sluice::qualify;
  Flags flags;
  return sluice::tools::run_program(
      "sluice-qualify", "Checks and measures sluice on a card, in about five minutes.", argc, argv,
      [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
