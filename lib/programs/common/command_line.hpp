// What the programs' command lines have in common: sizes, durations, back ends and exit statuses.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <fstream>
#include <functional>
#include <string>

#include "common/hardware.hpp"
#include "common/quantities.hpp"
#include "common/text.hpp"
#include "sluice/graph.hpp"
#include "sluice/sluice.h"

namespace sluice::tools {

inline constexpr int exit_fault = 1;
inline constexpr int exit_bad_input = 2;

inline void print_message(std::string_view program, std::string_view text) {
  std::fputs(fmt::format("{}: {}\n", program, printable(text)).c_str(), stderr);
}

// `parse` takes the text and a list for its warnings, which are printed, and may throw Error.
template <class Parse>
void parse_flag(const CLI::App& app, const std::string& name, const std::string& text, const Parse& parse) {
  Warnings warnings;
  try {
    parse(text, warnings);
  } catch (const Error& error) {
    throw CLI::ValidationError(name, error.what());
  }
  for (const std::string& each : warnings) {
    print_message(app.get_name(), fmt::format("warning: {}: {}", name, each));
  }
}

template <class Parse>
CLI::Option* add_parsed(CLI::App& app, const std::string& name, const Parse& parse, const std::string& help) {
  return app.add_option_function<std::string>(
      name, [&app, name, parse](const std::string& text) { parse_flag(app, name, text, parse); }, help);
}

template <class Size>
CLI::Option* add_size(CLI::App& app, const std::string& name, Size& size_bytes, const std::string& help) {
  const auto parse = [&size_bytes](const std::string& text, Warnings& warnings) {
    size_bytes = parse_size(text, warnings);
  };
  return add_parsed(app, name, parse, help)->type_name("SIZE");
}

template <class Size>
CLI::Option* add_card_size(CLI::App& app, const std::string& name, Size& size_bytes,
                           const std::string& help) {
  const auto parse = [&size_bytes](const std::string& text, Warnings& warnings) {
    size_bytes = parse_card_size(text, warnings);
  };
  return add_parsed(app, name, parse, help)->type_name("SIZE");
}

// A target that is a number gets seconds.
template <class Target>
CLI::Option* add_duration(CLI::App& app, const std::string& name, Target& target, const std::string& help,
                          std::chrono::milliseconds least = {}) {
  const auto parse = [&target, least](const std::string& text, Warnings& /*warnings*/) {
    const std::chrono::milliseconds time = parse_duration(text);
    if (time < least) {
      throw Error(Code::invalid_argument, quote(text) + " is under " + format_duration(least));
    }
    if constexpr (std::is_floating_point_v<Target>) {
      target = std::chrono::duration<Target>(time).count();
    } else {
      target = time;
    }
  };
  return add_parsed(app, name, parse, help)->type_name("TIME");
}

// Sets `target` to the value that goes with one of the words in `choices`.
template <class Target, class Value>
CLI::Option* add_choice(CLI::App& app, const std::string& name, Target& target,
                        const std::vector<std::pair<std::string, Value>>& choices, const std::string& help) {
  std::string words;
  for (const auto& choice : choices) words += (words.empty() ? "" : "|") + choice.first;
  const auto parse = [&target, name, choices, words](const std::string& text) {
    const auto found = std::ranges::find(choices, lower_case(text), &std::pair<std::string, Value>::first);
    if (found == choices.end()) {
      throw CLI::ValidationError(name, fmt::format("{} is not one of {}", quote(text), words));
    }
    target = found->second;
  };
  return app.add_option_function<std::string>(name, parse, help)->type_name(words);
}

template <class Target>
CLI::Option* add_backend(CLI::App& app, Target& kind, const std::string& help) {
  return add_choice<Target, Kind>(
      app, "--backend", kind,
      {{"host", Kind::host}, {"sim", Kind::sim}, {"cuda", Kind::cuda}, {"opencl", Kind::opencl}}, help);
}

inline CLI::Option* add_machine(CLI::App& app, SimulatedMachine& machine) {
  using enum SimulatedMachine;
  return add_choice<SimulatedMachine, SimulatedMachine>(
      app, "--machine", machine, {{"ideal", ideal}, {"pcie4", pcie4}, {"pcie5", pcie5}},
      "sim only: what calls, copies, pinning and polling cost (default: ideal, which is nothing)");
}

inline void require_simulator(const CLI::Option& option, Kind backend) {
  if (option.count() == 0 || backend == Kind::sim) return;
  throw CLI::ValidationError(option.get_name(), "it only applies to --backend sim");
}

// With an `std::optional` as the target, `stream` is a choice too, and leaves it empty.
template <class Target>
CLI::Option* add_policy(CLI::App& app, Target& policy) {
  using graph::Policy;
  std::vector<std::pair<std::string, Target>> choices = {{"lru", Policy::lru},
                                                         {"adaptive", Policy::adaptive},
                                                         {"hints", Policy::hints},
                                                         {"reorder", Policy::reorder}};
  std::string help =
      "Program order with no hints and plain LRU, or adaptive eviction; with the compiler's hints; or its "
      "order too (the default)";
  if constexpr (std::is_same_v<Target, std::optional<Policy>>) {
    choices.emplace_back("stream", std::nullopt);
    help += "; or one task at a time through a Sequence";
  }
  return add_choice(app, "--policy", policy, choices, help);
}

// With `--spill` for where the rest goes.
inline void add_host_memory(CLI::App& app, HostLimits& limits) {
  add_size(app, "--host-memory", limits.mirror_budget_bytes,
           "The most host memory for the mirrors of temporaries (default: no limit)");
  app.add_option("--spill", limits.spill_folder, "The folder where the rest goes")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
}

inline CLI::Option* add_timeline(CLI::App& app, std::string& path) {
  return app.add_option("--timeline", path, "Also write a timeline to this file, for Perfetto")
      ->type_name("FILE");
}

// Throws Error.
inline void write_file(const std::string& path, const std::string& text) {
  if (std::ofstream(path) << text << std::flush) return;
  throw Error(Code::invalid_argument,
              fmt::format("'{}' cannot be written: {}", path, std::generic_category().message(errno)));
}

inline bool is_bad_input(Code code) {
  return code == Code::invalid_argument || code == Code::too_large || code == Code::no_value ||
         code == Code::unavailable || code == Code::out_of_device_memory ||
         code == Code::out_of_host_memory || code == Code::disk_full || code == Code::io_error;
}

// Parses the flags that `describe` adds, calls `work`, and turns whatever is thrown into a message and a
// status.
inline int run_program(const char* name, const char* about, int argc, char** argv,
                       const std::function<void(CLI::App&)>& describe,
                       const std::function<int()>& work) noexcept {
  const auto complain = [&](const char* what, int status) {
    print_message(name, what);
    return status;
  };
  try {
    CLI::App app(about, name);
    app.set_version_flag("--version", fmt::format("{} {}", name, sluice_version()));
    app.failure_message([](const CLI::App* /*app*/, const CLI::Error& error) {
      return printable(error.what()) + "\nRun with --help for more information.\n";
    });
    describe(app);
    try {
      app.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      return app.exit(error) == 0 ? 0 : exit_bad_input;
    }
    const int status = work();
    return std::fflush(stdout) == 0 ? status : complain("the output could not be written", exit_fault);
  } catch (const Error& error) {
    return complain(error.what(), is_bad_input(error.code()) ? exit_bad_input : exit_fault);
  } catch (const std::exception& error) {
    return complain(error.what(), exit_fault);
  }
}

}  // namespace sluice::tools
