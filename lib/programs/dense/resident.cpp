#include "dense/resident.hpp"

#include "measure/stopwatch.hpp"

namespace sluice::dense {

Outcome solve_resident(const Algorithm& algorithm, tools::Kind kind, int n) {
  tools::Hardware hardware(kind);
  Problem problem(n, n, 1e12);
  Context context;
  const std::unique_ptr<Kernels> kernels = make_kernels(kind);
  algorithm.record(problem, *kernels);
  const graph::Task& task = problem.graph.tasks.front();
  const Place device = context.add_device(
      hardware.device(0, 1), {.capacity_bytes = problem.data_bytes() + footprint(task.workspace_bytes)});
  const std::vector<Data> data = problem.wrap(context);
  std::vector<Flow> flows;
  for (const graph::Access& access : task.accesses) {
    flows.emplace_back(data[static_cast<std::size_t>(access.data)], access.mode);
  }
  const auto load = [&] {
    for (const Data& matrix : data) context.prefetch(device, {read(matrix)});
    context.wait_idle().check();
  };
  const auto solve = [&] {
    context.submit(device, flows, task.device_body, {}, {.workspace_bytes = task.workspace_bytes});
    context.wait_idle().check();
  };
  // The first call loads the kernels. A host write of the old bytes then
  // undoes it.
  load();
  solve();
  for (const Data& matrix : data) context.acquire_blocking(Context::host(), {write(matrix)})->release_now();
  load();
  const double seconds = tools::seconds_for(solve);
  for (const Data& matrix : data) context.flush_blocking(matrix).check();
  return {problem.flops, seconds, problem.residual()};
}

}  // namespace sluice::dense
