// Which value each task of a trace should find, and which it leaves.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "replay/segments.hpp"

namespace sluice::tools {

// Byte `i` of a segment's value is that of one random pattern at `offset + i`, plus `weight` times the
// pattern's own byte `i` made odd. Each write has an offset that no other has, and each add brings a weight.
struct Value {
  std::optional<std::size_t> offset = {};  // Without one, the first term is 0.
  std::uint8_t weight = 0;
};

// Thread-safe. Commuting updates may run in any order, so it follows them as they do.
class Expectations {
 public:
  // One segment of one datum of a task.
  struct Touch {
    std::size_t flow;
    std::size_t datum;
    Mode mode;
    Segments::Use use;  // With the size that it finds.
    std::size_t left_bytes = 0;
    std::size_t before = 0;  // A state.
    Value made = {};         // What it writes, or adds.
  };

  explicit Expectations(const graph::Graph& graph);

  // No value's offset reaches this.
  [[nodiscard]] std::size_t offsets() const noexcept { return offsets_; }
  [[nodiscard]] const std::vector<Touch>& touches(std::size_t task) const { return touches_[task]; }
  // For a body that is running. Nothing, if it has come before commuting updates that it should follow.
  std::optional<Value> take_input(const Touch& touch);
  std::optional<Value> last_value(std::size_t segment);
  [[nodiscard]] const Segments& segments() const noexcept { return segments_; }

 private:
  // What a segment holds after a write, a run of adds or a run of commuting updates.
  struct State {
    Value value = {};
    std::optional<std::size_t> base = {};  // An earlier state, that `value` is added to.
    std::size_t updates_to_come = 0;
  };

  void follow(Touch& touch, std::optional<Mode> previous);
  std::optional<Value> resolve(std::size_t state);

  Segments segments_;
  std::vector<std::vector<Touch>> touches_;
  std::vector<std::size_t> latest_;  // By segment.
  std::size_t offsets_ = 0;
  std::mutex mutex_;  // Guards what follows.
  std::vector<State> states_;
};

}  // namespace sluice::tools
