#pragma once

#include <map>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <vector>

#include "memory/arena.hpp"
#include "observe/recorder.hpp"
#include "request/commons.hpp"
#include "transfer/disk_queue.hpp"

namespace sluice::detail {

struct OnDisk;

// A datum's bytes in a file: its home, or an extent of the spill file.
struct DiskCopy : FileReplica, Extent, DiskQueue::Job, ListHook<OnDisk> {
  using FileReplica::FileReplica;

  bool is_copying = false;
  Version carried = no_version;
  SpanId span = no_span;
};

// The tier below the host. It has no token of its own, and is guarded by the host's.
class Disk {
 public:
  // Throws Error if the spill file cannot be made.
  Disk(Commons& commons, Inbox& inbox, Recorder& recorder);

  [[nodiscard]] DiskQueue& queue() noexcept { return queue_; }  // Which needs no token.
  [[nodiscard]] bool is_busy() const noexcept { return copying_ > 0; }
  [[nodiscard]] std::size_t spilled_bytes() const noexcept { return spilled_bytes_; }

  // Makes a range of `file` the datum's owner. Takes the file unless it is open already. Throws Error if the
  // range overlaps another home.
  void adopt_home(Datum& datum, std::shared_ptr<File>& file, std::uint64_t offset);
  // The same for a piece of `whole`, from this far into the whole's range.
  void adopt_piece(Datum& piece, Datum& whole, std::uint64_t offset);

  // Whether the datum's value could ever come here, and whether it could now.
  [[nodiscard]] bool serves(const Datum& datum) const noexcept {
    return spill_ || datum.shape().is_in_file();
  }
  [[nodiscard]] bool has_room_for(Datum& datum);
  // These two are for a datum that it serves. The first gives it a replica here, if it has none.
  Result<DiskCopy*> provide(Datum& datum);
  // Starts to write the mirror, if that has a value that the disk lacks.
  Status store(Datum& datum);

  // Starts the read that is owed, or drops a replica that is spent.
  void review(const HostReview& review);
  // For a `disk_copied` letter. Returns the failure of a write whose value is still the datum's.
  Status conclude(DiskCopy& copy);

  // Nothing may be in flight.
  void close();
  void audit(std::vector<std::string>& faults);

 private:
  // A file that holds homes. It is open for reading, for writing or both, as its homes have needed.
  struct Shelter {
    explicit Shelter(Lifeline& lifeline) noexcept : homes(&lifeline) {}

    std::shared_ptr<File> for_reading;
    std::shared_ptr<File> for_writing;
    std::pmr::map<std::uint64_t, const Datum*> homes;  // By offset.
    std::size_t pieces = 0;
  };

  static DiskCopy* find(Datum& datum) noexcept { return static_cast<DiskCopy*>(datum.find(on_disk).replica); }
  DiskCopy& create(Datum& datum);
  void start(DiskCopy& copy, bool is_write, Version version, void* mirror);
  void drop(DiskCopy& copy);
  void leave_shelter(const DiskCopy& home);
  Status no_room_error(const Datum& datum) const;

  Commons& commons_;
  Recorder& recorder_;
  std::optional<File> spill_;
  Arena spill_space_{commons_.lifeline()};
  std::size_t spilled_bytes_ = 0;
  std::pmr::map<File::Identity, Shelter> shelters_{&commons_.lifeline()};
  Recycler<DiskCopy> storage_{&commons_.lifeline()};
  List<DiskCopy, OnDisk> copies_;
  std::size_t copying_ = 0;
  DiskQueue queue_;
};

}  // namespace sluice::detail
