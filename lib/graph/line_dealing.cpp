#include "graph/line_dealing.hpp"

#include <algorithm>
#include <numeric>

#include "graph/timeline.hpp"

namespace sluice::graph::detail {
namespace {

std::vector<Index> by_depth(const Chains& chains) {
  std::vector<Index> order;
  std::vector<Index> unvisited;
  for (Index chain = 0; chain < chains.size(); ++chain) {
    unvisited.push_back(static_cast<Index>(chains.predecessors[chain].size()));
    if (unvisited.back() == 0) order.push_back(chain);
  }
  for (std::size_t next = 0; next < order.size(); ++next) {
    for (const Index later : chains.successors[order[next]]) {
      if (--unvisited[later] == 0) order.push_back(later);
    }
  }
  return order;
}

// Each chain's line, named by its first chain. A chain continues its shortest free predecessor.
std::vector<Index> string_lines(const Chains& chains, const std::vector<Index>& order) {
  std::vector<Index> line_of(chains.size());
  std::vector<bool> continued(chains.size());
  for (const Index chain : order) {
    Index chosen = none;
    for (const Index earlier : chains.predecessors[chain]) {
      if (continued[earlier]) continue;
      if (chosen == none || chains.tasks[earlier].size() < chains.tasks[chosen].size()) chosen = earlier;
    }
    line_of[chain] = chosen == none ? chain : line_of[chosen];
    if (chosen != none) continued[chosen] = true;
  }
  return line_of;
}

// The heaviest line first, each to the device with the least work.
std::vector<Seat> deal(const Program& program, const Chains& chains, const std::vector<Index>& line_of) {
  std::vector<Seat> seats(chains.size());
  std::vector<double> line_seconds(chains.size());
  std::vector<double> place_seconds(program.host() + 1);
  for (Index task = 0; task < program.tasks(); ++task) {
    const Index chain = chains.of_task[task];
    const Index place = seats[chain].place = program.required_place[task];
    (place == Program::any_device ? line_seconds[line_of[chain]] : place_seconds[place]) +=
        work_seconds(program, task);
  }
  std::vector<Index> lines(chains.size());
  std::iota(lines.begin(), lines.end(), 0);
  std::ranges::sort(lines, {}, [&](Index line) { return std::pair(-line_seconds[line], line); });
  std::vector<Index> device_of_line(chains.size());
  for (const Index line : lines) {
    const auto idlest = std::min_element(place_seconds.begin(), place_seconds.end() - 1);
    *idlest += line_seconds[line];
    device_of_line[line] = static_cast<Index>(idlest - place_seconds.begin());
  }
  for (Index chain = 0; chain < chains.size(); ++chain) {
    if (seats[chain].place == Program::any_device) seats[chain].place = device_of_line[line_of[chain]];
  }
  return seats;
}

}  // namespace

Schedule deal_lines(const Program& program, const Chains& chains, double fill) {
  const std::vector<Index> order = by_depth(chains);
  std::vector<Seat> seats = deal(program, chains, string_lines(chains, order));
  std::vector<std::size_t> set_bytes(program.host());
  Index set = 0;
  for (const Index chain : order) {
    if (const Index place = seats[chain].place; place != program.host()) {
      const double room_bytes = fill * static_cast<double>(program.machine.capacity_bytes[place]);
      if (set_bytes[place] > 0 &&
          static_cast<double>(set_bytes[place] + chains.resident_bytes[chain]) > room_bytes) {
        std::ranges::fill(set_bytes, 0);
        ++set;
      }
      set_bytes[place] += chains.resident_bytes[chain];
    }
    seats[chain].set = set;
  }
  return order_tasks(program, chains, seats);
}

}  // namespace sluice::graph::detail
