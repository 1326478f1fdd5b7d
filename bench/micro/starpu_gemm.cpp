// An out-of-core GEMM on one OpenCL device, through sluice and through StarPU. Both get the textbook loop,
// CLBlast's kernel and room for a quarter of the data. Each is timed from its first task until the result is
// home.
#include <clblast_c.h>
#include <fmt/format.h>
#include <starpu.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "dense/problem.hpp"
#include "measure/stopwatch.hpp"
#include "micro/starpu_environment.hpp"
#include "micro/suites.hpp"

namespace sluice::bench {
namespace {

struct Product {
  Product(int n, int side) : tile(side), problem(n, side, 10e9) { dense::record_gemm(problem, *kernels); }
  explicit Product(const benchmark::State& state)
      : Product(static_cast<int>(state.range(0)), static_cast<int>(state.range(1))) {}

  // StarPU's limit is in whole MiB.
  [[nodiscard]] std::size_t limit_bytes() const { return problem.data_bytes() / 4 / MiB * MiB; }

  void report(benchmark::State& state, double seconds, double moved_bytes) const {
    state.SetIterationTime(seconds);
    state.counters["moved_MiB"] = moved_bytes / MiB;
    if (!dense::is_accurate(problem.residual())) fail(state, "the residual is too large");
  }

  int tile;
  std::unique_ptr<dense::Kernels> kernels = dense::make_kernels(tools::Kind::opencl);
  dense::Problem problem;
};

void insert_all(Context& context, const dense::Problem& problem) {
  const std::vector<Data> data = problem.wrap(context);
  graph::Sequence tasks(context, {.link_bytes_per_second = 10e9});
  for (const graph::Task& task : problem.graph.tasks) {
    const auto tile = [&](std::size_t flow) {
      return data[static_cast<std::size_t>(task.accesses[flow].data)];
    };
    tasks.insert({read(tile(0)), read(tile(1)), update(tile(2))}, task.device_body, {.cost = task.cost});
  }
  tasks.wait().check();
  for (const Data& tile : data) context.retire(tile, Retire::keep, {});
  context.wait_idle().check();
}

void gemm_on_sluice(benchmark::State& state) {
  for ([[maybe_unused]] auto iteration : state) {
    const Product product(state);
    const Product first(product.tile, product.tile);
    Context context;
    const Place device = context.add_device(tools::Hardware(tools::Kind::opencl).device(0),
                                            {.capacity_bytes = product.limit_bytes()});
    const auto moved_bytes = [&] {
      const Counters counters = context.counters(device);
      return static_cast<double>(counters.loaded_bytes + counters.stored_bytes);
    };
    insert_all(context, first.problem);  // Compiles the kernel.
    const double first_bytes = moved_bytes();
    const double seconds = tools::seconds_for([&] { insert_all(context, product.problem); });
    product.report(state, seconds, moved_bytes() - first_bytes);
  }
}

void multiply_tiles(void** tiles, void* /*argument*/) {
  const auto tile = [&](int index) { return *static_cast<starpu_matrix_interface*>(tiles[index]); };
  // NOLINTNEXTLINE(performance-no-int-to-ptr): StarPU keeps its buffers as integers.
  const auto buffer = [&](int index) { return reinterpret_cast<cl_mem>(tile(index).dev_handle); };
  const std::size_t side = tile(2).nx;
  cl_command_queue queue = nullptr;
  starpu_opencl_get_current_queue(&queue);
  CLBlastDgemm(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo, side, side, side, 1, buffer(0),
               0, side, buffer(1), 0, side, 1, buffer(2), 0, side, &queue, nullptr);
  clFlush(queue);
}

// StarPU's worker spins while an asynchronous kernel runs, which on a CPU takes a core from the kernel.
void multiply_tiles_and_wait(void** tiles, void* argument) {
  multiply_tiles(tiles, argument);
  cl_command_queue queue = nullptr;
  starpu_opencl_get_current_queue(&queue);
  clFinish(queue);
}

// StarPU is fastest on packed tiles, so it is given those, and the packing is not timed.
class PackedTiles {
 public:
  explicit PackedTiles(const Product& product)
      : problem_(product.problem), side_(product.tile), values_(problem_.data_bytes() / sizeof(double)) {
    for_each_column([&](double* in_matrix, double* in_tile) { std::copy_n(in_matrix, side_, in_tile); });
  }

  void multiply(starpu_codelet& codelet) {
    const int tiles = problem_.tiles();
    std::vector<starpu_data_handle_t> handles(index_of(3, 0, 0));
    for (std::size_t index = 0; index < handles.size(); ++index) {
      starpu_matrix_data_register(&handles[index], STARPU_MAIN_RAM,
                                  reinterpret_cast<std::uintptr_t>(tile(index)), side_, side_, side_,
                                  sizeof(double));
    }
    for (int i = 0; i < tiles; ++i) {
      for (int j = 0; j < tiles; ++j) {
        for (int k = 0; k < tiles; ++k) {
          if (starpu_task_insert(&codelet, STARPU_R, handles[index_of(0, i, k)], STARPU_R,
                                 handles[index_of(1, k, j)], STARPU_RW, handles[index_of(2, i, j)], 0) != 0) {
            throw std::runtime_error("StarPU refused a task");
          }
        }
      }
    }
    starpu_task_wait_for_all();
    for (starpu_data_handle_t handle : handles) starpu_data_unregister(handle);
  }

  void unpack() {
    for_each_column([&](double* in_matrix, double* in_tile) { std::copy_n(in_tile, side_, in_matrix); });
  }

 private:
  [[nodiscard]] std::size_t index_of(std::size_t matrix, int row, int column) const {
    return (matrix * problem_.tiles() + column) * problem_.tiles() + row;
  }
  double* tile(std::size_t index) { return &values_[index * side_ * side_]; }

  template <class Visit>
  void for_each_column(Visit visit) {
    for (std::size_t matrix = 0; matrix < 3; ++matrix) {
      for (int column = 0; column < problem_.n(); ++column) {
        for (int row = 0; row < problem_.n(); row += side_) {
          visit(&problem_.matrix(matrix).at(row, column),
                tile(index_of(matrix, row / side_, column / side_)) + std::ptrdiff_t{column % side_} * side_);
        }
      }
    }
  }

  const dense::Problem& problem_;
  int side_;
  std::vector<double> values_;
};

// Since the last call.
double bytes_on_the_buses() {
  double moved_bytes = 0;
  for (int bus = 0; bus < starpu_bus_get_count(); ++bus) {
    starpu_profiling_bus_info info = {};
    starpu_bus_get_profiling_info(bus, &info);
    moved_bytes += static_cast<double>(info.transferred_bytes);
  }
  return moved_bytes;
}

void gemm_on_starpu(benchmark::State& state, const char* scheduler, bool is_async) {
  for ([[maybe_unused]] auto iteration : state) {
    const Product product(state);
    const Product first(product.tile, product.tile);
    set_starpu_environment({{"STARPU_NCPU", "0"},
                            {"STARPU_NOPENCL", "1"},

                            {"STARPU_LIMIT_OPENCL_MEM", std::to_string(product.limit_bytes() / MiB)},
                            {"STARPU_MINIMUM_CLEAN_BUFFERS", ""},
                            {"STARPU_TARGET_CLEAN_BUFFERS", ""}});
    starpu_conf conf;
    starpu_conf_init(&conf);
    conf.sched_policy_name = scheduler;
    if (starpu_init(&conf) != 0) throw std::runtime_error("StarPU did not start");
    starpu_data_set_default_sequential_consistency_flag(1);
    starpu_perfmodel model = {};
    model.type = STARPU_COMMON;
    model.symbol = "gemm";
    model.cost_function = [](starpu_task* task, unsigned) {
      return 2e-4 * std::pow(starpu_matrix_get_nx(task->handles[0]),
                             3);  // Microseconds, at the rate that sluice is told.
    };
    starpu_codelet codelet = {};
    codelet.opencl_funcs[0] = is_async ? multiply_tiles : multiply_tiles_and_wait;
    codelet.opencl_flags[0] = is_async ? STARPU_OPENCL_ASYNC : 0;
    codelet.nbuffers = 3;
    codelet.modes[0] = codelet.modes[1] = STARPU_R;
    codelet.modes[2] = STARPU_RW;
    codelet.model = &model;
    PackedTiles(first).multiply(codelet);  // Compiles the kernel.
    bytes_on_the_buses();
    PackedTiles tiles(product);
    const double seconds = tools::seconds_for([&] { tiles.multiply(codelet); });
    const double moved_bytes = bytes_on_the_buses();
    starpu_shutdown();
    tiles.unpack();
    product.report(state, seconds, moved_bytes);
  }
}

}  // namespace

void register_starpu_gemm() {
  if (!is_present(tools::Kind::opencl)) return;
  const auto sized = [](auto* each) {
    each->Args({1024, 64})->Args({2048, 128})->Args({3072, 256});
    each->Iterations(1)->UseManualTime()->Unit(benchmark::kMillisecond);
  };
  sized(add("opencl_gemm/sluice", gemm_on_sluice));
  for (const char* scheduler : {"eager", "lws", "dmda", "dmdar"}) {
    sized(add(fmt::format("opencl_gemm/starpu/{}/async", scheduler), gemm_on_starpu, scheduler, true));
    sized(add(fmt::format("opencl_gemm/starpu/{}/waiting", scheduler), gemm_on_starpu, scheduler, false));
  }
}

}  // namespace sluice::bench
