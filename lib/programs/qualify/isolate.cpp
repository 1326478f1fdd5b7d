#include "qualify/isolate.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <system_error>

namespace sluice::qualify {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const noexcept { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

[[noreturn]] void be_the_child(const std::function<void(Findings&)>& work, std::chrono::seconds patience,
                               std::FILE* to_parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  std::signal(SIGALRM, SIG_DFL);
  alarm(static_cast<unsigned>(patience.count()));
  Findings findings;
  try {
    work(findings);
  } catch (const std::exception& error) {
    findings.problems.emplace_back(error.what());
  }
  const Json message = {{"rows", findings.rows}, {"problems", findings.problems}};
  std::fputs(message.dump(-1, ' ', false, Json::error_handler_t::replace).c_str(), to_parent);
  std::fflush(to_parent);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the work's threads have ended, and leak checkers run at exit.
  std::exit(0);
}

std::string ending_of(int status, std::chrono::seconds patience) {
  if (WIFEXITED(status)) return fmt::format("its process ended with status {}", WEXITSTATUS(status));
  if (WTERMSIG(status) == SIGALRM) return fmt::format("it had not ended after {} s", patience.count());
  return fmt::format("its process was ended by signal {}", WTERMSIG(status));
}

}  // namespace

Findings isolate(const std::function<void(Findings&)>& work, std::chrono::seconds patience) {
  const auto require = [](bool succeeded) {
    if (!succeeded) throw std::system_error(errno, std::generic_category(), "a process could not be run");
  };
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0);
  const File from_child(fdopen(ends[0], "r"));
  File to_parent(fdopen(ends[1], "w"));
  require(from_child && to_parent);
  std::signal(SIGCHLD, SIG_DFL);  // If it was ignored, the child would leave no status.
  std::fflush(nullptr);
  const pid_t child = fork();
  require(child >= 0);
  if (child == 0) be_the_child(work, patience, to_parent.get());

  to_parent.reset();
  const Json message = Json::parse(from_child.get(), nullptr, false);
  int status = 0;
  require(waitpid(child, &status, 0) == child);
  Findings findings;
  if (message.is_object()) {
    findings.rows = message["rows"];
    findings.problems = message["problems"].get<std::vector<std::string>>();
  }
  if (status != 0 || !message.is_object()) findings.problems.push_back(ending_of(status, patience));
  return findings;
}

}  // namespace sluice::qualify
