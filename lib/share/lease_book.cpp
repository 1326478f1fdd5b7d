#include "share/lease_book.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "share/saturating.hpp"
#include "share/wording.hpp"

namespace sluice::share::detail {
namespace {

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

Error no_such_lease() {
  return {Code::unavailable, "there is no such lease: it was released, or has expired"};
}

}  // namespace

LeaseBook::LeaseBook(Records records, std::function<Status(const Records&)> save,
                     std::function<void(const Event&)> report)
    : records_(std::move(records)), save_(std::move(save)), report_(std::move(report)) {
  const auto today = std::chrono::system_clock::now();
  for (Lease& lease : records_.leases) {
    lease.used_bytes = std::min(lease.used_bytes, lease.bytes);
    ends_[lease.id] = Clock::now() + (std::max(lease.expires, today) - today);
  }
}

std::size_t LeaseBook::unfilled_bytes() const noexcept {
  std::size_t bytes = 0;
  for (const Lease& lease : leases()) bytes = sum({bytes, minus(lease.bytes, lease.used_bytes)});
  return bytes;
}

std::size_t LeaseBook::bytes_leased_to(const std::string& holder) const noexcept {
  std::size_t bytes = 0;
  for (const Lease& lease : leases()) {
    if (lease.holder == holder) bytes = sum({bytes, lease.bytes});
  }
  return bytes;
}

std::map<std::string, std::size_t> LeaseBook::counted_bytes() const {
  std::map<std::string, std::size_t> bytes;
  for (const Lease& lease : leases()) {
    if (lease.counts_held) bytes[lease.holder] = sum({bytes[lease.holder], lease.used_bytes});
  }
  return bytes;
}

bool LeaseBook::has_exclusive() const noexcept { return std::ranges::any_of(leases(), &Lease::exclusive); }

bool LeaseBook::is_holder(const std::string& name) const noexcept {
  return std::ranges::count(leases(), name, &Lease::holder) > 0;
}

bool LeaseBook::is_displaced(const std::string& name) const noexcept {
  return std::ranges::any_of(
      leases(), [&](const Lease& lease) { return std::ranges::count(lease.displaced, name) > 0; });
}

std::optional<Clock::time_point> LeaseBook::next_expiry() const noexcept {
  std::optional<Clock::time_point> first;
  for (const auto& [id, end] : ends_) first = std::min(first.value_or(end), end);
  return first;
}

Result<Lease> LeaseBook::grant(const LeaseRequest& request, std::size_t used_bytes,
                               std::vector<std::string> displaced) {
  Records next = records_;
  next.leases.push_back({.id = random_id(),
                         .holder = request.holder,
                         .bytes = request.bytes,
                         .priority = request.priority,
                         .exclusive = request.exclusive,
                         .used_bytes = std::min(used_bytes, request.bytes),
                         .displaced = std::move(displaced),
                         .term = request.term,
                         .counts_held = used_bytes > 0});
  return extend(std::move(next), leases().size());
}

Result<Lease> LeaseBook::renew(const std::string& id, std::optional<milliseconds> term,
                               std::optional<std::size_t> used_bytes) {
  const auto index = static_cast<std::size_t>(std::ranges::find(leases(), id, &Lease::id) - leases().begin());
  if (index == leases().size()) return no_such_lease();
  Records next = records_;
  Lease& lease = next.leases[index];
  lease.term = term.value_or(lease.term);
  lease.used_bytes = std::min(used_bytes.value_or(lease.used_bytes), lease.bytes);
  if (lease.used_bytes > leases()[index].used_bytes) ++edition_;
  return extend(std::move(next), index);
}

Result<Lease> LeaseBook::extend(Records next, std::size_t index) {
  const milliseconds term = next.leases[index].term;
  next.leases[index].expires = std::chrono::system_clock::now() + term;
  if (Status saved = commit(std::move(next)); !saved) return saved;
  ends_[leases()[index].id] = Clock::now() + term;
  return leases()[index];
}

Result<Lease> LeaseBook::end(const std::string& id) {
  const auto found = std::ranges::find(records_.leases, id, &Lease::id);
  if (found == records_.leases.end()) return no_such_lease();
  Lease ended = std::move(*found);
  records_.leases.erase(found);
  ends_.erase(ended.id);
  ++edition_;
  save_as_is();
  return ended;
}

std::vector<Lease> LeaseBook::expire() {
  std::vector<Lease> ended;
  for (const auto& [id, at] : std::map(ends_)) {
    if (at > Clock::now()) continue;
    const Lease& lease = ended.emplace_back(end(id).value());
    report_({Event::Kind::expired, lease.holder,
             fmt::format("lease {} of {} to {} expired, since it was not renewed", id,
                         in_mebibytes(lease.bytes), describe_holder(lease.holder))});
  }
  return ended;
}

Status LeaseBook::owe(const std::string& consumer, std::size_t bytes) {
  Records next = records_;
  const auto known = std::ranges::find(next.debts, consumer, &Records::Debt::consumer);
  Records::Debt& debt = known != next.debts.end() ? *known : next.debts.emplace_back(Records::Debt{consumer});
  debt.bytes = std::max(debt.bytes, bytes);
  return commit(std::move(next));
}

void LeaseBook::forgive(const std::string& consumer) {
  std::erase_if(records_.debts, [&](const Records::Debt& debt) { return debt.consumer == consumer; });
  save_as_is();
}

void LeaseBook::save_as_is() { note_outcome(save(records_)); }

void LeaseBook::note_outcome(Status outcome) {
  if (saved_ && !outcome) {
    report_({Event::Kind::unsaved, "", outcome.message() + "; that will be tried again"});
  }
  if (!saved_ && outcome) report_({Event::Kind::saved, "", "the leases have now been saved"});
  saved_ = std::move(outcome);
}

Status LeaseBook::commit(Records next) {
  if (Status saved = save(next); !saved) return saved;
  records_ = std::move(next);
  note_outcome({});
  return {};
}

Status LeaseBook::save(const Records& records) const {
  const Status saved = save_ ? attempt(save_, records) : Status();
  return saved ? saved : Error(Code::transfer_failed, "the leases could not be saved: " + saved.message());
}

}  // namespace sluice::share::detail
