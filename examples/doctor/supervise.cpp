#include "doctor/supervise.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <system_error>

#include "common/text.hpp"
#include "common/words.hpp"

namespace sluice::doctor {
namespace {

constexpr int exit_cannot_run = 127;
constexpr int exit_signalled = 128;

std::atomic<pid_t> child = 0;

// The terminal sends its signals to the child as well.
extern "C" void pass_on(int signal, siginfo_t* sender, void* /*context*/) {
  if (sender->si_code != SI_KERNEL && child > 0) kill(child, signal);
}

std::vector<std::string> environment_for(const std::string& card_uuid) {
  const std::string name = "CUDA_VISIBLE_DEVICES=";
  std::vector<std::string> variables = {name + card_uuid};
  for (char** each = environ; *each; ++each) {
    if (!std::string_view(*each).starts_with(name)) variables.emplace_back(*each);
  }
  return variables;
}

}  // namespace

int supervise(std::vector<std::string> command, const std::string& card_uuid) {
  // The driver's threads may hold locks at the fork, so the child allocates nothing.
  const std::string complaint =
      fmt::format("sluice-doctor: {} cannot be run\n", tools::quote(command.front()));
  const tools::Words arguments(std::move(command));
  const tools::Words environment(environment_for(card_uuid));
  const pid_t parent = getpid();
  std::fflush(stdout);
  child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() == parent) execvpe(arguments.get()[0], arguments.get(), environment.get());
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, complaint.data(), complaint.size());
    _exit(exit_cannot_run);
  }

  struct sigaction action{};
  action.sa_sigaction = pass_on;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaction(signal, &action, nullptr);
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw std::system_error(errno, std::generic_category(), "waitpid");
  child = 0;
  return WIFEXITED(status) ? WEXITSTATUS(status) : exit_signalled + WTERMSIG(status);
}

}  // namespace sluice::doctor
