#include "observe/journal.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "support/paths.hpp"

namespace sluice::detail {

std::vector<Instant> History::estimate_starts() const {
  std::vector<SpanId> by_end;
  for (SpanId id = 0; id < spans.size(); ++id) {
    if (spans[id].queued && spans[id].ended) by_end.push_back(id);
  }
  std::ranges::sort(by_end, {}, [&](SpanId id) { return std::pair(*spans[id].ended, id); });

  std::vector<Instant> starts(spans.size());
  std::map<std::tuple<std::uint32_t, Span::Kind, void*>, Instant> free_at;
  for (const SpanId id : by_end) {
    const Span& span = spans[id];
    Instant start = *span.queued;
    for (const SpanId earlier : span.after) start = std::max(start, spans[earlier].ended.value_or(start));
    if (span.kind == Span::Kind::task ? span.stream.has_value() : span.kind != Span::Kind::parked) {
      Instant& lane = free_at[{span.place.index(), span.kind, span.stream.value_or(Stream{}).handle}];
      start = std::max(start, std::exchange(lane, *span.ended));
    }
    starts[id] = std::min(start, *span.ended);
  }
  return starts;
}

void Journal::add_device(std::string name, Driver clock) {
  const std::lock_guard lock(mutex_);
  levels_.resize(history_.devices.size() + 1);
  history_.devices.push_back(std::move(name));
  if (clock_) return;
  origin_ = clock.now().value_or(origin_) - now();
  clock_ = clock;
}

void Journal::add_datum(const void* datum, History::Datum description) {
  const std::lock_guard lock(mutex_);
  if (!take_room()) return;
  index_of_[datum] = history_.data.size();
  history_.data.push_back(std::move(description));
}

SLUICE_RARE void Journal::add_part(const void* part, History::Datum description, const void* whole,
                                   const Box& box) {
  {
    const std::lock_guard lock(mutex_);
    if (const auto known = index_of_.find(whole); known != index_of_.end()) description.whole = known->second;
  }
  description.box = box;
  add_datum(part, std::move(description));
}

SLUICE_RARE void Journal::add_own_datum(const void* datum, std::size_t size_bytes) noexcept try {
  add_datum(datum, {{}, size_bytes, true});
} catch (const std::bad_alloc&) {
  cut_short();
}

SLUICE_RARE void Journal::drop_datum(const void* datum) noexcept try {
  const std::lock_guard lock(mutex_);
  if (take_room()) history_.drops.push_back({index_of_[datum], history_.spans.size()});
} catch (const std::bad_alloc&) {
  cut_short();
}

SLUICE_RARE SpanId Journal::add_task(Place place, std::string name, const std::vector<Use>& uses,
                                     std::size_t workspace_bytes) {
  const std::lock_guard lock(mutex_);
  if (!take_room()) return no_span;
  Span task{.place = place, .name = std::move(name), .workspace_bytes = workspace_bytes};
  for (const Use& use : uses) {
    task.accesses.push_back({index_of_[use.datum], use.mode, use.new_bytes});
    const std::size_t datum = task.accesses.back().datum;
    task.size_bytes += history_.data[datum].size_bytes;
    if (use.is_discarded && history_.data[datum].temporary) {
      history_.drops.push_back({datum, history_.spans.size() + 1});
    }
  }
  history_.spans.push_back(std::move(task));
  return history_.spans.size() - 1;
}

SLUICE_RARE void Journal::grant(SpanId task, std::vector<SpanId> after) {
  if (task == no_span) return;
  std::erase(after, no_span);
  const std::lock_guard lock(mutex_);
  history_.spans[task].queued = now();
  history_.spans[task].after = std::move(after);
}

SLUICE_RARE void Journal::shrink(SpanId task, const void* datum, std::size_t size_bytes) noexcept {
  if (task == no_span) return;
  const std::lock_guard lock(mutex_);
  for (Span::Access& access : history_.spans[task].accesses) {
    if (access.datum == index_of_.find(datum)->second) access.new_bytes = size_bytes;
  }
}

SLUICE_RARE void Journal::release(SpanId task, Stream stream) {
  const std::lock_guard lock(mutex_);
  if (task != no_span) history_.spans[task].stream = stream;
}

SLUICE_RARE SpanId Journal::begin(Span::Kind kind, Place place, std::string name, std::size_t size_bytes) {
  const std::lock_guard lock(mutex_);
  if (!take_room()) return no_span;
  history_.spans.push_back({kind, place, std::move(name), size_bytes, now()});
  return history_.spans.size() - 1;
}

SLUICE_RARE void Journal::end(SpanId span) {
  const std::lock_guard lock(mutex_);
  if (span != no_span) history_.spans[span].ended = now();
}

SLUICE_RARE void Journal::sample(Place device, const History::Levels& levels) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(levels_[device.index()], levels) != levels && take_room()) {
    history_.samples.push_back({device, now(), levels});
  }
}

SLUICE_RARE void Journal::cut_short() noexcept {
  const std::lock_guard lock(mutex_);
  room_ = 0;
  history_.cut_short = true;
}

History Journal::history() {
  const std::lock_guard lock(mutex_);
  return history_;
}

bool Journal::take_room() noexcept {
  history_.cut_short = room_ == 0;
  if (room_ > 0) --room_;
  return !history_.cut_short;
}

Instant Journal::now() const {
  return (clock_ ? clock_.now().value_or(origin_) : std::chrono::steady_clock::now().time_since_epoch()) -
         origin_;
}

}  // namespace sluice::detail
