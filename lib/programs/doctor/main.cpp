// sluice-doctor: who holds each card, a check for a job's prologue, exclusive claims, and limits on other
// processes.
#include <unistd.h>

#include <thread>

#include "common/command_line.hpp"
#include "doctor/census_report.hpp"
#include "doctor/supervise.hpp"

namespace sluice::doctor {
namespace {

using Per = share::Limit::Per;
using share::Card;

struct Flags {
  bool json = false;
  std::string card;
  std::optional<std::size_t> required_bytes;
  bool claims = false;
  std::vector<std::string> command;
  share::ClaimOptions claim;
  bool watches = false;
  bool once = false;
  share::Limit limit;
  share::WatcherOptions watcher;
};

template <class Duration>
CLI::Option* add_seconds(CLI::App& app, const std::string& name, Duration& target, const std::string& help) {
  const auto parse = [&target, name](const std::string& text) {
    const std::optional<double> seconds = tools::parse_decimal(text);
    if (!seconds || *seconds > 1e7) {
      throw CLI::ValidationError(name, tools::quote(text) + " is not a number of seconds from 0 to 10^7");
    }
    target = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::duration<double>(*seconds));
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name("SECONDS");
}

void parse_limit(const std::string& text, share::Limit& limit) {
  if (!text.ends_with('%')) {
    limit.bytes = tools::parse_size(text);
    return;
  }
  const std::optional<double> percent = tools::parse_decimal(text.substr(0, text.size() - 1));
  if (!percent || *percent > 100) {
    throw CLI::ValidationError("--limit", tools::quote(text) + " is not from 0% to 100%");
  }
  limit.share = *percent / 100;
}

void describe(CLI::App& app, Flags& flags) {
  CLI::Option* json = app.add_flag("--json", flags.json, "Print JSON in place of text");
  app.add_option("--card", flags.card, "Only this card, by CUDA ordinal or UUID")->type_name("ID");
  CLI::Option* required =
      tools::add_size(app, "--require-free", flags.required_bytes,
                      "Exit with 1, naming the holders, if a card that this process can use has less");

  CLI::Option* claim = app.add_flag("--claim", flags.claims,
                                    "Run the command after -- under a claim on the emptiest unclaimed card")
                           ->excludes(json);
  app.callback([&flags] {
    if (flags.claims == flags.command.empty()) {
      throw CLI::ValidationError("--claim and -- COMMAND go together");
    }
  });
  add_seconds(app, "--wait", flags.claim.wait, "How long to wait for a claim (default: 0)")->needs(claim);
  app.add_option("--claim-folder", flags.claim.folder, "Where the locks are (default: /run/lock)")
      ->needs(claim);

  CLI::Option* watch =
      app.add_flag("--watch", flags.watches, "Report whatever goes over --limit")->excludes(claim, required);
  const auto set_limit = [&flags](const std::string& text) { parse_limit(text, flags.limit); };
  watch->needs(
      app.add_option_function<std::string>("--limit", set_limit, "A size, or a percentage of the card")
          ->needs(watch));
  tools::add_choice<Per, Per>(app, "--per", flags.limit.per,
                              {{"process", Per::process}, {"container", Per::container}},
                              "What the limit is on (default: process)")
      ->needs(watch);
  add_seconds(app, "--interval", flags.watcher.interval, "How often to look (default: 1)")->needs(watch);
  app.add_flag("--once", flags.once, "Look once, and exit with 1 if there is a breach")->needs(watch);
  CLI::Option* ends =
      app.add_flag("--end-offenders", flags.limit.ends_offender, "Send them SIGTERM, and then SIGKILL")
          ->needs(watch);
  add_seconds(app, "--grace", flags.watcher.grace, "From the one to the other (default: 10)")->needs(ends);
}

int complain(const std::vector<std::string>& complaints) {
  for (const std::string& each : complaints) {
    fmt::print(stderr, "sluice-doctor: {}\n", tools::printable(each));
  }
  return complaints.empty() ? 0 : tools::exit_fault;
}

std::vector<Card> chosen_cards(const share::Census& census, const Flags& flags) {
  return flags.card.empty() ? census.cards() : std::vector{census.card(flags.card).value()};
}

// Those with enough free, and a complaint for each of the rest. A card whose figures cannot be read has none
// free.
std::vector<Card> fit_cards(std::vector<Card> cards, const Flags& flags,
                            std::vector<std::string>& complaints) {
  const std::size_t required_bytes = flags.required_bytes.value_or(0);
  for (Card& card : cards) card.hidden &= flags.card.empty();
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

int watch(const share::Census& census, Flags flags) {
  if (const Status nvml = census.nvml(); !nvml) {
    throw Error(Code::unavailable, "no process can be seen, because " + nvml.message());
  }
  if (!flags.card.empty()) flags.limit.card = census.card(flags.card)->uuid;
  if (flags.once) flags.watcher.interval.reset();
  const auto report = [&](const share::Breach& breach) {
    fmt::print("{}", flags.json ? to_text(breach_json(breach)) : tools::printable(breach.message) + "\n");
    std::fflush(stdout);
  };
  share::Watcher watcher(census, {flags.limit}, report, flags.watcher);
  if (flags.once) return watcher.look() > 0 ? tools::exit_fault : 0;
  while (true) pause();
}

// Each try takes a new census, since memory comes and goes with the claims.
int run_under_claim(const share::Census& census, const Flags& flags) {
  constexpr std::chrono::milliseconds between_tries{100};
  for (const auto deadline = std::chrono::steady_clock::now() + flags.claim.wait;;
       std::this_thread::sleep_for(between_tries)) {
    std::vector<std::string> complaints;
    if (const std::vector<Card> fit = fit_cards(chosen_cards(census, flags), flags, complaints);
        !fit.empty()) {
      const Result<share::Claim> claim = claim_emptiest(fit, {.folder = flags.claim.folder});
      if (claim.status().code() != Code::busy) return supervise(flags.command, claim->card.uuid);
      complaints.push_back(claim.status().message());
    }
    if (std::chrono::steady_clock::now() >= deadline) return complain(complaints);
  }
}

int run(const Flags& flags) {
  const share::Census census;
  if (flags.watches) return watch(census, flags);
  if (flags.claims) return run_under_claim(census, flags);
  const std::vector<Card> cards = chosen_cards(census, flags);
  fmt::print("{}",
             flags.json ? to_text(census_json(cards, census.nvml())) : census_table(cards, census.nvml()));
  std::vector<std::string> complaints;
  if (flags.required_bytes) fit_cards(cards, flags, complaints);
  return complain(complaints);
}

}  // namespace
}  // namespace sluice::doctor

int main(int argc, char** argv) {
  using namespace sluice::doctor;
  // CLI11 would take an argument such as [a,b] for a list.
  char** const dashes = std::find(argv, argv + argc, std::string_view("--"));
  Flags flags;
  flags.command.assign(std::min(dashes + 1, argv + argc), argv + argc);
  argc = static_cast<int>(dashes - argv);
  return sluice::tools::run_program(
      "sluice-doctor", "Says who holds each card's memory, and keeps jobs off each other's cards.", argc,
      argv, [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
