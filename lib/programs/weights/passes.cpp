#include "weights/passes.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <string_view>
#include <vector>

namespace sluice::tools {
namespace {

using Checksum = std::uint64_t;

Checksum fold(Checksum so_far, const void* tensor, std::size_t size_bytes) {
  return so_far * 31 + std::hash<std::string_view>()({static_cast<const char*>(tensor), size_bytes});
}

// The checksum is datum 0, and the tensors follow.
graph::Graph one_pass(const Safetensors& model, Hardware& hardware, double body_gbps) {
  graph::Graph pass;
  const graph::DataId checksum = pass.add_data({sizeof(Checksum), "checksum"});
  for (const auto& [name, bytes] : model.tensors()) {
    const std::size_t size_bytes = bytes.size();
    const std::chrono::nanoseconds cost(std::llround(static_cast<double>(size_bytes) / body_gbps));
    const auto body = [&hardware, size_bytes, cost](const Launch& on) {
      if (hardware.simulator()) Simulator::launch(on.stream(), cost);
      hardware.call(on.stream(), [tensor = on.data(0), sum = on.data<Checksum>(1), size_bytes] {
        *sum = fold(*sum, tensor, size_bytes);
      });
    };
    const graph::DataId tensor = pass.add_data({size_bytes, name});
    pass.add_task(
        {.name = name, .accesses = {read(tensor), update(checksum)}, .device_body = body, .cost = cost});
  }
  return pass;
}

std::size_t default_capacity(const Safetensors& model) {
  std::size_t least_bytes = 0;
  for (const auto& tensor : model.tensors()) {
    least_bytes = std::max(least_bytes, footprint(tensor.bytes.size()) + footprint(sizeof(Checksum)));
  }
  return std::max(least_bytes, model.bytes().size() / 2);
}

Checksum checksum_on_host(const Safetensors& model, std::size_t passes) {
  Checksum sum = 0;
  for (std::size_t pass = 0; pass < passes; ++pass) {
    for (const auto& tensor : model.tensors()) sum = fold(sum, tensor.bytes.data(), tensor.bytes.size());
  }
  return sum;
}

}  // namespace

LastPass run_passes(const Safetensors& model, graph::Policy policy, const PassSettings& settings) {
  Hardware hardware(settings.backend);
  Checksum checksum = 0;
  Context context({.progress = hardware.simulator() ? Progress::poll : Progress::thread});
  const Place device = context.add_device(
      hardware.device(0), {.capacity_bytes = settings.capacity_bytes.value_or(default_capacity(model))});
  static_cast<void>(
      context.pin(model.bytes().data(), model.bytes().size()));  // What cannot be pinned is staged.
  std::vector<Data> data = {context.wrap(&checksum, sizeof checksum, "checksum")};
  for (const auto& [name, bytes] : model.tensors()) {
    data.push_back(context.wrap(bytes.data(), bytes.size(), name));
  }

  const graph::Graph pass = one_pass(model, hardware, settings.body_gbps);
  const graph::Plan plan =
      graph::compile(pass, graph::machine_of(context), {.policy = policy, .repeats = true});
  LastPass last{context.usage(device).capacity_bytes};
  for (std::size_t done = 0; done < settings.passes; ++done) {
    const std::uint64_t loaded_before = context.counters(device).loaded_bytes;
    const std::chrono::nanoseconds start = context.backend(device).now();
    graph::run(context, pass, plan, data, {.leave_results = true}).check();
    last.seconds = std::chrono::duration<double>(context.backend(device).now() - start).count();
    last.loaded_bytes = context.counters(device).loaded_bytes - loaded_before;
  }

  context.flush_blocking(data.front()).check();
  if (checksum != checksum_on_host(model, settings.passes)) {
    throw Error(Code::task_failed, "the device's checksum of the weights is not the host's");
  }
  return last;
}

}  // namespace sluice::tools
