// Back ends for C: the host's, and one that is written in C.
#include <fmt/format.h>

#include <boost/container/small_vector.hpp>
#include <exception>

#include "capi/boundary.hpp"
#include "sluice/host.hpp"

namespace sluice::capi {
namespace {

using Batch = boost::container::small_vector<sluice_transfer, 8>;

Batch batch_of(std::span<const Transfer> transfers) {
  Batch batch;
  for (const Transfer& each : transfers) {
    batch.push_back(
        {each.to, each.from, each.row_bytes, each.rows, each.to_pitch_bytes, each.from_pitch_bytes});
  }
  return batch;
}

class ForeignBackend final : public Backend {
 public:
  ForeignBackend(const sluice_backend_ops& ops, void* self)
      : ops_(ops), self_(self), name_(ops.name ? ops.name : "a C back end") {}
  ~ForeignBackend() override {
    if (ops_.destroy) ops_.destroy(self_);
  }

  [[nodiscard]] BackendInfo info() const override {
    return {.name = name_, .compute_streams = std::max<std::size_t>(ops_.compute_streams, 1)};
  }
  std::size_t available_bytes() override { return ops_.available_bytes(self_); }
  Result<void*> allocate(std::size_t size_bytes) override {
    return ask<void*>("allocate", ops_.allocate, size_bytes);
  }
  void deallocate(void* memory, std::size_t size_bytes) override {
    ops_.deallocate(self_, memory, size_bytes);
  }

  Result<Pool> allocate_pool(std::size_t size_bytes) override {
    if (!ops_.allocate_pool) return Backend::allocate_pool(size_bytes);
    const Result<sluice_pool> pool = ask<sluice_pool>("allocate_pool", ops_.allocate_pool, size_bytes);
    return pool ? Result(Pool{pool->memory, pool->most_bytes, pool->step_bytes}) : pool.status();
  }
  Status resize_pool(void* memory, std::size_t old_bytes, std::size_t new_bytes) override {
    return status_of("resize_pool", ops_.resize_pool(self_, memory, old_bytes, new_bytes));
  }
  void place_near(void* host, std::size_t size_bytes) override {
    if (ops_.place_near) ops_.place_near(self_, host, size_bytes);
  }
  bool reaches(const void* host, std::size_t size_bytes) override {
    return !ops_.reaches || ops_.reaches(self_, host, size_bytes);
  }
  Status pin(const void* host, std::size_t size_bytes) override {
    return ops_.pin ? status_of("pin", ops_.pin(self_, host, size_bytes)) : Status{};
  }
  void unpin(const void* host) override {
    if (ops_.unpin) ops_.unpin(self_, host);
  }
  Result<void*> allocate_staging(std::size_t size_bytes) override {
    if (!ops_.allocate_staging) return Backend::allocate_staging(size_bytes);
    return ask<void*>("allocate_staging", ops_.allocate_staging, size_bytes);
  }
  void deallocate_staging(void* host, std::size_t size_bytes) override {
    if (!ops_.deallocate_staging) return Backend::deallocate_staging(host, size_bytes);
    ops_.deallocate_staging(self_, host, size_bytes);
  }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    const Batch batch = batch_of(transfers);
    return ask<Event, sluice_event>("copy", ops_.copy, static_cast<int>(route), batch.data(), batch.size(),
                                    source ? static_cast<ForeignBackend*>(source)->self_ : nullptr);
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) override {
    if (!ops_.upload_urgently) return Backend::upload_urgently(transfers);
    const Batch batch = batch_of(transfers);
    return ask<Event, sluice_event>("upload_urgently", ops_.upload_urgently, batch.data(), batch.size());
  }
  bool can_copy_within() override { return ops_.copy_within != nullptr; }
  Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
    const Batch batch = batch_of(transfers);
    return status_of("copy_within", ops_.copy_within(self_, stream.handle, batch.data(), batch.size()));
  }
  Result<unsigned> connect(Backend& source) override {
    const auto* other = dynamic_cast<ForeignBackend*>(&source);
    if (!ops_.connect || !other || other->ops_.copy != ops_.copy) return Backend::connect(source);
    return ask<unsigned>("connect", ops_.connect, other->self_);
  }

  Stream compute_stream(std::size_t index) override { return ops_.compute_stream(self_, index); }
  Result<Event> record(Stream stream) override {
    return ask<Event, sluice_event>("record", ops_.record, stream.handle);
  }
  Result<Event> record_all() override { return ask<Event, sluice_event>("record_all", ops_.record_all); }
  void wait(Stream stream, Event event) override {
    ops_.wait(self_, stream.handle, static_cast<sluice_event>(event));
  }
  bool remember_stream(Stream stream) override {
    return ops_.remember_stream && ops_.remember_stream(self_, stream.handle);
  }
  void forget_stream(Stream stream) override { ops_.forget_stream(self_, stream.handle); }
  Result<bool> query(Event event) override {
    return ask<bool>("query", ops_.query, static_cast<sluice_event>(event));
  }
  void recycle(Event event) override {
    if (ops_.recycle) ops_.recycle(self_, static_cast<sluice_event>(event));
  }
  void idle(std::chrono::microseconds patience) override {
    if (ops_.idle) {
      ops_.idle(self_, static_cast<std::uint64_t>(patience.count()));
    } else {
      Backend::idle(patience);
    }
  }

  // What the body throws is carried around the C frames.
  void run_on_device(const std::string& task, Callback<void()> body) override {
    if (!ops_.run_on_device) return body();
    struct Call {
      Callback<void()>& body;
      std::exception_ptr thrown;
    } call{body, {}};
    const auto run = [](void* argument) {
      Call& given = *static_cast<Call*>(argument);
      try {
        given.body();
      } catch (...) {
        given.thrown = std::current_exception();
      }
    };
    ops_.run_on_device(self_, task.c_str(), run, &call);
    if (call.thrown) std::rethrow_exception(call.thrown);
  }
  void adopt_thread() override {
    if (ops_.adopt_thread) ops_.adopt_thread(self_);
  }

 private:
  Status status_of(const char* call, sluice_code code) const {
    if (code == SLUICE_OK) return {};
    const bool is_known = std::string_view(sluice_code_name(code)) != "unknown";
    return Error(
        is_known ? static_cast<Code>(code) : Code::unavailable,
        fmt::format("the {} function of {} gave {} ({})", call, name_, code, sluice_code_name(code)));
  }

  // Calls a function that gives its answer through its last argument.
  template <class Value, class Raw = Value, class Function, class... Arguments>
  Result<Value> ask(const char* call, Function function, Arguments... arguments) const {
    Raw answer{};
    if (Status outcome = status_of(call, function(self_, arguments..., &answer)); !outcome) return outcome;
    return static_cast<Value>(answer);
  }

  const sluice_backend_ops ops_;
  void* const self_;
  const std::string name_;
};

sluice_backend_ops checked_ops(const sluice_backend_ops* given) {
  const sluice_backend_ops ops = read_struct(&required(given, "ops"));
  required(ops.available_bytes, "available_bytes");
  required(ops.allocate, "allocate");
  required(ops.deallocate, "deallocate");
  required(ops.copy, "copy");
  required(ops.compute_stream, "compute_stream");
  required(ops.record, "record");
  required(ops.record_all, "record_all");
  required(ops.wait, "wait");
  required(ops.query, "query");
  if (!ops.pin != !ops.unpin) refuse("pin and unpin come together");
  if (!ops.allocate_staging != !ops.deallocate_staging) {
    refuse("allocate_staging and deallocate_staging come together");
  }
  if (!ops.allocate_pool != !ops.resize_pool) refuse("allocate_pool and resize_pool come together");
  if (!ops.remember_stream != !ops.forget_stream) refuse("remember_stream and forget_stream come together");
  return ops;
}

}  // namespace
}  // namespace sluice::capi

using namespace sluice;
using namespace sluice::capi;

sluice_code sluice_backend_create(const sluice_backend_ops* ops, void* self, sluice_backend** backend) {
  return create(backend, [&] { return std::make_unique<ForeignBackend>(checked_ops(ops), self); });
}

sluice_code sluice_host_device(const sluice_backend_options* options, sluice_backend** backend) {
  return create(backend, [&] { return host_device(backend_options<HostDeviceOptions>(options)); });
}

sluice_code sluice_host_launch(void* stream, void (*kernel)(void*), void* user) {
  return guarded([&] { host_launch(stream, [run = &required(kernel, "kernel"), user] { run(user); }); });
}

void sluice_backend_destroy(sluice_backend* backend) { delete backend; }
