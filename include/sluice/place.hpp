/// @file
/// Where data can be, and where a runtime should put them for a task's successors.
#pragma once

#include <cstdint>
#include <span>

#include "sluice/export.h"
#include "sluice/standard.hpp"

namespace sluice {

/// The host, or one of a context's devices.
class Place {
 public:
  /// The host.
  constexpr Place() noexcept = default;
  /// The device that was added `index`th, counting from 0.
  static constexpr Place device(std::uint32_t index) noexcept { return Place(index); }

  /// Whether this is the host.
  [[nodiscard]] constexpr bool is_host() const noexcept { return index_ == host_index; }
  /// A device's index.
  [[nodiscard]] constexpr std::uint32_t index() const noexcept { return index_; }
  /// Whether both are one place.
  constexpr bool operator==(const Place&) const noexcept = default;

 private:
  static constexpr std::uint32_t host_index = UINT32_MAX;
  constexpr explicit Place(std::uint32_t index) noexcept : index_(index) {}

  std::uint32_t index_ = host_index;
};

/// A task that will read a value, as it stands at run time and not as it stood when hints were compiled.
struct Successor {
  bool has_device_body = true;  ///< False if it can only run on the host.
  bool remote = false;  ///< It runs in another process, and `has_device_body` and `linked` do not matter.
  bool linked = true;   ///< False if it sits on another device that cannot read the producer's.
};

/// What the runtime's network layer can do.
struct Network {
  bool reads_device_memory = false;   ///< It can send from a device.
  bool writes_device_memory = false;  ///< It can receive onto a device.
};

/// Outgoing: whether a flow should carry Flow::push_out(), because some successor needs it on the host.
/// A runtime that cannot list the successors should push out regardless.
SLUICE_ABI bool needs_push_out(std::span<const Successor> successors, Network network = {}) noexcept;

/// A local task that will read a value that is about to arrive.
struct Consumer {
  bool has_device_body = true;  ///< False if it can only run on the host.
  Place place = {};             ///< The device that it is bound for; the host if that is not yet chosen.
};

/// A value that is about to arrive.
struct Message {
  bool packed = false;  ///< It must be unpacked, which is done on the host.
};

/// Incoming: where to receive a value. That is the first device that a consumer is bound for, unless any
/// consumer needs the host, the message is packed or the network cannot write device memory.
SLUICE_ABI Place receiving_place(std::span<const Consumer> consumers, Network network,
                                 Message message = {}) noexcept;

}  // namespace sluice
