#include "share/lease_book.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "share/saturating.hpp"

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

LeaseBook::LeaseBook(const Records& records, std::function<Status(const Records&)> save)
    : records_(records), save_(std::move(save)) {
  const auto today = std::chrono::system_clock::now();
  for (const Lease& lease : records.leases) {
    ends_[lease.id] = Clock::now() + (std::max(lease.expires, today) - today);
  }
}

std::size_t LeaseBook::unfilled_bytes() const noexcept {
  std::size_t bytes = 0;
  for (const Lease& lease : leases()) bytes = sum({bytes, minus(lease.bytes, lease.used_bytes)});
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

Result<Lease> LeaseBook::grant(const LeaseRequest& request, std::vector<std::string> displaced) {
  Records next = records_;
  next.leases.push_back({random_id(),
                         request.holder,
                         request.bytes,
                         request.priority,
                         request.exclusive,
                         0,
                         {},
                         std::move(displaced)});
  return extend(std::move(next), leases().size(), request.term);
}

Result<Lease> LeaseBook::renew(const std::string& id, milliseconds term,
                               std::optional<std::size_t> used_bytes) {
  const auto index = static_cast<std::size_t>(std::ranges::find(leases(), id, &Lease::id) - leases().begin());
  if (index == leases().size()) return no_such_lease();
  Records next = records_;
  if (used_bytes && std::exchange(next.leases[index].used_bytes, *used_bytes) < *used_bytes) ++edition_;
  return extend(std::move(next), index, term);
}

Result<Lease> LeaseBook::extend(Records next, std::size_t index, milliseconds term) {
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
  static_cast<void>(save(records_));
  return ended;
}

std::vector<Lease> LeaseBook::expire() {
  std::vector<Lease> ended;
  for (const auto& [id, at] : std::map(ends_)) {
    if (at <= Clock::now()) ended.push_back(end(id).value());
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
  static_cast<void>(save(records_));
}

Status LeaseBook::commit(Records next) {
  if (Status saved = save(next); !saved) return saved;
  records_ = std::move(next);
  return {};
}

Status LeaseBook::save(const Records& records) const {
  const Status saved = save_ ? attempt(save_, records) : Status();
  return saved ? saved : Error(Code::transfer_failed, "the leases could not be saved: " + saved.message());
}

}  // namespace sluice::share::detail
