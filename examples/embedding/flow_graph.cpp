// sluice inside a oneTBB flow graph. Each task is an async_node: its worker only makes the request, and
// sluice's callback puts the message that releases the successors. So one worker is enough to keep the device
// busy.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>

#include <deque>

#include "heat.hpp"

namespace flow = oneapi::tbb::flow;
using Message = flow::continue_msg;
using DeviceNode = flow::async_node<Message, Message>;

int main() {
  const oneapi::tbb::global_control one_worker(oneapi::tbb::global_control::max_allowed_parallelism, 1);
  Heat heat;
  flow::graph graph;
  std::deque<flow::continue_node<Message>> ready;  // Fires when all of a task's predecessors have.
  std::deque<DeviceNode> tasks;

  for (int step = 0; step < Heat::steps; ++step) {
    for (int tile = 0; tile < Heat::tiles; ++tile) {
      const auto request = [&heat, step, tile](Message, DeviceNode::gateway_type& gateway) {
        gateway.reserve_wait();
        heat.context.submit(heat.device, heat.flows(step, tile), Heat::launch,
                            [&](const sluice::Status& outcome) {
                              heat.note(outcome);
                              gateway.try_put({});
                              gateway.release_wait();
                            });
      };
      make_edge(ready.emplace_back(graph, [](Message) {}),
                tasks.emplace_back(graph, flow::unlimited, request));
      if (step == 0) continue;
      for (const int neighbour : {tile + Heat::tiles - 1, tile, tile + 1}) {
        make_edge(tasks[(step - 1) * Heat::tiles + neighbour % Heat::tiles], ready.back());
      }
    }
  }

  for (int tile = 0; tile < Heat::tiles; ++tile) ready[tile].try_put({});
  graph.wait_for_all();
  heat.note(heat.context.wait_idle());  // The last callback has left the graph before that is destroyed.
  return heat.check();
}
