#pragma once

#include <cstddef>
#include <vector>

#include "sluice/graph.hpp"

namespace sluice::tools {

// Cuts the data of a graph into *segments*: runs of bytes that no row of a part begins or ends in. A datum
// with no parts is one segment, whatever its size.
class Segments {
 public:
  // A segment, and where it lies in a datum.
  struct Use {
    std::size_t segment;
    std::size_t size_bytes;
    std::size_t column_bytes = 0;
    std::size_t row = 0;
    std::size_t plane = 0;
  };

  explicit Segments(const graph::Graph& graph);

  // They are numbered from 0, datum by datum, for those that are no parts.
  [[nodiscard]] std::vector<Use> of(graph::DataId id) const;

 private:
  const graph::Graph& graph_;
  std::vector<std::size_t> first_;
  std::vector<std::vector<std::size_t>> edges_;  // Empty for a datum with no parts.
};

}  // namespace sluice::tools
