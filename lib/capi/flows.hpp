#pragma once

#include <boost/container/small_vector.hpp>

#include "capi/boundary.hpp"

namespace sluice::capi {

inline std::optional<Mode> mode_of(std::uint32_t use) noexcept {
  if (use >= SLUICE_READ && use <= SLUICE_UPDATE) return static_cast<Mode>(use);
  if (use == SLUICE_COMMUTE) return Mode::commute;
  return use == SLUICE_ADD ? std::optional(Mode::add) : std::nullopt;
}

// A C caller's flows, as C++ takes them.
class FlowList {
 public:
  FlowList(const sluice_flow* flows, std::size_t count) {
    constexpr std::uint32_t flags = SLUICE_NEXT_USE | SLUICE_PUSH_OUT | SLUICE_DISCARD_AFTER;
    for (const sluice_flow& given : array(flows, count, "flows")) {
      const std::optional<Mode> mode = mode_of(given.use & ~flags);
      if (!mode) {
        refuse("flow " + std::to_string(flows_.size()) + " has no mode, or a flag that sluice does not know");
      }
      Flow flow(required(given.data, "a flow's data"), *mode);
      if ((given.use & SLUICE_NEXT_USE) != 0) flow = flow.next_use(given.next_use);
      if ((given.use & SLUICE_PUSH_OUT) != 0) flow = flow.push_out();
      if ((given.use & SLUICE_DISCARD_AFTER) != 0) flow = flow.discard_after();
      flows_.push_back(flow);
    }
  }

  // `Options` are those of a request or of a task.
  template <class Options>
  FlowList(const sluice_flow* flows, std::size_t count, const Options* options) : FlowList(flows, count) {
    if (!options) return;
    const Options given = read_struct(options);
    for (const sluice_new_size& size : array(given.sizes, given.size_count, "sizes")) {
      if (size.flow >= count) refuse("there is no flow " + std::to_string(size.flow) + " to give a size to");
      flows_[size.flow] = flows_[size.flow].resized(size.size_bytes);
    }
  }

  [[nodiscard]] Flows view() const noexcept { return {flows_.data(), flows_.size()}; }

 private:
  boost::container::small_vector<Flow, 8> flows_;
};

}  // namespace sluice::capi
