#pragma once

#include <bit>
#include <utility>
#include <vector>

#include "graph/rows.hpp"

namespace sluice::graph::detail {

// A set of numbers below a limit. A second level of bits marks the words in use, so a sparse set is quick to
// walk and to clear.
class RankSet {
 public:
  explicit RankSet(std::size_t limit) : words_(limit / width + 1), marks_(limit / width / width + 1) {}

  void insert(Index rank) noexcept {
    words_[rank / width] |= bit(rank);
    marks_[rank / width / width] |= bit(rank / width);
    top_ = std::max(top_, rank / width / width);
  }
  void erase(Index rank) noexcept {
    words_[rank / width] &= ~bit(rank);
    if (words_[rank / width] == 0) marks_[rank / width / width] &= ~bit(rank / width);
  }
  void clear() noexcept {
    for_each_word([&](Index word) { words_[word] = 0; });
    std::fill_n(marks_.begin(), std::exchange(top_, 0) + 1, 0);
  }

  // Or `none`.
  Index largest() noexcept {
    while (top_ > 0 && marks_[top_] == 0) --top_;
    if (marks_[top_] == 0) return none;
    const Index word = top_ * width + highest(marks_[top_]);
    return word * width + highest(words_[word]);
  }
  template <class Visit>
  void for_each_ascending(Visit visit) const {
    for_each_word([&](Index word) { for_each_bit(words_[word], word * width, visit); });
  }

 private:
  using Word = std::uint64_t;
  static constexpr Index width = 64;

  static Word bit(Index number) noexcept { return Word{1} << (number % width); }
  static Index highest(Word bits) noexcept { return width - 1 - std::countl_zero(bits); }
  template <class Visit>
  static void for_each_bit(Word bits, Index base, Visit& visit) {
    for (; bits != 0; bits &= bits - 1) visit(base + std::countr_zero(bits));
  }
  template <class Visit>
  void for_each_word(Visit visit) const {
    for (Index mark = 0; mark <= top_; ++mark) for_each_bit(marks_[mark], mark * width, visit);
  }

  std::vector<Word> words_;
  std::vector<Word> marks_;
  Index top_ = 0;  // No later mark is set.
};

}  // namespace sluice::graph::detail
