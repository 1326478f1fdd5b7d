// A run as a trace, in the format of docs/reference/trace-format.md.
#include <fmt/format.h>

#include <algorithm>

#include "observe/reports.hpp"
#include "support/own_tasks.hpp"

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
  if (mode == Mode::commute) return "c";
  if (mode == Mode::add) return "add";
  return mode == Mode::read ? "r" : "w";
}

bool is_in_trace(const Span& span) {
  return span.kind == Span::Kind::task && span.queued && !is_own_task(span.name);
}

// The drops that ended a datum's use, in order. A temporary that is overwritten later counts as a new datum
// then. Any other use shows that the drop failed, or that it was only of a value whose home is still wanted.
// Parts and their wholes are never freed, since the drop of one says nothing of the others' bytes.
std::vector<History::Drop> final_drops(const History& history) {
  std::vector<History::Drop> drops;
  std::vector<bool> is_wanted(history.data.size());
  std::vector<bool> is_kin(history.data.size());
  for (std::size_t index = 0; index < history.data.size(); ++index) {
    if (const std::optional<std::size_t> whole = history.data[index].whole) {
      is_kin[index] = is_kin[*whole] = true;
    }
  }
  auto drop = history.drops.rbegin();
  for (SpanId id = history.spans.size(); id > 0; --id) {
    for (; drop != history.drops.rend() && drop->before >= id; ++drop) {
      if (!is_wanted[drop->datum] && !is_kin[drop->datum]) drops.push_back(*drop);
    }
    if (!is_in_trace(history.spans[id - 1])) continue;
    for (const Span::Access& access : history.spans[id - 1].accesses) {
      is_wanted[access.datum] = reads(access.mode) || !history.data[access.datum].temporary;
    }
  }
  return {drops.rbegin(), drops.rend()};
}

class Writer {
 public:
  explicit Writer(const History& history)
      : history_(history), words_(history.data.size()), lives_(history.data.size()) {
    for (const History::Datum& datum : history.data) sizes_.push_back(datum.size_bytes);
    find_fixed_sizes();
  }

  std::string write() && {
    if (history_.cut_short) text_ = "# The journal filled up, so this is only the start of the run.\n";
    const std::vector<Instant> starts = history_.estimate_starts();
    const std::vector<History::Drop> drops = final_drops(history_);
    auto drop = drops.begin();
    for (SpanId id = 0; id < history_.spans.size(); ++id) {
      if (is_in_trace(history_.spans[id])) add_task(history_.spans[id], starts[id]);
      for (; drop != drops.end() && drop->before == id + 1; ++drop) {
        if (!words_[drop->datum].empty()) text_ += "free " + std::exchange(words_[drop->datum], {}) + "\n";
      }
    }
    return std::move(text_);
  }

 private:
  // In a trace, a whole or a sum has one size throughout. One that had others before gets the largest.
  void find_fixed_sizes() {
    is_fixed_.resize(sizes_.size());
    std::vector<std::size_t> largest = sizes_;
    for (const History::Datum& datum : history_.data) {
      if (datum.whole) is_fixed_[*datum.whole] = true;
    }
    for (const Span& span : history_.spans) {
      for (const Span::Access& access : span.accesses) {
        if (access.mode == Mode::add) is_fixed_[access.datum] = true;
        largest[access.datum] = std::max(largest[access.datum], access.new_bytes.value_or(0));
      }
    }
    for (std::size_t index = 0; index < sizes_.size(); ++index) {
      if (is_fixed_[index]) sizes_[index] = largest[index];
    }
  }

  void add_task(const Span& task, Instant start) {
    std::string line = "task " + as_word(task.name, "task");
    if (task.place.is_host()) {
      line += " on=host";
    } else if (history_.devices.size() > 1) {
      line += fmt::format(" on={}", task.place.index());
    }
    if (task.ended) {
      line +=
          fmt::format(" us={:.3f}", std::chrono::duration<double, std::micro>(*task.ended - start).count());
    }
    if (task.workspace_bytes > 0) line += fmt::format(" scratch={}", task.workspace_bytes);
    for (const Span::Access& access : task.accesses) {
      line += fmt::format(" {}:{}", prefix_of(access.mode), word_for(access.datum));
      if (!access.new_bytes || is_fixed_[access.datum]) continue;
      sizes_[access.datum] = *access.new_bytes;
      line += fmt::format(" size={}:{}", *access.new_bytes, word_for(access.datum));
    }
    text_ += line + "\n";
  }

  // Declares the datum if need be.
  const std::string& word_for(std::size_t index) {
    const std::optional<std::size_t> whole = history_.data[index].whole;
    if (whole && words_[*whole].empty()) declare(*whole);
    if (words_[index].empty()) declare(index);
    return words_[index];
  }

  void declare(std::size_t index) {
    std::string& word = words_[index];
    const History::Datum& datum = history_.data[index];
    word = fmt::format("{}.{}", as_word(datum.name, "data"), index);
    if (++lives_[index] > 1) word += fmt::format("v{}", lives_[index]);
    if (!datum.whole) {
      text_ += fmt::format("data {} {}{}\n", word, sizes_[index], datum.temporary ? " temp" : "");
      return;
    }
    const Box& box = datum.box;
    text_ += fmt::format("part {} {} {} {}", word, words_[*datum.whole], box.offset_bytes, box.row_bytes);
    if (box.rows > 1) text_ += fmt::format(" rows={} pitch={}", box.rows, box.pitch_bytes);
    if (box.planes > 1) text_ += fmt::format(" planes={} plane_pitch={}", box.planes, box.plane_pitch_bytes);
    text_ += "\n";
  }

  const History& history_;
  std::vector<std::string> words_;  // Empty for a datum that is not declared, or has been freed.
  std::vector<std::size_t> lives_;
  std::vector<std::size_t> sizes_;  // As the tasks so far have left them.
  std::vector<bool> is_fixed_;
  std::string text_;
};

}  // namespace

std::string trace_text(const History& history) { return Writer(history).write(); }

}  // namespace sluice::detail
