// sluice-simulate FIRST COUNT: runs the random programs with those seeds.
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstring>

#include "simulation/random_program.hpp"

namespace {

// Kept ready, so that a seed that traps or hangs is still named.
std::array<char, 96> replay_hint = {};

extern "C" void name_the_seed(int signal) {
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, replay_hint.data(), std::strlen(replay_hint.data()));
  _exit(128 + signal);
}

bool parse(const char* text, std::uint64_t& number) {
  const char* end = text + std::strlen(text);
  const auto result = std::from_chars(text, end, number);
  return result.ec == std::errc{} && result.ptr == end;
}

}  // namespace

int main(int argc, char** argv) try {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  if (argc != 3 || !parse(argv[1], first) || !parse(argv[2], count)) {
    fmt::print(stderr, "usage: sluice-simulate FIRST_SEED COUNT\n");
    return 2;
  }
  for (const int signal : {SIGILL, SIGTRAP, SIGABRT, SIGSEGV, SIGALRM}) std::signal(signal, name_the_seed);

  constexpr unsigned patience_seconds = 30;
  sluice::test::Totals all;
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    *fmt::format_to(replay_hint.data(), "replay it with: sluice-simulate {} 1\n", seed) = '\0';
    alarm(patience_seconds);
    std::optional<std::string> fault = sluice::test::run_random_program(seed, all);
    if (!fault) fault = sluice::test::run_family_program(seed, all);
    if (fault) {
      fmt::print(stderr, "seed {}: {}\n{}", seed, *fault, replay_hint.data());
      return 1;
    }
  }
  const sluice::Counters& totals = all.devices;
  fmt::print(
      "{} seeds passed: {} tasks, {} evictions, {} write-backs ({} superseded), {} failed copies, {} "
      "wake-ups ({} futile), {} mirrors evicted, {} bytes to and from the disk ({} copies failed)\n",
      count, totals.tasks, totals.evictions, totals.write_backs, totals.superseded_write_backs,
      totals.failed_copies, totals.wakeups, totals.futile_wakeups, all.host_evictions, all.disk_bytes,
      all.failed_disk_copies);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  name_the_seed(SIGABRT);
}
