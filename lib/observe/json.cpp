// The reports that are JSON: the counters, and the timeline in Chrome's trace format.
#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "observe/counter_fields.hpp"
#include "observe/reports.hpp"

namespace sluice::detail {
namespace {

using Json = nlohmann::ordered_json;

// A name need not be UTF-8.
std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

double microseconds(Instant time) { return std::chrono::duration<double, std::micro>(time).count(); }

// Each place is a process, and each of its lanes a thread. Spans that may overlap are asynchronous events,
// which a viewer stacks.
class Timeline {
 public:
  explicit Timeline(const History& history) {
    name_process({}, "host");
    for (std::uint32_t index = 0; index < history.devices.size(); ++index) {
      name_process(Place::device(index), history.devices[index]);
    }
    const std::vector<Instant> starts = history.estimate_starts();
    for (SpanId id = 0; id < history.spans.size(); ++id) {
      if (history.spans[id].queued && history.spans[id].ended) add_span(id, history.spans[id], starts[id]);
    }
    for (const History::Sample& sample : history.samples) add_sample(sample);
    text_ += "\n],\"otherData\":" + text_of({{"cut_short", history.cut_short}}) + "}\n";
  }

  std::string take() { return std::move(text_); }

 private:
  static std::uint32_t process_of(Place place) { return place.is_host() ? 1 : place.index() + 2; }

  void add(Place place, const char* phase, const std::string& name, Json event) {
    event["pid"] = process_of(place);
    event["ph"] = phase;
    event["name"] = name;
    text_ += (text_.empty() ? "{\"traceEvents\":[\n" : ",\n") + text_of(event);
  }

  void name_process(Place place, const std::string& name) {
    add(place, "M", "process_name", {{"args", {{"name", name}}}});
  }

  std::string lane_name(const Span& span) {
    if (span.kind == Span::Kind::upload) return "uploads";
    if (span.kind == Span::Kind::download) return "downloads";
    if (span.kind == Span::Kind::peer) return "from peers";
    if (span.kind == Span::Kind::disk_read) return "disk reads";
    if (span.kind == Span::Kind::disk_write) return "disk writes";
    std::vector<Stream>& streams = streams_[span.place.index()];
    if (std::ranges::find(streams, *span.stream) == streams.end()) streams.push_back(*span.stream);
    return "compute " + std::to_string(std::ranges::find(streams, *span.stream) - streams.begin());
  }

  std::size_t thread_of(const Span& span) {
    // A viewer takes a thread with its process's number for the main one.
    constexpr std::size_t first_thread = 100'000;
    const auto [lane, is_new] =
        threads_.try_emplace({span.place.index(), lane_name(span)}, first_thread + threads_.size());
    if (is_new) {
      add(span.place, "M", "thread_name", {{"tid", lane->second}, {"args", {{"name", lane->first.second}}}});
    }
    return lane->second;
  }

  void add_span(SpanId id, const Span& span, Instant start) {
    const std::string name = span.name.empty() ? "unnamed" : span.name;
    const bool is_parked = span.kind == Span::Kind::parked;
    if (is_parked || (span.kind == Span::Kind::task && !span.stream)) {
      const char* lane = is_parked ? "parked" : "held";
      Json event = {{"cat", lane},
                    {"id", id},
                    {"ts", microseconds(start)},
                    {"args", {{"task", name}, {"bytes", span.size_bytes}}}};
      add(span.place, "b", lane, event);
      event["ts"] = microseconds(*span.ended);
      event.erase("args");
      return add(span.place, "e", lane, event);
    }
    add(span.place, "X", name,
        {{"tid", thread_of(span)},
         {"ts", microseconds(start)},
         {"dur", microseconds(*span.ended - start)},
         {"args", {{"bytes", span.size_bytes}}}});
  }

  void add_sample(const History::Sample& sample) {
    const History::Levels& levels = sample.levels;
    add(sample.place, "C", "bytes",
        {{"ts", microseconds(sample.at)},
         {"args",
          {{"in use", levels.in_use_bytes},
           {"writing back", levels.writing_back_bytes},
           {"owned", levels.owned_bytes},
           {"clean", levels.clean_bytes}}}});
  }

  std::string text_;
  std::map<std::uint32_t, std::vector<Stream>> streams_;
  std::map<std::pair<std::uint32_t, std::string>, std::size_t> threads_;
};

}  // namespace

std::string counters_json(std::span<const DeviceCounters> devices, const HostUsage& host) {
  Json all = Json::array();
  for (const DeviceCounters& device : devices) {
    Json& one = all.emplace_back(Json{{"name", device.name}});
    for (const CounterField& field : counter_fields) one[field.name] = device.counters.*field.member;
  }
  Json of_host = Json::object();
  for (const HostField& field : host_fields) of_host[field.name] = host.*field.member;
  return text_of({{"devices", all}, {"host", of_host}}) + "\n";
}

std::string timeline_json(const History& history) { return Timeline(history).take(); }

}  // namespace sluice::detail
