/// @file
/// Leases on a card's memory, which take it back from idle consumers of a lower priority.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "sluice/share/census.hpp"
#include "sluice/share/consumer.hpp"

namespace sluice::share {

/// For Arbiter::lease().
struct LeaseRequest {
  std::string holder = {};  ///< Who asks. If that is a consumer, its own memory is left alone.
  std::size_t bytes = 0;    ///< How much must be free for it.
  int priority = 0;         ///< Higher is served first, and takes from lower.
  /// Clears the card of every consumer that is not exempt, and is the only lease while it lasts.
  bool exclusive = false;
  /// How long to wait. With 0 it only takes what is free, and disturbs nobody.
  std::chrono::milliseconds wait = std::chrono::seconds(15);
  /// How long it lasts unless it is renewed.
  std::chrono::milliseconds term = std::chrono::minutes(5);
  /// What the consumer that `holder` names has already counts toward `bytes`, unless another of its leases
  /// covers it.
  bool counts_held = false;
  /// Withdraws the request while it waits. Nobody is asked to let go for it after that.
  std::stop_token withdrawal = {};
};

/// A promise that no other lease will count these bytes. It is never revoked.
struct Lease {
  std::string id = {};      ///< Random.
  std::string holder = {};  ///< As requested.
  std::size_t bytes = 0;    ///< As requested.
  int priority = 0;         ///< As requested.
  bool exclusive = false;   ///< As requested.
  /// What its holder has allocated, up to `bytes`. The rest is set aside from the card's free figure.
  std::size_t used_bytes = 0;
  std::chrono::system_clock::time_point expires = {};  ///< Unless it is renewed.
  std::vector<std::string> displaced = {};             ///< The consumers that were asked to make room for it.
  std::chrono::milliseconds term = std::chrono::minutes(5);  ///< As requested, or as last renewed.
  /// It counted memory that its holder had already. If the holder frees that, it is set aside again.
  bool counts_held = false;
};

/// What an arbiter believes of a consumer.
struct Belief {
  std::string name = {};          ///< The consumer's.
  int priority = 0;               ///< The consumer's.
  bool exempt = false;            ///< The consumer's.
  std::size_t bytes = 0;          ///< What it holds.
  bool busy = false;              ///< It says so, or it holds a lease.
  std::string failure = {};       ///< Why its last probe or restore failed, if it did.
  std::size_t loading_bytes = 0;  ///< The room that is kept for it, since it was told to load again.
};

/// A card as an arbiter sees it.
struct Overview {
  std::size_t total_bytes = 0;         ///< All its memory.
  std::size_t free_bytes = 0;          ///< Its real free figure.
  std::size_t set_aside_bytes = 0;     ///< The part of that which is leased, or is being restored.
  std::size_t untracked_bytes = 0;     ///< In use by no consumer or lease.
  std::vector<Belief> consumers = {};  ///< In the order that they were given.
  std::vector<Lease> leases = {};      ///< Those that are live.
  std::size_t waiting = 0;             ///< Requests.
};

/// A consumer that was asked to let go.
struct Victim {
  std::string name = {};           ///< The consumer's.
  std::size_t promised_bytes = 0;  ///< What it should have freed, or 0 if it refused.
  std::size_t seen_bytes = 0;      ///< How far the card's free figure then rose.
  std::string failure = {};        ///< Why it refused, if it did.
};

/// The answer to a request.
struct Decision {
  Result<Lease> lease;               ///< Or an error whose message has all of what follows.
  std::vector<Victim> victims = {};  ///< In the order that they were asked.
  Overview overview = {};            ///< At the moment of the decision.
};

/// What must survive a restart.
struct Records {
  /// A consumer that is waiting to be restored.
  struct Debt {
    std::string consumer = {};  ///< Its name.
    std::size_t bytes = 0;      ///< What it held before.
  };

  std::vector<Lease> leases = {};  ///< Those that are live.
  std::vector<Debt> debts = {};    ///< One for each such consumer.
};

/// Something that an arbiter did, or that befell it, which no call returns as it happens.
struct Event {
  /// What happened.
  enum class Kind : std::uint8_t {
    yielded,       ///< A consumer agreed to let go.
    not_yielded,   ///< It was asked to, and failed.
    restored,      ///< A consumer was told to load again.
    not_restored,  ///< That failed, or was interrupted.
    expired,       ///< A lease was not renewed in time.
    unsaved,       ///< The records could not be saved, and are behind.
    saved,         ///< They have caught up.
  };

  Kind kind = Kind::yielded;  ///< What happened.
  std::string name = {};      ///< Of the consumer or the holder, if there is one.
  std::string message = {};   ///< A sentence with who, how much and why. It holds names as they were given.
};

/// For Arbiter's constructor.
struct ArbiterOptions {
  /// How long a victim has to answer, unless it is divisible, and then how long its memory has to come back
  /// before the next is tried. A restored consumer's room is kept for six times this.
  std::chrono::milliseconds settle = std::chrono::seconds(5);
  /// How often the card is read while a request waits.
  std::chrono::milliseconds poll = std::chrono::milliseconds(100);
  /// What was last saved.
  Records records = {};
  /// Makes each change durable before anybody hears of it. If it fails, so does the lease or the renewal. It
  /// is called with the arbiter's lock held.
  std::function<Status(const Records&)> save = {};
  /// When one more would wait, the least urgent is refused with Code::busy: among equals, the latest.
  std::size_t most_waiting = SIZE_MAX;
  /// It is called with the arbiter's lock held, and must not throw.
  std::function<void(const Event&)> on_event = {};
};

/// Hands out one card's memory. A lease can always take memory from an idle consumer of a lower priority, and
/// never from an equal, a higher or a busy one. Thread-safe. It has two threads, which end leases, keep the
/// card clear for them, and restore consumers.
class Arbiter {
 public:
  /// `read_card` gives the card's figures now, as Census::card() does, and may be called from several threads
  /// at once. Probes every consumer. Throws Error for a consumer or an option that makes no sense.
  SLUICE_ABI Arbiter(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
                     ArbiterOptions options = {});
  Arbiter(const Arbiter&) = delete;
  Arbiter& operator=(const Arbiter&) = delete;
  /// No call may be in progress. Leases and debts stay as they were last saved.
  SLUICE_ABI ~Arbiter();

  /// Blocks until there is room, or for as long as the request allows. Gives Code::out_of_device_memory then,
  /// Code::too_large at once for more than the card has, and Code::cancelled if it is withdrawn.
  SLUICE_ABI Decision lease(const LeaseRequest& request);
  /// Makes a lease last for `term` from now, or else for its own, and notes what its holder has allocated, if
  /// that is given. Gives Code::unavailable for a lease that has ended.
  SLUICE_ABI Result<Lease> renew(const std::string& id, std::optional<std::chrono::milliseconds> term = {},
                                 std::optional<std::size_t> used_bytes = {});
  /// Ends a lease. The consumers that it displaced are restored once there is room. Gives Code::unavailable
  /// likewise. The lease ends even if that cannot be saved, which saved() then says.
  SLUICE_ABI Status release(const std::string& id);
  /// Success, or why the saved records are behind. Saving is tried again until it works.
  SLUICE_ABI Status saved();
  /// Probes the consumers, and reads the card. Blocks.
  SLUICE_ABI Result<Overview> overview();
  /// Replaces the consumers, and keeps the leases. One whose name stays keeps what is known of it, and what
  /// it is owed. A call to an earlier one may still be running. Throws Error as the constructor does, and
  /// then changes nothing.
  SLUICE_ABI void set_consumers(std::vector<Consumer> consumers);
  /// Changes ArbiterOptions::settle. Throws Error likewise.
  SLUICE_ABI void set_settle(std::chrono::milliseconds settle);
  /// Refuses waiting and later requests with Code::cancelled.
  SLUICE_ABI void close();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice::share
