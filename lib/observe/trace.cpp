// A run as a trace, in the format of docs/trace-format.md.
#include <fmt/format.h>

#include "observe/reports.hpp"

namespace sluice::detail {
namespace {

// One word that is safe in a trace, and short enough for its limit on names even if every byte is escaped.
std::string as_word(std::string_view name, std::string_view otherwise) {
  constexpr std::size_t most_bytes = 256;
  std::string word;
  for (const char letter : name.empty() ? otherwise : name.substr(0, most_bytes)) {
    const bool is_plain = letter > ' ' && letter <= '~' && letter != '#' && letter != '%';
    word += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return word;
}

std::string_view prefix_of(Mode mode) {
  if (mode == Mode::update) return "rw";
  return mode == Mode::read ? "r" : "w";
}

}  // namespace

std::string trace_text(const History& history) {
  std::string text =
      history.cut_short ? "# The journal filled up, so this is only the start of the run.\n" : "";
  std::vector<std::string> words(history.data.size());
  const std::vector<Instant> starts = history.estimate_starts();
  for (SpanId id = 0; id < history.spans.size(); ++id) {
    const Span& task = history.spans[id];
    if (task.kind != Span::Kind::task || !task.queued) continue;
    std::string line = "task " + as_word(task.name, "task");
    if (task.place.is_host()) {
      line += " on=host";
    } else if (history.devices.size() > 1) {
      line += fmt::format(" on={}", task.place.index());
    }
    if (task.ended) {
      line += fmt::format(" us={:.3f}",
                          std::chrono::duration<double, std::micro>(*task.ended - starts[id]).count());
    }
    for (const Span::Access& access : task.accesses) {
      std::string& word = words[access.datum];
      if (const History::Datum& datum = history.data[access.datum]; word.empty()) {
        word = fmt::format("{}.{}", as_word(datum.name, "data"), access.datum);
        text += fmt::format("data {} {}{}\n", word, datum.size_bytes, datum.temporary ? " temp" : "");
      }
      line += fmt::format(" {}:{}", prefix_of(access.mode), word);
    }
    text += line + "\n";
  }
  return text;
}

}  // namespace sluice::detail
