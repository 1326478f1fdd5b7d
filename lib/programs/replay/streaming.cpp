#include "replay/streaming.hpp"

#include <atomic>

namespace sluice::tools {
namespace {

class Streamer {
 public:
  Streamer(Context& context, const graph::Graph& graph, std::vector<Data> data)
      : context_(context),
        graph_(graph),
        data_(std::move(data)),
        uses_to_insert_(data_.size()),
        uses_to_end_(data_.size()) {
    for (const graph::Task& task : graph.tasks) {
      for (const graph::Access& access : task.accesses) {
        ++uses_to_insert_[index_of(access.data)];
        ++uses_to_end_[index_of(graph.whole_of(access.data))];
      }
    }
    for (std::uint32_t index = 0; index < data_.size(); ++index) drop_if_spent(graph::DataId{index});
  }

  void insert(graph::Sequence& tasks, const graph::Task& task) {
    flows_.clear();
    for (const graph::Access& access : task.accesses) {
      Data& handle = data_[index_of(access.data)];
      if (!handle) handle = context_.temporary(graph_[access.data].size_bytes, graph_[access.data].name);
      Flow& flow = flows_.emplace_back(handle, access.mode);
      for (const graph::NewSize& size : task.sizes) {
        if (size.data == access.data && writes(access.mode)) flow = flow.resized(size.size_bytes);
      }
    }
    tasks.insert(flows_, std::cref(task.host_body ? task.host_body : task.device_body),
                 {.name = task.name,
                  .place = task.place,
                  .cost = task.cost,
                  .done = [this, &task](const Status& /*outcome*/) { retire_freed(task); },
                  .workspace_bytes = task.workspace_bytes});
    for (const graph::Access& access : task.accesses) {
      --uses_to_insert_[index_of(access.data)];
      drop_if_spent(access.data);
    }
  }

  void flush_results() {
    for (std::size_t index = 0; index < data_.size(); ++index) {
      const graph::Datum& datum = graph_.data[index];
      if (!datum.temporary && !datum.whole && !datum.freed_after) context_.flush(data_[index], {});
    }
  }

 private:
  static std::size_t index_of(graph::DataId id) noexcept { return static_cast<std::size_t>(id); }

  void drop_if_spent(graph::DataId id) {
    if (uses_to_insert_[index_of(id)] == 0 && graph_[graph_.whole_of(id)].temporary) data_[index_of(id)] = {};
  }

  // A datum that the program frees goes home as soon as its tasks have ended.
  void retire_freed(const graph::Task& task) {
    for (const graph::Access& access : task.accesses) {
      const graph::DataId whole = graph_.whole_of(access.data);
      if (graph_[whole].temporary || !graph_[whole].freed_after || --uses_to_end_[index_of(whole)] > 0) {
        continue;
      }
      context_.retire(data_[index_of(whole)], Retire::keep, {});
    }
  }

  Context& context_;
  const graph::Graph& graph_;
  std::vector<Data> data_;
  std::vector<std::size_t> uses_to_insert_;
  std::vector<std::atomic<std::size_t>> uses_to_end_;
  std::vector<Flow> flows_;
};

}  // namespace

Status stream(Context& context, graph::Sequence& tasks, const graph::Graph& graph, std::vector<Data> data) {
  Streamer streamer(context, graph, std::move(data));
  try {
    for (const graph::Task& task : graph.tasks) streamer.insert(tasks, task);
  } catch (...) {
    static_cast<void>(tasks.wait());  // Their callbacks use the streamer.
    throw;
  }
  const Status outcome = tasks.wait();
  if (outcome) streamer.flush_results();
  const Status flushed = context.wait_idle();
  return outcome ? flushed : outcome;
}

}  // namespace sluice::tools
