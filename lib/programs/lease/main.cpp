// sluice-lease: runs a command under a lease from a broker.
#include <filesystem>

#include "common/command_line.hpp"
#include "common/supervise.hpp"
#include "common/token.hpp"
#include "sluice/share.hpp"

namespace sluice::tools {
namespace {

constexpr const char* program = "sluice-lease";

struct Flags {
  std::string broker;
  std::string token_file;
  // A short term, because it is how long the memory stays leased if every process here is killed at once.
  share::LeaseRequest request{.term = std::chrono::seconds(30)};
  std::vector<std::string> command;
};

void describe(CLI::App& app, Flags& flags) {
  share::LeaseRequest& request = flags.request;
  app.add_option("--broker", flags.broker, "The broker's address, such as http://127.0.0.1:7070")
      ->type_name("URL")
      ->envname("SLUICE_BROKER")
      ->required();
  app.add_option("--token-file", flags.token_file, "Holds the broker's token, if it has one")
      ->type_name("FILE")
      ->envname("SLUICE_TOKEN_FILE");
  add_card_size(app, "--bytes", request.bytes, "How much of the card's memory the command needs");
  app.add_option("--priority", request.priority, "Higher is served first, and takes from lower (default: 0)");
  app.add_option("--holder", request.holder, "Who asks (default: the command's name)")->type_name("NAME");
  app.add_flag("--exclusive", request.exclusive, "Clear the card, and be its only lease");
  app.add_flag("--counts-held", request.counts_held,
               "Count what the consumer that --holder names has already");
  add_duration(app, "--wait", request.wait, "How long to wait for the lease (default: 15s)");
  add_duration(app, "--term", request.term, "How long the lease outlasts its last renewal (default: 30s)");
  app.footer("The command follows --, as in: sluice-lease --bytes 11G -- python train.py");
  app.callback([&flags] {
    if (flags.command.empty()) throw CLI::ValidationError("a command must follow --");
    if (flags.request.bytes == 0 && !flags.request.exclusive) {
      throw CLI::ValidationError("--bytes or --exclusive is needed");
    }
  });
}

int run(Flags flags) {
  const share::Client client(
      flags.broker, {.token = flags.token_file.empty() ? "" : read_token(flags.token_file),
                     .on_trouble = [](const Error& trouble) { print_message(program, trouble.what()); }});
  if (flags.request.holder.empty()) {
    flags.request.holder = std::filesystem::path(flags.command.front()).filename();
  }
  const Result<share::Lease> lease = client.lease(flags.request);
  if (const Code code = lease.status().code(); code == Code::out_of_device_memory || code == Code::busy) {
    print_message(program, lease.status().message());
    return exit_fault;
  }

  // The keeper renews and releases, so that the lease ends with the command even if this process is killed.
  // This process releases too, in case the keeper is.
  const auto release = [&](const share::Lease* held) { static_cast<void>(client.release(held->id)); };
  const std::unique_ptr<const share::Lease, decltype(release)> held(&lease.value(), release);
  return supervise({.program = program,
                    .command = flags.command,
                    .variables = {{"SLUICE_BROKER", flags.broker}, {"SLUICE_LEASE", held->id}},
                    .alongside = [&] { return client.keep(*held); }});
}

}  // namespace
}  // namespace sluice::tools

int main(int argc, char** argv) {
  using namespace sluice::tools;
  Flags flags;
  flags.command = take_command(argc, argv);
  return run_program(
      program, "Takes a lease on a card's memory, runs a command, and releases the lease however that ends.",
      argc, argv, [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
