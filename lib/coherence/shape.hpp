#pragma once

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

// What never changes about a datum, and so is read with no lock.
class Shape {
 public:
  // Far beyond any memory, and small enough that rounding and adding sizes cannot wrap.
  static constexpr std::size_t largest_bytes = std::size_t{1} << 56U;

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
      : details_(&shared), home_(home), size_bytes_(size_bytes % (2 * largest_bytes)) {}
  Shape(Home home, std::size_t size_bytes, std::unique_ptr<const Details> own) noexcept
      : Shape(home, size_bytes, *own.release()) {}

  [[nodiscard]] Herald& herald() const noexcept { return details_->herald; }
  [[nodiscard]] Home home() const noexcept { return home_; }
  [[nodiscard]] bool is_read_only() const noexcept {
    return home_ == Home::read_only_host || home_ == Home::read_only_file;
  }
  [[nodiscard]] bool is_in_file() const noexcept { return home_ >= Home::file; }
  // Whether its mirror is sluice's to allocate and free.
  [[nodiscard]] bool owns_mirror() const noexcept { return home_ >= Home::device; }
  [[nodiscard]] std::size_t size_bytes() const noexcept { return size_bytes_; }
  [[nodiscard]] std::string_view name() const noexcept {
    return home_ == Home::workspace ? "workspace" : std::string_view(details_->name);
  }
  [[nodiscard]] Pitched layout() const noexcept {
    return details_->is_shared ? Pitched{size_bytes(), 1, size_bytes()} : details_->layout;
  }
  [[nodiscard]] DeviceId home_device() const noexcept { return details_->home_device; }
  [[nodiscard]] bool is_at_home_on(DeviceId device) const noexcept {
    return home_ == Home::device && details_->home_device == device;
  }
  // Only for Home::device.
  [[nodiscard]] void* device_home() const noexcept { return details_->home_memory; }

 private:
  struct DeleteIfOwn {
    void operator()(const Details* details) const noexcept {
      if (!details->is_shared) delete details;
    }
  };

  std::unique_ptr<const Details, DeleteIfOwn> details_;
  Home home_ : 7;
  std::size_t size_bytes_ : 57;
};

}  // namespace sluice::detail
