#include "simulation/random_program.hpp"

#include <algorithm>
#include <cerrno>
#include <deque>
#include <fstream>
#include <random>
#include <set>
#include <stdexcept>

#include "simulation/oracle.hpp"
#include "sluice/simulator.hpp"
#include "support/disk_faults.hpp"
#include "support/folder.hpp"

namespace sluice::test {
namespace {

constexpr std::size_t block = 256;
constexpr std::byte gap{0x5A};

struct Touch {
  Expected* datum;
  Mode mode;
  bool push_out;
  bool discard;
  Contents after = {};
};

struct Task {
  Place place;
  std::vector<Touch> touches;
  std::size_t room_bytes = 0;
  std::size_t mirror_bytes = 0;
  std::size_t workspace_bytes = 0;
  std::size_t tenant = 0;
  Ticket ticket;
  Grant grant;
  std::vector<const Task*> holding;  // Those whose grants it named.
  bool landed = false;
  bool granted = false;
  bool fails = false;
  bool cancelled = false;
  bool ended = false;
};

class Program {
 public:
  // On a machine that charges for calls, the small copies of different tasks share them.
  explicit Program(std::uint64_t seed)
      : random_(seed),
        sim_({.link_bytes_per_second = 1e8,
              .seed = seed,
              .machine = seed % 2 == 0 ? SimulatedMachine::ideal : SimulatedMachine::pcie4}) {}

  std::optional<std::string> run(Totals& totals) {
    disarm_disk();
    set_up();
    for (std::size_t step = 0, steps = 30 + below(120); step < steps && !fault_; ++step) {
      act();
      audit();
    }
    if (!one_in(16)) check_results();  // Otherwise the destructor meets whatever is in progress.
    for (std::uint32_t device = 0; device < devices_; ++device) {
      totals.devices += context_->counters(Place::device(device));
    }
    const HostUsage host = context_->host_usage();
    totals.host_evictions += host.evictions;
    totals.disk_bytes += host.disk_read_bytes + host.disk_written_bytes;
    totals.failed_disk_copies += host.failed_disk_copies;
    require(host.peak_mirror_bytes <= mirror_budget_bytes_, "the mirrors exceeded their budget");
    excuses_.insert({Code::cancelled, Code::poisoned, Code::too_large});
    context_.reset();
    require(open_errands_ == 0, "a callback never came");
    for (std::size_t device = 0; device < devices_; ++device) {
      require(sim_.allocated_bytes(device) == 0, "memory leaked");
    }
    return fault_;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  Place any_device() { return Place::device(static_cast<std::uint32_t>(below(devices_))); }
  std::size_t any_tenant() { return tenants_.empty() ? 0 : below(tenants_.size()); }
  Expected& any_datum() { return data_[below(data_.size())]; }
  void require(bool holds, std::string_view what) {
    if (!holds && !fault_) fault_ = what;
  }
  void audit() {
    for (const std::string& fault : context_->audit()) require(false, fault);
  }

  void set_up() {
    ContextOptions options{.progress = Progress::poll};
    if (one_in(3)) bound_host(options);
    if (one_in(4)) {
      options.tenants = {
          {"low", 0.5, 0, 0.0}, {"high", 0.75, 2, 0.25}, {"middle", 0.75, 1, one_in(2) ? 0.25 : 0.1}};
      if (one_in(2)) options.tenants = {{"a", 0.5, static_cast<int>(below(2))}, {"b", 0.5}};
    }
    tenants_ = options.tenants;
    context_.emplace(options);
    devices_ = one_in(8) ? 1 + below(8) : 1 + below(3);
    faulty_ = one_in(3);
    ties_grants_ = one_in(3);
    for (std::size_t device = 0; device < devices_; ++device) {
      auto backend = sim_.add_device({.compute_streams = 1 + below(3),
                                      .pinnable_bytes = one_in(4) ? std::optional(0) : std::nullopt,
                                      .resizes_in_place = !one_in(3)});
      for (std::size_t other = 0; other < device; ++other) {
        if (one_in(2)) sim_.set_link(device, other, static_cast<Simulator::Link>(below(4)));
      }
      const DeviceOptions chosen{.capacity_bytes = pick_capacity(),
                                 .lookahead = static_cast<double>(below(5)) / 4,
                                 .staging_bytes = block << below(5),
                                 .allocate_at_first_use = one_in(8),
                                 .eviction = one_in(4) ? Eviction::lru : Eviction::adaptive};
      context_->add_device(std::move(backend), chosen);
    }
    data_.resize(3 + below(12));
    for (Expected& datum : data_) create(datum);
    unordered_ = one_in(2);
    for (Expected& datum : data_) {
      if (unordered_) give_reduction(datum);
    }
    if (options.spill_folder.empty() && mirrored_bytes_ > mirror_budget_bytes_) {
      excuses_.insert(Code::out_of_host_memory);
    }
  }

  [[nodiscard]] bool is_bounded() const { return mirror_budget_bytes_ < SIZE_MAX; }

  template <class Addresses>
  static Bytes bytes_of(const Expected& datum, const Addresses& addresses, std::size_t flow) {
    return {addresses.template data<std::byte>(flow),
            {datum.layout.row_bytes, datum.layout.rows, addresses.pitch_bytes(flow)}};
  }

  template <class Kernel>
  void launch(Stream stream, Kernel kernel) {
    stream.handle ? Simulator::launch(stream, std::chrono::microseconds(below(10)), kernel) : kernel();
  }

  void give_reduction(const Expected& datum) {
    const auto start = [this, &datum](const Launch& on) {
      launch(on.stream(), [sum = bytes_of(datum, on, 0)] { sum.fill({}); });
    };
    const auto merge = [this, &datum](const Launch& on) {
      launch(on.stream(), [sum = bytes_of(datum, on, 0), more = bytes_of(datum, on, 1)] {
        sum.add([&](std::size_t index) { return more.at(index); });
      });
    };
    context_->set_reduction(datum.data, {start, merge, start, merge});
  }

  // A merge that meets a lost value poisons the sum.
  [[nodiscard]] bool may_have_lost_a_merge(const Expected& datum) const {
    return datum.has_been_added_into && lost_any_;
  }

  // A merge that fits no device goes to the host. If a copy fails on the way, the first refusal is reported.
  [[nodiscard]] bool may_not_be_merged(const Expected& datum) const {
    double least_quota = 1;
    for (const Tenant& tenant : tenants_) least_quota = std::min(least_quota, tenant.quota);
    return datum.has_been_added_into && excuses_.contains(Code::transfer_failed) &&
           may_not_fit(2 * footprint(datum.data.size_bytes()), least_quota);
  }
  [[nodiscard]] bool may_not_fit(std::size_t room_bytes, double quota) const {
    return static_cast<double>(room_bytes) > quota * static_cast<double>(least_capacity_bytes_);
  }

  // With a disk that has no limit, only a task on the host can be short of host memory.
  void bound_host(ContextOptions& options) {
    options.mirror_budget_bytes = mirror_budget_bytes_ = below(one_in(2) ? 4 * block : 10 * block);
    if (one_in(3)) return;
    options.spill_folder = folder().path();
    spills_ = true;
    if (!one_in(4)) return;
    options.spill_budget_bytes = below(8 * block);
    excuses_.insert({Code::disk_full, Code::out_of_host_memory});
  }

  const Folder& folder() { return folder_ ? *folder_ : folder_.emplace(); }

  std::size_t pick_capacity() {
    const std::size_t capacity_bytes = (2 + below(9)) * block * (tenants_.empty() ? 1 : 2);
    least_capacity_bytes_ = std::min(least_capacity_bytes_, capacity_bytes);
    return capacity_bytes;
  }

  void create(Expected& datum) {
    const std::size_t kind =
        mirror_budget_bytes_ < SIZE_MAX && one_in(2) ? 5 + below(4) : below(one_in(4) ? 9 : 8);
    const std::size_t size_bytes = one_in(12) ? 0 : 1 + below(one_in(2) ? block : 3 * block);
    datum.layout = kind < 2 ? Pitched{1 + below(90), 2 + below(4), 100} : Pitched{size_bytes, 1, size_bytes};
    datum.is_temporary = kind == 6 || kind == 7;
    if (kind >= 5) mirrored_bytes_ += size_bytes;
    if (datum.is_temporary) {
      datum.missing = Code::no_value;
      datum.data = context_->temporary(size_bytes);
      return;
    }
    datum.home.assign(datum.layout.rows * datum.layout.pitch_bytes, gap);
    datum.home_bytes().fill(datum.value = {++last_value_});
    if (kind == 8) return put_in_file(datum);
    datum.home_is_on_host = kind != 5;
    if (!one_in(4)) static_cast<void>(context_->pin(datum.home.data(), datum.home.size()));
    datum.data = datum.home_is_on_host ? context_->wrap(datum.home.data(), datum.layout)
                                       : context_->wrap_device(any_device(), datum.home.data(), size_bytes);
  }

  void put_in_file(Expected& datum) {
    datum.file = folder() / "homes";
    datum.offset = std::exchange(file_bytes_, file_bytes_ + datum.home.size());
    std::ofstream(datum.file, std::ios::binary | std::ios::app)
        .write(reinterpret_cast<const char*>(datum.home.data()), std::ssize(datum.home));
    datum.data = context_->wrap_file(datum.file, datum.offset, datum.home.size(), FileAccess::read_write);
  }

  static void read_from_file(Expected& datum) {
    std::ifstream(datum.file, std::ios::binary)
        .seekg(static_cast<std::streamoff>(datum.offset))
        .read(reinterpret_cast<char*>(datum.home.data()), std::ssize(datum.home));
  }

  void act() {
    const std::size_t choice = below(100);
    if (choice < 42) return start_task();
    if (choice < 54) return void(release_one(one_in(8)));
    if (choice < 78) {
      for (std::size_t polls = below(8); polls > 0; --polls, audit()) context_->poll();
      return;
    }
    if (choice < 82) return void(sim_.step());
    if (choice < 86) return cancel_one();
    if (choice < 96) return start_errand(choice - 86);
    if (choice < 97) return quiesce();
    if (faulty_) inject_fault();
  }

  Mode choose_mode(const Expected& datum) {
    if (!datum.is_free() && datum.mode >= Mode::commute) return datum.mode;
    if (unordered_ && one_in(4)) {
      if (is_bounded()) {
        excuses_.insert({Code::too_large, Code::out_of_host_memory});  // A merge may fit nowhere.
      }
      return Mode::add;
    }
    if (datum.missing != Code::ok && !one_in(6)) return Mode::write;
    return unordered_ && one_in(3) ? Mode::commute : static_cast<Mode>(1 + below(3));
  }

  std::vector<Flow> choose_flows(Task& task) {
    std::vector<Flow> flows;
    for (std::size_t tries = 1 + below(4); tries > 0; --tries) {
      Expected& datum = any_datum();
      const Mode mode = choose_mode(datum);
      const bool listed = std::ranges::count(task.touches, &datum, &Touch::datum) > 0;
      if (listed || !datum.admits(mode)) continue;
      const bool push_out = mode != Mode::add && one_in(is_bounded() ? 4 : 8);
      const Touch touch{&datum, mode, push_out, !push_out && mode < Mode::commute && one_in(20)};
      Flow flow(datum.data, mode);
      if (one_in(2)) flow = flow.next_use(one_in(3) ? never : below(60));
      if (touch.push_out) flow = flow.push_out();
      flows.push_back(touch.discard ? flow.discard_after() : flow);
      task.touches.push_back(touch);
      task.room_bytes += footprint(datum.data.size_bytes());
      if (!datum.home_is_on_host || mode == Mode::add) task.mirror_bytes += datum.data.size_bytes();
      datum.mode = mode;
      datum.has_been_added_into |= mode == Mode::add;
      ++datum.accesses;
    }
    return flows;
  }

  void start_task() {
    Task& task = tasks_.emplace_back();
    task.place = one_in(5) ? Place{} : any_device();
    task.fails = faulty_ && one_in(20);
    const std::vector<Flow> flows = choose_flows(task);
    task.workspace_bytes = one_in(8) ? 1 + below(2 * block) : 0;
    task.room_bytes += footprint(task.workspace_bytes);
    task.mirror_bytes += task.workspace_bytes;
    if (task.place.is_host() && task.workspace_bytes > 0 && is_bounded() && !spills_) {
      excuses_.insert(Code::out_of_host_memory);
    }
    task.landed = one_in(4);
    task.tenant = any_tenant();
    const std::vector<const Grant*> holding = name_grants(task);
    const RequestOptions options{.priority = one_in(4) ? static_cast<int>(below(3)) - 1 : 0,
                                 .position = one_in(4) ? std::optional(below(60)) : std::nullopt,
                                 .arrival = task.landed ? Arrival::landed : Arrival::queued,
                                 .tenant = task.tenant,
                                 .holding = holding,
                                 .planned = one_in(6),
                                 .workspace_bytes = task.workspace_bytes};
    task.ticket = one_in(2) ? submit(task, flows, options) : acquire(task, flows, options);
  }

  std::vector<const Grant*> name_grants(Task& task) {
    std::vector<const Grant*> holding;
    for (const Task* holder : held_) {
      if (!ties_grants_ || one_in(3)) continue;
      task.holding.push_back(holder);
      holding.push_back(&holder->grant);
    }
    return holding;
  }

  Ticket submit(Task& task, Flows flows, const RequestOptions& options) {
    const auto body = [this, &task](const Launch& on) {
      task.granted = true;
      work(task, on, on.stream());
      close(task, task.fails);
      if (task.fails) throw std::runtime_error("on purpose");
    };
    return context_->submit(
        task.place, flows, body, [this, &task](const Status& outcome) { end(task, outcome); }, options);
  }

  Ticket acquire(Task& task, Flows flows, const RequestOptions& options) {
    const auto on_grant = [this, &task](Result<Grant> grant) {
      if (!grant) return end(task, grant.status());
      task.granted = true;
      task.grant = std::move(*grant);
      held_.push_back(&task);
    };
    return context_->acquire(task.place, flows, on_grant, options);
  }

  [[nodiscard]] bool is_tied(const Task* holder) const {
    return std::ranges::any_of(tasks_, [&](const Task& task) {
      return !task.granted && !task.ended && std::ranges::count(task.holding, holder) > 0;
    });
  }

  // Returns whether there was one to release.
  bool release_one(bool even_if_tied) {
    std::shuffle(held_.begin(), held_.end(), random_);
    const auto chosen =
        std::ranges::find_if(held_, [&](const Task* holder) { return even_if_tied || !is_tied(holder); });
    if (chosen == held_.end()) return false;
    std::swap(*chosen, held_.back());
    Task& task = *held_.back();
    held_.pop_back();
    Grant grant = std::move(task.grant);
    const bool by_hand = task.place.is_host() || (task.landed && one_in(2) && !lost_any_);
    Stream stream;
    if (!by_hand) {
      Backend& backend = context_->backend(task.place);
      stream = backend.compute_stream(below(backend.info().compute_streams));
      grant.order(stream);
    }
    work(task, grant, stream);
    close(task, task.fails);
    const auto done = [this, &task](const Status& outcome) { end(task, outcome); };
    if (task.fails) {
      grant.fail("on purpose", done);
    } else if (by_hand) {
      grant.release_now(done);
    } else {
      grant.release(stream, done);
    }
    return true;
  }

  // The order of these calls is the serial order, since conflicting accesses are never open together.
  template <class Addresses>
  void work(Task& task, const Addresses& addresses, Stream stream) {
    const Bytes workspace{addresses.template workspace<std::byte>(), {task.workspace_bytes, 1, 0}};
    const Contents scratch{++last_value_};
    require((workspace.base != nullptr) == (task.workspace_bytes > 0), "a workspace was not as asked");
    if (workspace.base) launch(stream, [=] { workspace.fill(scratch); });
    for (std::size_t flow = 0; flow < task.touches.size(); ++flow) {
      Touch& touch = task.touches[flow];
      Expected& datum = *touch.datum;
      const Bytes bytes = bytes_of(datum, addresses, flow);
      if (touch.mode == Mode::add) {
        add_into(datum, bytes, stream);
        continue;
      }
      require(!reads(touch.mode) || datum.missing == Code::ok, "a value that was gone was granted");
      const Contents before = datum.value;
      if (writes(touch.mode)) datum.value = {++last_value_};
      touch.after = datum.value;
      launch(stream, [this, bytes, before, touch] {
        require(!reads(touch.mode) || bytes.holds(before), "a task read a wrong value");
        if (writes(touch.mode)) bytes.fill(touch.after);
      });
    }
    if (!workspace.base) return;
    launch(stream, [=, this] { require(workspace.holds(scratch), "a workspace was overwritten"); });
  }

  void add_into(Expected& datum, const Bytes& partial, Stream stream) {
    if (datum.missing == Code::no_value) {
      datum.value = {};
      datum.missing = Code::ok;
    }
    const auto share = static_cast<std::uint8_t>(1 + below(255));
    datum.value.weight += share;
    launch(stream, [=] { partial.add([&](std::size_t) { return share; }); });
  }

  static void close(Task& task, bool poison) {
    for (const Touch& touch : task.touches) {
      Expected& datum = *touch.datum;
      --datum.accesses;
      if (writes(touch.mode) && touch.mode != Mode::add && task.granted) datum.missing = Code::ok;
      datum.is_spoilt |= writes(touch.mode) && poison;
      const bool is_poisoned_now = datum.is_free() || (poison && task.granted);
      if (is_poisoned_now && std::exchange(datum.is_spoilt, false)) datum.missing = Code::poisoned;
      datum.discard_pending |= touch.discard && task.granted && !poison;
      if (datum.is_free() && std::exchange(datum.discard_pending, false)) datum.missing = Code::no_value;
    }
  }

  [[nodiscard]] bool is_explained(const Task& task, Code code) const {
    if (excuses_.contains(code)) return true;
    if (code == Code::cancelled) return task.cancelled;
    if (code == Code::back_off) {
      if (unordered_ && !task.holding.empty()) return true;
      return std::ranges::any_of(task.holding, [&](const Task* holder) {
        return !holder->place.is_host() || (task.place.is_host() && mirror_budget_bytes_ < SIZE_MAX);
      });
    }
    if (code == Code::out_of_host_memory) {
      return task.place.is_host() && task.mirror_bytes > mirror_budget_bytes_;
    }
    if (code == Code::too_large) {
      return may_not_fit(task.room_bytes, tenants_.empty() ? 1 : tenants_[task.tenant].quota) ||
             std::ranges::any_of(task.touches,
                                 [&](const Touch& touch) { return may_not_be_merged(*touch.datum); });
    }
    if (code == Code::task_failed) return task.fails;
    // A push-out can find its value poisoned by a successor that never ran.
    if (task.granted) {
      return code == Code::poisoned && (faulty_ || unordered_) &&
             std::ranges::any_of(task.touches, &Touch::push_out);
    }
    return std::ranges::any_of(task.touches, [&](const Touch& touch) {
      const Expected& datum = *touch.datum;
      const bool may_be_poisoned = datum.is_spoilt || may_have_lost_a_merge(datum);
      return reads(touch.mode) && (datum.missing == code || (code == Code::poisoned && may_be_poisoned));
    });
  }

  void end(Task& task, const Status& outcome) {
    require(!std::exchange(task.ended, true), "a request got two callbacks");
    require(outcome.ok() ? !task.fails : is_explained(task, outcome.code()),
            "unexplained: " + outcome.message());
    if (!task.granted) close(task, outcome.code() == Code::poisoned || outcome.code() == Code::data_lost);
    for (const Touch& touch : task.touches) {
      Expected& datum = *touch.datum;
      if (!outcome || !touch.push_out || !datum.home_is_on_host || datum.value != touch.after ||
          datum.missing != Code::ok) {
        continue;
      }
      require(datum.home_bytes().holds(touch.after), "a push-out was not home before done");
    }
  }

  void cancel_one() {
    if (tasks_.empty()) return;
    cancel(tasks_[tasks_.size() - 1 - below(std::min<std::size_t>(tasks_.size(), 5))]);
  }

  void cancel(Task& task) {
    task.cancelled = true;
    context_->cancel(task.ticket);
  }

  void start_errand(std::size_t kind) {
    Expected& datum = any_datum();
    if (kind == 0) {
      const Code code = context_->discard(datum.data).code();
      const bool may_be_merging = datum.has_been_added_into && code == Code::conflict;
      require(may_be_merging || code == (datum.is_free() ? Code::ok : Code::conflict),
              "discard misjudged a conflict");
      if (code == Code::ok) datum.missing = Code::no_value;
      return;
    }
    ++open_errands_;
    const bool is_too_large_for_host = kind >= 5 && datum.data.size_bytes() > mirror_budget_bytes_;
    const auto done = [this, is_too_large_for_host](const Status& outcome) {
      --open_errands_;
      if (is_too_large_for_host && outcome.code() == Code::out_of_host_memory) return;
      const std::set usual = {Code::ok,   Code::skipped,   Code::no_value, Code::poisoned,
                              Code::busy, Code::too_large, Code::cancelled};
      require(usual.contains(outcome.code()) || excuses_.contains(outcome.code()),
              "unexplained: " + outcome.message());
    };
    Ticket ticket;
    if (kind == 1) {
      ticket = context_->set_capacity(any_device(), pick_capacity(), done);
    } else if (kind == 2 && one_in(2)) {
      ticket = context_->limit_pool(any_device(), below(6) * block, done);
      limited_ = true;
    } else if (kind == 2) {
      ticket = context_->release_memory(one_in(3) ? Place{} : any_device(), done);
    } else if (kind < 5) {
      ticket = context_->flush(datum.data, done);
    } else {
      ticket = context_->prefetch(one_in(4) ? Place{} : any_device(), {read(datum.data).next_use(below(60))},
                                  done, {.tenant = any_tenant()});
    }
    if (one_in(8)) context_->cancel(ticket);
  }

  // A single failure of a copy has no excuse: it must be retried.
  void note_copy_faults(std::size_t count) {
    copy_faults_ += count;
    if (copy_faults_ > 1) excuses_.insert(Code::transfer_failed);
  }

  void inject_fault() {
    const std::size_t device = below(devices_);
    if (one_in(6)) {
      lost_any_ = true;
      note_copy_faults(1);  // Peer copies from it fail too.
      excuses_.insert({Code::device_lost, Code::data_lost});
      return sim_.lose(device);
    }
    if (folder_ && one_in(2)) return inject_disk_fault();
    const auto fault = static_cast<Simulator::Fault>(below(6));
    const std::size_t count = one_in(3) ? 1 + below(12) : 1;
    note_copy_faults(count);
    if (fault == Simulator::Fault::allocation) excuses_.insert({Code::out_of_device_memory, Code::too_large});
    if (fault == Simulator::Fault::staging && folder_) excuses_.insert(Code::out_of_host_memory);
    sim_.fail(device, fault, count);
  }

  void inject_disk_fault() {
    constexpr std::array errors = {EIO, ENOSPC, DiskFault::comes_short, DiskFault::comes_in_halves, EINTR};
    const int error = errors.at(below(errors.size()));
    (one_in(2) ? disk_reads : disk_writes).arm(error, one_in(3) ? 1 + below(12) : 1);
    if (error == DiskFault::comes_in_halves || error == EINTR) return;
    note_copy_faults(2);
    excuses_.insert({Code::io_error, Code::disk_full});
  }

  // The progress promise: once the caller holds nothing but what its waiters have named, everything ends.
  void quiesce() {
    drain();
    if (limited_) limited_ = !lift_limits();
    require((open_errands_ == 0 || merges_may_be_held_back()) && std::ranges::all_of(tasks_, &Task::ended),
            "a request hangs");
  }

  // They wait for a limit to be lifted as any task does, and cannot be cancelled.
  [[nodiscard]] bool merges_may_be_held_back() const { return limited_ && unordered_; }

  // An allocation that fails leaves a limit in force, and there are only so many of those. Returns whether
  // all were lifted.
  bool lift_limits() {
    bool all = true;
    for (std::uint32_t device = 0; device < devices_; ++device) {
      for (std::optional<Code> code = Code::out_of_device_memory;
           code != Code::ok && code != Code::device_lost && !fault_;) {
        code.reset();
        context_->limit_pool(Place::device(device), SIZE_MAX,
                             [&](const Status& outcome) { code = outcome.code(); });
        drain();
        require(code.has_value(), "a limit was never lifted");
        if (code != Code::out_of_host_memory && code != Code::disk_full) continue;
        // The mirrors' budget is spent, so the limit stays, and with it whatever waits for it.
        for (Task& task : tasks_) cancel(task);
        all = false;
        drain();
        break;
      }
    }
    return all;
  }

  // A task may wait for a limit to be lifted, which is no deadlock, but the lifting could then be one.
  void drain() {
    for (int polls = 0; !fault_; ++polls) {
      require(polls < 100'000, "the context spins");
      const bool is_busy = context_->poll();
      if (!release_one(limited_) && !is_busy) return;
      audit();
    }
  }

  void check_results() {
    quiesce();
    for (Expected& datum : data_) {
      if (fault_ || merges_may_be_held_back()) return;
      const Status outcome = context_->retire_blocking(datum.data, Retire::keep, std::chrono::seconds(10));
      const bool expected = outcome.code() == (datum.missing == Code::poisoned ? Code::poisoned : Code::ok);
      require(expected || (outcome.code() == Code::poisoned && may_have_lost_a_merge(datum)) ||
                  (outcome.code() == Code::too_large && may_not_be_merged(datum)) ||
                  excuses_.contains(outcome.code()),
              "retiring: " + outcome.message());
      if (!outcome || datum.is_temporary || datum.missing != Code::ok) continue;
      if (!datum.file.empty()) read_from_file(datum);
      require(datum.home_bytes().holds(datum.value), "a result is wrong");
      datum.home_bytes().for_each([](std::byte& byte, std::size_t) { byte = gap; });
      require(std::ranges::count(datum.home, gap) == std::ssize(datum.home), "a tile's gaps were touched");
    }
    audit();
  }

  std::mt19937_64 random_;
  Simulator sim_;
  std::size_t devices_ = 0;
  std::deque<Expected> data_;
  std::deque<Task> tasks_;
  std::vector<Task*> held_;
  std::set<Code> excuses_;  // Errors that the faults so far can account for.
  std::uint64_t last_value_ = 0;
  std::size_t least_capacity_bytes_ = SIZE_MAX;
  std::size_t mirror_budget_bytes_ = SIZE_MAX;
  std::size_t mirrored_bytes_ = 0;  // Of all the data that have no home on the host.
  std::optional<Folder> folder_;
  std::size_t file_bytes_ = 0;
  std::size_t copy_faults_ = 0;
  int open_errands_ = 0;
  std::vector<Tenant> tenants_;
  bool limited_ = false;
  bool unordered_ = false;  // Tasks commute and add.
  bool spills_ = false;
  bool faulty_ = false;
  bool ties_grants_ = false;
  bool lost_any_ = false;
  std::optional<std::string> fault_;
  std::optional<Context> context_;
};

}  // namespace

std::optional<std::string> run_random_program(std::uint64_t seed, Totals& totals) {
  return Program(seed).run(totals);
}

}  // namespace sluice::test
