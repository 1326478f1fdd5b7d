#include "common/hardware.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "queue_device.hpp"

#ifdef SLUICE_HAS_CUDA
#include "common/cuda_check.hpp"
#endif
#ifdef SLUICE_HAS_OPENCL
#include "common/opencl_work.hpp"
#endif

namespace sluice::tools {

std::string_view to_string(Kind kind) {
  if (kind == Kind::cuda) return "cuda";
  if (kind == Kind::opencl) return "opencl";
  if (kind == Kind::queue_device) return "queue_device";
  return kind == Kind::sim ? "sim" : "host";
}

bool is_present(Kind kind) {
#ifdef SLUICE_HAS_CUDA
  if (kind == Kind::cuda) return cuda_device_count() > 0;
#endif
#ifdef SLUICE_HAS_OPENCL
  if (kind == Kind::opencl) return opencl_device_count() > 0;
#endif
  return !has_own_memory(kind);
}

void launch(Kind kind, Stream stream, Callback<void()> function) {
  (kind == Kind::queue_device ? queue_device::launch : host_launch)(stream, std::move(function));
}

Hardware::Hardware(Kind kind, const SimulatorOptions& options) : kind_(kind) {
  if (kind == Kind::sim) simulator_.emplace(options);
}

std::unique_ptr<Backend> Hardware::device([[maybe_unused]] std::size_t index,
                                          [[maybe_unused]] std::optional<std::size_t> compute_streams) {
  if (simulator_) return simulator_->add_device();
  if (kind_ == Kind::host) return host_device();
  if (kind_ == Kind::queue_device) return queue_device::open();
#ifdef SLUICE_HAS_CUDA
  if (kind_ == Kind::cuda) {
    return cuda_device(static_cast<int>(index),
                       {.compute_streams = compute_streams.value_or(CudaDeviceOptions().compute_streams)});
  }
#endif
#ifdef SLUICE_HAS_OPENCL
  if (kind_ == Kind::opencl) return opencl::open(index, compute_streams, first_opencl_context_);
#endif
  throw Error(Code::unavailable, fmt::format("{} is unavailable, because this program was built without it",
                                             kind_ == Kind::cuda ? "CUDA" : "OpenCL"));
}

void Hardware::fill(Stream stream, void* to, std::byte value, std::size_t size_bytes) const {
  if (size_bytes == 0) return;
#ifdef SLUICE_HAS_CUDA
  if (kind_ == Kind::cuda && stream.handle) {
    return check(cudaMemsetAsync(to, static_cast<int>(value), size_bytes, cuda_stream(stream)),
                 "cudaMemsetAsync");
  }
#endif
#ifdef SLUICE_HAS_OPENCL
  if (kind_ == Kind::opencl && stream.handle) return opencl::fill(stream, to, value, size_bytes);
#endif
  call(stream, [=] { std::memset(to, static_cast<int>(value), size_bytes); });
}

void Hardware::copy(Stream stream, void* to, const void* from, std::size_t size_bytes) const {
  if (size_bytes == 0) return;
#ifdef SLUICE_HAS_CUDA
  if (kind_ == Kind::cuda && stream.handle) {
    const auto queue = [&] {
      return cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, cuda_stream(stream));
    };
    if (queue() == cudaSuccess) return;
    cudaGetLastError();  // A copy that is refused once is no more the task's fault than it is sluice's.
    return check(queue(), "cudaMemcpyAsync");
  }
#endif
#ifdef SLUICE_HAS_OPENCL
  if (kind_ == Kind::opencl && stream.handle) return opencl::copy(stream, to, from, size_bytes);
#endif
  call(stream, [=] { std::memcpy(to, from, size_bytes); });
}

void Hardware::call(Stream stream, Callback<void()> function) const {
  if (!stream.handle) return function();
  if (!has_own_memory(kind_)) return launch(kind_, stream, std::move(function));
#ifdef SLUICE_HAS_OPENCL
  if (kind_ == Kind::opencl) return opencl::call(stream, std::move(function));
#endif
#ifdef SLUICE_HAS_CUDA
  auto boxed = std::make_unique<Callback<void()>>(std::move(function));
  const auto unbox = [](void* box) {
    (*std::unique_ptr<Callback<void()>>(static_cast<Callback<void()>*>(box)))();
  };
  check(cudaLaunchHostFunc(cuda_stream(stream), unbox, boxed.get()), "cudaLaunchHostFunc");
  [[maybe_unused]] const auto* now_the_streams = boxed.release();
#endif
}

Pages::Pages(std::size_t size_bytes) : memory_(nullptr, Unmap{std::max<std::size_t>(size_bytes, 1)}) {
  void* memory =
      mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) {
    throw Error(Code::invalid_argument,
                fmt::format("there is no room for {} bytes of host memory", size_bytes));
  }
  memory_.reset(static_cast<std::byte*>(memory));
}

void Pages::Unmap::operator()(std::byte* memory) const noexcept { munmap(memory, size_bytes); }

void check_host_memory(std::size_t needed_bytes, std::string_view advice) {
  const auto physical_bytes =
      static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (needed_bytes <= physical_bytes) return;
  throw Error(Code::invalid_argument,
              fmt::format("this needs {} bytes of host memory, and the machine has {}; {}", needed_bytes,
                          physical_bytes, advice));
}

Counters total_counters(const Context& context) {
  Counters total;
  for (std::uint32_t device = 0; device < context.device_count(); ++device) {
    total += context.counters(Place::device(device));
  }
  return total;
}

}  // namespace sluice::tools
