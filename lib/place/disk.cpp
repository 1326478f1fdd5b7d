#include "place/disk.hpp"

#include <fmt/format.h>

#include "memory/pool_memory.hpp"
#include "request/errors.hpp"

namespace sluice::detail {

Disk::Disk(Commons& commons, Inbox& inbox, Recorder& recorder)
    : commons_(commons), recorder_(recorder), queue_(inbox, commons.options().progress) {
  const ContextOptions& options = commons.options();
  if (options.spill_folder.empty()) return;
  spill_.emplace(options.spill_folder, commons.host_memory().disk_traffic());
  spill_space_.reset(aligned_down(std::min(options.spill_budget_bytes, SIZE_MAX / 4)));
}

void Disk::adopt_home(Datum& datum, std::shared_ptr<File>& file, std::uint64_t offset) {
  Shelter& shelter = shelters_.try_emplace(file->identity(), commons_.lifeline()).first->second;
  const auto after = shelter.homes.lower_bound(offset + datum.shape().size_bytes());
  if (after != shelter.homes.begin()) {
    const auto& [its_offset, other] = *std::prev(after);
    if (its_offset + other->shape().size_bytes() > offset) {
      throw Error(Code::invalid_argument,
                  fmt::format("the range of {} in {} overlaps that of {}", describe(datum),
                              file->description(), describe(*other)),
                  {.datum = std::string(other->shape().name())});
    }
  }
  shelter.homes.emplace(offset, &datum);
  std::shared_ptr<File>& open = datum.shape().is_read_only() ? shelter.for_reading : shelter.for_writing;
  if (!open) open = std::move(file);
  DiskCopy& copy = create(datum);
  copy.spot = {open.get(), offset};
  datum.attach(copy);
  datum.give_value_to_home(copy);
}

SLUICE_RARE void Disk::adopt_piece(Datum& piece, Datum& whole, std::uint64_t offset) {
  const FileSpot home = whole.spot_on_disk();
  ++shelters_.find(home.file->identity())->second.pieces;
  DiskCopy& copy = create(piece);
  copy.spot = {home.file, home.offset + offset};
  piece.attach(copy);
  piece.give_value_to_home(copy);
}

DiskCopy& Disk::create(Datum& datum) {
  DiskCopy& copy = storage_.make(datum);
  copies_.push_back(copy);
  return copy;
}

bool Disk::has_room_for(Datum& datum) {
  return find(datum) || spill_space_.holes().best_fit(footprint(datum.shape().size_bytes()));
}

Result<DiskCopy*> Disk::provide(Datum& datum) {
  if (DiskCopy* known = find(datum)) return known;
  const std::size_t room_bytes = footprint(datum.shape().size_bytes());
  Hole* hole = spill_space_.holes().best_fit(room_bytes);
  if (!hole) return no_room_error(datum);
  DiskCopy& copy = create(datum);
  copy.Extent::size_bytes = room_bytes;
  spill_space_.refill(
      spill_space_.earmark({hole, hole}, room_bytes), [](Extent& /*none*/) {}, [&](auto put) { put(copy); });
  spilled_bytes_ += room_bytes;
  copy.spot = {&*spill_, copy.offset};
  datum.attach(copy);
  return &copy;
}

SLUICE_RARE Status Disk::no_room_error(const Datum& datum) const {
  return failure(Code::disk_full, [&]() -> Error {
    const std::size_t needed_bytes = footprint(datum.shape().size_bytes());
    const std::size_t budget_bytes = commons_.options().spill_budget_bytes;
    return {Code::disk_full,
            fmt::format("the disk has no run of {} bytes within spill_budget_bytes: {} of {} are in use",
                        needed_bytes, spilled_bytes_, budget_bytes),
            {.shortage = {needed_bytes, budget_bytes, spill_space_.free_bytes()}}};
  });
}

// A replica that turns out not to be needed is spent, and goes at the review that the change has caused.
Status Disk::store(Datum& datum) {
  Result<DiskCopy*> copy = provide(datum);
  if (!copy || (*copy)->is_copying) return copy.status();
  if (const std::optional<Source> source = datum.begin_store(**copy)) {
    start(**copy, true, source->version, source->mirror);
  }
  return {};
}

void Disk::review(const HostReview& review) {
  auto* copy = static_cast<DiskCopy*>(review.on_disk);
  if (!copy || copy->is_copying) return;
  if (review.read_is_owed) {
    const WriteBackStart read = copy->datum->begin_write_back(*copy, false);
    if (read.kind == WriteBackStart::Kind::started) start(*copy, false, read.version, read.mirror);
  } else if (review.disk_is_spent && (review.retired || !copy->datum->shape().is_in_file())) {
    drop(*copy);
  }
}

void Disk::start(DiskCopy& copy, bool is_write, Version version, void* mirror) {
  const Shape& shape = copy.datum->shape();
  ++copying_;
  copy.is_copying = true;
  copy.carried = version;
  copy.span = recorder_.begin(is_write ? Span::Kind::disk_write : Span::Kind::disk_read,
                              [&] { return std::pair(std::string(shape.name()), shape.size_bytes()); });
  DiskQueue::Job& job = copy;
  job.is_write = is_write;
  job.mirror = mirror;
  job.on_disk = copy.spot;
  job.size_bytes = shape.size_bytes();
  if (queue_.add(job)) commons_.announce_work();
}

Status Disk::conclude(DiskCopy& copy) {
  Datum& datum = *copy.datum;
  --copying_;
  copy.is_copying = false;
  recorder_.end(copy.span);
  Status outcome = std::exchange(copy.outcome, {});
  if (!outcome) {
    outcome = failure(outcome.code(), [&] {
      const char* predicate = copy.is_write ? "stays in host memory, because" : "could not be read, because";
      return Error(outcome.code(), fmt::format("{} {} {}", describe(datum), predicate, outcome.message()),
                   {.datum = std::string(datum.shape().name()), .shortage = outcome.error().shortage()});
    });
    datum.give_up_write_back(outcome, copy.carried);
  }
  if (!copy.is_write) {
    datum.end_write_back(copy, copy.carried, outcome.ok());
    return {};
  }
  datum.end_fetch(copy, copy.carried, Source::Kind::mirror, outcome.ok());
  return datum.version() == copy.carried ? outcome : Status();
}

void Disk::drop(DiskCopy& copy) {
  if (copy.datum->shape().is_in_file()) {
    leave_shelter(copy);
  } else {
    spilled_bytes_ -= copy.Extent::size_bytes;
    spill_space_.vacate(copy);
  }
  copies_.erase(copies_.iterator_to(copy));
  copy.datum->detach(copy);
  storage_.destroy(copy);
}

// Closing a file can block.
void Disk::leave_shelter(const DiskCopy& home) {
  const auto shelter = shelters_.find(home.spot.file->identity());
  if (home.datum->shape().is(Shape::Mark::piece)) {
    --shelter->second.pieces;
  } else {
    shelter->second.homes.erase(home.spot.offset);
  }
  if (!shelter->second.homes.empty() || shelter->second.pieces > 0) return;
  for (std::shared_ptr<File>* open : {&shelter->second.for_reading, &shelter->second.for_writing}) {
    if (*open) commons_.defer_chore([file = std::move(*open)]() mutable { file.reset(); });
  }
  shelters_.erase(shelter);
}

void Disk::close() {
  while (!copies_.empty()) drop(copies_.front());
  commons_.defer_chore([this] { spill_.reset(); });
}

void Disk::audit(std::vector<std::string>& faults) {
  spill_space_.audit(faults);
  std::size_t spilled_bytes = 0;
  std::size_t copying = 0;
  for (const DiskCopy& copy : copies_) {
    spilled_bytes += copy.Extent::size_bytes;
    copying += copy.is_copying ? 1 : 0;
    copy.datum->audit(faults);
  }
  if (spilled_bytes != spilled_bytes_ ||
      spilled_bytes + spill_space_.free_bytes() != spill_space_.capacity_bytes()) {
    faults.emplace_back("the disk: the accounts do not add up");
  }
  if (copying != copying_) faults.emplace_back("the disk: its copies in flight are miscounted");
}

}  // namespace sluice::detail
