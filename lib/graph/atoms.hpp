// The search knows only data that are apart and keep their sizes. So a graph that has parts or changes sizes
// is *split* into one that does not, with the same tasks, and that one's plan is joined again.
//
// A whole falls into *atoms*: sets of bytes that every access takes all of or none of. A datum that changes
// its size becomes a token of no bytes, which keeps the order, and a datum for each size.
#pragma once

#include <unordered_map>
#include <vector>

#include "graph/rows.hpp"
#include "sluice/graph.hpp"

namespace sluice::graph::detail {

bool needs_splitting(const Graph& graph) noexcept;
// Success if the parts lie in their wholes.
Status check_parts(const Graph& graph);

class Atoms {
 public:
  // Throws Error, or TaskError.
  explicit Atoms(const Graph& graph);

  [[nodiscard]] const Graph& split() const noexcept { return split_; }
  // What stands for these data at the start.
  [[nodiscard]] std::vector<Index> of(const std::vector<Index>& data) const;
  // `plan` is one of split().
  [[nodiscard]] Plan joined(Plan plan) const;

 private:
  // The latest of an atom. Within one task, a writer comes before readers.
  struct Use {
    Index task = none;
    Access access = {{}, Mode::read};
    bool keeps_place = false;
  };

  void split_whole(Index whole, const std::vector<Index>& members);
  void split_task(Index task);
  Mode mode_on(Index atom, Index task, const Access& access);
  Index add_datum(Index like, std::size_t size_bytes, Index owner);

  const Graph& graph_;
  Graph split_;
  std::vector<std::vector<Index>> atoms_;  // By datum. For one that changes its size, that of its first.
  std::vector<Index> latest_;              // By datum: that of its size now, or `none` if that never changes.
  std::vector<Index> owner_;               // By split datum: what to prefetch for it, or `none`.
  std::unordered_map<Index, Use> uses_;
  Rows<Index> flow_ends_;  // By task and access.
};

}  // namespace sluice::graph::detail
