// A claim is a POSIX record lock on a file named for the card. The kernel drops it when the process ends, and
// unlike flock() it is not passed to children, who could keep it alive.
#include "sluice/share/claim.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

#include "share/descriptor.hpp"
#include "share/wording.hpp"

namespace sluice::share {
namespace detail {
namespace {

// Such a lock does not exclude its own process, and ends when that closes any descriptor of the file. So a
// process must know which files it has locked, and not open them again.
struct Ledger {
  std::mutex mutex;
  std::set<std::pair<pid_t, std::string>>
      locked;  // By process, since a child inherits this and not the locks.
};

// Never destroyed, since a claim may be static too.
Ledger& ledger() {
  static auto* const instance = new Ledger;
  return *instance;
}

// Any user must be able to lock it. In a sticky folder, O_CREAT is refused for a file that another user made.
int open_lock_file(const std::string& path) {
  constexpr int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  constexpr mode_t for_everybody = 0666;
  const int made = open(path.c_str(), flags | O_CREAT | O_EXCL, for_everybody);
  if (made < 0) return errno == EEXIST ? open(path.c_str(), flags) : made;
  fchmod(made, for_everybody);
  return made;
}

}  // namespace

class CardLock {
 public:
  // The ledger must be locked.
  explicit CardLock(std::string path) : key_(getpid(), std::move(path)) {
    file_.emplace(open_lock_file(key_.second));
  }
  CardLock(const CardLock&) = delete;
  CardLock& operator=(const CardLock&) = delete;
  ~CardLock() {
    if (!held_) return;
    // Closing a descriptor that was inherited would end a lock of the child's own.
    if (key_.first != getpid()) file_->abandon();
    const std::lock_guard lock(ledger().mutex);
    file_.reset();
    ledger().locked.erase(key_);
  }

  Status take(const Card& card) {
    struct flock whole{};
    whole.l_type = F_WRLCK;
    held_ = *file_ && fcntl(file_->get(), F_SETLK, &whole) == 0;
    if (held_) {
      ledger().locked.insert(key_);
      return {};
    }
    if (!*file_ || (errno != EACCES && errno != EAGAIN)) {
      return Error(Code::unavailable, fmt::format("'{}' cannot be locked: {}", key_.second, errno_text()));
    }
    const bool is_known =
        fcntl(file_->get(), F_GETLK, &whole) == 0 && whole.l_type != F_UNLCK && whole.l_pid > 0;
    return Error(Code::busy,
                 fmt::format("{} is claimed by {}", describe(card),
                             is_known ? fmt::format("process {}", whole.l_pid) : "another process"));
  }

 private:
  const std::pair<pid_t, std::string> key_;
  std::optional<Descriptor> file_;
  bool held_ = false;
};

}  // namespace detail

namespace {

// Without NVML a slice is called "GPU-" too, so the name leaves that part out.
Result<std::string> lock_path(const Card& card, const std::string& folder) {
  const std::string_view uuid = card.uuid;
  const std::string_view name = uuid.starts_with("GPU-") || uuid.starts_with("MIG-") ? uuid.substr(4) : uuid;
  if (name.empty()) return Error(Code::invalid_argument, "a card with no UUID cannot be claimed");
  std::string file = fmt::format("sluice-{}.lock", name);
  std::ranges::replace(file, '/', '-');
  std::error_code error;
  const std::filesystem::path real_folder = std::filesystem::canonical(folder, error);
  if (error) {
    return Error(Code::unavailable,
                 fmt::format("the folder for claims, '{}', cannot be used: {}", folder, error.message()));
  }
  return (real_folder / file).string();
}

Result<Claim> try_claim(const Card& card, const std::string& folder) {
  Result<std::string> path = lock_path(card, folder);
  if (!path) return path.status();
  const std::lock_guard guard(detail::ledger().mutex);
  if (detail::ledger().locked.contains({getpid(), *path})) {
    return Error(Code::busy, detail::describe(card) + " is claimed by this process");
  }
  auto lock = std::make_shared<detail::CardLock>(*path);
  if (Status taken = lock->take(card); !taken) return taken;
  return Claim{card, std::move(lock)};
}

using Claims = std::vector<Claim>;

// Gives Code::busy if waiting could help.
Result<Claims> try_first(const std::vector<const Card*>& cards, std::size_t count,
                         const std::string& folder) {
  Claims claims;
  std::string holders;
  std::size_t busy = 0;
  for (const Card* card : cards) {
    Result<Claim> outcome = try_claim(*card, folder);
    if (outcome) {
      claims.push_back(std::move(*outcome));
      if (claims.size() == count) return claims;
    } else {
      if (outcome.status().code() == Code::busy) ++busy;
      holders += (holders.empty() ? "" : "; ") + outcome.status().message();
    }
  }
  return Error(claims.size() + busy >= count ? Code::busy : Code::unavailable, holders);
}

// The kernel can wait for only one lock at a time, and with no time limit.
template <class Try>
auto retrying(std::chrono::milliseconds patience, const Try& attempt) -> decltype(attempt()) {
  constexpr std::chrono::milliseconds between_tries{20};
  for (const auto start = std::chrono::steady_clock::now();; std::this_thread::sleep_for(between_tries)) {
    auto outcome = attempt();
    const auto waited =
        std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (outcome.status().code() != Code::busy || waited >= patience) return outcome;
  }
}

// Rivals for several cards take turns, or each could get some and both be refused. One that has stopped in
// its turn is not waited for.
Result<Claims> try_first_in_turn(const std::vector<const Card*>& cards, std::size_t count,
                                 const std::string& folder) {
  if (count == 1) return try_first(cards, count, folder);
  const Result<Claim> turn =
      retrying(std::chrono::seconds(1), [&] { return try_claim({.uuid = "turn"}, folder); });
  return try_first(cards, count, folder);
}

Result<Claim> only_one(Result<Claims> claims) {
  if (!claims) return claims.status();
  return std::move(claims->front());
}

}  // namespace

Result<Claim> claim(const Card& card, const ClaimOptions& options) {
  return only_one(retrying(options.wait, [&] { return try_first({&card}, 1, options.folder); }));
}

Result<Claim> claim_emptiest(std::span<const Card> cards, const ClaimOptions& options) {
  return only_one(claim_several(cards, 1, options));
}

Result<Claims> claim_several(std::span<const Card> cards, std::size_t count, const ClaimOptions& options) {
  if (count == 0) return Error(Code::invalid_argument, "at least one card must be claimed");
  std::vector<const Card*> usable;
  for (const Card& card : cards) {
    if (!card.hidden) usable.push_back(&card);
  }
  if (usable.empty()) return Error(Code::unavailable, "there is no card that this process can use");
  if (usable.size() < count) {
    return Error(Code::unavailable,
                 fmt::format("{} cards are wanted, and this process can use {}", count, usable.size()));
  }
  std::ranges::sort(usable, [](const Card* a, const Card* b) {
    return a->free_bytes != b->free_bytes ? a->free_bytes > b->free_bytes : a < b;
  });
  return retrying(options.wait, [&] { return try_first_in_turn(usable, count, options.folder); });
}

}  // namespace sluice::share
