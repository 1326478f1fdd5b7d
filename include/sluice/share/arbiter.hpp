/// @file
/// Leases on a card's memory, which take it back from idle consumers of a lower priority.
#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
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
};

/// A promise that no other lease will count these bytes. It is never revoked.
struct Lease {
  std::string id = {};      ///< Random.
  std::string holder = {};  ///< As requested.
  std::size_t bytes = 0;    ///< As requested.
  int priority = 0;         ///< As requested.
  bool exclusive = false;   ///< As requested.
  /// What its holder says that it has allocated. The rest is set aside from the card's free figure.
  std::size_t used_bytes = 0;
  std::chrono::system_clock::time_point expires = {};  ///< Unless it is renewed.
  std::vector<std::string> displaced = {};             ///< The consumers that were asked to make room for it.
};

/// What an arbiter believes of a consumer.
struct Belief {
  std::string name = {};     ///< The consumer's.
  int priority = 0;          ///< The consumer's.
  bool exempt = false;       ///< The consumer's.
  std::size_t bytes = 0;     ///< What it holds.
  bool busy = false;         ///< It says so, or it holds a lease.
  std::string failure = {};  ///< Why its last probe or restore failed, if it did.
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
};

/// Hands out one card's memory. A lease can always take memory from an idle consumer of a lower priority, and
/// never from an equal, a higher or a busy one. Thread-safe. It has a thread, which ends leases and restores
/// consumers.
class SLUICE_API Arbiter {
 public:
  /// `read_card` gives the card's figures now, as Census::card() does, and may be called from several threads
  /// at once. Probes every consumer. Throws Error for a consumer or an option that makes no sense.
  Arbiter(std::function<Result<Card>()> read_card, std::vector<Consumer> consumers,
          ArbiterOptions options = {});
  Arbiter(const Arbiter&) = delete;
  Arbiter& operator=(const Arbiter&) = delete;
  /// No call may be in progress. Leases and debts stay as they were last saved.
  ~Arbiter();

  /// Blocks until there is room, or for as long as the request allows. Gives Code::out_of_device_memory then,
  /// and Code::too_large at once for more than the card has.
  Decision lease(const LeaseRequest& request);
  /// Makes a lease last for `term` from now, and notes what its holder has allocated, if that is given. Gives
  /// Code::unavailable for a lease that has ended.
  Result<Lease> renew(const std::string& id, std::chrono::milliseconds term,
                      std::optional<std::size_t> used_bytes = {});
  /// Ends a lease. The consumers that it displaced are restored once there is room. Gives Code::unavailable
  /// likewise.
  Status release(const std::string& id);
  /// Probes the consumers, and reads the card. Blocks.
  Result<Overview> overview();
  /// Refuses waiting and later requests with Code::cancelled.
  void close();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace sluice::share
