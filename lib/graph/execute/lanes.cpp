#include "graph/execute/lanes.hpp"

#include <utility>

namespace sluice::graph::detail {
namespace {

constexpr std::size_t enough_to_overlap = 4;  // Jobs on one device.
constexpr std::size_t enough_to_be_busy = 2;
constexpr std::size_t nearby_jobs = 64;

}  // namespace

void Lanes::grow_to(std::size_t devices) {
  while (devices_.size() < devices) devices_.emplace_back();
}

void Lanes::push_back(Job& job) noexcept {
  Lane& lane = lane_of(job.place);
  job.state = Job::State::queued;
  ++lane.queued;
  lane.queue_for(job).push_back(job);
  if (job.unreleased == 0) note_ready(job);
}

void Lanes::push_front(Job& job) noexcept {
  Lane& lane = lane_of(job.place);
  job.state = Job::State::queued;
  ++lane.queued;
  lane.queue_for(job).push_front(job);
  if (job.unreleased == 0) lane.ready.push_front(job);
}

void Lanes::remove(Job& job) noexcept {
  job.state = Job::State::apart;
  --lane_of(job.place).queued;
  job.LooseHook<InQueue>::unlink();
  job.LooseHook<AmongReady>::unlink();
}

void Lanes::hurry(Job& job) noexcept {
  job.is_urgent = true;
  if (job.state != Job::State::queued) return;
  if (&job != &lane_of(job.place).others.front()) job.is_out_of_turn = true;
  remove(job);
  push_back(job);
}

void Lanes::note_ready(Job& job) noexcept {
  auto& ready = lane_of(job.place).ready;
  ready.insert(job.is_urgent ? ready.begin() : ready.end(), job);
}

Job* Lanes::take() noexcept {
  Job* job = nullptr;
  for (auto lane = devices_.begin(); !job && lane != devices_.end(); ++lane) job = next_on_device(*lane);
  if (!job) job = next_on_host();
  if (!job) return nullptr;
  remove(*job);
  job->state = Job::State::requested;
  Lane& lane = lane_of(job->place);
  ++lane.waiting;
  if (job->may_lag) ++lane.lagging;
  ++lane.outstanding;
  ++outstanding_;
  return job;
}

Job* Lanes::next_on_device(Lane& lane) const noexcept {
  if (lane.ready.empty() || lane.waiting >= pace.most_waiting) return nullptr;
  if (lane.lagging > 0 && lane.urgent.empty()) return nullptr;  // Or the device would not get them in order.
  Queue& queue = lane.urgent.empty() ? lane.others : lane.urgent;
  if (Job& head = queue.front(); head.unreleased == 0) {
    const std::size_t limit = head.rank < pace.firm_until ? Pace::most_outstanding : enough_to_overlap;
    return head.is_urgent || lane.outstanding < limit ? &head : nullptr;
  }
  if (!pace.fills_gaps || lane.waiting > 0 || lane.outstanding >= enough_to_be_busy) return nullptr;
  // A job that is due soon anyway brings in no data that the order has no room for.
  Job* filler = &lane.ready.front();
  auto job = queue.begin();
  for (std::size_t seen = 0; seen < nearby_jobs && job != queue.end(); ++seen, ++job) {
    if (job->unreleased > 0) continue;
    filler = &*job;
    break;
  }
  filler->is_out_of_turn = true;
  return filler;
}

Job* Lanes::next_on_host() noexcept {
  if (host_.ready.empty()) return nullptr;
  Job& job = host_.ready.front();
  return job.is_urgent || host_.outstanding < pace.most_on_host ? &job : nullptr;
}

void Lanes::release(Job& job) noexcept {
  if (std::exchange(job.state, Job::State::released) == Job::State::requested) {
    Lane& lane = lane_of(job.place);
    --lane.waiting;
    if (job.may_lag) --lane.lagging;
  }
  job.successors.clear_and_dispose([&](Edge* edge) {
    edge->earlier = nullptr;
    Job& later = *edge->later;
    if (--later.unreleased > 0) return;
    if (later.state == Job::State::queued) note_ready(later);
    if (later.state == Job::State::junction) junctions_.push_back(later);
  });
}

Job* Lanes::take_junction() noexcept {
  if (junctions_.empty()) return nullptr;
  Job& junction = junctions_.front();
  junctions_.pop_front();
  return &junction;
}

void Lanes::end(const Job& job) noexcept {
  --lane_of(job.place).outstanding;
  --outstanding_;
}

std::size_t Lanes::backlog(Place place) noexcept {
  const Lane& lane = lane_of(place);
  return lane.queued + lane.outstanding;
}

}  // namespace sluice::graph::detail
