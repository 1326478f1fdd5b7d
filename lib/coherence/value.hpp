#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "coherence/verdict.hpp"
#include "memory/file.hpp"

namespace sluice::detail {

class Datum;

using Version = std::uint64_t;
using DeviceId = std::uint16_t;
inline constexpr Version no_version = UINT64_MAX;
inline constexpr DeviceId no_device = UINT16_MAX;
// The host keeps two replicas of its own. One is the datum's bytes in a file, and is like that of a device
// with no links. The other only stands for the room of a mirror, and never has a version.
inline constexpr DeviceId on_disk = no_device - 1;
inline constexpr DeviceId in_host_cache = no_device - 2;
inline constexpr std::size_t most_devices = in_host_cache;

// The part of a device's copy that other places can see. Guarded by the datum's lock.
struct Replica {
  Replica(Datum& of, DeviceId on) noexcept : datum(&of), device(on) {}

  Datum* datum;
  Replica* next = nullptr;
  Version version = no_version;
  const DeviceId device;
  bool landed = false;             // The bytes of that version are all there.
  bool has_handed_over = false;    // It has passed the ownership of that version to a peer.
  std::uint8_t padding_bytes = 0;  // Of a mirror's room, which the host's budget does not count.
};

// The replica that is `on_disk`.
struct FileReplica : Replica {
  explicit FileReplica(Datum& of) noexcept : Replica(of, on_disk) {}

  FileSpot spot;
};

enum class Standing : std::uint8_t { stale, clean, owner };

// What it costs to copy from each device, by id. 0 means that there is no link.
using LinkCosts = std::span<const std::uint64_t>;

inline bool has_link(LinkCosts links, DeviceId source) noexcept {
  return source < links.size() && links[source] != 0;
}

// Whether a datum has a value, and which devices have it. A replica is *current* if it has the value's
// version. While the host lacks the value, one current replica is the *owner*, and owes a write-back.
class Value {
 public:
  explicit Value(bool is_present) noexcept
      : for_newcomer_(is_present ? Verdict::go : Verdict::unwritten), presence_(for_newcomer_) {}

  [[nodiscard]] Version version() const noexcept { return version_; }
  [[nodiscard]] DeviceId owner() const noexcept { return owner_; }
  [[nodiscard]] bool is_present() const noexcept { return presence_ == Verdict::go; }
  // `go`, or why there is no value.
  [[nodiscard]] Verdict presence() const noexcept { return presence_; }
  [[nodiscard]] Verdict presence_for_newcomer() const noexcept { return for_newcomer_; }

  // It has been discarded or poisoned, and only lasts until the open readers and the due flushes have had it.
  [[nodiscard]] bool is_doomed() const noexcept { return is_doomed_; }
  void doom(Verdict reason = Verdict::discarded) noexcept {
    is_doomed_ = true;
    for_newcomer_ = reason;
  }

  // What the open writer makes is to be poisoned. A doom would not outlast that writer's grant.
  void spoil_next() noexcept { spoils_next_ = true; }
  // For the writer's end. One that was never granted leaves an earlier poisoning in force too.
  bool take_spoiling() noexcept {
    if (!spoils_next_ && !is_doomed_) return false;
    const bool is_spoilt = spoils_next_ || for_newcomer_ == Verdict::poisoned;
    spoils_next_ = false;
    return is_spoilt;
  }

  // A new version that nobody has yet, or none at all for the reason given.
  void advance(Verdict presence) noexcept {
    ++version_;
    clear_owner();
    for_newcomer_ = presence_ = presence;
    is_doomed_ = false;
  }
  void give_to(Replica& owner) noexcept {
    owner.version = version_;
    owner_ = owner.device;
    is_offered_ = false;
  }
  // For a value that was there before any write.
  void make_present() noexcept { for_newcomer_ = presence_ = Verdict::go; }
  void clear_owner() noexcept {
    owner_ = no_device;
    is_offered_ = false;
  }
  // The owner wants its room, and another device has been asked to take over.
  [[nodiscard]] bool is_offered() const noexcept { return is_offered_; }
  void set_offered(bool is_offered) noexcept { is_offered_ = is_offered; }

  [[nodiscard]] Replica* first_replica() const noexcept { return replicas_; }
  [[nodiscard]] Replica* replica_on(DeviceId device) const noexcept {
    Replica* replica = replicas_;
    while (replica && replica->device != device) replica = replica->next;
    return replica;
  }
  void attach(Replica& replica) noexcept { replica.next = std::exchange(replicas_, &replica); }
  void detach(Replica& replica) noexcept {
    Replica** link = &replicas_;
    while (*link != &replica) link = &(*link)->next;
    *link = replica.next;
  }

  [[nodiscard]] bool is_in(const Replica* replica) const noexcept {
    return replica && replica->version == version_;
  }
  [[nodiscard]] bool has_landed_in(const Replica* replica) const noexcept {
    return is_in(replica) && replica->landed;
  }
  [[nodiscard]] Standing standing(const Replica* replica) const noexcept {
    if (!is_in(replica)) return Standing::stale;
    return owner_ == replica->device ? Standing::owner : Standing::clean;
  }
  [[nodiscard]] Replica* any_landed(const Replica* except = nullptr) const noexcept {
    Replica* replica = replicas_;
    while (replica && (replica == except || !has_landed_in(replica))) replica = replica->next;
    return replica;
  }
  // Whether, among the linked devices, as many are being filled as have the value.
  [[nodiscard]] bool is_spreading(LinkCosts links) const noexcept {
    int idle_sources = 0;
    for (const Replica* replica = replicas_; replica; replica = replica->next) {
      if (is_in(replica) && has_link(links, replica->device)) idle_sources += replica->landed ? 1 : -1;
    }
    return idle_sources <= 0;
  }
  [[nodiscard]] const Replica* cheapest_source(LinkCosts links) const noexcept {
    const Replica* best = nullptr;
    for (const Replica* replica = replicas_; replica; replica = replica->next) {
      if (!has_landed_in(replica) || !has_link(links, replica->device)) continue;
      if (!best || links[replica->device] < links[best->device]) best = replica;
    }
    return best;
  }

 private:
  Replica* replicas_ = nullptr;
  Version version_ = 0;
  DeviceId owner_ = no_device;
  Verdict for_newcomer_;  // Follows from the next two, but every access asks for it.
  Verdict presence_ : 5;
  bool is_offered_ : 1 = false;
  bool is_doomed_ : 1 = false;
  bool spoils_next_ : 1 = false;
};

}  // namespace sluice::detail
