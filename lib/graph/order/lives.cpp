#include "graph/order/lives.hpp"

#include <array>
#include <bit>

namespace sluice::graph::detail {
namespace {

constexpr Bytes crumb_divisor = 1000;          // Of the capacity, for one crumb.
constexpr Bytes all_crumbs_divisor = 8;        // Of all the bytes.
constexpr Bytes room_for_crumbs_divisor = 50;  // Of the capacity.

std::size_t octave_of(const Life& life) { return std::bit_width(static_cast<std::uint64_t>(life.size)); }

struct Octave {
  Bytes all = 0;
  Bytes alive = 0;
  Bytes peak = 0;  // In program order.
};
using Octaves = std::array<Octave, 64>;

Octaves octaves_of(const Part& part) {
  std::vector<Index> touches(part.lives.size());
  std::vector<Index> seen(part.lives.size());
  for (const Touch& touch : part.touches.items()) ++touches[touch.life];
  Octaves octaves;
  for (const Touch& touch : part.touches.items()) {
    const Life& life = part.lives[touch.life];
    Octave& octave = octaves[octave_of(life)];
    if (seen[touch.life]++ == 0) {
      octave.all += life.size;
      octave.alive += life.size;
      octave.peak = std::max(octave.peak, octave.alive);
    }
    if (seen[touch.life] == touches[touch.life]) octave.alive -= life.size;
  }
  return octaves;
}

void keep_octaves_from(Part& part, std::size_t first) {
  std::vector<Index> renamed(part.lives.size(), none);
  std::vector<Life> lives;
  Rows<Touch> touches;
  for (Index task = 0; task < part.tasks(); ++task) {
    for (Touch touch : part.touches[task]) {
      if (octave_of(part.lives[touch.life]) < first) continue;
      if (renamed[touch.life] == none) {
        renamed[touch.life] = static_cast<Index>(lives.size());
        lives.push_back(part.lives[touch.life]);
      }
      touch.life = renamed[touch.life];
      touches.add(touch);
    }
    touches.end_row();
  }
  part.lives = std::move(lives);
  part.touches = std::move(touches);
}

void add_device_task(const Program& program, Index task, std::vector<Index>& life_of, Part& part) {
  const std::size_t largest_bytes = program.largest_bytes(task);
  for (const Use& use : program.uses[task]) {
    const std::size_t size_bytes = program.size_bytes[use.data];
    Index& life = life_of[use.data];
    if (life == none || use.before == none) {
      life = static_cast<Index>(part.lives.size());
      part.lives.push_back({static_cast<Bytes>(footprint(size_bytes))});
    }
    if (program.values[use.after].is_result) part.lives[life].wanted = true;
    part.touches.add({life, use.before != none, use.writes(), is_minor(size_bytes, largest_bytes)});
  }
}

void add_host_task(const Program& program, Index task, std::vector<Index>& life_of, Part& part) {
  for (const Use& use : program.uses[task]) {
    Index& life = life_of[use.data];
    if (life != none && use.before != none) part.lives[life].wanted = true;
    if (use.writes()) life = none;
  }
}

}  // namespace

Part part_of(const Program& program) {
  Part part{.predecessors = program.predecessors};
  std::vector<Index> life_of(program.size_bytes.size(), none);
  for (Index task = 0; task < program.tasks(); ++task) {
    const bool on_host = program.required_place[task] == program.host();
    (on_host ? add_host_task : add_device_task)(program, task, life_of, part);
    part.touches.end_row();
  }
  return part;
}

Bytes drop_crumbs(Part& part, Bytes capacity) {
  const Octaves octaves = octaves_of(part);
  Bytes all = 0;
  for (const Octave& octave : octaves) all += octave.all;
  Bytes dropped = 0;
  Bytes room = 0;
  std::size_t first = 0;
  for (; Bytes{1} << first <= capacity / crumb_divisor; ++first) {
    if (dropped + octaves[first].all > all / all_crumbs_divisor) break;
    dropped += octaves[first].all;
    room += octaves[first].peak;
  }
  if (dropped > 0) keep_octaves_from(part, first);
  return std::min(room, capacity / room_for_crumbs_divisor);
}

}  // namespace sluice::graph::detail
