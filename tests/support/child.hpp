#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "common/words.hpp"

namespace sluice::test {

// A process that the test started, with its input held open and both its outputs on one pipe. It is killed at
// the end.
class Child {
 public:
  // A command can set its environment through `env`.
  explicit Child(std::vector<std::string> command) {
    const tools::Words arguments(std::move(command));
    std::array<int, 2> input{};
    std::array<int, 2> output{};
    if (pipe2(input.data(), O_CLOEXEC) != 0 || pipe2(output.data(), O_CLOEXEC) != 0) {
      throw std::system_error(errno, std::generic_category());
    }
    posix_spawn_file_actions_t actions{};
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
      posix_spawn_file_actions_adddup2(&actions, output[1], stream);
    }
    const int error = posix_spawnp(&pid_, arguments.get()[0], &actions, nullptr, arguments.get(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    input_ = input[1];
    output_ = output[0];
    if (error != 0) throw std::system_error(error, std::generic_category(), arguments.get()[0]);
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() {
    end(SIGKILL);
    close(input_);
    close(output_);
  }

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] int output() const { return output_; }

  // Waits for `last`, or until every writer has gone.
  [[nodiscard]] std::string read_until(std::optional<char> last = '\n') const {
    std::string text;
    for (char letter = 0; ::read(output_, &letter, 1) == 1 && letter != last;) text += letter;
    return text;
  }
  [[nodiscard]] std::string read_all() const { return read_until(std::nullopt); }

  // The exit status, or minus the signal.
  int wait() {
    if (int raw = 0; !status_ && waitpid(pid_, &raw, 0) == pid_) {
      status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : -WTERMSIG(raw);
    }
    return status_.value_or(INT32_MIN);
  }

  int end(int signal) {
    if (!status_) kill(pid_, signal);
    return wait();
  }

 private:
  pid_t pid_ = 0;
  int input_ = -1;
  int output_ = -1;
  std::optional<int> status_;
};

struct Ran {
  std::string said;
  int status;
};

inline Ran run_to_end(std::vector<std::string> command) {
  Child child(std::move(command));
  std::string said = child.read_all();
  return {std::move(said), child.wait()};
}

}  // namespace sluice::test
