#pragma once

#include <cstddef>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "observe/journal.hpp"
#include "support/paths.hpp"

namespace sluice::detail {

// One place's way to the journal. Where the context keeps none, each call is one test, and every span is
// `no_span`.
class Recorder {
 public:
  Recorder(Journal* journal, Place place) noexcept : journal_(journal), place_(place) {}

  [[nodiscard]] bool is_on() const noexcept { return journal_ != nullptr; }

  // Each of `flows` has the fields of a flow, and `workspace_bytes()`.
  template <class Flows>
  SpanId add_task(const std::string& name, const Flows& flows) {
    return is_on() ? write_task(name, flows) : no_span;
  }
  // Each of `prerequisites` points to something with a `span`.
  template <class Prerequisites>
  void grant(SpanId task, const Prerequisites& prerequisites) {
    if (is_on()) write_grant(task, prerequisites);
  }
  void release(SpanId task, Stream stream) {
    if (is_on()) journal_->release(task, stream);
  }
  // `describe` gives a name and a size, and is only called for a journal.
  template <class Describe>
  SpanId begin(Span::Kind kind, const Describe& describe) {
    return is_on() ? write_span(kind, describe) : no_span;
  }
  void end(SpanId span) {
    if (is_on()) journal_->end(span);
  }
  void sample(const History::Levels& levels) {
    if (is_on()) write([&] { journal_->sample(place_, levels); });
  }

 private:
  // A journal is not worth failing a request for.
  template <class Write>
  SLUICE_RARE void write(Write entry) noexcept {
    try {
      entry();
    } catch (const std::bad_alloc&) {
      journal_->cut_short();
    }
  }
  template <class Flows>
  SLUICE_RARE SpanId write_task(const std::string& name, const Flows& flows) {
    SpanId task = no_span;
    write([&] {
      std::vector<Journal::Use> uses;
      std::size_t workspace_bytes = 0;
      for (const auto& flow : flows) {
        workspace_bytes += flow.workspace_bytes();
        if (flow.workspace_bytes() > 0) continue;
        uses.push_back({flow.datum, flow.mode, flow.discard_after,
                        flow.resizes ? std::optional(flow.size_bytes()) : std::nullopt});
      }
      task = journal_->add_task(place_, name, uses, workspace_bytes);
    });
    return task;
  }
  template <class Prerequisites>
  SLUICE_RARE void write_grant(SpanId task, const Prerequisites& prerequisites) {
    write([&] {
      std::vector<SpanId> after;
      for (const auto* prerequisite : prerequisites) after.push_back(prerequisite->span);
      journal_->grant(task, std::move(after));
    });
  }
  template <class Describe>
  SLUICE_RARE SpanId write_span(Span::Kind kind, const Describe& describe) {
    SpanId span = no_span;
    write([&] {
      auto [name, size_bytes] = describe();
      span = journal_->begin(kind, place_, std::move(name), size_bytes);
    });
    return span;
  }

  Journal* const journal_;
  const Place place_;
};

}  // namespace sluice::detail
