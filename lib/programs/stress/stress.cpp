#include "stress/stress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <fstream>
#include <mutex>
#include <random>
#include <thread>

#include "common/scratch_file.hpp"

namespace sluice::tools {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr std::size_t most_flows = 3;
constexpr std::size_t slots_per_thread = 8;
constexpr std::size_t distinct_values = 64 * KiB;
constexpr std::size_t no_value = SIZE_MAX;

std::size_t resident_bytes() {
  std::size_t total_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> total_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

// A datum, with the dependency tracking that a runtime would do. A value is an offset into one random
// pattern, and a weight that has been added to each of its bytes.
struct Item {
  bool try_open(Mode wanted) {
    const std::lock_guard lock(mutex);
    if (accesses > 0 && (wanted != mode || mode == Mode::write || mode == Mode::update)) return false;
    if (reads(wanted) && value == no_value) return false;
    mode = wanted;
    ++accesses;
    return true;
  }
  void close() {
    const std::lock_guard lock(mutex);
    --accesses;
  }

  Data data;
  std::size_t rows = 1;
  std::atomic<std::size_t> row_bytes = 0;
  Item* next = nullptr;  // The part that begins where this one ends.
  std::atomic<std::size_t> value = no_value;
  std::atomic<std::uint8_t> weight = 0;
  std::mutex mutex;  // Guards what follows.
  Mode mode = Mode::read;
  int accesses = 0;
};

void add_weight(std::span<std::byte> bytes, std::uint8_t weight) noexcept {
  for (std::byte& each : bytes) each = static_cast<std::byte>(std::to_integer<unsigned>(each) + weight);
}

// One task in flight, and the host memory that its inputs are copied to for checking.
struct Slot {
  struct Touch {
    Item* item;
    std::size_t flow;
    std::size_t offset_bytes;  // In the flow, which may span several parts.
    Mode mode;
    std::size_t after;
    bool discards;
    std::optional<std::size_t> new_bytes = {};
    std::size_t before = no_value;  // These three are noted by the body.
    std::size_t before_bytes = 0;
    std::uint8_t weight_before = 0;
  };

  std::byte* inputs = nullptr;
  std::vector<Touch> touches;
  std::size_t workspace_bytes = 0;
  bool cancelled = false;
  bool ran = false;
  std::atomic<int> pending = 0;  // Its `done`, and its release if it ran.
};

class Stress {
 public:
  explicit Stress(const StressSettings& settings)
      : settings_(settings),
        stride_(footprint(settings.largest_bytes)),
        hardware_(settings.backend, {.seed = settings.seed, .machine = settings.machine}),
        pattern_(stride_ + distinct_values),
        homes_(settings.data * 2 * stride_),
        inputs_(settings.threads * slots_per_thread * most_flows * stride_),
        slots_(settings.threads * slots_per_thread),
        context_(settings.host.applied_to({})) {
    if (!settings.host.spill_folder.empty()) file_.emplace(settings.host.spill_folder);
    std::mt19937_64 random(settings.seed);
    std::generate_n(pattern_.data(), pattern_.size(), [&] { return static_cast<std::byte>(random()); });
    for (std::size_t index = 0; index < slots_.size(); ++index) {
      slots_[index].inputs = inputs_.data() + index * most_flows * stride_;
    }
    capacity_bytes_ = settings.capacity_bytes.value_or(
        std::max(settings.data * stride_ / 8 / settings.devices, 2 * most_flows * stride_));
    if (capacity_bytes_ < most_flows * stride_) {
      throw Error(Code::invalid_argument, "the capacity must hold three of the largest data");
    }
    if (settings.host.mirror_budget_bytes < most_flows * stride_) {
      throw Error(Code::invalid_argument, "the host memory must hold three of the largest data");
    }
    for (std::size_t device = 0; device < settings.devices; ++device) add_device(device);
    // Half of the homes are left to be staged, as is whatever cannot be pinned.
    for (const Pages* pages : {&pattern_, &inputs_}) {
      static_cast<void>(context_.pin(pages->data(), pages->size()));
    }
    static_cast<void>(context_.pin(homes_.data(), (settings.data + 1) / 2 * 2 * stride_));
    for (std::size_t index = 0; index < settings.data; ++index) {
      create(items_.emplace_back(), index, random);
      if (index % 16 >= 8 && items_.back().rows == 1) cut_into_parts();
    }
    // Those that have none change their sizes.
    for (std::size_t index = 0; index < items_.size(); ++index) {
      if (!items_[index].data.is_temporary() || index % 8 != 3) give_reduction(items_[index]);
    }
  }

  StressReport run() {
    start_ = Clock::now();
    std::vector<std::jthread> threads;
    running_threads_ = settings_.threads;
    for (std::size_t thread = 0; thread < settings_.threads; ++thread) {
      threads.emplace_back([this, thread] { work(thread); });
    }
    watch();
    threads.clear();
    note(context_.wait_idle());
    report_.seconds = Seconds(Clock::now() - start_).count();
    report_.final_resident_bytes = resident_bytes();
    report_.tasks = ended_;
    report_.checked_bytes = checked_bytes_;
    report_.wrong_values = wrong_values_;
    report_.counters = total_counters(context_);
    report_.host = context_.host_usage();
    report_.broken_invariants = context_.audit();
    return report_;
  }

 private:
  // A shared card can refuse once and give the next moment.
  void add_device(std::size_t index) {
    try {
      context_.add_device(hardware_.device(index), {.capacity_bytes = capacity_bytes_});
    } catch (const Error& error) {
      if (error.code() != Code::out_of_device_memory) throw;
      context_.add_device(hardware_.device(index), {.capacity_bytes = capacity_bytes_});
    }
  }

  void create(Item& item, std::size_t index, std::mt19937_64& random) {
    const std::size_t size_bytes = random() % (settings_.largest_bytes + 1);
    const std::string name = fmt::format("d{}", index);
    item.rows = index % 4 == 2 ? 4 : 1;
    item.row_bytes = size_bytes / item.rows;
    if (index % 4 == 3) {
      item.data = context_.temporary(size_bytes, name);
      return;
    }
    if (file_ && index % 4 == 1) {
      file_->write(index * stride_, {pattern_.data() + index % distinct_values, stride_});
      item.value = index % distinct_values;
      item.data =
          context_.wrap_file(file_->path(), index * stride_, size_bytes, FileAccess::read_write, name);
      return;
    }
    const std::size_t rows = item.rows;
    const Pitched layout{size_bytes / rows, rows, 2 * (size_bytes / rows)};
    std::byte* home = homes_.data() + index * 2 * stride_;
    for (std::size_t row = 0; row < rows; ++row) {
      std::memcpy(home + row * layout.pitch_bytes,
                  pattern_.data() + index % distinct_values + row * layout.row_bytes, layout.row_bytes);
    }
    item.value = index % distinct_values;
    item.data = context_.wrap(home, layout, name);
  }

  // The last item becomes four.
  void cut_into_parts() {
    constexpr std::size_t parts = 4;
    const Data whole = items_.back().data;
    const std::size_t value = items_.back().value;
    const std::size_t part_bytes = whole.size_bytes() / parts;
    for (std::size_t index = 0; index < parts && part_bytes > 0; ++index) {
      Item& previous = items_.back();
      if (index > 0) previous.next = &items_.emplace_back();
      Item& item = items_.back();
      const std::size_t offset = index * part_bytes;
      item.row_bytes = index + 1 < parts ? part_bytes : whole.size_bytes() - offset;
      item.data = context_.part(whole, {offset, item.row_bytes}, fmt::format("{}.{}", whole.name(), index));
      item.value = value == no_value ? no_value : value + offset;
    }
  }

  // Sums need arithmetic, which a card could only do with a compiled kernel.
  void give_reduction(const Item& item) {
    if (has_own_memory(settings_.backend)) return;
    const auto start = [this, &item](const Launch& on) {
      for_each_row(item, [&](std::size_t row) {
        hardware_.fill(on.stream(), row_of(on, 0, row), {}, item.row_bytes);
      });
    };
    const auto merge = [this, &item](const Launch& on) {
      for_each_row(item, [&](std::size_t row) {
        hardware_.call(on.stream(), [sum = std::span(row_of(on, 0, row), item.row_bytes.load()),
                                     more = row_of(on, 1, row)] {
          for (std::size_t at = 0; at < sum.size(); ++at) {
            add_weight(sum.subspan(at, 1), std::to_integer<std::uint8_t>(more[at]));
          }
        });
      });
    };
    context_.set_reduction(item.data, {start, merge});
  }

  template <class Visit>
  static void for_each_row(const Item& item, Visit visit) {
    for (std::size_t row = 0; row < item.rows && item.row_bytes > 0; ++row) visit(row);
  }
  static std::byte* row_of(const Launch& on, std::size_t flow, std::size_t row) {
    return on.data<std::byte>(flow) + row * on.pitch_bytes(flow);
  }

  [[nodiscard]] double share_done() const {
    return std::max(Seconds(Clock::now() - start_).count() / settings_.seconds,
                    static_cast<double>(started_) / static_cast<double>(settings_.tasks));
  }

  void watch() {
    std::unique_lock lock(mutex_);
    std::uint64_t last_ended = 0;
    for (auto last_progress = Clock::now();
         !finished_.wait_for(lock, std::chrono::milliseconds(100), [&] { return running_threads_ == 0; });) {
      if (report_.early_resident_bytes == 0 && share_done() >= 0.1) {
        report_.early_resident_bytes = resident_bytes();
      }
      if (std::exchange(last_ended, ended_) != last_ended) last_progress = Clock::now();
      if (Seconds(Clock::now() - last_progress).count() < settings_.watchdog_seconds || !settings_.on_hang) {
        continue;
      }
      lock.unlock();
      const std::optional<Error> stall = context_.stall_report();
      settings_.on_hang(stall ? stall->what() : "work is still in flight");
      lock.lock();
    }
  }

  void work(std::size_t thread) {
    std::mt19937_64 random(settings_.seed * 1000 + thread);
    const std::span slots(slots_.begin() + static_cast<std::ptrdiff_t>(thread * slots_per_thread),
                          slots_per_thread);
    const auto await = [](const Slot& slot) {
      for (int pending = slot.pending; pending != 0; pending = slot.pending) slot.pending.wait(pending);
    };
    for (std::size_t turn = 0; share_done() < 1 && !device_lost_; ++turn) {
      Slot& slot = slots[turn % slots_per_thread];
      await(slot);
      if (random() % 16 == 0) run_errand(random);
      start_task(slot, random);
    }
    std::ranges::for_each(slots, await);
    const std::lock_guard lock(mutex_);
    --running_threads_;
    finished_.notify_one();
  }

  Place any_device(std::mt19937_64& random) const {
    return Place::device(static_cast<std::uint32_t>(random() % settings_.devices));
  }

  Mode any_mode(std::mt19937_64& random) const {
    const std::uint64_t modes = has_own_memory(settings_.backend) ? 4 : 5;
    return static_cast<Mode>(1 + random() % (random() % 2 == 0 ? 3 : modes));
  }

  void run_errand(std::mt19937_64& random) {
    const std::uint64_t choice = random() % 256;
    const Data& data = items_[random() % items_.size()].data;
    const auto ignore = [](const Status& /*outcome*/) {};
    if (choice == 0) {
      const Status resized = context_.set_capacity_blocking(
          any_device(random), std::max(capacity_bytes_ >> random() % 2, most_flows * stride_));
      const std::lock_guard lock(mutex_);
      report_.resizes += resized.ok() ? 1 : 0;
    } else if (choice == 1) {
      context_.release_memory(any_device(random), ignore);
    } else if (choice == 2) {
      context_.release_memory(Context::host(), ignore);
    } else if (choice < 64) {
      context_.flush(data, ignore);
    } else {
      context_.prefetch(choice < 96 ? Context::host() : any_device(random),
                        {read(data).next_use(started_ + random() % 32)});
    }
  }

  // `span` keeps a part that is made for this flow.
  void add_flow(Slot& slot, std::vector<Flow>& flows, Data& span, std::mt19937_64& random) {
    Item& first = items_[random() % items_.size()];
    Mode mode = first.value == no_value ? Mode::write : any_mode(random);
    if (mode == Mode::add && !first.data.has_reduction()) mode = Mode::update;
    const std::uint64_t extra = random() % 32;
    const bool is_alone = mode == Mode::write || mode == Mode::update;
    std::size_t size_bytes = 0;
    std::size_t taken = 0;
    const std::size_t wanted = mode == Mode::add ? 1 : 1 + random() % 4;
    for (Item* item = &first; item && taken < wanted; item = item->next, ++taken) {
      if (std::ranges::count(slot.touches, item, &Slot::Touch::item) > 0 || !item->try_open(mode)) break;
      slot.touches.push_back(
          {item, flows.size(), size_bytes, mode, random() % distinct_values, extra == 0 && is_alone});
      size_bytes += item->row_bytes;
    }
    if (taken == 0) return;
    span = taken == 1 ? first.data : first.data.whole();
    if (taken > 1 && size_bytes < span.size_bytes()) {
      span = context_.part(span, {first.data.box().offset_bytes, size_bytes});
    }
    Flow flow(span, mode);
    if (is_alone && first.data.is_temporary() && !first.data.has_reduction() && random() % 2 == 0) {
      const std::size_t new_bytes = random() % (settings_.largest_bytes + 1);
      slot.touches.back().new_bytes = new_bytes;
      if (new_bytes > size_bytes || random() % 2 == 0) flow = flow.resized(new_bytes);
    }
    if (extra > 16) flow = flow.next_use(extra == 17 ? never : started_ + extra);
    if (extra == 1 && mode != Mode::add) flow = flow.push_out();
    flows.push_back(slot.touches.back().discards ? flow.discard_after() : flow);
  }

  void start_task(Slot& slot, std::mt19937_64& random) {
    slot.touches.clear();
    std::vector<Flow> flows;
    std::array<Data, most_flows> spans;
    for (std::size_t tries = 1 + random() % most_flows; tries > 0; --tries) {
      add_flow(slot, flows, spans[flows.size()], random);
    }
    if (flows.empty()) return std::this_thread::yield();
    ++started_;
    slot.ran = false;
    slot.cancelled = random() % 64 == 0;
    slot.pending = 1;
    slot.workspace_bytes = flows.size() < most_flows && random() % 8 == 0 ? random() % (stride_ + 1) : 0;
    const Ticket ticket = context_.submit(
        random() % 8 == 0 ? Place{} : any_device(random), flows,
        [this, &slot](const Launch& on) { body(slot, on); },
        [this, &slot](const Status& outcome) { end(slot, outcome); },
        {.priority = static_cast<int>(random() % 2), .workspace_bytes = slot.workspace_bytes});
    if (slot.cancelled) context_.cancel(ticket);
  }

  void body(Slot& slot, const Launch& on) {
    slot.ran = true;
    ++slot.pending;
    on.after_release([&slot] {
      for (const Slot::Touch& touch : slot.touches) touch.item->close();
      let_go(slot);
    });
    // A workspace that overlapped anything would spoil a value.
    if (slot.workspace_bytes > 0) hardware_.fill(on.stream(), on.workspace(), {}, slot.workspace_bytes);
    for (Slot::Touch& touch : slot.touches) use(slot, touch, on);
  }

  void use(const Slot& slot, Slot::Touch& touch, const Launch& on) {
    const std::size_t flow = touch.flow;
    Item& item = *touch.item;
    if (touch.mode == Mode::add) {
      const auto share = static_cast<std::uint8_t>(touch.after);
      item.weight += share;
      return for_each_row(item, [&](std::size_t row) {
        hardware_.call(on.stream(), [bytes = std::span(row_of(on, flow, row), item.row_bytes.load()), share] {
          add_weight(bytes, share);
        });
      });
    }
    touch.before = item.value;
    touch.before_bytes = item.rows * item.row_bytes;
    touch.weight_before = item.weight;
    if (writes(touch.mode)) {
      item.value = touch.discards ? no_value : touch.after;
      item.weight = 0;
    }
    for_each_row(item, [&](std::size_t row) {
      if (!reads(touch.mode)) return;
      hardware_.copy(on.stream(), input_of(slot, touch) + row * item.row_bytes,
                     row_of(on, flow, row) + touch.offset_bytes, item.row_bytes);
    });
    if (touch.new_bytes) {
      on.shrink(flow, *touch.new_bytes).check();
      item.row_bytes = *touch.new_bytes;
    }
    for_each_row(item, [&](std::size_t row) {
      if (!writes(touch.mode)) return;
      hardware_.copy(on.stream(), row_of(on, flow, row) + touch.offset_bytes,
                     pattern_.data() + touch.after + row * item.row_bytes, item.row_bytes);
    });
  }

  [[nodiscard]] std::byte* input_of(const Slot& slot, const Slot::Touch& touch) const {
    return slot.inputs + touch.flow * stride_ + touch.offset_bytes;
  }

  void end(Slot& slot, const Status& outcome) {
    for (const Slot::Touch& touch : slot.touches) {
      if (!slot.ran) touch.item->close();
      if (!outcome || !reads(touch.mode) || touch.mode == Mode::add) continue;
      const std::span input(input_of(slot, touch), touch.before_bytes);
      checked_bytes_ += input.size();
      if (touch.weight_before != 0) add_weight(input, static_cast<std::uint8_t>(-touch.weight_before));
      if (std::memcmp(input.data(), pattern_.data() + touch.before, input.size()) != 0) ++wrong_values_;
    }
    if (!slot.cancelled || outcome.code() != Code::cancelled) note(outcome);
    ++ended_;
    let_go(slot);
  }

  static void let_go(Slot& slot) {
    --slot.pending;
    slot.pending.notify_one();
  }

  void note(const Status& outcome) {
    if (outcome.ok()) return;
    if (outcome.code() == Code::device_lost) device_lost_ = true;
    const std::lock_guard lock(mutex_);
    if (report_.failures.empty()) report_.first_failure = outcome.message();
    ++report_.failures[outcome.code()];
  }

  const StressSettings& settings_;
  const std::size_t stride_;
  Hardware hardware_;
  const Pages pattern_;
  const Pages homes_;
  const Pages inputs_;
  std::vector<Slot> slots_;
  std::size_t capacity_bytes_ = 0;
  Clock::time_point start_;
  std::atomic<std::uint64_t> started_ = 0;
  std::atomic<std::uint64_t> ended_ = 0;
  std::atomic<std::uint64_t> checked_bytes_ = 0;
  std::atomic<std::uint64_t> wrong_values_ = 0;
  std::atomic<bool> device_lost_ = false;
  std::mutex mutex_;  // Guards the next three.
  std::condition_variable finished_;
  std::size_t running_threads_ = 0;
  StressReport report_;
  std::optional<ScratchFile> file_;
  Context context_;
  std::deque<Item> items_;
};

}  // namespace

StressReport stress(const StressSettings& settings) { return Stress(settings).run(); }

}  // namespace sluice::tools
