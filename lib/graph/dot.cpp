#include <fmt/format.h>

#include <array>

#include "graph/program.hpp"

namespace sluice::graph {
namespace {

// Graphviz gives meaning to quotes, backslashes and entities inside a label.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    if (c == '"' || c == '\\') result += '\\';
    if (c == '&') {
      result += "&amp;";
    } else {
      result += static_cast<unsigned char>(c) < ' ' || c == '\x7f' ? ' ' : c;
    }
  }
  return result;
}

std::string_view word_for(Mode mode) noexcept {
  constexpr std::array words = {"r", "w", "rw", "commute", "add"};
  return words[std::min(static_cast<std::size_t>(mode) - 1, words.size() - 1)];
}

std::string describe(const Graph& graph, const PlannedFlow& flow) {
  const std::string& name = graph[flow.data].name;
  std::string text =
      fmt::format("{} {}", word_for(flow.mode),
                  name.empty() ? fmt::format("#{}", static_cast<std::uint32_t>(flow.data)) : escaped(name));
  if (flow.next_use && *flow.next_use != never) text += fmt::format(", next at {}", *flow.next_use);
  if (flow.push_out != PushOut::no) text += ", push out";
  if (flow.discard_after) text += ", discard";
  return text;
}

}  // namespace

std::string to_dot(const Graph& graph, const Plan& plan) {
  constexpr std::uint32_t colours = 8;
  detail::check_plan(graph, plan).check();
  std::string dot = "digraph plan {\n  node [shape=box, style=filled, colorscheme=pastel19];\n";
  for (std::size_t index = 0; index < plan.steps.size(); ++index) {
    const Step& step = plan.steps[index];
    const bool on_host = step.place.is_host();
    std::string label =
        fmt::format("{}\\n{}, position {}\\n", escaped(graph[step.task].name),
                    on_host ? "host" : fmt::format("device {}", step.place.index()), step.position);
    for (const PlannedFlow& flow : step.flows) label += describe(graph, flow) + "\\l";
    dot += fmt::format("  s{} [label=\"{}\", fillcolor={}];\n", index, label,
                       on_host ? colours + 1 : step.place.index() % colours + 1);
    for (const std::uint32_t earlier : step.predecessors) {
      dot += fmt::format("  s{} -> s{};\n", earlier, index);
    }
  }
  return dot + "}\n";
}

}  // namespace sluice::graph
