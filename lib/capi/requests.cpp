// Requests, grants and launches.
#include "capi/flows.hpp"
#include "capi/grants.hpp"

using namespace sluice;
using namespace sluice::capi;

namespace {

static_assert(std::is_trivially_copyable_v<Ticket> && sizeof(Ticket) <= sizeof(sluice_ticket));

const Launch& unwrap(const sluice_launch& launch) noexcept { return reinterpret_cast<const Launch&>(launch); }

Retire retire_of(int how) {
  if (how != SLUICE_KEEP && how != SLUICE_DROP) refuse("how must be SLUICE_KEEP or SLUICE_DROP");
  return how == SLUICE_KEEP ? Retire::keep : Retire::drop;
}

template <class Start>
sluice_code request(sluice_context* context, sluice_ticket* ticket, Start start) noexcept {
  return guarded([&] {
    const Ticket issued = start(required(context, "context"));
    if (ticket) std::memcpy(ticket, &issued, sizeof issued);
  });
}

}  // namespace

sluice_code sluice_set_reduction(sluice_context* context, const sluice_data* data,
                                 const sluice_reduction* reduction) {
  return guarded([&] {
    const sluice_reduction given = read_struct(&required(reduction, "reduction"));
    const auto body = [&](sluice_body each) -> std::function<void(const Launch&)> {
      if (!each) return {};
      return [each, user = given.user](const Launch& on) { call_body(each, on, user); };
    };
    required(context, "context")
        .set_reduction(required(data, "data"), {body(given.start), body(given.merge), body(given.host_start),
                                                body(given.host_merge)});
  });
}

sluice_code sluice_acquire(sluice_context* context, sluice_place place, const sluice_flow* flows,
                           size_t count, const sluice_request_options* options, sluice_on_grant on_grant,
                           void* user, sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    required(on_grant, "on_grant");
    const auto tell = [on_grant, user](Result<Grant> grant) {
      on_grant(grant ? hand_out(std::move(*grant)) : nullptr, error_of(grant.status()), user);
    };
    return on.acquire(place_of(place), FlowList(flows, count, options).view(), tell, Options(options).view());
  });
}

sluice_code sluice_acquire_blocking(sluice_context* context, sluice_place place, const sluice_flow* flows,
                                    size_t count, const sluice_request_options* options, int64_t timeout_ns,
                                    sluice_grant** grant) {
  return guarded([&] {
    required(grant, "grant") = nullptr;
    *grant = hand_out(required(context, "context")
                          .acquire_blocking(place_of(place), FlowList(flows, count, options).view(),
                                            Options(options).view(), timeout_of(timeout_ns))
                          .value());
  });
}

sluice_code sluice_submit(sluice_context* context, sluice_place place, const sluice_flow* flows, size_t count,
                          const sluice_request_options* options, sluice_body body, sluice_done done,
                          void* user, sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    required(body, "body");
    return on.submit(place_of(place), FlowList(flows, count, options).view(), body_of(body, user),
                     done_of(done, user), Options(options).view());
  });
}

sluice_code sluice_cancel(sluice_context* context, const sluice_ticket* ticket) {
  return guarded([&] {
    Ticket issued;
    std::memcpy(static_cast<void*>(&issued), &required(ticket, "ticket"), sizeof issued);
    required(context, "context").cancel(issued);
  });
}

void* sluice_grant_data(sluice_grant* grant, size_t flow) {
  return grant ? Borrowed(*grant).data(flow) : nullptr;
}
void* sluice_grant_workspace(sluice_grant* grant) { return grant ? Borrowed(*grant).workspace() : nullptr; }
size_t sluice_grant_pitch(sluice_grant* grant, size_t flow) {
  return grant ? Borrowed(*grant).pitch_bytes(flow) : 0;
}

size_t sluice_grant_plane_pitch(sluice_grant* grant, size_t flow) {
  return grant ? Borrowed(*grant).plane_pitch_bytes(flow) : 0;
}
size_t sluice_grant_size(sluice_grant* grant, size_t flow) {
  return grant ? Borrowed(*grant).size_bytes(flow) : 0;
}

sluice_code sluice_grant_shrink(sluice_grant* grant, size_t flow, size_t used_bytes) {
  return guarded([&] { return Borrowed(required(grant, "grant")).shrink(flow, used_bytes); });
}

sluice_code sluice_grant_order(sluice_grant* grant, void* stream) {
  return guarded([&] { Borrowed(required(grant, "grant")).order(stream); });
}

sluice_code sluice_grant_release(sluice_grant* grant, void* stream, sluice_done done, void* user) {
  return guarded([&] { Borrowed(required(grant, "grant")).release(stream, done_of(done, user)); });
}

sluice_code sluice_grant_release_now(sluice_grant* grant, sluice_done done, void* user) {
  return guarded([&] { Borrowed(required(grant, "grant")).release_now(done_of(done, user)); });
}

sluice_code sluice_grant_fail(sluice_grant* grant, const char* reason, sluice_done done, void* user) {
  return guarded([&] { Borrowed(required(grant, "grant")).fail(text(reason), done_of(done, user)); });
}

sluice_code sluice_grant_after_release(sluice_grant* grant, void (*next)(void*), void* user) {
  return guarded([&] {
    Borrowed(required(grant, "grant")).after_release([run = &required(next, "next"), user] { run(user); });
  });
}

void* sluice_launch_data(const sluice_launch* launch, size_t flow) {
  return launch ? unwrap(*launch).data(flow) : nullptr;
}
void* sluice_launch_workspace(const sluice_launch* launch) {
  return launch ? unwrap(*launch).workspace() : nullptr;
}
size_t sluice_launch_pitch(const sluice_launch* launch, size_t flow) {
  return launch ? unwrap(*launch).pitch_bytes(flow) : 0;
}
size_t sluice_launch_plane_pitch(const sluice_launch* launch, size_t flow) {
  return launch ? unwrap(*launch).plane_pitch_bytes(flow) : 0;
}
size_t sluice_launch_size(const sluice_launch* launch, size_t flow) {
  return launch ? unwrap(*launch).size_bytes(flow) : 0;
}
sluice_code sluice_launch_shrink(const sluice_launch* launch, size_t flow, size_t used_bytes) {
  return guarded([&] { return unwrap(required(launch, "launch")).shrink(flow, used_bytes); });
}
void* sluice_launch_stream(const sluice_launch* launch) {
  return launch ? unwrap(*launch).stream().handle : nullptr;
}
size_t sluice_launch_stream_index(const sluice_launch* launch) {
  return launch ? unwrap(*launch).stream_index() : 0;
}

sluice_code sluice_launch_after_release(const sluice_launch* launch, void (*next)(void*), void* user) {
  return guarded([&] {
    unwrap(required(launch, "launch")).after_release([run = &required(next, "next"), user] { run(user); });
  });
}

sluice_code sluice_prefetch(sluice_context* context, sluice_place place, const sluice_flow* flows,
                            size_t count, const sluice_request_options* options, sluice_done done, void* user,
                            sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    return on.prefetch(place_of(place), FlowList(flows, count, options).view(), done_of(done, user),
                       Options(options).view());
  });
}

sluice_code sluice_flush(sluice_context* context, const sluice_data* data, sluice_done done, void* user,
                         sluice_ticket* ticket) {
  return request(context, ticket,
                 [&](Context& on) { return on.flush(required(data, "data"), done_of(done, user)); });
}

sluice_code sluice_flush_blocking(sluice_context* context, const sluice_data* data, int64_t timeout_ns) {
  return guarded([&] {
    return required(context, "context").flush_blocking(required(data, "data"), timeout_of(timeout_ns));
  });
}

sluice_code sluice_discard(sluice_context* context, const sluice_data* data) {
  return guarded([&] { return required(context, "context").discard(required(data, "data")); });
}

sluice_code sluice_poison(sluice_context* context, const sluice_data* data) {
  return guarded([&] { return required(context, "context").poison(required(data, "data")); });
}

sluice_code sluice_retire(sluice_context* context, const sluice_data* data, int how, sluice_done done,
                          void* user, sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    return on.retire(required(data, "data"), retire_of(how), done_of(done, user));
  });
}

sluice_code sluice_retire_blocking(sluice_context* context, const sluice_data* data, int how,
                                   int64_t timeout_ns) {
  return guarded([&] {
    return required(context, "context")
        .retire_blocking(required(data, "data"), retire_of(how), timeout_of(timeout_ns));
  });
}

sluice_code sluice_set_capacity(sluice_context* context, sluice_place device, size_t capacity_bytes,
                                sluice_done done, void* user, sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    return on.set_capacity(place_of(device), capacity_bytes, done_of(done, user));
  });
}

sluice_code sluice_set_capacity_blocking(sluice_context* context, sluice_place device, size_t capacity_bytes,
                                         int64_t timeout_ns) {
  return guarded([&] {
    return required(context, "context")
        .set_capacity_blocking(place_of(device), capacity_bytes, timeout_of(timeout_ns));
  });
}

sluice_code sluice_limit_pool(sluice_context* context, sluice_place device, size_t most_bytes,
                              sluice_done done, void* user, sluice_ticket* ticket) {
  return request(context, ticket, [&](Context& on) {
    return on.limit_pool(place_of(device), most_bytes, done_of(done, user));
  });
}

sluice_code sluice_limit_pool_blocking(sluice_context* context, sluice_place device, size_t most_bytes,
                                       int64_t timeout_ns) {
  return guarded([&] {
    return required(context, "context")
        .limit_pool_blocking(place_of(device), most_bytes, timeout_of(timeout_ns));
  });
}

sluice_code sluice_release_memory(sluice_context* context, sluice_place device, sluice_done done, void* user,
                                  sluice_ticket* ticket) {
  return request(context, ticket,
                 [&](Context& on) { return on.release_memory(place_of(device), done_of(done, user)); });
}

sluice_code sluice_release_memory_blocking(sluice_context* context, sluice_place device, int64_t timeout_ns) {
  return guarded([&] {
    return required(context, "context").release_memory_blocking(place_of(device), timeout_of(timeout_ns));
  });
}

sluice_code sluice_release_all_memory_blocking(sluice_context* context, int64_t timeout_ns) {
  return guarded(
      [&] { return required(context, "context").release_all_memory_blocking(timeout_of(timeout_ns)); });
}
