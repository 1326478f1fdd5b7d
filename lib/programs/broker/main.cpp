// sluice-broker: leases on one card's memory, over HTTP.
#include <csignal>
#include <future>

#include "broker/check.hpp"
#include "broker/log.hpp"
#include "broker/routes.hpp"
#include "broker/server.hpp"
#include "common/command_line.hpp"
#include "common/files.hpp"

namespace sluice::broker {
namespace {

constexpr const char* program = "sluice-broker";

int check(const Source& source) {
  const Config config = read_config(source);
  fmt::print("{}", summary_of(config, StateFile(config.state, config.longest_term).records()));
  std::fflush(stdout);
  for (const std::string& warning : config.warnings) tools::print_message(program, "warning: " + warning);
  return 0;
}

// Before any thread starts, so that only sigwait() gets them.
sigset_t take_over_signals() {
  sigset_t signals{};
  sigemptyset(&signals);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, commands would leave no status.
  return signals;
}

void serve_until_stopped(Server& server, Service& service, const sigset_t& signals) {
  std::future<void> served = std::async(std::launch::async, [&] {
    try {
      server.run([&](Exchange& exchange) { route(service, exchange); });
    } catch (const std::exception& error) {
      // Its requests' threads wait for it, and cannot be joined. The leases are in the state file.
      tools::print_message(program, fmt::format("the server failed: {}", error.what()));
      std::_Exit(tools::exit_fault);
    }
  });
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGHUP;) service.reload();
  log_info("stopping; live leases stay in the state file");
  service.close();
  server.stop();
  served.wait();
}

int serve(const Source& source) {
  const sigset_t signals = take_over_signals();
  const Config config = read_config(source);
  const share::Census census;
  const share::Card card = census.card(config.card).value();
  if (const std::string lock = config.state.string() + ".lock"; !tools::lock_for_good(lock)) {
    throw Error(Code::unavailable, fmt::format("another broker has '{}' locked", lock));
  }
  StateFile state(config.state, config.longest_term);
  state.save(state.records()).check();  // A full disk is better found now than at the first lease.
  Server server(config.address, config.port);
  fmt::print("{}: leasing {} by the {} figure, on {} port {}\n", program, tools::printable(card.uuid),
             to_string(card.source), config.address, server.port());
  std::fflush(stdout);

  const Logging logging;
  Service service(config, state, [&] { return census.card(card.uuid); });
  serve_until_stopped(server, service, signals);
  return 0;
}

}  // namespace
}  // namespace sluice::broker

int main(int argc, char** argv) {
  using namespace sluice::broker;
  Source source;
  bool only_checks = false;
  const auto describe = [&](CLI::App& app) {
    app.add_option("FILE", source.path, "The TOML file of settings and consumers, which SIGHUP reads again")
        ->required();
    app.add_flag("--check", only_checks,
                 "Only say what the file means, and check its token and its state file");
    app.add_option("--state", source.state, "Where leases are saved, unless the file says")
        ->type_name("FILE");
  };
  return sluice::tools::run_program(
      program, "Leases a card's memory, and takes it back from idle consumers of a lower priority.", argc,
      argv, describe, [&] { return only_checks ? check(source) : serve(source); });
}
