#include "replay/streaming.hpp"

#include <algorithm>
#include <atomic>

namespace sluice::tools {

Status stream(Context& context, graph::Sequence& tasks, const graph::Graph& graph, std::vector<Data> data) {
  const auto index_of = [](const graph::Access& access) { return static_cast<std::size_t>(access.data); };
  std::vector<std::size_t> uses_to_insert(data.size());
  std::vector<std::atomic<std::size_t>> uses_to_end(data.size());
  for (const graph::Task& task : graph.tasks) {
    for (const graph::Access& access : task.accesses) {
      uses_to_end[index_of(access)] = ++uses_to_insert[index_of(access)];
    }
  }
  // A datum that the program frees goes home as soon as its tasks have ended.
  const auto retire_freed = [&](const graph::Task& task) {
    for (const graph::Access& access : task.accesses) {
      const graph::Datum& datum = graph[access.data];
      if (datum.temporary || !datum.freed_after || --uses_to_end[index_of(access)] > 0) continue;
      context.retire(data[index_of(access)], Retire::keep, {});
    }
  };

  std::vector<Flow> flows;
  const auto insert = [&](const graph::Task& task) {
    flows.clear();
    for (const graph::Access& access : task.accesses) {
      Data& handle = data[index_of(access)];
      if (!handle) handle = context.temporary(graph[access.data].size_bytes, graph[access.data].name);
      flows.emplace_back(handle, access.mode);
    }
    tasks.insert(flows, std::cref(task.host_body ? task.host_body : task.device_body),
                 {.name = task.name,
                  .place = task.place,
                  .cost = task.cost,
                  .done = [&](const Status& /*outcome*/) { retire_freed(task); },
                  .workspace_bytes = task.workspace_bytes});
    for (const graph::Access& access : task.accesses) {
      if (--uses_to_insert[index_of(access)] == 0 && graph[access.data].temporary) {
        data[index_of(access)] = {};
      }
    }
  };
  try {
    std::ranges::for_each(graph.tasks, insert);
  } catch (...) {
    static_cast<void>(tasks.wait());  // Their callbacks use this function's variables.
    throw;
  }
  const Status outcome = tasks.wait();
  for (std::size_t index = 0; outcome && index < data.size(); ++index) {
    if (data[index] && !graph.data[index].freed_after) context.flush(data[index], {});
  }
  const Status flushed = context.wait_idle();
  return outcome ? flushed : outcome;
}

}  // namespace sluice::tools
