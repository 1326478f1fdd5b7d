#pragma once

#include <utility>
#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

// Says when each datum that the program frees is due: once its users, those of its parts and the task that it
// is freed after have all released their grants.
class Frees {
 public:
  explicit Frees(const Graph& graph) : waiting_(graph.data.size()) {
    Rows<Index> freed_after;
    for (const Datum& datum : graph.data) {
      if (datum.freed_after && !datum.whole) freed_after.add(static_cast<Index>(*datum.freed_after));
      freed_after.end_row();
    }
    if (freed_after.items().empty()) return;
    const Rows<Index> frees = freed_after.transposed(graph.tasks.size());
    for (Index task = 0; task < graph.tasks.size(); ++task) {
      for (const Index data : frees[task]) awaited_by_.add(data);
      for (const Access& access : graph.tasks[task].accesses) {
        const DataId whole = graph.whole_of(access.data);
        if (graph[whole].freed_after) awaited_by_.add(static_cast<Index>(whole));
      }
      awaited_by_.end_row();
    }
    for (const Index data : awaited_by_.items()) ++waiting_[data];
  }

  void note_released(TaskId task) {
    if (awaited_by_.items().empty()) return;
    for (const Index data : awaited_by_[static_cast<Index>(task)]) {
      if (--waiting_[data] == 0) due_.push_back(DataId{data});
    }
  }
  std::vector<DataId> take_due() noexcept { return std::exchange(due_, {}); }

 private:
  Rows<Index> awaited_by_;      // The data, by task.
  std::vector<Index> waiting_;  // For how many tasks, by datum.
  std::vector<DataId> due_;
};

}  // namespace sluice::graph::detail
