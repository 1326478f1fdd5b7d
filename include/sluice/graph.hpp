/// @file
/// The graph compiler: turns tasks in program order into a plan that moves few bytes. Link `sluice::graph`.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/context.hpp"
#include "sluice/graph/policy.hpp"
#include "sluice/graph/sequence.hpp"

namespace sluice::graph {

/// An index into Graph::data.
enum class DataId : std::uint32_t {};
/// An index into Graph::tasks.
enum class TaskId : std::uint32_t {};

/// A datum of a graph. It is only a description; run() is given the real one.
struct Datum {
  std::size_t size_bytes = 0;  ///< Its size.
  std::string name = {};       ///< For messages and drawings.
  bool temporary = false;      ///< It starts with no value, and nobody wants its last.
  /// The program lets go of it after this task. run() retires it once that and all its users have released.
  std::optional<TaskId> freed_after = {};
  bool in_file = false;  ///< Its home is a range of a file. Only share::estimate() asks.
  /// Makes it a part of that datum, which then decides whether it is temporary and when it is freed.
  std::optional<DataId> whole = {};
  Box box = {};  ///< Where a part lies in its whole.
};

/// A task's use of a datum.
struct Access {
  DataId data;  ///< Which.
  Mode mode;    ///< How.
};

/// An access that reads `data`.
constexpr Access read(DataId data) noexcept { return {data, Mode::read}; }
/// An access that overwrites `data`.
constexpr Access write(DataId data) noexcept { return {data, Mode::write}; }
/// An access that reads and writes `data`.
constexpr Access update(DataId data) noexcept { return {data, Mode::update}; }
/// An access that reads and writes `data`. The compiler may put a run of these in any order.
constexpr Access commute(DataId data) noexcept { return {data, Mode::commute}; }
/// An access that adds into `data`. The handle that run() is given must have a reduction.
constexpr Access add(DataId data) noexcept { return {data, Mode::add}; }

/// The size that a task leaves one of its outputs with. See Flow::resized().
struct NewSize {
  DataId data;             ///< Which.
  std::size_t size_bytes;  ///< How long.
};

/// A task of a graph. It needs at least one body, and runs on a device if it can.
struct Task {
  std::string name = {};                                ///< For messages and drawings.
  std::vector<Access> accesses = {};                    ///< Launch::data() is indexed like this.
  std::function<void(const Launch&)> device_body = {};  ///< Queues the work on Launch::stream().
  std::function<void(const Launch&)> host_body = {};    ///< Does the work, on a oneTBB worker.
  std::chrono::nanoseconds cost = {};                   ///< If given, the plan is chosen for time.
  std::optional<Place> place = {};                      ///< Where it must run, if the caller insists.
  std::size_t workspace_bytes = 0;                      ///< For RequestOptions::workspace_bytes.
  std::vector<NewSize> sizes = {};                      ///< The outputs whose sizes it changes.
};

/// Tasks in program order. Their accesses imply their dependencies.
struct Graph {
  /// Appends a datum.
  DataId add_data(Datum datum) {
    data.push_back(std::move(datum));
    return static_cast<DataId>(data.size() - 1);
  }
  /// Appends a part of a datum that is no part itself.
  DataId add_part(DataId whole, const Box& box, std::string name = {}) {
    return add_data({.size_bytes = box.size_bytes(), .name = std::move(name), .whole = whole, .box = box});
  }
  /// What a datum is a part of, or else the datum.
  [[nodiscard]] DataId whole_of(DataId id) const { return (*this)[id].whole.value_or(id); }
  /// Appends a task.
  TaskId add_task(Task task) {
    tasks.push_back(std::move(task));
    return static_cast<TaskId>(tasks.size() - 1);
  }
  /// A datum by its id.
  [[nodiscard]] const Datum& operator[](DataId id) const { return data[static_cast<std::size_t>(id)]; }
  /// A task by its id.
  [[nodiscard]] const Task& operator[](TaskId id) const { return tasks[static_cast<std::size_t>(id)]; }

  std::vector<Datum> data = {};  ///< By DataId.
  std::vector<Task> tasks = {};  ///< By TaskId.
};

/// What a plan is made for. No device need exist.
struct Machine {
  std::vector<std::size_t> capacity_bytes = {};  ///< Of each device.
  double link_bytes_per_second = 50e9;           ///< Weighs traffic against the tasks' costs.
  bool linked = true;                            ///< Whether the devices copy straight from each other.
};

/// The devices of `context`, as they are now for this tenant.
SLUICE_ABI Machine machine_of(const Context& context, std::size_t tenant = 0);

/// Why a value is pushed out.
enum class PushOut : std::uint8_t {
  no,             ///< It is not.
  for_successor,  ///< Some reader is expected to need it on the host. Check that again at run time.
  final_result,   ///< Nothing writes it again.
};

/// An access, with the compiler's hints and commands.
struct PlannedFlow {
  DataId data = {};                       ///< Which.
  Mode mode = Mode::read;                 ///< How.
  PushOut push_out = PushOut::no;         ///< For Flow::push_out().
  bool discard_after = false;             ///< For Flow::discard_after().
  std::optional<Position> next_use = {};  ///< For Flow::next_use().
};

/// A value that is worth fetching early.
struct Prefetch {
  DataId data = {};                         ///< Which.
  Position next_use = 0;                    ///< The position of the step that needs it.
  std::optional<std::uint32_t> after = {};  ///< The step that makes it. Until that is launched, do not fetch.
};

/// One task of a plan.
struct Step {
  TaskId task = {};                              ///< Which.
  Place place = {};                              ///< Where.
  Position position = 0;                         ///< Its index among that place's steps.
  std::vector<std::uint32_t> predecessors = {};  ///< Earlier steps that must have released their grants.
  std::vector<PlannedFlow> flows = {};           ///< One for each of the task's accesses.
  std::vector<Prefetch> prefetches = {};         ///< To request just after this step.
};

/// What running a plan is expected to take.
struct Prediction {
  std::uint64_t loaded_bytes = 0;  ///< From the host.
  std::uint64_t stored_bytes = 0;  ///< To the host, results included.
  std::uint64_t peer_bytes = 0;    ///< Between devices.
  /// For each device, the most memory that holds values that are still wanted there.
  std::vector<std::size_t> peak_bytes = {};
  /// The time. Only a plan with no hints that was not rehearsed lacks it. With several devices
  /// and no costs, the model takes each task to last as long as a copy of its largest datum.
  std::optional<std::chrono::nanoseconds> duration = {};
  /// Whether the figures are the simulator's. Otherwise they come from a model that knows of no
  /// fragmentation, and counts peer copies as loads.
  bool rehearsed = false;

  /// All the traffic.
  [[nodiscard]] std::uint64_t moved_bytes() const noexcept {
    return loaded_bytes + stored_bytes + peer_bytes;
  }
};

/// Plain data. To execute it, request each place's steps in order, each once its predecessors have released.
/// Any other order that respects the predecessors gives the same values, and more traffic.
struct Plan {
  Policy policy = Policy::reorder;  ///< What it was compiled with, or Policy::lru if that proved quicker.
  std::vector<Step> steps = {};     ///< One for each task.
  Prediction prediction = {};       ///< What it is expected to take.
  bool planned = false;             ///< For RequestOptions::planned.
  /// Its last next uses point into the next run. Add the device's Usage::next_position at the start of each
  /// run to every position and next use.
  bool repeats = false;
};

/// An Error that is about one task of a graph.
class SLUICE_API TaskError : public Error {
 public:
  /// `error`, about `task`.
  TaskError(const Error& error, TaskId task) noexcept : Error(error), task_(task) {}
  /// Which task.
  [[nodiscard]] TaskId task_id() const noexcept { return task_; }

 private:
  TaskId task_;
};

/// For compile().
struct CompileOptions {
  Policy policy = Policy::reorder;  ///< How much to do.
  /// The plan is to be run again and again, so each run keeps what the next one needs first. The prediction
  /// is then for a later run, with RunOptions::leave_results.
  bool repeats = false;
  /// An order of your own, with each task once. Under Policy::reorder it competes with the compiler's, and
  /// under the others it takes the place of program order.
  std::span<const TaskId> order = {};
};

/// Makes a plan from the graph's structure, sizes and costs; never from its names. Throws TaskError for a
/// task that fits nowhere, has no body for its place, reads a temporary before it is written, or is out of
/// place in an offered order.
SLUICE_ABI Plan compile(const Graph& graph, const Machine& machine, const CompileOptions& options = {});

/// For run().
struct RunOptions {
  /// How many host bodies may run at once. By default, as many as oneTBB has workers. With 0 they run in
  /// sluice's callbacks, which keeps a simulation deterministic.
  std::optional<unsigned> host_workers = {};
  /// Called with the number of tasks that have ended, on any thread but by one at a time.
  std::function<void(std::size_t)> on_progress = {};
  /// For RequestOptions::tenant.  Give it to machine_of() too.
  std::size_t tenant = 0;
  /// The simulator of the context's devices, if host tasks should take their Task::cost on its clock. They
  /// then run one at a time, on the calling thread, while the devices go on.
  Simulator* simulator = nullptr;
  /// Leaves each result where it was made, for a later run or task. Flush or retire it to bring it home.
  bool leave_results = false;
};

/// Runs a plan, and blocks until its tasks have ended and the results are home. `data` is indexed by DataId;
/// a temporary or a part may be left empty.
///
/// A task that has lost its device body since the plan was compiled runs on the host. After a failure no more
/// tasks start, and the first failure is returned once the others have ended.
SLUICE_ABI Status run(Context& context, const Graph& graph, const Plan& plan, std::span<const Data> data,
                      const RunOptions& options = {});

/// The plan in Graphviz's DOT language. Throws Error if it is not a plan of `graph`.
SLUICE_ABI std::string to_dot(const Graph& graph, const Plan& plan);

}  // namespace sluice::graph
