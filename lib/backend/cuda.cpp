// The CUDA back end.
#include "sluice/cuda.hpp"

#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "backend/cuda_calls.hpp"
#include "backend/pages.hpp"
#include "backend/topology.hpp"
#include "support/spin_lock.hpp"

namespace sluice {
namespace detail {
namespace {

struct DestroyStream {
  void operator()(cudaStream_t stream) const noexcept { handled(cudaStreamDestroy(stream)); }
};
using OwnedStream = std::unique_ptr<CUstream_st, DestroyStream>;

cudaEvent_t native(Event event) noexcept { return std::bit_cast<cudaEvent_t>(event); }

void require(cudaError_t result, std::string_view call) {
  if (!succeeded(result)) throw cuda_error(Code::unavailable, call, result);
}

std::string pci_bus_id(int ordinal) {
  std::array<char, 32> id{};
  handled(cudaDeviceGetPCIBusId(id.data(), id.size(), ordinal));
  return id.data();
}

bool is_pinned(const void* host) {
  cudaPointerAttributes attributes{};
  return succeeded(cudaPointerGetAttributes(&attributes, host)) && attributes.type == cudaMemoryTypeHost;
}

// One call for all the contiguous copies, since each call costs microseconds.
cudaError_t queue_contiguous(std::span<const Transfer> transfers, cudaMemcpyKind kind, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  if (transfers.size() > 1) {
    std::vector<void*> targets;
    std::vector<const void*> sources;
    std::vector<std::size_t> sizes;
    for (const Transfer& transfer : transfers) {
      if (transfer.rows > 1) continue;
      targets.push_back(transfer.to);
      sources.push_back(transfer.from);
      sizes.push_back(transfer.row_bytes);
    }
    if (sizes.empty()) return cudaSuccess;
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    attributes.flags = cudaMemcpyFlagPreferOverlapWithCompute;
    std::size_t first = 0;
    const cudaError_t result = handled(cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(),
                                                            sizes.size(), &attributes, &first, 1, stream));
    if (result != cudaErrorNotSupported && result != cudaErrorCallRequiresNewerDriver) return result;
  }
#endif
  for (const Transfer& transfer : transfers) {
    if (transfer.rows > 1) continue;
    const cudaError_t result = cudaMemcpyAsync(transfer.to, transfer.from, transfer.row_bytes, kind, stream);
    if (!succeeded(result)) return result;
  }
  return cudaSuccess;
}

cudaError_t queue_host_copies(std::span<const Transfer> transfers, cudaMemcpyKind kind, cudaStream_t stream) {
  for (const Transfer& transfer : transfers) {
    if (transfer.rows == 1) continue;
    const cudaError_t result =
        cudaMemcpy2DAsync(transfer.to, transfer.to_pitch_bytes, transfer.from, transfer.from_pitch_bytes,
                          transfer.row_bytes, transfer.rows, kind, stream);
    if (!succeeded(result)) return result;
  }
  return queue_contiguous(transfers, kind, stream);
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, const CudaDeviceOptions& options)
      : ordinal_(ordinal), options_(options), locality_(pci_bus_id(ordinal)) {
    const CurrentDevice current(ordinal_);
    require(current.result(), "cudaSetDevice");
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, ordinal_), "cudaGetDeviceProperties");
    name_ = fmt::format("CUDA device {}, {}", ordinal_, static_cast<const char*>(properties.name));
    while (streams_.size() < routes + options.compute_streams) {
      cudaStream_t stream = nullptr;
      require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      streams_.emplace_back(stream);
    }
  }

  ~CudaBackend() override {
    const CurrentDevice current(ordinal_);
    for (cudaEvent_t event : spare_events_) handled(cudaEventDestroy(event));
    streams_.clear();
  }

  [[nodiscard]] BackendInfo info() const override {
    return {.name = name_, .compute_streams = options_.compute_streams};
  }

  std::size_t available_bytes() override {
    const CurrentDevice current(ordinal_);
    std::size_t free = 0;
    std::size_t total = 0;
    return succeeded(cudaMemGetInfo(&free, &total)) ? free : 0;
  }

  Result<void*> allocate(std::size_t size_bytes) override {
    const CurrentDevice current(ordinal_);
    void* memory = nullptr;
    const cudaError_t result = cudaMalloc(&memory, size_bytes);
    if (!succeeded(result)) return failure(Code::out_of_device_memory, "cudaMalloc", result);
    return memory;
  }

  void deallocate(void* memory, std::size_t /*size_bytes*/) override {
    const CurrentDevice current(ordinal_);
    handled(cudaFree(memory));
  }

  // Two ends in different registrations pass this test and then fail to copy, after which they are staged.
  bool reaches(const void* host, std::size_t size_bytes) override {
    const CurrentDevice current(ordinal_);
    return is_pinned(host) && is_pinned(static_cast<const std::byte*>(host) + size_bytes - 1);
  }

  // The range is not rounded out to pages, which would break the copies of a neighbour that shares one.
  Status pin(const void* host, std::size_t size_bytes) override {
    const CurrentDevice current(ordinal_);
    const cudaError_t result =
        cudaHostRegister(const_cast<void*>(host), size_bytes, cudaHostRegisterPortable);
    if (!succeeded(result)) return failure(Code::out_of_host_memory, "cudaHostRegister", result);
    return {};
  }

  void unpin(const void* host) override {
    const CurrentDevice current(ordinal_);
    handled(cudaHostUnregister(const_cast<void*>(host)));
  }

  // Pages of our own can be placed on the card's NUMA node before they are pinned; cudaHostAlloc's cannot.
  Result<void*> allocate_staging(std::size_t size_bytes) override {
    if (void* memory = map_pages(size_bytes)) {
      locality_.bind_memory(memory, size_bytes);
      if (pin(memory, size_bytes)) return memory;
      unmap_pages(memory, size_bytes);
    }
    const CurrentDevice current(ordinal_);
    void* memory = nullptr;
    const cudaError_t result = cudaHostAlloc(&memory, size_bytes, cudaHostAllocPortable);
    if (!succeeded(result)) return failure(Code::out_of_host_memory, "cudaHostAlloc", result);
    const std::lock_guard lock(lock_);
    driver_buffers_.push_back(memory);
    return memory;
  }

  void deallocate_staging(void* host, std::size_t size_bytes) override {
    std::unique_lock lock(lock_);
    const bool from_driver = std::erase(driver_buffers_, host) > 0;
    lock.unlock();
    if (from_driver) {
      const CurrentDevice current(ordinal_);
      handled(cudaFreeHost(host));
    } else {
      unpin(host);
      unmap_pages(host, size_bytes);
    }
  }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    constexpr std::array<const char*, routes> names = {"sluice upload", "sluice download",
                                                       "sluice peer copy"};
    const ProfilerRange range(names[static_cast<std::size_t>(route)]);
    const CurrentDevice current(ordinal_);
    cudaStream_t stream = streams_[static_cast<std::size_t>(route)].get();
    const cudaMemcpyKind kind = route == Route::upload ? cudaMemcpyHostToDevice : cudaMemcpyDeviceToHost;
    const cudaError_t result = route == Route::peer
                                   ? queue_peer_copies(transfers, *static_cast<CudaBackend*>(source), stream)
                                   : queue_host_copies(transfers, kind, stream);
    if (result == cudaSuccess) return record(stream);
    if (transfers.size() > 1) handled(cudaStreamSynchronize(stream));  // Some of them may have been queued.
    return failure(Code::transfer_failed, "a copy", result);
  }

  Result<unsigned> connect(Backend& source) override {
    const auto* other = dynamic_cast<CudaBackend*>(&source);
    if (!other || !options_.peer_access) {
      return Error(Code::unavailable, "peer access is off, or the devices are of different kinds");
    }
    if (other->ordinal_ == ordinal_) return 1U;
    int possible = 0;
    if (!succeeded(cudaDeviceCanAccessPeer(&possible, ordinal_, other->ordinal_)) || possible == 0) {
      return Error(Code::unavailable, "the driver offers no peer access between these cards");
    }
    const CurrentDevice current(ordinal_);
    const cudaError_t result = handled(cudaDeviceEnablePeerAccess(other->ordinal_, 0));
    if (result == cudaSuccess || result == cudaErrorPeerAccessAlreadyEnabled) return 2U;
    return failure(Code::unavailable, "cudaDeviceEnablePeerAccess", result);
  }

  Stream compute_stream(std::size_t index) override { return streams_[routes + index].get(); }

  // Without an event, waiting for the work is slow but right.
  Result<Event> record(Stream stream) override {
    const CurrentDevice current(ordinal_);
    cudaEvent_t event = take_event();
    if (!event) return record_all();
    const auto recorded = std::bit_cast<Event>(event);
    if (succeeded(cudaEventRecord(event, cuda_stream(stream)))) return recorded;
    recycle(recorded);
    return record_all();
  }

  // The runtime has no event for a whole device.
  Result<Event> record_all() override {
    const CurrentDevice current(ordinal_);
    const cudaError_t result = cudaDeviceSynchronize();
    if (!succeeded(result)) return cuda_error(Code::device_lost, "cudaDeviceSynchronize", result);
    return Event::none;
  }

  void wait(Stream stream, Event event) override {
    const CurrentDevice current(ordinal_);
    if (!succeeded(cudaStreamWaitEvent(cuda_stream(stream), native(event), 0))) {
      handled(cudaEventSynchronize(native(event)));
    }
  }

  // A query that keeps failing on a live device is replaced by a wait, which loses no data.
  Result<bool> query(Event event) override {
    constexpr int tolerated_failures = 3;
    cudaError_t result = handled(cudaEventQuery(native(event)));
    if (result == cudaSuccess || result == cudaErrorNotReady) {
      failed_queries_.store(0, std::memory_order_relaxed);  // Only a count: it orders nothing.
      return result == cudaSuccess;
    }
    if (!is_fatal(result)) {
      if (failed_queries_.load() < tolerated_failures) {
        ++failed_queries_;
        return false;
      }
      result = handled(cudaEventSynchronize(native(event)));
      if (result == cudaSuccess) return true;
    }
    return lost("waiting for the device", result);
  }

  void recycle(Event event) override {
    const std::lock_guard lock(lock_);
    spare_events_.push_back(native(event));
  }

  void run_on_device(const std::string& task, Callback<void()> body) override {
    const ProfilerRange range(task.empty() ? "sluice task" : task.c_str());
    const CurrentDevice current(ordinal_);
    body();
  }

  // Restoring this thread's default of device 0 after each call would create a context there.
  void adopt_thread() override {
    handled(cudaSetDevice(ordinal_));
    locality_.bind_this_thread();
  }

 private:
  static constexpr std::size_t routes = 3;

  Error failure(Code code, std::string_view call, cudaError_t error) const {
    return is_fatal(error) ? lost(call, error) : cuda_error(code, call, error);
  }

  // Reporting a loss promises that the device has stopped touching memory.
  Error lost(std::string_view call, cudaError_t error) const {
    const CurrentDevice current(ordinal_);
    handled(cudaDeviceSynchronize());
    return cuda_error(Code::device_lost, call, error);
  }

  cudaError_t queue_peer_copies(std::span<const Transfer> transfers, const CudaBackend& source,
                                cudaStream_t stream) const {
    for (const Transfer& transfer : transfers) {
      const cudaError_t result = cudaMemcpyPeerAsync(transfer.to, ordinal_, transfer.from, source.ordinal_,
                                                     bytes_of(transfer), stream);
      if (!succeeded(result)) return result;
    }
    return cudaSuccess;
  }

  cudaEvent_t take_event() {
    cudaEvent_t event = nullptr;
    if (const std::lock_guard lock(lock_); !spare_events_.empty()) {
      event = spare_events_.back();
      spare_events_.pop_back();
      return event;
    }
    return succeeded(cudaEventCreateWithFlags(&event, cudaEventDisableTiming)) ? event : nullptr;
  }

  const int ordinal_;
  const CudaDeviceOptions options_;
  const Locality locality_;
  std::string name_;
  std::vector<OwnedStream> streams_;  // One for each Route, then the compute streams.
  std::atomic<int> failed_queries_ = 0;
  SpinLock lock_;  // Guards the two vectors below.
  std::vector<cudaEvent_t> spare_events_;
  std::vector<void*> driver_buffers_;
};

}  // namespace
}  // namespace detail

int cuda_device_count() noexcept {
  int count = 0;
  return detail::succeeded(cudaGetDeviceCount(&count)) ? count : 0;
}

std::unique_ptr<Backend> cuda_device(int ordinal, const CudaDeviceOptions& options) {
  if (options.compute_streams == 0) throw Error(Code::invalid_argument, "compute_streams must be at least 1");
  int count = 0;
  if (const cudaError_t result = cudaGetDeviceCount(&count); !detail::succeeded(result)) {
    throw Error(
        Code::unavailable,
        fmt::format("CUDA device {} is unavailable, because no NVIDIA driver or card was found: {}", ordinal,
                    detail::cuda_error(Code::unavailable, "cudaGetDeviceCount", result).what()));
  }
  if (ordinal < 0 || ordinal >= count) {
    throw Error(Code::unavailable,
                fmt::format("there is no CUDA device {}: this process sees {}", ordinal, count));
  }
  return std::make_unique<detail::CudaBackend>(ordinal, options);
}

}  // namespace sluice
