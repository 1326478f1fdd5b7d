// Sequences. This file is part of the graph library.
#include "capi/flows.hpp"
#include "capi/grants.hpp"
#include "sluice/graph/sequence.hpp"

struct sluice_sequence : sluice::graph::Sequence {  // NOLINT(readability-identifier-naming): C's name.
  using Sequence::Sequence;
};

namespace sluice::capi {
namespace {

graph::SequenceOptions sequence_options(const sluice_sequence_options* options) {
  const sluice_sequence_options given = read_struct(options);
  graph::SequenceOptions whole{.policy = given.keeps_order ? graph::Policy::hints : graph::Policy::reorder,
                               .tenant = given.tenant};
  set_if_given(whole.window, given.window);
  set_if_given(whole.link_bytes_per_second, given.link_bytes_per_second);
  set_if_given(whole.host_workers, given.host_workers);
  return whole;
}

graph::TaskOptions task_options(const sluice_task_options* options, void* user) {
  const sluice_task_options given = read_struct(options);
  return {.name = text(given.name),
          .place = given.has_place ? std::optional(place_of(given.place)) : std::nullopt,
          .cost = std::chrono::nanoseconds(given.cost_ns),
          .host_body = body_of(given.host_body, user),
          .done = done_of(given.done, user),
          .workspace_bytes = given.workspace_bytes};
}

}  // namespace
}  // namespace sluice::capi

namespace capi = sluice::capi;

sluice_code sluice_sequence_create(sluice_context* context, const sluice_sequence_options* options,
                                   sluice_sequence** sequence) {
  return capi::guarded([&] {
    capi::required(sequence, "sequence") = nullptr;
    *sequence =
        std::make_unique<sluice_sequence>(capi::required(context, "context"), capi::sequence_options(options))
            .release();
  });
}

void sluice_sequence_destroy(sluice_sequence* sequence) { delete sequence; }

sluice_code sluice_sequence_insert(sluice_sequence* sequence, const sluice_flow* flows, size_t count,
                                   const sluice_task_options* options, sluice_body body, void* user) {
  return capi::guarded([&] {
    capi::required(sequence, "sequence")
        .insert(capi::FlowList(flows, count, options).view(), capi::body_of(body, user),
                capi::task_options(options, user));
  });
}

sluice_code sluice_sequence_acquire_blocking(sluice_sequence* sequence, sluice_place place,
                                             const sluice_flow* flows, size_t count,
                                             const sluice_request_options* options, int64_t timeout_ns,
                                             sluice_grant** grant) {
  return capi::guarded([&] {
    capi::required(grant, "grant") = nullptr;
    *grant = capi::hand_out(capi::required(sequence, "sequence")
                                .acquire_blocking(capi::place_of(place),
                                                  capi::FlowList(flows, count, options).view(),
                                                  capi::Options(options).view(), capi::timeout_of(timeout_ns))
                                .value());
  });
}

sluice_code sluice_sequence_wait(sluice_sequence* sequence, int64_t timeout_ns) {
  return capi::guarded(
      [&] { return capi::required(sequence, "sequence").wait(capi::timeout_of(timeout_ns)); });
}
