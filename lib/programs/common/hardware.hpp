// One face for the back ends, so that a program or a test is written once. Its work is made of copies
// and fills, which every back end can do without compiled kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/simulator.hpp"
#include "sluice/sluice.hpp"

namespace sluice::tools {

// `queue_device` is the example of a back end that is written outside the library.
enum class Kind : std::uint8_t { host, sim, cuda, queue_device, opencl };

// Whether host functions must keep off the device's memory.
constexpr bool has_own_memory(Kind kind) noexcept { return kind == Kind::cuda || kind == Kind::opencl; }

// What a program asks for when it is to write a timeline or a trace.
inline constexpr std::size_t journal_entries = 4'000'000;

// The host's part of a context's options.
struct HostLimits {
  [[nodiscard]] ContextOptions applied_to(ContextOptions options) const {
    options.mirror_budget_bytes = mirror_budget_bytes;
    options.spill_folder = spill_folder;
    return options;
  }

  std::size_t mirror_budget_bytes = SIZE_MAX;
  std::string spill_folder = {};
};

std::string_view to_string(Kind kind);
// Whether this build has the back end, and this machine a device for it.
bool is_present(Kind kind);

// Queues a host function on a stream of a device that has no memory of its own.
void launch(Kind kind, Stream stream, Callback<void()> function);

class Hardware {
 public:
  explicit Hardware(Kind kind, const SimulatorOptions& options = {});

  [[nodiscard]] Kind kind() const noexcept { return kind_; }
  // Null unless the kind is `sim`.
  [[nodiscard]] Simulator* simulator() noexcept { return simulator_ ? &*simulator_ : nullptr; }
  // Throws Error. Only CUDA and OpenCL heed the number of streams. Indices past the last OpenCL device give
  // more pools on the first.
  std::unique_ptr<Backend> device(std::size_t index, std::optional<std::size_t> compute_streams = {});

  // These queue work on a device's stream. With no stream, as in a task on the host, they do it at once.
  void fill(Stream stream, void* to, std::byte value, std::size_t size_bytes) const;
  void copy(Stream stream, void* to, const void* from, std::size_t size_bytes) const;
  // `function` runs on the host, and must not touch a device's own memory.
  void call(Stream stream, Callback<void()> function) const;

 private:
  Kind kind_;
  std::optional<Simulator> simulator_;
  std::shared_ptr<void> first_opencl_context_;  // Pools that share it copy straight from each other.
};

// Zeroed host memory that costs nothing until it is touched.
class Pages {
 public:
  // Throws Error.
  explicit Pages(std::size_t size_bytes);
  [[nodiscard]] std::byte* data() const noexcept { return memory_.get(); }
  [[nodiscard]] std::size_t size() const noexcept { return memory_.get_deleter().size_bytes; }

 private:
  struct Unmap {
    void operator()(std::byte* memory) const noexcept;
    std::size_t size_bytes;
  };
  std::unique_ptr<std::byte, Unmap> memory_;
};

// Throws Error, with `advice`, if the machine has less. Touching more would end in the out-of-memory killer.
void check_host_memory(std::size_t needed_bytes, std::string_view advice);

Counters total_counters(const Context& context);

}  // namespace sluice::tools
