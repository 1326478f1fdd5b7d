#pragma once

#include <vector>

#include "sluice/graph.hpp"

namespace sluice::tools {

// As graph::run(), but through a Sequence, which sees one task at a time. Each temporary's handle is dropped
// after its last use.
Status stream(Context& context, graph::Sequence& tasks, const graph::Graph& graph, std::vector<Data> data);

}  // namespace sluice::tools
