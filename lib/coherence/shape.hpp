#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "coherence/value.hpp"
#include "sluice/data.hpp"

namespace sluice::detail {

class Herald;

// Where the caller keeps a datum's bytes.
enum class Home : std::uint8_t { host, read_only_host, device, none, workspace, file, read_only_file };

// What is read of a datum with no lock. Only its size changes, and only downwards, so room that was enough
// for it once stays so. A datum grows by moving to another piece of its family.
class Shape {
 public:
  // Far beyond any memory, and small enough that rounding and adding sizes cannot wrap.
  static constexpr std::size_t largest_bytes = std::size_t{1} << 56U;

  enum class Mark : std::uint8_t {
    part = 8,              // It is the name of one.
    piece = 16,            // Its home is some of another datum's.
    sized_by_family = 32,  // The size here is only that of the first piece.
    emptied = 64,  // It has shrunk to nothing, and keeps one byte so that it stays in the caches' books.
  };

  // Most data have only their herald to keep here, and share one that it has.
  struct Details {
    Herald& herald;
    bool is_shared = false;
    std::string name = {};
    Pitched layout = {};
    DeviceId home_device = no_device;
    void* home_memory = nullptr;
  };

  Shape(Home home, std::size_t size_bytes, const Details& shared) noexcept
      : details_(&shared), word_(size_bytes << size_shift | static_cast<std::uint64_t>(home)) {}
  Shape(Home home, std::size_t size_bytes, std::unique_ptr<const Details> own) noexcept
      : Shape(home, size_bytes, *own.release()) {}
  Shape(Shape&& other) noexcept : details_(std::move(other.details_)), word_(other.word()) {}

  [[nodiscard]] Herald& herald() const noexcept { return details_->herald; }
  [[nodiscard]] Home home() const noexcept { return static_cast<Home>(word() & home_mask); }
  [[nodiscard]] bool is_read_only() const noexcept {
    const Home kind = home();
    return kind == Home::read_only_host || kind == Home::read_only_file;
  }
  [[nodiscard]] bool is_in_file() const noexcept { return home() >= Home::file; }
  // Whether its mirror is sluice's to allocate and free.
  [[nodiscard]] bool owns_mirror() const noexcept { return home() >= Home::device; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return word() >> size_shift; }
  // As the caller sees it.
  [[nodiscard]] std::size_t used_bytes() const noexcept { return is(Mark::emptied) ? 0 : size_bytes(); }
  [[nodiscard]] bool is(Mark mark) const noexcept { return (word() & static_cast<std::uint64_t>(mark)) != 0; }
  [[nodiscard]] std::string_view name() const noexcept {
    return home() == Home::workspace ? "workspace" : std::string_view(details_->name);
  }
  [[nodiscard]] Pitched layout() const noexcept {
    const std::size_t all_bytes = size_bytes();
    return details_->layout.rows > 1 ? details_->layout : Pitched{all_bytes, 1, all_bytes};
  }
  [[nodiscard]] DeviceId home_device() const noexcept { return details_->home_device; }
  [[nodiscard]] bool is_at_home_on(DeviceId device) const noexcept {
    return home() == Home::device && details_->home_device == device;
  }
  // Only for Home::device.
  [[nodiscard]] void* device_home() const noexcept { return details_->home_memory; }

  // These two are for one thread at a time.
  void mark(Mark mark) noexcept {
    word_.store(word() | static_cast<std::uint64_t>(mark), std::memory_order_relaxed);
  }
  void shrink(std::size_t used_bytes) noexcept {
    if (size_bytes() == 0) return;
    const std::uint64_t marks = word() % (1U << size_shift) & ~static_cast<std::uint64_t>(Mark::emptied);
    word_.store(std::max<std::size_t>(used_bytes, 1) << size_shift | marks, std::memory_order_relaxed);
    if (used_bytes == 0) mark(Mark::emptied);
  }

 private:
  static constexpr std::uint64_t home_mask = 7;
  static constexpr unsigned size_shift = 7;

  // Relaxed, because whoever needs a value's size has come after its writer. Anybody else may have either.
  [[nodiscard]] std::uint64_t word() const noexcept { return word_.load(std::memory_order_relaxed); }

  struct DeleteIfOwn {
    void operator()(const Details* details) const noexcept {
      if (!details->is_shared) delete details;
    }
  };

  std::unique_ptr<const Details, DeleteIfOwn> details_;
  std::atomic<std::uint64_t> word_;  // The home, the marks and the size.
};

}  // namespace sluice::detail
