// The CUDA back end.
#include <algorithm>
#include <array>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/cuda/events.hpp"
#include "backend/cuda/host_link.hpp"
#include "backend/cuda/mapped_pools.hpp"
#include "backend/cuda/topology.hpp"
#include "backend/pages.hpp"
#include "sluice/cuda.hpp"

namespace sluice {
namespace detail {
namespace {

struct DestroyStream {
  void operator()(cudaStream_t stream) const noexcept { handled(cudaStreamDestroy(stream)); }
};
using OwnedStream = std::unique_ptr<CUstream_st, DestroyStream>;

std::string pci_bus_id(int ordinal) {
  std::array<char, 32> id{};
  handled(cudaDeviceGetPCIBusId(id.data(), id.size(), ordinal));
  return id.data();
}

// The legacy default stream counts while a stream that it would wait for is capturing.
bool captures(cudaStream_t stream) {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  return handled(cudaStreamIsCapturing(stream, &status)) == cudaErrorStreamCaptureImplicit ||
         status != cudaStreamCaptureStatusNone;
}

// A body that leaves a capture open would take its stream from every later task. Returns whether the stream's
// earlier work has ended.
bool end_capture_of_body(cudaStream_t stream) {
  const RelaxedCapture relaxed;
  cudaGraph_t graph = nullptr;
  if (succeeded(cudaStreamEndCapture(stream, &graph))) handled(cudaGraphDestroy(graph));
  return succeeded(cudaStreamSynchronize(stream));
}

// Nothing if the runtime or the driver is too old to say.
std::optional<int> card_of([[maybe_unused]] cudaStream_t stream) {
#if CUDART_VERSION >= 12080
  if (int ordinal = 0; succeeded(cudaStreamGetDevice(stream, &ordinal))) return ordinal;
#endif
  return std::nullopt;
}

// The runtime gives one error both for an old driver and for none.
std::string why_cuda_is_unavailable(cudaError_t error) {
  const auto text = [](int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); };
  int driver_version = 0;
  handled(cudaDriverGetVersion(&driver_version));
  if (error == cudaErrorInsufficientDriver && driver_version > 0) {
    return fmt::format("the NVIDIA driver is too old (it supports CUDA {}, and this program needs CUDA {})",
                       text(driver_version), text(CUDART_VERSION));
  }
  if (error == cudaErrorInsufficientDriver || error == cudaErrorNoDevice || error == cudaErrorStubLibrary) {
    return "no NVIDIA driver or card was found";
  }
  return "the NVIDIA driver could not be started";
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(int ordinal, const CudaDeviceOptions& options)
      : card_(ordinal), options_(options), locality_(pci_bus_id(ordinal)) {
    const OnCard on_card(card_);
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
    name_ = fmt::format("CUDA device {}, {}", ordinal, static_cast<const char*>(properties.name));
    std::vector<OwnedStream> streams;  // If this throws, they go while the card is current.
    while (streams.size() < copy_streams + options.compute_streams) {
      cudaStream_t stream = nullptr;
      require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
      streams.emplace_back(stream);
    }
    streams_ = std::move(streams);
  }

  ~CudaBackend() override {
    const OnCard on_card(card_);
    streams_.clear();
  }

  [[nodiscard]] BackendInfo info() const override {
    return {.name = name_,
            .compute_streams = options_.compute_streams,
            .small_copy_bytes = HostLink::small_copy_bytes,
            .failures_are_sticky = true};
  }

  std::size_t available_bytes() override {
    const OnCard on_card(card_);
    std::size_t free = 0;
    std::size_t total = 0;
    return succeeded(cudaMemGetInfo(&free, &total)) ? free : 0;
  }

  Result<void*> allocate(std::size_t size_bytes) override {
    const OnCard on_card(card_);
    void* memory = nullptr;
    const cudaError_t result = cudaMalloc(&memory, size_bytes);
    if (!succeeded(result)) return failure(Code::out_of_device_memory, "cudaMalloc", result);
    return memory;
  }

  void deallocate(void* memory, std::size_t /*size_bytes*/) override {
    const OnCard on_card(card_);
    if (!pools_.free(memory)) handled(cudaFree(memory));
  }

  Result<Pool> allocate_pool(std::size_t size_bytes) override {
    if (options_.resizes_in_place) {
      const OnCard on_card(card_);
      Result<Pool> pool = pools_.allocate(size_bytes);
      if (pool.status().code() != Code::unavailable) return pool;
    }
    return Backend::allocate_pool(size_bytes);
  }

  Status resize_pool(void* memory, std::size_t /*old_bytes*/, std::size_t new_bytes) override {
    const OnCard on_card(card_);
    return pools_.resize(memory, new_bytes);
  }

  void place_near(void* host, std::size_t size_bytes) override { locality_.bind_memory(host, size_bytes); }

  bool reaches(const void* host, std::size_t size_bytes) override { return link_.reaches(host, size_bytes); }

  Status pin(const void* host, std::size_t size_bytes) override {
    const OnCard on_card(card_);
    const cudaError_t result = link_.pin(host, size_bytes);
    if (result != cudaSuccess) return failure(Code::out_of_host_memory, "cudaHostRegister", result);
    return {};
  }

  void unpin(const void* host) override {
    const OnCard on_card(card_);
    link_.unpin(host);
  }

  // Pages of our own can be placed on the card's NUMA node before they are pinned; cudaHostAlloc's cannot.
  Result<void*> allocate_staging(std::size_t size_bytes) override {
    if (void* memory = map_pages(size_bytes)) {
      locality_.bind_memory(memory, size_bytes);
      if (pin(memory, size_bytes)) return memory;
      unmap_pages(memory, size_bytes);
    }
    const OnCard on_card(card_);
    void* memory = nullptr;
    const cudaError_t result = link_.allocate(memory, size_bytes);
    if (result != cudaSuccess) return failure(Code::out_of_host_memory, "cudaHostAlloc", result);
    const std::lock_guard lock(lock_);
    driver_buffers_.push_back(memory);
    return memory;
  }

  void deallocate_staging(void* host, std::size_t size_bytes) override {
    std::unique_lock lock(lock_);
    const bool from_driver = std::erase(driver_buffers_, host) > 0;
    lock.unlock();
    const OnCard on_card(card_);
    if (from_driver) return link_.free(host);
    link_.unpin(host);
    unmap_pages(host, size_bytes);
  }

  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    return queue_copies(route, static_cast<std::size_t>(route), transfers, source);
  }
  Result<Event> upload_urgently(std::span<const Transfer> transfers) override {
    return queue_copies(Route::upload, urgent_uploads, transfers, nullptr);
  }

  bool can_copy_within() override { return true; }
  Status copy_within(Stream stream, std::span<const Transfer> transfers) override {
    for (const Transfer& each : transfers) {
      const cudaError_t result =
          each.rows == 1
              ? cudaMemcpyAsync(each.to, each.from, each.row_bytes, cudaMemcpyDeviceToDevice,
                                cuda_stream(stream))
              : cudaMemcpy2DAsync(each.to, each.to_pitch_bytes, each.from, each.from_pitch_bytes,
                                  each.row_bytes, each.rows, cudaMemcpyDeviceToDevice, cuda_stream(stream));
      if (!succeeded(result)) return failure(Code::transfer_failed, "a copy within the card", result);
    }
    return {};
  }

  Result<unsigned> connect(Backend& source) override {
    auto* other = dynamic_cast<CudaBackend*>(&source);
    if (other) link_.share_pins_of(other->link_);
    if (!other || !options_.peer_access) {
      return Error(Code::unavailable, "peer access is off, or the devices are of different kinds");
    }
    const int peer = other->card_.ordinal();
    if (peer == card_.ordinal()) return 1U;
    int possible = 0;
    if (!succeeded(cudaDeviceCanAccessPeer(&possible, card_.ordinal(), peer)) || possible == 0) {
      return Error(Code::unavailable, "the driver offers no peer access between these cards");
    }
    const OnCard on_card(card_);
    const cudaError_t result = handled(cudaDeviceEnablePeerAccess(peer, 0));
    if (result != cudaSuccess && result != cudaErrorPeerAccessAlreadyEnabled) {
      return failure(Code::unavailable, "cudaDeviceEnablePeerAccess", result);
    }
    const Status shared = other->pools_.share_with(card_.ordinal());
    return shared ? Result(2U) : shared;
  }

  Stream compute_stream(std::size_t index) override { return streams_[copy_streams + index].get(); }

  Result<Event> record(Stream given) override {
    cudaStream_t stream = cuda_stream(given);
    CallRun run(card_);
    run.need_card();
    if (captures(stream)) {
      const bool is_idle = run.is_nested() && is_own(stream) && end_capture_of_body(stream);
      return Error(is_idle ? Code::invalid_argument : Code::busy,
                   "its stream is capturing a graph, so the captured work has not run");
    }
    const std::optional<int> ordinal = is_own(stream) ? card_.ordinal() : card_of(stream);
    if (!ordinal || ordinal == card_.ordinal()) return events_.record(stream);
    const RelaxedCapture relaxed;
    handled(cudaStreamSynchronize(stream));  // Its work may touch this card's memory.
    return Error(Code::invalid_argument,
                 fmt::format("its stream belongs to another card: CUDA device {}, and not {}", *ordinal,
                             card_.ordinal()));
  }

  Result<Event> record_all() override { return events_.record_all(); }

  // Making a capturing stream wait would ruin its capture. The stream of a body is not asked about, since the
  // body has yet to begin one.
  void wait(Stream given, Event event) override {
    cudaStream_t stream = cuda_stream(given);
    CallRun run(card_);
    run.need_card();
    const bool is_for_body = run.is_nested() && is_own(stream);
    if (!is_for_body && captures(stream)) return events_.wait_on_host(event);
    events_.wait(stream, event);
  }

  Result<bool> query(Event event) override { return events_.query(event); }
  void recycle(Event event) override { events_.recycle(event); }

  void run_on_device(const std::string& task, Callback<void()> body) override {
    const ProfilerRange range(task.empty() ? "sluice task" : task.c_str());
    CallRun run(card_);
    run.need_card();
    const CallRun::Break callers_code;
    body();
  }

  void group_calls(Callback<void()> calls) override {
    const CallRun run(card_);
    calls();
  }

  bool is_capturing(Stream stream) override {
    const Card::Current current(card_);
    return captures(cuda_stream(stream));
  }

  void adopt_thread() override {
    CallRun::adopt_thread(card_);
    locality_.bind_this_thread();
  }

 private:
  static constexpr std::size_t urgent_uploads = 3;
  static constexpr std::size_t copy_streams = 4;

  Result<Event> queue_copies(Route route, std::size_t index, std::span<const Transfer> transfers,
                             Backend* source) {
    constexpr std::array<const char*, copy_streams> names = {"sluice upload", "sluice download",
                                                             "sluice peer copy", "sluice urgent upload"};
    const ProfilerRange range(names[index]);
    CallRun run(card_);
    run.need_any_context();
    cudaStream_t stream = streams_[index].get();
    const cudaError_t result = route == Route::peer
                                   ? queue_peer_copies(transfers, *static_cast<CudaBackend*>(source), stream)
                                   : link_.queue(route, transfers, stream);
    if (result == cudaSuccess) return events_.record(stream);
    const OnCard on_card(card_);
    handled(cudaStreamSynchronize(stream));  // Some of it may have been queued.
    return failure(Code::transfer_failed, "a copy", result);
  }

  [[nodiscard]] bool is_own(cudaStream_t stream) const noexcept {
    return std::ranges::find(streams_, stream, &OwnedStream::get) != streams_.end();
  }

  cudaError_t queue_peer_copies(std::span<const Transfer> transfers, const CudaBackend& source,
                                cudaStream_t stream) const {
    for (const Transfer& transfer : transfers) {
      const cudaError_t result = cudaMemcpyPeerAsync(transfer.to, card_.ordinal(), transfer.from,
                                                     source.card_.ordinal(), bytes_of(transfer), stream);
      if (!succeeded(result)) return result;
    }
    return cudaSuccess;
  }

  const Card card_;
  const CudaDeviceOptions options_;
  const Locality locality_;
  HostLink link_{card_};
  CardEvents events_{card_};
  MappedPools pools_{card_.ordinal()};
  std::string name_;
  std::vector<OwnedStream> streams_;  // One for each Route, the urgent one, and the compute streams.
  SpinLock lock_;                     // Guards the buffers.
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
    throw Error(Code::unavailable,
                fmt::format("CUDA device {} is unavailable, because {}: {}", ordinal,
                            detail::why_cuda_is_unavailable(result),
                            detail::cuda_error(Code::unavailable, "cudaGetDeviceCount", result).what()));
  }
  if (ordinal < 0 || ordinal >= count) {
    throw Error(Code::unavailable,
                fmt::format("there is no CUDA device {}: this process sees {}", ordinal, count));
  }
  return std::make_unique<detail::CudaBackend>(ordinal, options);
}

}  // namespace sluice
