// Random programs on parts and on data that change their sizes, checked byte by byte.
#include <fmt/format.h>

#include <cstring>
#include <deque>
#include <numeric>
#include <random>

#include "simulation/family_oracle.hpp"
#include "simulation/random_program.hpp"
#include "sluice/simulator.hpp"
#include "sluice/sluice.hpp"
#include "support/disk_faults.hpp"
#include "support/folder.hpp"

namespace sluice::test {
namespace {

using ByteState = ByteOracle::State;

// A whole is 4 planes of 8 rows.
constexpr std::size_t whole_row_bytes = 64;
constexpr std::size_t whole_plane_bytes = 8 * whole_row_bytes;
constexpr std::size_t whole_bytes = 4 * whole_plane_bytes;
constexpr std::size_t tile_pitch_bytes = 80;

struct Whole {
  enum class Kind : std::uint8_t { host, pitched, read_only, temporary, resized, file, device };

  Kind kind = Kind::host;
  ByteString home;
  std::string path;
  Data data;
  ByteOracle oracle;
  std::size_t size_bytes = whole_bytes;
};

struct Name {
  Whole* whole;
  Data data;
  Box box;
};

struct FamilyTask {
  struct Use {
    Name name;
    Mode mode;
    bool discards = false;
    std::optional<std::size_t> asked_bytes = {};
  };

  std::vector<Use> uses;
  Place place;
  Ticket ticket;
  Grant grant;
  bool is_open = true;
  bool is_cancelled = false;
  bool was_granted = false;
  bool fails = false;
  bool has_ended = false;
  Code expected = Code::ok;
  std::size_t room_bytes = 0;
};

class FamilyProgram {
 public:
  explicit FamilyProgram(std::uint64_t seed) : random_(seed), simulator_({.seed = seed}) {
    ContextOptions options{.progress = Progress::poll};
    if (one_in(3)) {
      options.mirror_budget_bytes = (4 + below(3)) * whole_bytes;
      options.spill_folder = folder().path();
    }
    if (one_in(8)) options.tenants = {{}};
    context_.emplace(options);
    for (std::size_t device = 0, count = 1 + below(3); device < count; ++device) {
      auto backend = simulator_.add_device(
          {.pinnable_bytes = one_in(4) ? std::optional(0) : std::nullopt, .copies_within = !one_in(4)});
      if (device > 0 && one_in(3)) simulator_.set_link(device, 0, Simulator::Link::none);
      capacities_.push_back((3 + below(24)) * alignment_bytes);
      context_->add_device(std::move(backend),
                           {.capacity_bytes = capacities_.back(), .staging_bytes = 4 * KiB});
    }
    for (std::size_t count = 1 + below(3); count > 0; --count) add_whole();
  }

  std::optional<std::string> run(Totals& totals) {
    for (std::size_t step = 0, steps = 20 + below(150); step < steps && !fault_; ++step) {
      act();
      for (std::size_t polls = one_in(8) ? 30 : below(3); polls > 0; --polls) context_->poll();
      if (one_in(4)) audit();
    }
    drain();
    for (Whole& whole : wholes_) retire(whole);
    audit();
    for (std::uint32_t device = 0; device < capacities_.size(); ++device) {
      totals.devices += context_->counters(Place::device(device));
    }
    context_.reset();
    return fault_;
  }

 private:
  static const Folder& folder() {
    static const Folder one;
    return one;
  }
  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  ByteString random_bytes(std::size_t count) {
    ByteString bytes(count);
    std::iota(bytes.begin(), bytes.end(), static_cast<std::uint8_t>(random_()));
    const auto stride = static_cast<std::uint8_t>(random_() | 1U);
    for (std::size_t at = 0; at < count; ++at) {
      bytes[at] = static_cast<std::uint8_t>(bytes[at] * stride + at / 251);
    }
    return bytes;
  }
  Place any_place() {
    return one_in(5) ? Place{} : Place::device(static_cast<std::uint32_t>(below(capacities_.size())));
  }
  void expect(bool holds, const std::string& fault) {
    if (!holds && !fault_) fault_ = fault;
  }
  void audit() {
    for (const std::string& fault : context_->audit()) expect(false, fault);
  }

  // Data

  void add_whole() {
    using Kind = Whole::Kind;
    Whole& whole = wholes_.emplace_back();
    whole.kind = one_in(3) ? Kind::host : static_cast<Kind>(below(7));
    const std::string name = fmt::format("w{}", wholes_.size());
    whole.home = whole.oracle.bytes = random_bytes(whole_bytes);
    whole.oracle.states.assign(whole_bytes, ByteState::present);
    if (whole.kind == Kind::temporary || whole.kind == Kind::resized) {
      whole.oracle.states.assign(whole_bytes, ByteState::blank);
      whole.data = context_->temporary(whole_bytes, name);
    } else if (whole.kind == Kind::pitched) {
      whole.home.assign(whole_bytes / whole_row_bytes * tile_pitch_bytes, 0);
      for (std::size_t at = 0; at < whole_bytes; ++at) whole.home[in_tile(at)] = whole.oracle.bytes[at];
      whole.data = context_->wrap(whole.home.data(),
                                  {whole_row_bytes, whole_bytes / whole_row_bytes, tile_pitch_bytes}, name);
    } else if (whole.kind == Kind::file) {
      folder().write(name, std::string(whole.home.begin(), whole.home.end()));
      whole.path = folder() / name;
      whole.data = context_->wrap_file(whole.path, 0, whole_bytes, FileAccess::read_write, name);
    } else if (whole.kind == Kind::device) {
      whole.data = context_->wrap_device(Place::device(0), whole.home.data(), whole_bytes, name);
    } else {
      whole.data = whole.kind == Kind::host
                       ? context_->wrap(whole.home.data(), whole_bytes, name)
                       : context_->wrap(std::as_const(whole.home).data(), whole_bytes, name);
    }
    const std::size_t rows = whole.kind == Kind::pitched ? whole_bytes / whole_row_bytes : 1;
    add_name({&whole, whole.data, {0, whole_bytes / rows, rows, whole_bytes / rows}});
  }
  static std::size_t in_tile(std::size_t at) {
    return at / whole_row_bytes * tile_pitch_bytes + at % whole_row_bytes;
  }

  void add_name(const Name& name) {
    names_.push_back(name);
    if (name.box.rows * name.box.planes > 1 || name.data.is_read_only() ||
        name.whole->kind == Whole::Kind::resized) {
      return;
    }
    const auto start = [](const Launch& on) {
      launch(on.stream(),
             [to = on.data(0), size_bytes = on.size_bytes(0)] { std::memset(to, 0, size_bytes); });
    };
    const auto merge = [](const Launch& on) {
      launch(on.stream(),
             [sum = std::span(on.data<std::uint8_t>(0), on.size_bytes(0)), more = on.data<std::uint8_t>(1)] {
               std::transform(sum.begin(), sum.end(), more, sum.begin(), [](std::uint8_t a, std::uint8_t b) {
                 return static_cast<std::uint8_t>(a + b);
               });
             });
    };
    context_->set_reduction(name.data, {start, merge, start, merge});
  }

  // Most edges fall on a few lines, so that boxes often match, touch and enclose each other.
  std::pair<std::size_t, std::size_t> stretch(std::size_t count) {
    const std::size_t unit = one_in(4) ? 1 : count / 4;
    const std::size_t begin = below(count / unit);
    return {begin * unit, (1 + below(count / unit - begin)) * unit};
  }
  Box any_box(const Whole& whole) {
    if (whole.kind == Whole::Kind::file || (whole.kind != Whole::Kind::pitched && one_in(2))) {
      const auto [offset, size_bytes] = stretch(whole_bytes);
      return {offset, size_bytes};
    }
    const auto [column, columns] = stretch(whole_row_bytes);
    if (one_in(8)) return {column, columns, 1 + below(16), 2 * whole_row_bytes};
    if (one_in(2)) {
      const auto [row, rows] = stretch(whole_bytes / whole_row_bytes);
      return {row * whole_row_bytes + column, columns, rows, whole_row_bytes};
    }
    const auto [row, rows] = stretch(8);
    const auto [plane, planes] = stretch(4);
    return {plane * whole_plane_bytes + row * whole_row_bytes + column,
            columns,
            rows,
            whole_row_bytes,
            planes,
            whole_plane_bytes};
  }

  void add_part() {
    Whole& whole = wholes_[below(wholes_.size())];
    if (whole.kind == Whole::Kind::resized) return;
    const Box box = any_box(whole);
    add_name({&whole, context_->part(whole.data, box, fmt::format("p{}", ++parts_)), box});
  }

  // Steps

  void act() {
    const std::size_t choice = below(100);
    const Name name = names_[below(names_.size())];
    if (choice < 55) return start_task();
    if (choice < 70) return end_a_grant();
    if (choice < 80) return add_part();
    if (choice < 86) return flush(name);
    if (choice < 91) return void(context_->prefetch(any_place(), {read(name.data)}));
    if (choice < 93) return erase(name);
    if (choice < 96) return cancel_a_task();
    if (choice < 97 && names_.size() > wholes_.size()) return names_.pop_back();
    if (choice < 98) return void(context_->release_memory(any_place(), [](const Status& /*outcome*/) {}));
    if (!std::exchange(has_failed_a_copy_, true)) {
      simulator_.fail(below(capacities_.size()), static_cast<Simulator::Fault>(below(3)));
    }
  }

  static Box box_now(const Name& name) {
    return name.whole->kind == Whole::Kind::resized ? Box{0, name.whole->size_bytes} : name.box;
  }
  static bool overlap(const Name& a, const Name& b) {
    return a.whole == b.whole && (a.data == b.data || share_a_byte(a.box, b.box));
  }
  [[nodiscard]] bool conflicts(const Name& name, Mode mode) const {
    return std::ranges::any_of(tasks_, [&](const FamilyTask& task) {
      return task.is_open && std::ranges::any_of(task.uses, [&](const FamilyTask::Use& use) {
               const bool is_shared = use.mode == mode && mode != Mode::write && mode != Mode::update;
               return !is_shared && overlap(use.name, name);
             });
    });
  }

  FamilyTask::Use any_use() {
    FamilyTask::Use use{names_[below(names_.size())],
                        one_in(3) ? Mode::read : static_cast<Mode>(1 + below(5))};
    const Whole& whole = *use.name.whole;
    if (use.mode == Mode::add && !use.name.data.has_reduction()) use.mode = Mode::commute;
    if (!whole.oracle.is_whole(box_now(use.name)) && !one_in(4)) use.mode = Mode::write;
    if (whole.kind == Whole::Kind::read_only) use.mode = Mode::read;
    const bool is_alone = use.mode == Mode::write || use.mode == Mode::update;
    use.discards = is_alone && one_in(25);
    if (is_alone && whole.kind == Whole::Kind::resized && one_in(3)) use.asked_bytes = 1 + below(whole_bytes);
    return use;
  }

  void start_task() {
    FamilyTask task;
    task.place = any_place();
    std::vector<Flow> flows;
    for (std::size_t tries = 1 + below(3); tries > 0; --tries) {
      const FamilyTask::Use use = any_use();
      const auto clashes = [&](const FamilyTask::Use& other) {
        const bool may_overlap = !(writes(use.mode) && writes(other.mode)) && use.mode != Mode::add &&
                                 other.mode != Mode::add && use.name.data != other.name.data;
        return !may_overlap && overlap(use.name, other.name);
      };
      const bool is_in_conflict = conflicts(use.name, use.mode);
      if (std::ranges::any_of(task.uses, clashes) || (is_in_conflict && !one_in(10))) continue;
      if (is_in_conflict) task.expected = Code::conflict;
      task.uses.push_back(use);
      task.room_bytes += footprint(std::max(box_now(use.name).size_bytes(), use.asked_bytes.value_or(0)));
      Flow flow(use.name.data, use.mode);
      if (use.asked_bytes) flow = flow.resized(*use.asked_bytes);
      if (one_in(4)) flow = flow.next_use(one_in(2) ? never : below(100));
      if (!use.discards && use.mode != Mode::add && one_in(15)) flow = flow.push_out();
      flows.push_back(use.discards ? flow.discard_after() : flow);
    }
    task.is_open = task.expected == Code::ok;
    task.fails = one_in(30) && std::ranges::count(task.uses, Mode::add, &FamilyTask::Use::mode) == 0;
    send(tasks_.emplace_back(std::move(task)), flows);
  }

  void send(FamilyTask& task, const std::vector<Flow>& flows) {
    const RequestOptions options{.name = "t", .priority = static_cast<int>(below(2))};
    if (one_in(4)) {
      const auto keep = [this, &task](Result<Grant> grant) {
        if (!grant) return end(task, grant.status());
        task.grant = std::move(*grant);
      };
      task.ticket = context_->acquire(task.place, flows, keep, options);
      return;
    }
    const auto body = [this, &task](const Launch& on) {
      work(task, on, on.stream());
      if (task.fails) throw Error(Code::task_failed, "as planned");
    };
    task.ticket = context_->submit(
        task.place, flows, body, [this, &task](const Status& outcome) { end(task, outcome); }, options);
  }

  void end_a_grant() {
    const auto held =
        std::ranges::find_if(tasks_, [](const FamilyTask& task) { return static_cast<bool>(task.grant); });
    if (held == tasks_.end()) return;
    FamilyTask& task = *held;
    Grant grant = std::move(task.grant);
    const Stream stream =
        task.place.is_host() ? Stream() : context_->backend(task.place).compute_stream(below(2));
    grant.order(stream);
    work(task, grant, stream);
    const auto done = [this, &task](const Status& outcome) { end(task, outcome); };
    task.fails ? grant.fail({}, done) : grant.release(stream, done);
  }

  void cancel_a_task() {
    const auto waiting =
        std::ranges::find_if(tasks_, [](const FamilyTask& task) { return task.is_open && !task.grant; });
    if (waiting == tasks_.end()) return;
    waiting->is_cancelled = true;
    context_->cancel(waiting->ticket);
  }

  // A task's work

  static void launch(Stream stream, Callback<void()> kernel) {
    stream.handle ? Simulator::launch(stream, std::chrono::microseconds(1), std::move(kernel)) : kernel();
  }

  // The grant ends straight after this.
  template <class Access>
  void work(FamilyTask& task, const Access& on, Stream stream) {
    expect(task.expected == Code::ok, "a task that conflicts was granted");
    task.was_granted = true;
    task.is_open = false;
    for (std::size_t flow = 0; flow < task.uses.size(); ++flow) {
      check_input(task.uses[flow], on, flow, stream);
    }
    for (std::size_t flow = 0; flow < task.uses.size(); ++flow) {
      const FamilyTask::Use& use = task.uses[flow];
      if (!writes(use.mode)) continue;
      make_output(use, on, flow, stream);
      if (task.fails) use.name.whole->oracle.set(use.name.box, ByteState::poisoned);
      if (use.discards && !task.fails) use.name.whole->oracle.set(use.name.box, ByteState::blank);
    }
  }

  template <class Access>
  static Box laid_out(Box box, const Access& on, std::size_t flow) {
    return {0, box.row_bytes, box.rows, on.pitch_bytes(flow), box.planes, on.plane_pitch_bytes(flow)};
  }

  // A poisoning may be queued behind a task that commutes.
  template <class Access>
  void check_input(const FamilyTask::Use& use, const Access& on, std::size_t flow, Stream stream) {
    const Box box = box_now(use.name);
    const ByteOracle& oracle = use.name.whole->oracle;
    const std::size_t old_bytes = reads(use.mode) || !use.asked_bytes ? box.size_bytes() : 0;
    expect(on.size_bytes(flow) == std::max(old_bytes, use.asked_bytes.value_or(0)),
           "a flow has the wrong size");
    if (!reads(use.mode) || use.mode == Mode::add) return;
    const std::string name(use.name.data.name());
    expect(use.mode == Mode::commute || oracle.is_whole(box), name + " was granted with no value");
    launch(stream, [this, name, wanted = oracle.read(box), bytes = on.template data<std::uint8_t>(flow),
                    layout = laid_out(box, on, flow)] {
      ByteString found;
      for_each_byte(layout, [&](std::size_t at) { found.push_back(bytes[at]); });
      expect(found == wanted, name + " has a wrong value");
    });
  }

  template <class Access>
  void make_output(const FamilyTask::Use& use, const Access& on, std::size_t flow, Stream stream) {
    Whole& whole = *use.name.whole;
    auto* const bytes = on.template data<std::uint8_t>(flow);
    if (use.mode == Mode::add) {
      const auto share = static_cast<std::uint8_t>(random_());
      whole.oracle.add(use.name.box, share);
      return launch(stream, [sum = std::span(bytes, use.name.box.size_bytes()), share] {
        for (std::uint8_t& each : sum) each += share;
      });
    }
    whole.size_bytes = use.asked_bytes.value_or(whole.size_bytes);
    const Box granted = box_now(use.name);
    if (whole.kind == Whole::Kind::resized && use.mode != Mode::commute && one_in(2)) {
      whole.size_bytes = 1 + below(whole.size_bytes);
      expect(on.shrink(flow, whole.size_bytes).ok(), "a shrink was refused");
    }
    const ByteString value = random_bytes(granted.size_bytes());
    whole.oracle.write(granted, value);
    if (use.mode != Mode::commute) whole.oracle.set(use.name.box, ByteState::present);
    launch(stream, [value, bytes, layout = laid_out(granted, on, flow)] {
      auto next = value.begin();
      for_each_byte(layout, [&](std::size_t at) { bytes[at] = *next++; });
    });
  }

  void end(FamilyTask& task, const Status& outcome) {
    expect(!std::exchange(task.has_ended, true), "a task ended twice");
    task.is_open = false;
    const auto reads_any = [&](ByteState state) {
      return std::ranges::any_of(task.uses, [&](const FamilyTask::Use& use) {
        const ByteOracle& oracle = use.name.whole->oracle;
        // A discard may be queued behind a poisoning.
        const bool may_be_hidden =
            state == ByteState::poisoned && oracle.was_poisoned && !oracle.is_whole(use.name.box);
        return reads(use.mode) && (oracle.has(use.name.box, state) || may_be_hidden);
      });
    };
    const Code code = outcome.code();
    const bool is_refused_rightly = (code == Code::cancelled && task.is_cancelled) ||
                                    (code == Code::no_value && reads_any(ByteState::blank)) ||
                                    (code == Code::too_large && is_too_large(task));
    // A push-out reports a poisoning that came after its task.
    const bool is_excused =
        (task.was_granted ? code == Code::task_failed && task.fails : is_refused_rightly) ||
        (code == Code::poisoned && reads_any(ByteState::poisoned)) || is_crowded_out(outcome);
    expect(code == task.expected || is_excused, "a task ended with: " + outcome.message());
    for (const FamilyTask::Use& use : task.uses) {
      if (code == Code::poisoned && !task.was_granted && writes(use.mode)) {
        use.name.whole->oracle.set(use.name.box, ByteState::poisoned);
      }
    }
    task.uses.clear();
  }
  [[nodiscard]] bool is_crowded_out(const Status& outcome) const {
    return outcome.code() == Code::busy && std::ranges::count(wholes_, Whole::Kind::device, &Whole::kind) > 0;
  }
  [[nodiscard]] bool is_too_large(const FamilyTask& task) const {
    return !task.place.is_host() && task.room_bytes > capacities_[task.place.index()];
  }

  // Errands

  void erase(const Name& name) {
    if (name.data.is_read_only() || conflicts(name, Mode::write)) return;
    const bool poisons = one_in(3);
    const Status erased = poisons ? context_->poison(name.data) : context_->discard(name.data);
    if (erased) name.whole->oracle.set(name.box, poisons ? ByteState::poisoned : ByteState::blank);
    expect(erased || (!poisons && name.data.has_reduction()), "an erasure was refused: " + erased.message());
  }

  static ByteString at_home(const Whole& whole, const Box& box) {
    ByteString home = whole.home;
    if (!whole.path.empty()) {
      std::ifstream(whole.path, std::ios::binary).read(reinterpret_cast<char*>(home.data()), whole_bytes);
    }
    ByteString found;
    for_each_byte(box, [&](std::size_t at) {
      found.push_back(home[whole.kind == Whole::Kind::pitched ? in_tile(at) : at]);
    });
    return found;
  }

  void flush(const Name& name) {
    const bool is_known = !conflicts(name, Mode::read) && name.whole->oracle.is_whole(name.box);
    ++flushes_;
    context_->flush(
        name.data, [this, name, is_known, wanted = name.whole->oracle.read(name.box)](const Status& outcome) {
          --flushes_;
          // A poisoning does not wait for a flush that has a later one behind it.
          const bool is_overtaken =
              outcome.code() == Code::poisoned && name.whole->oracle.has(name.box, ByteState::poisoned);
          if (!is_known || is_overtaken || is_crowded_out(outcome)) return;
          expect(outcome.ok(), "a flush ended with: " + outcome.message());
          expect(name.whole->data.is_temporary() || at_home(*name.whole, name.box) == wanted,
                 fmt::format("a flush of {} left a wrong value", name.data.name()));
        });
  }

  void drain() {
    const auto is_busy = [&] { return flushes_ > 0 || !std::ranges::all_of(tasks_, &FamilyTask::has_ended); };
    for (int step = 0; step < 100'000 && is_busy(); ++step) {
      end_a_grant();
      context_->poll();
    }
    expect(!is_busy(), "a request never ended");
  }

  void retire(Whole& whole) {
    if (fault_) return;
    const Box all{0, whole_bytes};
    const bool is_poisoned = whole.oracle.has(all, ByteState::poisoned);
    const Status retired = context_->retire_blocking(whole.data, Retire::keep, std::chrono::seconds(20));
    expect(retired.code() == (is_poisoned ? Code::poisoned : Code::ok),
           "a retire ended with: " + retired.message());
    if (whole.data.is_temporary()) return;
    const ByteString found = at_home(whole, all);
    for (std::size_t at = 0; at < whole_bytes; ++at) {
      expect(whole.oracle.states[at] != ByteState::present || found[at] == whole.oracle.bytes[at],
             "a retire left a wrong value");
    }
  }

  std::mt19937_64 random_;
  Simulator simulator_;
  std::vector<std::size_t> capacities_;
  std::deque<Whole> wholes_;
  std::vector<Name> names_;
  std::deque<FamilyTask> tasks_;
  std::size_t parts_ = 0;
  std::size_t flushes_ = 0;
  bool has_failed_a_copy_ = false;
  std::optional<std::string> fault_;
  std::optional<Context> context_;
};

}  // namespace

std::optional<std::string> run_family_program(std::uint64_t seed, Totals& totals) {
  disarm_disk();
  return FamilyProgram(seed).run(totals);
}

}  // namespace sluice::test
