#pragma once

#include <map>
#include <optional>

#include "share/roster.hpp"
#include "sluice/share/arbiter.hpp"

namespace sluice::share::detail {

// The live leases and the debts, kept in step with what has been saved. A change that would promise more is
// undone if it cannot be saved. One that promises less stands, since the saved records then only err on the
// safe side, until they catch up.
class LeaseBook {
 public:
  LeaseBook(Records records, std::function<Status(const Records&)> save,
            std::function<void(const Event&)> report);

  [[nodiscard]] const std::vector<Lease>& leases() const noexcept { return records_.leases; }
  [[nodiscard]] const std::vector<Records::Debt>& debts() const noexcept { return records_.debts; }
  // Rises whenever somebody may have allocated memory that is no longer set aside. A reading of the card that
  // began before that could count those bytes twice.
  [[nodiscard]] std::uint64_t edition() const noexcept { return edition_; }
  [[nodiscard]] std::size_t unfilled_bytes() const noexcept;
  [[nodiscard]] std::size_t bytes_leased_to(const std::string& holder) const noexcept;
  // By holder: what the leases that count what it holds take it to have allocated.
  [[nodiscard]] std::map<std::string, std::size_t> counted_bytes() const;
  [[nodiscard]] bool has_exclusive() const noexcept;
  [[nodiscard]] bool is_holder(const std::string& name) const noexcept;
  [[nodiscard]] bool is_displaced(const std::string& name) const noexcept;
  [[nodiscard]] std::optional<Clock::time_point> next_expiry() const noexcept;

  const Status& saved() const noexcept { return saved_; }

  Result<Lease> grant(const LeaseRequest& request, std::size_t used_bytes,
                      std::vector<std::string> displaced);
  Result<Lease> renew(const std::string& id, std::optional<milliseconds> term,
                      std::optional<std::size_t> used_bytes);
  Result<Lease> end(const std::string& id);
  // Returns those that it ended.
  std::vector<Lease> expire();

  Status owe(const std::string& consumer, std::size_t bytes);
  void forgive(const std::string& consumer);
  void note_allocation() noexcept { ++edition_; }
  // Saves the records as they stand, and notes whether that worked.
  void save_as_is();

 private:
  Status commit(Records next);
  Status save(const Records& records) const;
  void note_outcome(Status outcome);
  Result<Lease> extend(Records next, std::size_t index);

  Records records_;
  std::function<Status(const Records&)> save_;
  std::function<void(const Event&)> report_;
  Status saved_;
  std::map<std::string, Clock::time_point> ends_;  // On a clock that nobody can set.
  std::uint64_t edition_ = 0;
};

}  // namespace sluice::share::detail
