#include "request/errors.hpp"

#include <fmt/format.h>

#include <span>

#include "coherence/registry.hpp"
#include "support/exception_text.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t most_listed = 8;  // A message stays readable; the error's figures have them all.

std::string describe_task(std::string_view task) {
  return task.empty() ? "an unnamed request" : fmt::format("task '{}'", task);
}

std::string prefix(std::string_view task) { return task.empty() ? "" : describe_task(task) + ": "; }

template <class T, class Describe>
std::string listing(const std::vector<T>& items, Describe describe_one) {
  std::string text;
  for (const T& item : std::span(items).first(std::min(items.size(), most_listed))) {
    text += (text.empty() ? "" : ", ") + describe_one(item);
  }
  return items.size() > most_listed ? fmt::format("{} and {} more", text, items.size() - most_listed) : text;
}

std::string describe_holder(const Holder& holder) {
  const auto quoted = [](const std::string& name) { return name.empty() ? "unnamed" : "'" + name + "'"; };
  return fmt::format("{} ({} bytes: {})", describe_task(holder.task), holder.bytes,
                     listing(holder.data, quoted));
}

}  // namespace

Status task_error(Code code, std::string_view task, std::string_view predicate) noexcept {
  return failure(code, [&]() -> Error {
    return {code, fmt::format("{} {}", describe_task(task), predicate), {.task = std::string(task)}};
  });
}

Status flow_error(Code code, std::string_view task, const Datum& datum, std::string_view predicate) noexcept {
  return failure(code, [&]() -> Error {
    return {code,
            fmt::format("{}{} {}", prefix(task), describe(datum), predicate),
            {.task = std::string(task), .datum = std::string(datum.shape().name())}};
  });
}

Status shortage_error(Code code, std::string_view task, std::string_view predicate,
                      Shortage shortage) noexcept {
  return failure(code, [&]() -> Error {
    std::string message =
        fmt::format("{} {}: it needs {} bytes, and the capacity is {} bytes", describe_task(task), predicate,
                    shortage.needed_bytes, shortage.capacity_bytes);
    if (code != Code::too_large) {
      message += fmt::format(", with {} free and a largest hole of {}", shortage.free_bytes,
                             shortage.largest_hole_bytes);
    }
    if (!shortage.holders.empty()) {
      message += "; grants are held by " + listing(shortage.holders, describe_holder);
    }
    return {code, message, {.task = std::string(task), .shortage = std::move(shortage)}};
  });
}

Status on_behalf_of(std::string_view task, const Error& cause) noexcept {
  return failure(cause.code(), [&]() -> Error {
    return {cause.code(), prefix(task) + cause.what(), {std::string(task), cause.datum(), cause.shortage()}};
  });
}

Status refusal(std::string_view task, const Datum& datum, Verdict verdict) noexcept {
  const auto error = [&](Code code, std::string_view predicate) {
    return flow_error(code, task, datum, predicate);
  };
  switch (verdict) {
    case Verdict::retired:
      return error(Code::invalid_argument, "has been retired");
    case Verdict::read_only:
      return error(Code::invalid_argument, "is read-only");
    case Verdict::unwritten:
      return error(Code::no_value, "has never been written");
    case Verdict::discarded:
      return error(Code::no_value, "was discarded");
    case Verdict::poisoned:
      return error(Code::poisoned, "has no value, because its last writer failed");
    case Verdict::lost:
      return error(Code::data_lost, "has no value, because its only copy was on a device that was lost");
    default:
      return error(Code::conflict,
                   "is in use by a request that has not been released, and one of the two writes it; "
                   "a graph::Sequence puts such tasks in order");
  }
}

Status skipped_for_writer(std::string_view task, const Datum& datum) noexcept {
  return flow_error(Code::skipped, task, datum, "was not prefetched, because a writer has it");
}

Status foreign_datum_error(std::string_view task, std::size_t flow_index, const Datum* datum) noexcept {
  if (datum) return flow_error(Code::invalid_argument, task, *datum, "belongs to another context");
  return failure(Code::invalid_argument, [&] {
    return task_error(Code::invalid_argument, task,
                      fmt::format("has an empty handle as flow {}", flow_index));
  });
}

Status callback_error(std::string_view task) noexcept {
  return failure(Code::task_failed, [&] {
    return task_error(Code::task_failed, task, "had a callback that threw: " + exception_text());
  });
}

Status shutdown_error(std::string_view task) noexcept {
  return task_error(Code::cancelled, task, "was cancelled, because its context is being destroyed");
}

Status would_block_error() noexcept {
  return failure(Code::would_block,
                 [] { return Error(Code::would_block, "a blocking call cannot be made from a callback"); });
}

}  // namespace sluice::detail
