#include "replay/segments.hpp"

#include <algorithm>

namespace sluice::tools {
namespace {

// `visit` gets the offset of each row in the whole, and its number and its plane's.
template <class Visit>
void for_each_row(const Box& box, Visit visit) {
  for (std::size_t plane = 0; plane < box.planes; ++plane) {
    for (std::size_t row = 0; row < box.rows; ++row) {
      visit(box.offset_bytes + plane * box.plane_pitch_bytes + row * box.pitch_bytes, row, plane);
    }
  }
}

}  // namespace

Segments::Segments(const graph::Graph& graph) : graph_(graph), edges_(graph.data.size()) {
  for (const graph::Datum& datum : graph.data) {
    if (!datum.whole) continue;
    std::vector<std::size_t>& edges = edges_[static_cast<std::size_t>(*datum.whole)];
    if (edges.empty()) edges = {0, graph[*datum.whole].size_bytes};
    for_each_row(datum.box, [&](std::size_t offset, std::size_t /*row*/, std::size_t /*plane*/) {
      edges.insert(edges.end(), {offset, offset + datum.box.row_bytes});
    });
  }
  std::size_t count = 0;
  for (std::size_t index = 0; index < edges_.size(); ++index) {
    std::vector<std::size_t>& edges = edges_[index];
    std::ranges::sort(edges);
    edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
    first_.push_back(count);
    if (!graph.data[index].whole) count += edges.empty() ? 1 : edges.size() - 1;
  }
}

std::vector<Segments::Use> Segments::of(graph::DataId id) const {
  const graph::Datum& datum = graph_[id];
  const auto whole = static_cast<std::size_t>(graph_.whole_of(id));
  const std::vector<std::size_t>& edges = edges_[whole];
  if (edges.empty()) return {{first_[whole], datum.size_bytes}};
  std::vector<Use> uses;
  const Box box = datum.whole ? datum.box : Box{0, datum.size_bytes};
  for_each_row(box, [&](std::size_t offset, std::size_t row, std::size_t plane) {
    for (auto edge = std::ranges::lower_bound(edges, offset); *edge < offset + box.row_bytes; ++edge) {
      const auto segment = first_[whole] + static_cast<std::size_t>(edge - edges.begin());
      uses.push_back({segment, *std::next(edge) - *edge, *edge - offset, row, plane});
    }
  });
  return uses;
}

}  // namespace sluice::tools
