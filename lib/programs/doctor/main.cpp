// sluice-doctor: who holds each card, a check for a job's prologue, exclusive claims, limits on other
// processes, and what a trace would take.
#include <unistd.h>

#include "common/command_line.hpp"
#include "common/supervise.hpp"
#include "doctor/census_report.hpp"
#include "doctor/claiming.hpp"
#include "doctor/estimate_report.hpp"
#include "doctor/limits.hpp"

namespace sluice::doctor {
namespace {

using Per = share::Limit::Per;
using tools::to_text;

struct Flags {
  bool json = false;
  Wish wish;

  bool claims = false;
  std::optional<std::size_t> count;
  std::vector<std::string> command;
  share::ClaimOptions claim;

  bool watches = false;
  bool once = false;
  bool ends_offenders = false;
  std::optional<Per> per;
  std::vector<share::Limit> limits;
  share::WatcherOptions watcher;

  std::optional<std::string> trace;
  std::optional<std::size_t> capacity_bytes;
  std::size_t devices = 1;
};

CLI::Option* describe_claims(CLI::App& app, Flags& flags) {
  CLI::Option* claim = app.add_flag("--claim", flags.claims,
                                    "Run the command after -- under a claim on the emptiest unclaimed card");
  app.add_option("--count", flags.count, "How many cards to claim, all or none (default: 1, or each --card)")
      ->type_name("N")
      ->check(CLI::Range(1, 1024).description(""))
      ->needs(claim);
  tools::add_duration(app, "--wait", flags.claim.wait, "How long to wait for a claim (default: 0)")
      ->needs(claim);
  app.add_option("--claim-folder", flags.claim.folder, "Where the locks are (default: /run/lock)")
      ->type_name("DIR")
      ->needs(claim);
  return claim;
}

void add_limit(Flags& flags, const std::string& text, tools::Warnings& warnings) {
  const share::Limit limit = parse_limit(text, warnings);
  const auto is_same = [&](const share::Limit& other) {
    return other.container == limit.container && other.pod == limit.pod;
  };
  if (std::ranges::any_of(flags.limits, is_same)) {
    throw Error(Code::invalid_argument, tools::quote(text) + " is a second limit on the same processes");
  }
  flags.limits.push_back(limit);
}

CLI::Option* describe_watching(CLI::App& app, Flags& flags) {
  CLI::Option* watch = app.add_flag("--watch", flags.watches, "Report whatever goes over a --limit");
  const auto add_limits = [&app, &flags](const std::vector<std::string>& all) {
    for (const std::string& text : all) {
      tools::parse_flag(app, "--limit", text, std::bind_front(add_limit, std::ref(flags)));
    }
  };
  watch->needs(
      app.add_option_function<std::vector<std::string>>(
             "--limit", add_limits,
             "A size, or a percentage of the card. Repeat it as CONTAINER=LIMIT or pod:UID=LIMIT for those "
             "that have their own")
          ->type_name("LIMIT")
          ->needs(watch));
  tools::add_choice<std::optional<Per>, Per>(
      app, "--per", flags.per, {{"process", Per::process}, {"container", Per::container}, {"pod", Per::pod}},
      "What a limit that names nobody is on (default: process)")
      ->needs(watch);
  tools::add_duration(app, "--interval", flags.watcher.interval, "How often to look (default: 1s)")
      ->needs(watch);
  app.add_flag("--once", flags.once, "Look once, and exit with 1 if there is a breach")->needs(watch);
  CLI::Option* ends =
      app.add_flag("--end-offenders", flags.ends_offenders, "Send them SIGTERM, and then SIGKILL")
          ->needs(watch);
  tools::add_duration(app, "--grace", flags.watcher.grace, "From the one to the other (default: 10s)")
      ->needs(ends);
  return watch;
}

CLI::Option* describe_estimates(CLI::App& app, Flags& flags) {
  CLI::Option* estimate = app.add_option("--estimate", flags.trace,
                                         "Say how much memory a trace takes at its peak. It needs no card")
                              ->type_name("TRACE");
  tools::add_card_size(app, "--capacity", flags.capacity_bytes, "The pool on each device (default: the peak)")
      ->needs(estimate);
  app.add_option("--devices", flags.devices, "How many devices (default: 1)")
      ->type_name("N")
      ->check(CLI::Range(1, 64).description(""))
      ->needs(estimate);
  return estimate;
}

void describe(CLI::App& app, Flags& flags) {
  CLI::Option* json = app.add_flag("--json", flags.json, "Print JSON in place of text");
  CLI::Option* card =
      app.add_option("--card", flags.wish.cards, "Only these cards, by CUDA ordinal or UUID, with commas")
          ->type_name("ID")
          ->delimiter(',');
  CLI::Option* required =
      tools::add_card_size(app, "--require-free", flags.wish.free_bytes,
                           "Exit with 1, naming the holders, if a card that this process can use has less");
  CLI::Option* claim = describe_claims(app, flags)->excludes(json);
  CLI::Option* watch = describe_watching(app, flags)->excludes(claim, required);
  describe_estimates(app, flags)->excludes(card, required, claim, watch);
  app.callback([&flags] {
    std::erase(flags.wish.cards, "");  // As from a variable that is not set.
    if (flags.claims == flags.command.empty()) {
      throw CLI::ValidationError("--claim and -- COMMAND go together");
    }
  });
}

std::vector<share::Limit> limits_of(const share::Census& census, const Flags& flags) {
  const std::vector<share::Card> cards =
      flags.wish.cards.empty() ? std::vector<share::Card>(1) : chosen_cards(census, flags.wish);
  std::vector<share::Limit> limits;
  for (const share::Card& card : cards) {
    for (share::Limit limit : flags.limits) {
      limit.card = card.uuid;
      limit.ends_offender = flags.ends_offenders;
      if (limit.is_fallback) limit.per = flags.per.value_or(Per::process);
      limits.push_back(std::move(limit));
    }
  }
  return limits;
}

int watch(const share::Census& census, const Flags& flags) {
  if (const Status nvml = census.nvml(); !nvml) {
    throw Error(Code::unavailable, "no process can be seen, because " + nvml.message());
  }
  share::WatcherOptions options = flags.watcher;
  if (flags.once) options.interval.reset();
  options.on_blindness = [](const std::string& why) { tools::print_message(program, "warning: " + why); };
  const auto report = [&](const share::Breach& breach) {
    fmt::print("{}", flags.json ? to_text(breach_json(breach)) : tools::printable(breach.message) + "\n");
    std::fflush(stdout);
  };
  share::Watcher watcher(census, limits_of(census, flags), report, options);
  if (flags.once) return watcher.look() > 0 ? tools::exit_fault : 0;
  while (true) pause();
}

int estimate(const Flags& flags) {
  const tools::Trace trace = tools::load_trace(*flags.trace);
  if (!trace.warning.empty()) tools::print_message(program, "warning: " + trace.warning);
  const Estimate figures = estimate_of(trace, flags.capacity_bytes, flags.devices);
  fmt::print("{}", flags.json ? to_text(estimate_json(figures)) : estimate_table(figures));
  return 0;
}

int run(const Flags& flags) {
  if (flags.trace) return estimate(flags);
  const share::Census census;
  if (flags.watches) return watch(census, flags);
  if (flags.claims) {
    const std::size_t count = flags.count.value_or(std::max<std::size_t>(flags.wish.cards.size(), 1));
    return run_under_claim(census, flags.wish, count, flags.claim, flags.command);
  }
  const std::vector<share::Card> cards = chosen_cards(census, flags.wish);
  fmt::print("{}",
             flags.json ? to_text(census_json(cards, census.nvml())) : census_table(cards, census.nvml()));
  std::vector<std::string> complaints;
  if (flags.wish.free_bytes) fit_cards(cards, flags.wish, complaints);
  return complain(complaints);
}

}  // namespace
}  // namespace sluice::doctor

int main(int argc, char** argv) {
  using namespace sluice::doctor;
  Flags flags;
  flags.command = sluice::tools::take_command(argc, argv);
  return sluice::tools::run_program(
      program, "Says who holds each card's memory, and keeps jobs off each other's cards.", argc, argv,
      [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
