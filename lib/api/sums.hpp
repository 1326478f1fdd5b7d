// A context's reductions. Each place adds into a *partial* of its own. The next other use of the datum
// *seals* the partials, which are then merged in rounds of pairs, and the last of them into the datum. Tasks
// that add later get new partials.
#pragma once

#include <atomic>
#include <cstddef>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "request/reducer.hpp"
#include "sluice/context.hpp"

namespace sluice::detail {

class Core;

// Thread-safe. No handle is destroyed with the mutex or a token held, since that can deliver mail.
class Sums final : public Reducer {
 public:
  explicit Sums(Core& core) noexcept : core_(core) {}

  // Throws Error.
  void set_reduction(Datum& datum, Reduction bodies);
  // As Datum::discard(), and drops the partials too. Needs an open Scope.
  Verdict discard(Datum& datum);
  // For a context that has no requests left.
  void close() noexcept;

  Result<Datum*> partial_for(Datum& sum, const Request& task) noexcept override;
  void start(Datum& sum, const Request& task) noexcept override;
  void merge(Datum& datum, const Request& waiter) noexcept override;
  Status lend(const Datum& name, Datum& piece) noexcept override;
  void forget(const Datum& datum) noexcept override;

 private:
  struct Partial {
    Place place;
    std::uint8_t tenant = 0;  // Of its first task. The merges are theirs too, since it is known to fit them.
    Data data = {};
    // What became of the task that it had in the latest round.
    bool is_merged = false;
    Status refusal = {};
  };
  using Partials = std::list<Partial>;
  using Bodies = std::shared_ptr<const Reduction>;
  struct Sum {
    Datum* datum = nullptr;
    Bodies bodies;
    Partials open;  // By place, so that the tree has one shape.
    Partials sealed;

    // While the datum is being made, these belong to whoever ended the last round.
    Partials batch;
    int priority = 0;
    std::uint32_t detours = 0;  // How often a round has been refused.
    Status first_refusal;
    std::atomic<std::size_t> unreleased = 0;
  };
  // A task of sluice's own.
  struct Step {
    enum class Kind : std::uint8_t { start_partial, start_sum, merge_partials, merge_into_sum };

    Kind kind;
    std::uint8_t tenant;
    Place place;
    int priority;
  };

  [[nodiscard]] Status check_room(const Sum& sum, const Request& task) const noexcept;
  void run_round(Sum& sum) noexcept;
  bool review_round(Sum& sum) noexcept;
  bool take_batch(Sum& sum) noexcept;
  [[nodiscard]] std::optional<Place> detour_of(const Sum& sum) const noexcept;
  void run_in_round(Sum& sum, Step::Kind kind, const Partial& at, Partial& operand, Flows flows) noexcept;
  void leave_round(Sum& sum) noexcept;
  // `next` hears that the task has released, or why it was refused. It must be small and copyable.
  template <class Next>
  void submit(const Step& step, Flows flows, const Bodies& bodies, Next next) noexcept;

  Core& core_;
  std::mutex mutex_;  // Guards what follows.
  std::unordered_map<const Datum*, Sum> sums_;
};

}  // namespace sluice::detail
