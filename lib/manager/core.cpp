#include "manager/core.hpp"

#include <fmt/format.h>

#include "backend/link_test.hpp"
#include "manager/errors.hpp"

namespace sluice::detail {
namespace {

class Chore final : public Job {
 public:
  Chore(Core& core, Callback<void()> work) noexcept : core_(core), work_(std::move(work)) {}

  void run() noexcept override {
    const std::unique_ptr<Chore> self(this);
    const Scope scope;
    work_();
  }
  [[nodiscard]] const void* owner() const noexcept override { return &*core_; }

 private:
  Core::Reference core_;
  Callback<void()> work_;
};

}  // namespace

// The links are tested before the pool takes the memory that the test needs.
Place Core::add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options) {
  const std::lock_guard lock(adding_mutex_);
  if (device_count() >= no_device) {
    throw Error(Code::invalid_argument, "a context has at most 65,535 devices");
  }
  const auto id = static_cast<DeviceId>(device_count());
  std::vector<std::pair<Result<unsigned>, Result<unsigned>>> links;
  for_each_device([&](Device& other) {
    Result<unsigned> inward = open_link(*other.backend(), *backend);
    links.emplace_back(std::move(inward), open_link(*backend, *other.backend()));
  });

  Device& added = **devices_.push_back(std::make_unique<Device>(*this, id, std::move(backend), options));
  for (DeviceId other = 0; other < id; ++other) added.fetcher.set_link(other, links[other].first);
  host_memory_.add_backend(*added.backend());
  if (journal_) journal_->add_device(added.name(), *added.backend());
  ++device_count_;
  for (DeviceId other = 0; other < id; ++other) {
    const Manager::Visit visit(device(other));
    device(other).fetcher.set_link(id, links[other].second);
  }
  if (options_.progress == Progress::thread) added.start_thread();
  return added.place();
}

// Another thread may already have destroyed the datum, unless the notices themselves keep it alive.
SLUICE_RARE void Core::act_on(Datum& datum, Notices& notices) {
  if (notices->dead_mirror) free_mirror(notices->dead_mirror, notices->dead_mirror_bytes);
  if (notices->value_lost && !is_closing()) {
    const std::lock_guard lock(notes_mutex_);
    lost_data_.emplace_back(datum.name());
  }
  for (Waiter* next = notices->woken; next;) {
    auto& request = static_cast<Request&>(*std::exchange(next, next->next_waiter));
    request.manager.post({Mail::Kind::resume, &request});
  }
  for (const DeviceId reviewer : notices->reviewers) device(reviewer).post({Mail::Kind::review, &datum});
  if (notices->value_lost) {
    Notices more;
    datum.end_review(more);
    publish(datum, more);
  }
  if (notices->unreferenced) {
    defer_chore([this, &datum] {
      registry_.destroy(datum);
      release();
    });
  }
}

SLUICE_RARE Status Core::provide_mirror(Datum& datum) {
  if (datum.size_bytes() == 0 || datum.mirror()) return {};
  Result<void*> mirror = host_memory_.allocate_mirror(datum.size_bytes());
  if (!mirror) {
    const Error& cause = mirror.error();
    return Error(cause.code(),
                 fmt::format("there is no host memory for a mirror of {}: {}", describe(datum), cause.what()),
                 {.datum = std::string(datum.name()), .shortage = cause.shortage()});
  }
  if (!datum.adopt_mirror(*mirror)) free_mirror(*mirror, datum.size_bytes());
  return {};
}

void Core::free_mirror(void* mirror, std::size_t size_bytes) {
  host_memory_.refund_mirror(size_bytes);
  defer_chore([this, mirror, size_bytes] { host_memory_.free_mirror(mirror, size_bytes); });
}

void Core::defer_chore(Callback<void()> chore) { Scope::defer(*new Chore(*this, std::move(chore))); }

void Core::announce_work() {
  if (options_.progress == Progress::thread && !is_closing()) return;
  signal_.notify();
  if (!options_.on_work || is_closing()) return;
  defer_chore([this] {
    ++running_hooks_;
    try {
      if (!is_closing()) options_.on_work();
    } catch (...) {
      note_unheard(Error(Code::task_failed, "the on_work hook threw"));
    }
    --running_hooks_;
  });
}

SLUICE_RARE void Core::note_unheard(const Status& failure) {
  const std::lock_guard lock(notes_mutex_);
  if (unheard_.ok()) unheard_ = failure;
}

Status Core::take_unheard() {
  const std::lock_guard lock(notes_mutex_);
  return std::exchange(unheard_, {});
}

std::vector<std::string> Core::lost_data() {
  const std::lock_guard lock(notes_mutex_);
  return lost_data_;
}

}  // namespace sluice::detail
