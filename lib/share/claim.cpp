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

// The kernel can wait for only one lock at a time, and with no time limit.
Result<Claim> claim_first(const std::vector<const Card*>& cards, const ClaimOptions& options) {
  constexpr std::chrono::milliseconds between_tries{20};
  const auto start = std::chrono::steady_clock::now();
  for (;; std::this_thread::sleep_for(between_tries)) {
    std::string holders;
    bool any_busy = false;
    for (const Card* card : cards) {
      Result<Claim> outcome = try_claim(*card, options.folder);
      if (outcome) return outcome;
      any_busy |= outcome.status().code() == Code::busy;
      holders += (holders.empty() ? "" : "; ") + outcome.status().message();
    }
    const auto waited =
        std::chrono::duration_cast<std::chrono::milliseconds>(std::chrono::steady_clock::now() - start);
    if (!any_busy || waited >= options.wait) return Error(any_busy ? Code::busy : Code::unavailable, holders);
  }
}

}  // namespace

Result<Claim> claim(const Card& card, const ClaimOptions& options) { return claim_first({&card}, options); }

Result<Claim> claim_emptiest(std::span<const Card> cards, const ClaimOptions& options) {
  std::vector<const Card*> usable;
  for (const Card& card : cards) {
    if (!card.hidden) usable.push_back(&card);
  }
  if (usable.empty()) return Error(Code::unavailable, "there is no card that this process can use");
  std::ranges::sort(usable, [](const Card* a, const Card* b) {
    return a->free_bytes != b->free_bytes ? a->free_bytes > b->free_bytes : a < b;
  });
  return claim_first(usable, options);
}

}  // namespace sluice::share
