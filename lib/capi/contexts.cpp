// A context's life, its devices and data, and the questions that it answers.
#include "capi/boundary.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): C's name.
struct sluice_job {
  sluice::Callback<void()> run;
};

using namespace sluice;
using namespace sluice::capi;

namespace {

void tell_each(const std::vector<std::string>& texts, sluice_on_text on_text, void* user) {
  required(on_text, "on_text");
  for (const std::string& each : texts) on_text(each.c_str(), user);
}

Tenant tenant_of(const sluice_tenant& given) {
  Tenant tenant{.name = std::string(text(given.name)), .priority = given.priority};
  set_if_given(tenant.quota, given.quota);
  if (given.has_reserved) tenant.reserved = given.reserved;
  return tenant;
}

Data wrap_memory(Context& context, Place home, void* memory, std::size_t size_bytes,
                 const sluice_data_options& options) {
  const Pitched layout{size_bytes, std::max<std::size_t>(options.rows, 1), options.pitch_bytes};
  if (!home.is_host()) {
    if (options.read_only || layout.rows > 1) refuse("only host memory can be read-only or a 2-D tile");
    return context.wrap_device(home, memory, size_bytes, text(options.name));
  }
  if (options.read_only) return context.wrap(static_cast<const void*>(memory), layout, text(options.name));
  return context.wrap(memory, layout, text(options.name));
}

}  // namespace

sluice_code sluice_context_create(const sluice_context_options* options, sluice_context** context) {
  return create(context, [&] {
    const sluice_context_options given = read_struct(options);
    ContextOptions chosen{.progress = given.poll ? Progress::poll : Progress::thread,
                          .journal_entries = given.journal_entries};
    if (given.on_work) chosen.on_work = [hook = given.on_work, user = given.user] { hook(user); };
    if (given.executor) chosen.executor = static_cast<const Executor&>(*given.executor);
    set_if_given(chosen.mirror_budget_bytes, given.mirror_budget_bytes);
    set_if_given(chosen.pin_budget_bytes, given.pin_budget_bytes);
    chosen.spill_folder = text(given.spill_folder);
    set_if_given(chosen.spill_budget_bytes, given.spill_budget_bytes);
    for (const sluice_tenant* each : array(given.tenants, given.tenant_count, "tenants")) {
      chosen.tenants.push_back(tenant_of(read_struct(&required(each, "a tenant"))));
    }
    return chosen;
  });
}

void sluice_context_destroy(sluice_context* context) { delete context; }

sluice_code sluice_executor_create(void (*post)(sluice_job*, void*), void* user, sluice_executor** executor) {
  return create(executor, [&]() -> Executor {
    required(post, "post");
    return [post, user](Callback<void()> job) { post(new sluice_job{std::move(job)}, user); };
  });
}

void sluice_executor_destroy(sluice_executor* executor) { delete executor; }

void sluice_job_run(sluice_job* job) {
  if (job) std::unique_ptr<sluice_job>(job)->run();
}

sluice_code sluice_add_device(sluice_context* context, sluice_backend* backend,
                              const sluice_device_options* options, sluice_place* device) {
  const std::unique_ptr<sluice_backend> taken(backend);
  return guarded([&] {
    const sluice_device_options given = read_struct(options);
    DeviceOptions chosen{.margin_bytes = given.margin_bytes,
                         .least_capacity_bytes = given.least_capacity_bytes,
                         .allocate_at_first_use = given.allocate_at_first_use};
    set_if_given(chosen.free_share, given.free_share);
    set_if_given(chosen.capacity_bytes, given.capacity_bytes);
    set_if_given(chosen.lookahead, given.lookahead);
    set_if_given(chosen.staging_bytes, given.staging_bytes);
    set_if_given(chosen.staging_threads, given.staging_threads);
    if (given.eviction > SLUICE_EVICT_LRU) {
      refuse("eviction must be SLUICE_EVICT_ADAPTIVE or SLUICE_EVICT_LRU");
    }
    chosen.eviction = static_cast<Eviction>(given.eviction);
    if (given.allocate) {
      chosen.allocator.allocate = [call = given.allocate, user = given.user](std::size_t size_bytes) {
        return call(size_bytes, user);
      };
    }
    if (given.deallocate) {
      chosen.allocator.deallocate = [call = given.deallocate, user = given.user](void* memory,
                                                                                 std::size_t size_bytes) {
        call(memory, size_bytes, user);
      };
    }
    sluice_place& added = required(device, "device");
    added = required(context, "context").add_device(std::move(required(backend, "backend")), chosen).index();
  });
}

size_t sluice_device_count(const sluice_context* context) { return context ? context->device_count() : 0; }

sluice_code sluice_compute_stream(const sluice_context* context, sluice_place device, size_t index,
                                  void** stream) {
  return guarded([&] {
    Backend& backend = required(context, "context").backend(place_of(device));
    if (index >= backend.info().compute_streams) {
      refuse("the device has no compute stream " + std::to_string(index));
    }
    required(stream, "stream") = backend.compute_stream(index).handle;
  });
}

sluice_code sluice_link(const sluice_context* context, sluice_place from, sluice_place to) {
  return guarded([&] { return required(context, "context").link(place_of(from), place_of(to)); });
}

sluice_code sluice_wrap(sluice_context* context, sluice_place home, void* memory, size_t size_bytes,
                        const sluice_data_options* options, sluice_data** data) {
  return create(data, [&] {
    return wrap_memory(required(context, "context"), place_of(home), memory, size_bytes,
                       read_struct(options));
  });
}

sluice_code sluice_wrap_file(sluice_context* context, const char* path, uint64_t offset, size_t size_bytes,
                             const sluice_data_options* options, sluice_data** data) {
  return create(data, [&] {
    const sluice_data_options given = read_struct(options);
    if (given.rows > 1) refuse("only host memory can be a 2-D tile");
    const FileAccess access = given.read_only ? FileAccess::read_only : FileAccess::read_write;
    return required(context, "context")
        .wrap_file(&required(path, "path"), offset, size_bytes, access, text(given.name));
  });
}

sluice_code sluice_temporary(sluice_context* context, size_t size_bytes, const char* name,
                             sluice_data** data) {
  return create(data, [&] { return required(context, "context").temporary(size_bytes, text(name)); });
}

sluice_code sluice_part(sluice_context* context, const sluice_data* whole, const sluice_box* box,
                        const char* name, sluice_data** part) {
  return create(part, [&] {
    const sluice_box given = read_struct(&required(box, "box"));
    Box chosen{.offset_bytes = given.offset_bytes,
               .row_bytes = given.row_bytes,
               .pitch_bytes = given.pitch_bytes,
               .plane_pitch_bytes = given.plane_pitch_bytes};
    set_if_given(chosen.rows, given.rows);
    set_if_given(chosen.planes, given.planes);
    return required(context, "context").part(required(whole, "whole"), chosen, text(name));
  });
}

sluice_code sluice_data_share(const sluice_data* data, sluice_data** another) {
  return create(another, [&] { return required(data, "data"); });
}

void sluice_data_destroy(sluice_data* data) { delete data; }

// A datum keeps its name in a std::string, which ends with a zero.
const char* sluice_data_name(const sluice_data* data) {
  return data && !data->name().empty() ? data->name().data() : "";
}
size_t sluice_data_size(const sluice_data* data) { return data ? data->size_bytes() : 0; }
uint64_t sluice_data_version(const sluice_data* data) { return data ? data->version() : 0; }

sluice_code sluice_pin(sluice_context* context, const void* host, size_t size_bytes) {
  return guarded([&] { return required(context, "context").pin(host, size_bytes); });
}

sluice_code sluice_unpin(sluice_context* context, const void* host) {
  return guarded([&] { return required(context, "context").unpin(host); });
}

bool sluice_poll(sluice_context* context) {
  bool more = false;
  guarded([&] { more = required(context, "context").poll(); });
  return more;
}

sluice_code sluice_wait_idle(sluice_context* context, int64_t timeout_ns) {
  return guarded([&] { return required(context, "context").wait_idle(timeout_of(timeout_ns)); });
}

sluice_code sluice_get_counters(const sluice_context* context, sluice_place device,
                                sluice_counters* counters) {
  return guarded([&] {
    const Counters now = required(context, "context").counters(place_of(device));
    static_assert(sizeof(sluice_counters) == sizeof(std::size_t) + sizeof now, "every counter is listed");
    write_struct(counters, {0, now.tasks, now.hits, now.misses, now.loaded_bytes, now.stored_bytes,
                            now.peer_bytes, now.staged_bytes, now.evictions, now.write_backs,
                            now.superseded_write_backs, now.reclaimed_copies, now.reclaimed_bytes,
                            now.failed_copies, now.parks, now.wakeups, now.futile_wakeups, now.starved_ns});
  });
}

sluice_code sluice_get_usage(const sluice_context* context, sluice_place device, sluice_usage* usage) {
  return guarded([&] {
    const Usage now = required(context, "context").usage(place_of(device));
    write_struct(usage, {0, now.capacity_bytes, now.in_use_bytes, now.writing_back_bytes, now.owned_bytes,
                         now.clean_bytes, now.free_bytes, now.largest_hole_bytes, now.parked_requests,
                         now.has_pool, now.next_position});
  });
}

sluice_code sluice_get_host_usage(const sluice_context* context, sluice_host_usage* usage) {
  return guarded([&] {
    const HostUsage now = required(context, "context").host_usage();
    static_assert(sizeof(sluice_host_usage) == sizeof(std::size_t) + sizeof now, "every figure is listed");
    write_struct(usage, {0, now.mirror_bytes, now.peak_mirror_bytes, now.mapped_bytes, now.pinned_bytes,
                         now.spilled_bytes, now.parked_requests, now.parks, now.evictions,
                         now.disk_read_bytes, now.disk_written_bytes, now.failed_disk_copies});
  });
}

sluice_code sluice_get_tenant_bytes(const sluice_context* context, sluice_place device, size_t tenant,
                                    size_t* bytes) {
  return guarded([&] {
    const Usage now = required(context, "context").usage(place_of(device));
    if (tenant >= now.tenant_bytes.size()) refuse("this context has no tenant " + std::to_string(tenant));
    required(bytes, "bytes") = now.tenant_bytes[tenant];
  });
}

sluice_code sluice_report(const sluice_context* context, int which, sluice_on_text on_text, void* user) {
  return guarded([&] {
    const auto report = static_cast<Report>(which < 0 ? UINT8_MAX : std::min(which, UINT8_MAX));
    required(on_text, "on_text")(required(context, "context").report(report).c_str(), user);
  });
}

sluice_code sluice_stall_report(const sluice_context* context) {
  return guarded([&] {
    const std::optional<Error> stall = required(context, "context").stall_report();
    return stall ? Status(*stall) : Status();
  });
}

sluice_code sluice_health(const sluice_context* context, sluice_place device) {
  return guarded([&] { return required(context, "context").health(place_of(device)); });
}

sluice_code sluice_lost_data(const sluice_context* context, sluice_on_text on_text, void* user) {
  return guarded([&] { tell_each(required(context, "context").lost_data(), on_text, user); });
}

sluice_code sluice_audit(const sluice_context* context, sluice_on_text on_text, void* user) {
  return guarded([&] { tell_each(required(context, "context").audit(), on_text, user); });
}
