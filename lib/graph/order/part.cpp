#include "graph/order/part.hpp"

#include <utility>

#include "graph/order/groups.hpp"

namespace sluice::graph::detail {

Splitter::Splitter(const Part& whole, const std::vector<Index>& label)
    : whole_(whole),
      label_(label),
      members_(rows_by_label(label, std::ranges::max(label) + 1)),
      number_in_piece_(whole.tasks()),
      renamed_(whole.lives.size()) {
  for (Index task = 0; task < whole.tasks(); ++task) {
    for (const Touch& touch : whole.touches[task]) {
      Index& last_piece = renamed_[touch.life].last_piece;
      last_piece = std::max(last_piece, label[task]);
    }
  }
}

Part Splitter::cut_out(Index piece) {
  Part part;
  for (const Index task : members_[piece]) {
    number_in_piece_[task] = part.tasks();
    for (const Index earlier : whole_.predecessors[task]) {
      if (label_[earlier] == piece) part.predecessors.add(number_in_piece_[earlier]);
    }
    for (Touch touch : whole_.touches[task]) {
      Renamed& renamed = renamed_[touch.life];
      if (std::exchange(renamed.piece, piece) != piece) {
        const Life& life = whole_.lives[touch.life];
        renamed.life = static_cast<Index>(part.lives.size());
        part.lives.push_back({life.size, life.wanted || renamed.last_piece > piece});
      }
      touch.life = renamed.life;
      part.touches.add(touch);
    }
    part.predecessors.end_row();
    part.touches.end_row();
  }
  return part;
}

std::vector<Index> components(const Part& part) {
  Groups groups(part.tasks());
  std::vector<Index> last_user(part.lives.size(), none);
  for (Index task = 0; task < part.tasks(); ++task) {
    for (const Index earlier : part.predecessors[task]) groups.join(earlier, task);
    for (const Touch& touch : part.touches[task]) {
      if (const Index other = std::exchange(last_user[touch.life], task); other != none) {
        groups.join(other, task);
      }
    }
  }
  return groups.labels();
}

}  // namespace sluice::graph::detail
