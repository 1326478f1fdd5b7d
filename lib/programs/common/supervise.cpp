// The command runs under a keeper: a child of this process that adopts every orphan below it. So the keeper
// can outlast a wrapper script's whole tree, and can end that tree even if this process is killed outright.
#include "common/supervise.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <optional>
#include <set>
#include <sstream>
#include <system_error>

#include "common/text.hpp"
#include "common/words.hpp"

namespace sluice::tools {
namespace {

constexpr int exit_cannot_run = 127;
constexpr int exit_signalled = 128;
constexpr int supervisor_died = SIGALRM;
constexpr std::array passed_on = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};

volatile std::sig_atomic_t keeper = 0;

int as_a_shell_would(int status) {
  return WIFEXITED(status) ? WEXITSTATUS(status) : exit_signalled + WTERMSIG(status);
}

// The terminal sends its signals to the command as well, except for the hangup that a session's leader gets.
extern "C" void pass_to_keeper(int signal, siginfo_t* sender, void* /*context*/) {
  const bool reached_all = sender->si_code == SI_KERNEL && (signal != SIGHUP || getsid(0) != getpid());
  if (!reached_all && keeper > 0) kill(keeper, signal);
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added) {
  std::vector<std::string> variables;
  for (const auto& [name, value] : added) variables.push_back(fmt::format("{}={}", name, value));
  for (char** each = environ; *each; ++each) {
    const std::string variable = *each;
    if (!added.contains(variable.substr(0, variable.find('=')))) variables.push_back(variable);
  }
  return variables;
}

// A child's id stays its own until it is reaped, so these are safe to signal.
std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    std::ostringstream text;
    text << std::ifstream(entry.path() / "stat").rdbuf();
    const std::string stat = text.str();
    char state = 0;
    pid_t parent = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> parent;
    if (parent == getpid()) children.push_back(std::stoi(stat));
  }
  return children;
}

// Returns the command's status once it and all its descendants have ended.
int keep(pid_t command, const sigset_t& signals) {
  constexpr timespec between_looks{0, 50'000'000};  // Adopting an orphan raises no signal.
  std::optional<int> outcome;
  int ending = 0;
  std::set<pid_t> told;
  while (true) {
    int status = 0;
    const pid_t ended = waitpid(-1, &status, WNOHANG);
    if (ended < 0) return outcome.value_or(exit_cannot_run);
    if (ended == command) outcome = as_a_shell_would(status);
    if (ended > 0) continue;
    const bool sweeps = ending == SIGKILL || (ending != 0 && outcome);
    for (const pid_t child : sweeps ? own_children() : std::vector<pid_t>()) {
      if (told.insert(child).second) kill(child, ending);
    }
    siginfo_t sender{};
    const int signal = sigtimedwait(&signals, &sender, sweeps ? &between_looks : nullptr);
    if (signal < 0 || signal == SIGCHLD || ending == SIGKILL || sender.si_code == SI_KERNEL) continue;
    if (!outcome && signal != supervisor_died) kill(command, signal);
    if (signal == SIGUSR1 || signal == SIGUSR2) continue;
    ending = signal == supervisor_died ? SIGKILL : signal;
    told.clear();
  }
}

[[noreturn]] void run_command(const Supervision& job, const sigset_t& mask) {
  const Words arguments(job.command);
  const Words environment(environment_with(job.variables));
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  execvpe(arguments.get()[0], arguments.get(), environment.get());
  fmt::print(stderr, "{}: {} cannot be run: {}\n", job.program, quote(arguments.get()[0]),
             std::generic_category().message(errno));
  _exit(exit_cannot_run);
}

int run_keeper(const Supervision& job, pid_t supervisor, const sigset_t& signals,
               const sigset_t& mask) noexcept {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_PDEATHSIG, supervisor_died);
  const pid_t child = getppid() == supervisor ? fork() : -1;
  if (child == 0) run_command(job, mask);
  std::signal(SIGPIPE, SIG_IGN);  // A message that nobody reads must not end the keeper.
  const std::shared_ptr<const void> companion = job.alongside ? job.alongside() : nullptr;
  return keep(child, signals);
}

}  // namespace

std::vector<std::string> take_command(int& argc, char** argv) {
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string_view("--"));
  argc = static_cast<int>(dashes - argv);
  return {dashes == end ? end : dashes + 1, end};
}

int supervise(const Supervision& job) {
  sigset_t signals{};
  sigset_t before{};
  sigemptyset(&signals);
  for (const int signal : passed_on) sigaddset(&signals, signal);
  for (const int signal : {SIGCHLD, supervisor_died}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, &before);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, there would be no status to wait for.
  std::fflush(stdout);

  const pid_t supervisor = getpid();
  keeper = fork();
  if (keeper < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (keeper == 0) _exit(run_keeper(job, supervisor, signals, before));

  struct sigaction action{};
  action.sa_sigaction = pass_to_keeper;
  action.sa_flags = SA_SIGINFO;
  for (const int signal : passed_on) sigaction(signal, &action, nullptr);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  int status = 0;
  while (waitpid(keeper, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category(), "waitpid");
  }
  keeper = 0;
  return as_a_shell_would(status);
}

}  // namespace sluice::tools
