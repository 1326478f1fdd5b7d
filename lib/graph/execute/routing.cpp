#include "graph/execute/routing.hpp"

#include <algorithm>
#include <map>

#include "graph/program.hpp"

namespace sluice::graph {
namespace detail {
namespace {

Place real_place(const Context& context, const Graph& graph, const Step& step) {
  const Task& task = graph[step.task];
  if (!step.place.is_host() && task.device_body && step.place.index() < context.device_count()) {
    return step.place;
  }
  if (task.host_body) return {};
  throw Error(
      Code::invalid_argument,
      describe(graph, step.task) + " has no host body, and either no device body or not its planned device",
      {.task = task.name});
}

// For each datum, the places that will read its current value.
class Readers {
 public:
  Readers(const Context& context, std::size_t data) : context_(context), places_(data) {}

  bool need_host(DataId data, Place producer) {
    successors_.clear();
    for (const Place reader : of(data)) {
      successors_.push_back(
          {.has_device_body = !reader.is_host(), .linked = reader.is_host() || linked(producer, reader)});
    }
    return needs_push_out(successors_);
  }

  void step_back(const Step& step, Place place) {
    for (const PlannedFlow& flow : step.flows) {
      if (writes(flow.mode)) of(flow.data).clear();
    }
    for (const PlannedFlow& flow : step.flows) {
      std::vector<Place>& places = of(flow.data);
      if (reads(flow.mode) && std::ranges::find(places, place) == places.end()) places.push_back(place);
    }
  }

 private:
  std::vector<Place>& of(DataId data) { return places_[static_cast<std::size_t>(data)]; }

  bool linked(Place from, Place to) {
    const auto [link, is_new] = links_.try_emplace({from.index(), to.index()});
    if (is_new) link->second = context_.link(from, to).ok();
    return link->second;
  }

  const Context& context_;
  std::vector<std::vector<Place>> places_;
  std::map<std::pair<Index, Index>, bool> links_;
  std::vector<Successor> successors_;
};

}  // namespace

Routing route(const Context& context, const Graph& graph, const Plan& plan, bool leaves_results) {
  Routing routing;
  for (const Step& step : plan.steps) routing.places.push_back(real_place(context, graph, step));

  Readers readers(context, graph.data.size());
  std::vector<bool> backwards;
  std::vector<bool> written(graph.data.size());
  for (std::size_t index = plan.steps.size(); index-- > 0;) {
    const Step& step = plan.steps[index];
    const Place place = routing.places[index];
    for (std::size_t each = step.flows.size(); each-- > 0;) {
      const PlannedFlow& flow = step.flows[each];
      const bool may_push = gives_hints(plan.policy) && writes(flow.mode) && flow.mode != Mode::add &&
                            !flow.discard_after && !place.is_host();
      backwards.push_back(may_push && ((flow.push_out == PushOut::final_result && !leaves_results) ||
                                       readers.need_host(flow.data, place)));
      if (writes(flow.mode)) written[static_cast<std::size_t>(graph.whole_of(flow.data))] = true;
    }
    readers.step_back(step, place);
  }
  auto push_out = backwards.rbegin();
  for (const Step& step : plan.steps) {
    for (std::size_t each = 0; each < step.flows.size(); ++each) routing.push_outs.add(*push_out++ ? 1 : 0);
    routing.push_outs.end_row();
  }
  for (Index data = 0; data < written.size(); ++data) {
    const Datum& datum = graph.data[data];
    if (written[data] && !datum.temporary && !datum.freed_after && !leaves_results) {
      routing.results.push_back(DataId{data});
    }
  }
  return routing;
}

}  // namespace detail

Machine machine_of(const Context& context, std::size_t tenant) {
  Machine machine;
  for (std::uint32_t to = 0; to < context.device_count(); ++to) {
    machine.capacity_bytes.push_back(context.largest_task_bytes(Place::device(to), tenant));
    for (std::uint32_t from = 0; from < context.device_count(); ++from) {
      machine.linked &= context.link(Place::device(from), Place::device(to)).ok();
    }
  }
  return machine;
}

}  // namespace sluice::graph
