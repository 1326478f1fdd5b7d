// Real factorisations and products, at every capacity down to one task's worth, with no hints.
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "contract/contract.hpp"
#include "dense/problem.hpp"

namespace sluice::test {
namespace {

// A small runtime: its threads submit each task as soon as its predecessors have released their grants.
class Runtime {
 public:
  Runtime(Context& context, const graph::Graph& graph, const std::vector<Data>& data)
      : context_(context), graph_(graph), data_(data), successors_(graph.tasks.size()) {
    const graph::Plan plan = graph::compile(graph, {.capacity_bytes = {GiB}}, {.policy = graph::Policy::lru});
    for (std::size_t task = 0; task < plan.steps.size(); ++task) {
      unreleased_.push_back(plan.steps[task].predecessors.size());
      if (unreleased_.back() == 0) ready_.insert(task);
      for (const std::size_t earlier : plan.steps[task].predecessors) successors_[earlier].push_back(task);
    }
  }

  Status run(int thread_count) {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < thread_count; ++thread) threads.emplace_back([this] { work(); });
    threads.clear();
    return context_.wait_idle();
  }

 private:
  void work() {
    for (std::unique_lock lock(mutex_);; lock.lock()) {
      changed_.wait(lock, [&] { return !ready_.empty() || taken_ == graph_.tasks.size(); });
      if (ready_.empty()) return;
      const std::size_t task = ready_.extract(ready_.begin()).value();
      if (++taken_ == graph_.tasks.size()) changed_.notify_all();
      lock.unlock();
      std::vector<Flow> flows;
      for (const graph::Access& access : graph_.tasks[task].accesses) {
        flows.emplace_back(data_[static_cast<std::size_t>(access.data)], access.mode);
      }
      const auto body = [this, task](const Launch& on) {
        on.after_release([this, task] { release(task); });
        graph_.tasks[task].device_body(on);
      };
      context_.submit(Place::device(0), flows, body, {},
                      {.workspace_bytes = graph_.tasks[task].workspace_bytes});
    }
  }

  void release(std::size_t task) {
    const std::lock_guard lock(mutex_);
    for (const std::size_t next : successors_[task]) {
      if (--unreleased_[next] > 0) continue;
      ready_.insert(next);
      changed_.notify_one();
    }
  }

  Context& context_;
  const graph::Graph& graph_;
  const std::vector<Data>& data_;
  std::vector<std::vector<std::size_t>> successors_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::size_t> unreleased_;
  std::set<std::size_t> ready_;
  std::size_t taken_ = 0;
};

class Pressure : public Contract {
 protected:
  struct Shape {
    int tiles = 7;
    std::size_t devices = 1;
    int threads = 1;
    bool all_dirty = false;
  };

  Counters solve(dense::Recorder record, std::size_t blocks, Shape shape) {
    constexpr int tile = 8;
    dense::Problem problem(shape.tiles * tile, tile, 1e9);
    Context context;
    const auto kernels = dense::make_kernels(GetParam());
    record(problem, *kernels);
    for (graph::Task& task : problem.graph.tasks) {
      for (graph::Access& access : task.accesses) access.mode = shape.all_dirty ? Mode::update : access.mode;
    }
    const std::size_t to_factor_bytes =
        problem.tile_bytes() + footprint(problem.graph.tasks.front().workspace_bytes);
    for (std::size_t device = 0; device < shape.devices; ++device) {
      add_device(context, std::max(blocks * problem.tile_bytes(), to_factor_bytes));
    }
    const std::vector<Data> data = problem.wrap(context);
    const Status outcome = shape.devices == 1
                               ? Runtime(context, problem.graph, data).run(shape.threads)
                               : graph::run(context, problem.graph,
                                            graph::compile(problem.graph, graph::machine_of(context),
                                                           {.policy = graph::Policy::lru}),
                                            data);
    EXPECT_TRUE(outcome) << outcome.message();
    for (const Data& datum : data) EXPECT_TRUE(context.retire_blocking(datum));
    EXPECT_LT(problem.residual(), 1e-12) << "with room for " << blocks;
    EXPECT_THAT(context.audit(), testing::IsEmpty());
    return tools::total_counters(context);
  }

  void solve_at_every_capacity(dense::Recorder record, std::size_t most_blocks, Shape shape) {
    Counters total;
    for (std::size_t blocks = most_blocks; blocks >= 3; --blocks) total += solve(record, blocks, shape);
    EXPECT_GT(total.wakeups, 100);
    EXPECT_LE(100 * total.futile_wakeups, total.wakeups);
  }
};

TEST_P(Pressure, GemmFinishes) { solve_at_every_capacity(dense::record_gemm, 21, {}); }
TEST_P(Pressure, CholeskyFinishes) { solve_at_every_capacity(dense::record_cholesky, 28, {}); }
TEST_P(Pressure, GemmFinishesWithEightThreads) {
  solve_at_every_capacity(dense::record_gemm, 21, {.threads = 8});
}
TEST_P(Pressure, GemmFinishesWithEightThreadsAndEveryBlockDirty) {
  solve_at_every_capacity(dense::record_gemm, 21, {.threads = 8, .all_dirty = true});
}
TEST_P(Pressure, CholeskyFinishesWithEightThreadsAndEveryBlockDirty) {
  solve_at_every_capacity(dense::record_cholesky, 28, {.threads = 8, .all_dirty = true});
}

TEST_P(Pressure, StarvationSendsResultsHomeOnThreeDevices) {
  const Counters counters = solve(dense::record_cholesky, 3, {.tiles = 5, .devices = 3});
  EXPECT_GT(counters.wakeups, 0);
  EXPECT_GT(counters.reclaimed_copies, 0);
}

SLUICE_ON_EVERY_BACKEND(Pressure);

}  // namespace
}  // namespace sluice::test
