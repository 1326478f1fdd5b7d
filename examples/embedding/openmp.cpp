// sluice inside OpenMP tasks. `depend` orders them, and `detach` lets a worker go as soon as it has made the
// request: sluice's callback completes the task.
#include <omp.h>

#include "heat.hpp"

namespace {

// What `depend` names: a byte for each tile, since the tiles' own memory is sluice's.
using Marks = std::array<char, 2 * Heat::tiles>;

void spawn(Heat& heat, [[maybe_unused]] const char* marks, int step, int tile) {
  [[maybe_unused]] const std::array<int, 4> uses = Heat::tiles_of(step, tile);
  omp_event_handle_t ended{};
#pragma omp task detach(ended) shared(heat) depend(in : marks[uses[0]], marks[uses[1]], marks[uses[2]]) \
    depend(out : marks[uses[3]])
  heat.context.submit(heat.device, heat.flows(step, tile), Heat::launch,
                      [&heat, ended](const sluice::Status& outcome) {
                        heat.note(outcome);
                        omp_fulfill_event(ended);
                      });
}

}  // namespace

int main() {
  // With more than 64 tasks a thread outstanding, libgomp runs a new one on the spot and waits for its event
  // there.
  constexpr int steps_at_once = 5;
  Heat heat;
  Marks marks{};
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int step = 0; step < Heat::steps; ++step) {
    for (int tile = 0; tile < Heat::tiles; ++tile) spawn(heat, marks.data(), step, tile);
    if ((step + 1) % steps_at_once == 0) {
#pragma omp taskwait
    }
  }
  return heat.check();
}
