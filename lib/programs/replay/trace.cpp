#include "replay/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <span>
#include <unordered_map>

#include "common/quantities.hpp"
#include "common/text.hpp"
#include "replay/line_reader.hpp"

namespace sluice::tools {
namespace {

using Words = std::span<const std::string_view>;

[[noreturn]] void refuse(const std::string& cause) { throw Error(Code::invalid_argument, cause); }

void split(std::string_view line, std::vector<std::string_view>& words) {
  words.clear();
  for (line = line.substr(0, line.find('#')); !line.empty();) {
    std::size_t length = 0;
    while (length < line.size() && blank_length(line.substr(length)) == 0) ++length;
    if (length > 0) words.push_back(line.substr(0, length));
    line.remove_prefix(length > 0 ? length : blank_length(line));
  }
}

// A task's word, as what comes up to and including its first ':' or '=', and the rest.
std::pair<std::string, std::string_view> key_and_value(std::string_view word) {
  const std::size_t end = word.find_first_of(":=") + 1;
  return {lower_case(word.substr(0, end)), word.substr(end)};
}

std::optional<Mode> mode_of(std::string_view key) {
  if (key == "r:") return Mode::read;
  if (key == "w:") return Mode::write;
  if (key == "c:") return Mode::commute;
  if (key == "add:") return Mode::add;
  return key == "rw:" ? std::optional(Mode::update) : std::nullopt;
}

bool is_setting(std::string_view key) {
  return key == "us=" || key == "on=" || key == "scratch=" || key == "size=";
}

// A size's unit may be a word of its own.
bool is_unit(std::string_view word) {
  return word.size() <= std::string_view("bytes").size() &&
         word.find_first_of(":=") == std::string_view::npos && lower_case(word).find_first_of("bkmgt") == 0;
}

std::chrono::nanoseconds parse_microseconds(std::string_view word, std::string_view value) {
  constexpr double longest_us = 1e11;
  const std::optional<double> us = parse_decimal(value);
  if (!us || *us > longest_us) refuse(quote(word) + " is not a number of microseconds from 0 to 1e11");
  return std::chrono::nanoseconds(std::llround(*us * 1e3));
}

// Takes a size from the front of `rest`, which may have begun with `first`.
std::size_t take_size(std::string_view first, Words& rest, Warnings& warnings) {
  std::string size(first);
  if (!rest.empty() && is_unit(rest.front())) {
    size += fmt::format(" {}", rest.front());
    rest = rest.subspan(1);
  }
  return parse_size(size, warnings);
}

std::string_view take_word(Words& rest) { return std::exchange(rest, rest.subspan(1)).front(); }

Box parse_box(std::string_view name, Words rest, Warnings& warnings) {
  Box box;
  for (std::size_t* field : {&box.offset_bytes, &box.row_bytes}) {
    if (rest.empty()) refuse(quote(name) + " needs a whole, an offset and a size");
    const std::string_view word = take_word(rest);
    *field = take_size(word, rest, warnings);
  }
  std::map<std::string, std::size_t*> unset = {{"rows=", &box.rows},
                                               {"pitch=", &box.pitch_bytes},
                                               {"planes=", &box.planes},
                                               {"plane_pitch=", &box.plane_pitch_bytes}};
  while (!rest.empty()) {
    const std::string_view word = take_word(rest);
    const auto [key, value] = key_and_value(word);
    const auto field = unset.extract(key);
    if (!field) {
      refuse(quote(word) +
             " is out of place: one each of rows=, pitch=, planes= and plane_pitch= may follow");
    }
    *field.mapped() = take_size(value, rest, warnings);
  }
  return box;
}

Place parse_place(std::string_view word, std::string_view value) {
  if (lower_case(value) == "host") return {};
  std::uint16_t device = 0;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), device);
  if (error != std::errc{} || end != value.data() + value.size()) {
    refuse(quote(word) + " is neither on=host nor a device's number");
  }
  return Place::device(device);
}

class Parser {
 public:
  explicit Parser(const TraceLimits& limits) : limits_(limits) {}

  void statement(Words words, std::size_t line) {
    const std::string keyword = lower_case(words[0]);
    if (keyword != "data" && keyword != "part" && keyword != "task" && keyword != "free") {
      refuse(quote(words[0]) + " is not a statement: a line starts with data, part, task or free");
    }
    if (words.size() < 2) refuse(quote(words[0]) + " needs a name");
    if (words[1].size() > limits_.name_bytes) {
      refuse(fmt::format("the name {} is longer than the limit of {} bytes", quote(words[1]),
                         limits_.name_bytes));
    }
    if (keyword == "data") {
      data(words[1], words.subspan(2), line);
    } else if (keyword == "part") {
      part(words[1], words.subspan(2), line);
    } else if (keyword == "free") {
      free(words[1], words.subspan(2), line);
    } else {
      task(words[1], words.subspan(2), line);
    }
    if (!warnings_.empty() && trace_.warning.empty()) {
      trace_.warning = fmt::format("line {}: {}", line, warnings_.front());
    }
    warnings_.clear();
  }

  Trace finish() && { return std::move(trace_); }

 private:
  struct Declaration {
    graph::DataId id;
    std::size_t line;
    std::size_t freed_on_line = 0;
    bool is_resized = false;
  };

  static void stay_within(std::size_t count, std::size_t limit, std::string_view what) {
    if (count >= limit) refuse(fmt::format("there are more than the limit of {} {}", limit, what));
  }

  void data(std::string_view name, Words rest, std::size_t line) {
    stay_within(trace_.graph.data.size(), limits_.data, "data");
    const bool temporary = !rest.empty() && lower_case(rest.back()) == "temp";
    if (temporary) rest = rest.first(rest.size() - 1);
    if (rest.empty()) refuse(quote(name) + " needs a size");
    const bool unit_apart =
        rest.size() > 1 && rest[0].find_first_not_of("0123456789.") == std::string_view::npos;
    const std::size_t size_bytes =
        parse_size(unit_apart ? fmt::format("{} {}", rest[0], rest[1]) : std::string(rest[0]), warnings_);
    if (const Words extra = rest.subspan(unit_apart ? 2 : 1); !extra.empty()) {
      refuse(quote(extra[0]) + " is out of place: only one temp may follow a size");
    }
    declare({size_bytes, std::string(name), temporary}, line);
  }

  void declare(graph::Datum datum, std::size_t line) {
    const auto [known, is_new] = names_.try_emplace(datum.name, Declaration{{}, line});
    if (!is_new) {
      refuse(fmt::format("{} was already declared on line {}", quote(datum.name), known->second.line));
    }
    has_value_.push_back(!datum.temporary);
    known->second.id = trace_.graph.add_data(std::move(datum));
  }

  // Which bytes of a family have been written is the compiler's to check.
  void part(std::string_view name, Words rest, std::size_t line) {
    stay_within(trace_.graph.data.size(), limits_.data, "data");
    if (rest.empty()) refuse(quote(name) + " needs a whole, an offset and a size");
    const Declaration& declared = live_datum(rest[0]);
    const graph::Datum& parent = trace_.graph[declared.id];
    if (declared.is_resized) refuse(quote(rest[0]) + " changes its size, so it can have no parts");
    if (parent.box.rows > 1 || parent.box.planes > 1) {
      refuse(quote(rest[0]) + " has rows: take the part from its whole");
    }
    graph::Datum datum{.name = std::string(name),
                       .whole = graph::DataId{0},
                       .box = parse_box(name, rest.subspan(1), warnings_)};
    datum.size_bytes = datum.box.size_bytes();
    // The compiler knows what is wrong with a box.
    static_cast<void>(
        graph::compile({.data = {{parent.size_bytes}, datum}}, {}, {.policy = graph::Policy::lru}));
    rows_ += datum.box.rows * datum.box.planes;
    stay_within(rows_ - 1, limits_.rows, "rows of parts");
    datum.box.offset_bytes += parent.box.offset_bytes;
    datum.whole = trace_.graph.whole_of(declared.id);
    has_value_[static_cast<std::size_t>(*datum.whole)] = true;
    declare(std::move(datum), line);
  }

  graph::NewSize new_size(std::string_view word, std::string_view value, Words& rest) {
    std::string joined(value);
    if (value.find(':') == std::string_view::npos && !rest.empty() &&
        key_and_value(rest.front()).first.ends_with("b:")) {
      joined += fmt::format(" {}", take_word(rest));
    }
    const std::size_t colon = joined.find(':');
    if (colon == std::string::npos || colon + 1 == joined.size()) {
      refuse(quote(word) + " needs a size and a datum's name, as in size=300:T");
    }
    const std::string name = joined.substr(colon + 1);
    Declaration& datum = live_datum(name);
    if (!trace_.graph[datum.id].temporary) {
      refuse(quote(name) + " is not declared as temp, so it keeps its size");
    }
    datum.is_resized = true;
    return {datum.id, parse_size(joined.substr(0, colon), warnings_)};
  }

  void task(std::string_view name, Words rest, std::size_t line) {
    stay_within(trace_.graph.tasks.size(), limits_.tasks, "tasks");
    if (const std::string key = key_and_value(name).first;
        mode_of(key) || (is_setting(key) && key != "size=")) {
      refuse("the task needs a name before " + quote(name));
    }
    graph::Task task{.name = std::string(name)};
    bool timed = false;
    bool has_scratch = false;
    while (!rest.empty()) {
      const std::string_view word = take_word(rest);
      const auto [key, value] = key_and_value(word);
      if (const std::optional<Mode> mode = mode_of(key)) {
        task.accesses.push_back(access(*mode, word, value));
      } else if (key == "us=" && !std::exchange(timed, true)) {
        task.cost = parse_microseconds(word, value);
      } else if (key == "on=" && !task.place) {
        task.place = parse_place(word, value);
      } else if (key == "scratch=" && !std::exchange(has_scratch, true)) {
        task.workspace_bytes = take_size(value, rest, warnings_);
      } else if (key == "size=") {
        task.sizes.push_back(new_size(word, value, rest));
      } else {
        refuse(quote(word) + (is_setting(key)
                                  ? " repeats a setting"
                                  : " is none of r:, w:, rw:, c:, add:, us=, on=, scratch= and size="));
      }
    }
    for (const graph::Access& each : task.accesses) has_value_[static_cast<std::size_t>(each.data)] = true;
    trace_.graph.add_task(std::move(task));
    trace_.line_of_task.push_back(line);
  }

  graph::Access access(Mode mode, std::string_view word, std::string_view name) {
    stay_within(accesses_++, limits_.accesses, "accesses");
    if (name.empty()) refuse(quote(word) + " needs a datum's name, with no space before it");
    const graph::DataId id = live_datum(name).id;
    if (reads(mode) && mode != Mode::add && !has_value_[static_cast<std::size_t>(id)]) {
      refuse(fmt::format("the temporary {} is read, but was never written", quote(name)));
    }
    return {id, mode};
  }

  void free(std::string_view name, Words rest, std::size_t line) {
    if (!rest.empty()) refuse(quote(rest[0]) + " is out of place: free takes one name");
    Declaration& datum = live_datum(name);
    datum.freed_on_line = line;
    graph::Graph& graph = trace_.graph;
    if (graph.tasks.empty()) return;  // It was never used.
    graph.data[static_cast<std::size_t>(datum.id)].freed_after =
        static_cast<graph::TaskId>(graph.tasks.size() - 1);
  }

  Declaration& live_datum(std::string_view name) {
    const auto known = names_.find(std::string(name));
    if (known == names_.end()) refuse(quote(name) + " has not been declared");
    if (const std::size_t line = known->second.freed_on_line; line > 0) {
      refuse(fmt::format("{} was freed on line {}", quote(name), line));
    }
    return known->second;
  }

  const TraceLimits& limits_;
  Trace trace_;
  Warnings warnings_;  // Of the current line.
  std::unordered_map<std::string, Declaration> names_;
  std::vector<bool> has_value_;
  std::size_t accesses_ = 0;
  std::size_t rows_ = 0;
};

}  // namespace

Trace read_trace(std::istream& input, const TraceLimits& limits) {
  LineReader reader(input);
  Parser parser(limits);
  std::vector<std::string_view> words;
  for (std::string line; reader.next(line);) {
    split(line, words);
    try {
      if (!words.empty()) parser.statement(words, reader.line_number());
    } catch (const Error& error) {
      throw line_error(reader.line_number(), error.what());
    }
  }
  return std::move(parser).finish();
}

Trace load_trace(const std::string& path) {
  if (path == "-") return read_trace(std::cin);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw Error(Code::invalid_argument, fmt::format("'{}' is a folder, and not a trace", path));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw Error(Code::invalid_argument,
                fmt::format("'{}' cannot be opened: {}", path, std::generic_category().message(errno)));
  }
  return read_trace(file);
}

}  // namespace sluice::tools
