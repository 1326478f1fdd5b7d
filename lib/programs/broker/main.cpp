// sluice-broker: leases on one card's memory, over HTTP.
#include <csignal>
#include <future>

#include "broker/files.hpp"
#include "broker/routes.hpp"
#include "broker/state_file.hpp"
#include "common/command_line.hpp"

namespace sluice::broker {
namespace {

share::ArbiterOptions options_for(const Config& config) {
  lock_for_good(config.state.string() + ".lock");
  share::ArbiterOptions options{.settle = config.settle, .records = load_records(config.state)};
  options.save = [path = config.state](const share::Records& records) {
    save_records(path, records);
    return Status();
  };
  options.save(options.records)
      .check();  // A file that cannot be written is better found now than at the first lease.
  return options;
}

int bind_port(httplib::Server& server, const Config& config) {
  if (config.port != 0 && server.bind_to_port(config.address, config.port)) return config.port;
  if (const int port = config.port == 0 ? server.bind_to_any_port(config.address) : -1; port > 0) return port;
  throw Error(Code::unavailable, fmt::format("port {} of {} cannot be listened on: {}", config.port,
                                             config.address, std::generic_category().message(errno)));
}

int run(const std::string& path, bool only_checks) {
  const Config config = read_config(path);
  if (only_checks) return 0;

  // Before any thread starts, so that only sigwait() gets them.
  sigset_t stops{};
  sigemptyset(&stops);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&stops, signal);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, commands would leave no status.

  const share::Census census;
  const share::Card card = census.card(config.card).value();
  share::Arbiter arbiter([&] { return census.card(card.uuid); }, config.consumers, options_for(config));
  httplib::Server server;
  serve_leases(server, arbiter, config);
  const int port = bind_port(server, config);
  fmt::print("sluice-broker: leasing {} by the {} figure, on {} port {}\n", tools::printable(card.uuid),
             to_string(card.source), config.address, port);
  std::fflush(stdout);

  std::future<bool> served = std::async(std::launch::async, [&] {
    const bool ended_well = server.listen_after_bind();
    kill(getpid(), SIGTERM);
    return ended_well;
  });
  int signal = 0;
  sigwait(&stops, &signal);
  arbiter.close();
  // A server that has not yet begun to listen would ignore the call.
  while (!server.is_running() && served.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
  }
  server.stop();
  if (!served.get()) throw Error(Code::task_failed, "connections could no longer be accepted");
  return 0;
}

}  // namespace
}  // namespace sluice::broker

int main(int argc, char** argv) {
  std::string path;
  bool only_checks = false;
  const auto describe = [&](CLI::App& app) {
    app.add_option("FILE", path, "The TOML file of settings and consumers")->required();
    app.add_flag("--check", only_checks, "Only check the file");
  };
  return sluice::tools::run_program(
      "sluice-broker", "Leases a card's memory, and takes it back from idle consumers of a lower priority.",
      argc, argv, describe, [&] { return sluice::broker::run(path, only_checks); });
}
