// The questions that a scheduler and its dependency code ask.
#include "capi/flows.hpp"

using namespace sluice;
using namespace sluice::capi;

namespace {

Network network_of(std::uint32_t flags) noexcept {
  return {(flags & SLUICE_NETWORK_READS_DEVICE) != 0, (flags & SLUICE_NETWORK_WRITES_DEVICE) != 0};
}

}  // namespace

sluice_code sluice_largest_task_bytes(const sluice_context* context, sluice_place device, size_t tenant,
                                      size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") = required(context, "context").largest_task_bytes(place_of(device), tenant);
  });
}

sluice_code sluice_missing_bytes(const sluice_context* context, sluice_place place, const sluice_flow* flows,
                                 size_t count, size_t* bytes) {
  return guarded([&] {
    required(bytes, "bytes") =
        required(context, "context").missing_bytes(place_of(place), FlowList(flows, count).view());
  });
}

sluice_code sluice_cheapest(const sluice_context* context, sluice_place place,
                            const sluice_flow* const* tasks, const size_t* counts, size_t task_count,
                            size_t* index) {
  return guarded([&] {
    if (task_count == 0) refuse("there is no task to choose");
    std::vector<FlowList> lists;
    for (const sluice_flow* flows : array(tasks, task_count, "tasks")) {
      lists.emplace_back(flows, array(counts, task_count, "counts")[lists.size()]);
    }
    std::vector<Flows> views;
    for (const FlowList& list : lists) views.push_back(list.view());
    required(index, "index") = required(context, "context").cheapest(place_of(place), views).value();
  });
}

// These two cannot report a failure, and the host is the answer that is always safe.
bool sluice_needs_push_out(const uint32_t* successors, size_t count, uint32_t network) {
  bool needed = true;
  guarded([&] {
    needed = std::ranges::any_of(array(successors, count, "successors"), [&](std::uint32_t traits) {
      const Successor one{(traits & SLUICE_HOST_ONLY) == 0, (traits & SLUICE_REMOTE) != 0,
                          (traits & SLUICE_UNLINKED) == 0};
      return needs_push_out({&one, 1}, network_of(network));
    });
  });
  return needed;
}

sluice_place sluice_receiving_place(const sluice_consumer* consumers, size_t count, uint32_t network) {
  Place place;
  guarded([&] {
    boost::container::small_vector<Consumer, 8> all;
    for (const sluice_consumer& each : array(consumers, count, "consumers")) {
      all.push_back({(each.traits & SLUICE_HOST_ONLY) == 0, place_of(each.place)});
    }
    place = receiving_place({all.data(), all.size()}, network_of(network),
                            {.packed = (network & SLUICE_MESSAGE_PACKED) != 0});
  });
  return place.is_host() ? SLUICE_HOST : place.index();
}
