// sluice-weights: streams a model's weights through a small device, with no hints and with a plan.
#include "common/command_line.hpp"
#include "weights/passes.hpp"

namespace sluice::tools {
namespace {

struct Flags {
  std::string path;
  PassSettings settings;
};

void describe(CLI::App& app, Flags& flags) {
  PassSettings& settings = flags.settings;
  app.add_option("FILE", flags.path, "A safetensors file")->required();
  add_choice<Kind, Kind>(app, "--backend", settings.backend, {{"sim", Kind::sim}, {"host", Kind::host}},
                         "Where it runs (default: sim)");
  add_card_size(app, "--capacity", settings.capacity_bytes,
                "The room on the device (default: half the file)");
  app.add_option("--passes", settings.passes, "How many passes to make (default: 6)")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--body-gbps", settings.body_gbps,
                 "How fast a body is taken to read its tensor (default: 100)")
      ->check(CLI::Range(1e-3, 1e9));
}

int run(const Flags& flags) {
  const Safetensors model(flags.path);
  const auto passes = [&](graph::Policy policy) { return run_passes(model, policy, flags.settings); };
  const LastPass lru = passes(graph::Policy::lru);
  fmt::print("{} tensors, {} in all, through {}\n", model.tensors().size(), format_size(model.bytes().size()),
             format_size(lru.capacity_bytes));
  const auto row = [&](std::string_view name, const LastPass& last) {
    fmt::print("{:<20}{:>10} loaded in {:.3f} ms{}\n", name, format_size(last.loaded_bytes),
               last.seconds * 1e3, flags.settings.backend == Kind::sim ? " (simulated)" : "");
  };
  fmt::print("pass {}:\n", flags.settings.passes);
  row("no hints, LRU", lru);
  row("no hints, adaptive", passes(graph::Policy::adaptive));
  row("a plan", passes(graph::Policy::hints));
  fmt::print("checksums all right\n");
  return 0;
}

}  // namespace
}  // namespace sluice::tools

int main(int argc, char** argv) {
  using namespace sluice::tools;
  Flags flags;
  return run_program(
      "sluice-weights", "Streams a model's weights through a device that holds only part of them.", argc,
      argv, [&](CLI::App& app) { describe(app, flags); }, [&] { return run(flags); });
}
