// CLBlast has the products. It has no Cholesky, and its triangular solve waits on the host, so those two are
// written here.
#include <clblast_c.h>

#include <map>
#include <mutex>

#include "common/opencl_work.hpp"
#include "dense/kernels.hpp"

namespace sluice::dense {
namespace {

using tools::opencl::check;

constexpr std::size_t group_size = 64;
constexpr int block_side = 256;

constexpr const char* source = R"(
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

// Each work-item has one row of b.
kernel void solve(global const double* l, int l_stride, global double* b, int b_stride, int rows, int columns) {
  const int row = get_global_id(0);
  if (row >= rows) return;
  for (long column = 0; column < columns; ++column) {
    double rest = b[row + column * b_stride];
    for (long k = 0; k < column; ++k) rest -= b[row + k * b_stride] * l[column + k * l_stride];
    b[row + column * b_stride] = rest / l[column + column * l_stride];
  }
}

// One work-group makes a column at a time. A tile that is not positive definite shows in the residual.
kernel void factor(global double* a, int stride, int side) {
  for (long column = 0; column < side; ++column) {
    global double* made = a + column * stride;
    for (long row = column + get_local_id(0); row < side; row += get_local_size(0)) {
      for (long k = 0; k < column; ++k) made[row] -= a[row + k * stride] * a[column + k * stride];
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
    const double pivot = sqrt(made[column]);
    barrier(CLK_GLOBAL_MEM_FENCE);
    for (long row = column + get_local_id(0); row < side; row += get_local_size(0)) made[row] /= pivot;
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
})";

using Program = std::unique_ptr<std::remove_pointer_t<cl_program>, decltype(&clReleaseProgram)>;
using Kernel = std::unique_ptr<std::remove_pointer_t<cl_kernel>, decltype(&clReleaseKernel)>;

Program build(cl_context context) {
  const char* text = source;
  cl_int result = CL_SUCCESS;
  Program program(clCreateProgramWithSource(context, 1, &text, nullptr, &result), clReleaseProgram);
  check(result, "clCreateProgramWithSource");
  check(clBuildProgram(program.get(), 0, nullptr, nullptr, nullptr, nullptr),
        "building kernels that need doubles");
  return program;
}

cl_int set_argument(cl_kernel kernel, cl_uint index, const double* address) {
  return clSetKernelArgSVMPointer(kernel, index, address);
}
cl_int set_argument(cl_kernel kernel, cl_uint index, cl_int value) {
  return clSetKernelArg(kernel, index, sizeof value, &value);
}

// CLBlast 1.5 fills a global table at the first use of each routine, with no lock.
std::mutex clblast_mutex;

// What lies below and to the right of one cell, with that cell.
Tile from(Tile tile, int row, int column) noexcept {
  tile.data += row + std::ptrdiff_t{column} * tile.stride;
  tile.rows -= row;
  tile.columns -= column;
  return tile;
}

// A tile, as CLBlast takes it.
struct Operand {
  Operand(const Launch& on, Tile tile)
      : buffer(opencl_buffer(
            on, tile.data, sizeof(double) * (std::ptrdiff_t{tile.stride} * (tile.columns - 1) + tile.rows))) {
  }

  [[nodiscard]] cl_mem memory() const noexcept { return buffer.memory.get(); }
  [[nodiscard]] std::size_t offset() const noexcept { return buffer.offset_bytes / sizeof(double); }

  OpenclBuffer buffer;
};

class OpenclKernels final : public Kernels {
 public:
  void multiply(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CLBlastTransposeNo, 1, a, b, c);
  }
  void subtract_product(const Launch& on, Tile a, Tile b, Tile c) override {
    add_product(on, CLBlastTransposeYes, -1, a, b, c);
  }

  void subtract_square(const Launch& on, Tile a, Tile c) override {
    const Operand left(on, a);
    const Operand out(on, c);
    cl_command_queue queue = opencl_queue(on);
    const std::lock_guard lock(clblast_mutex);
    check(CLBlastDsyrk(CLBlastLayoutColMajor, CLBlastTriangleLower, CLBlastTransposeNo, c.rows, a.columns, -1,
                       left.memory(), left.offset(), a.stride, 1, out.memory(), out.offset(), c.stride,
                       &queue, nullptr),
          "CLBlastDsyrk");
  }

  void solve(const Launch& on, Tile l, Tile b) override {
    const std::size_t groups = (b.rows + group_size - 1) / group_size;
    run(on, "solve", groups, l.data, l.stride, b.data, b.stride, b.rows, b.columns);
  }

  std::size_t factor_workspace_bytes(int /*side*/) override { return 0; }
  // The kernel is a single work-group, so a large tile goes by blocks and CLBlast does most of the work.
  void factor(const Launch& on, Tile a, std::span<std::byte> /*workspace*/) override {
    for (; a.rows > block_side; a = from(a, block_side, block_side)) {
      run(on, "factor", 1, a.data, a.stride, block_side);
      Tile below = from(a, block_side, 0);
      below.columns = block_side;
      solve(on, a, below);
      subtract_square(on, below, from(a, block_side, block_side));
    }
    run(on, "factor", 1, a.data, a.stride, a.rows);
  }

 private:
  static void add_product(const Launch& on, CLBlastTranspose b_is, double sign, Tile a, Tile b, Tile c) {
    const Operand left(on, a);
    const Operand right(on, b);
    const Operand out(on, c);
    cl_command_queue queue = opencl_queue(on);
    const std::lock_guard lock(clblast_mutex);
    check(CLBlastDgemm(CLBlastLayoutColMajor, CLBlastTransposeNo, b_is, c.rows, c.columns, a.columns, sign,
                       left.memory(), left.offset(), a.stride, right.memory(), right.offset(), b.stride, 1,
                       out.memory(), out.offset(), c.stride, &queue, nullptr),
          "CLBlastDgemm");
  }

  // Bodies run on several threads, and a kernel object holds its arguments, so each launch has its own.
  template <class... Arguments>
  void run(const Launch& on, const char* name, std::size_t groups, Arguments... arguments) {
    cl_int result = CL_SUCCESS;
    const Kernel kernel(clCreateKernel(program_in(opencl_context(*on.backend())), name, &result),
                        clReleaseKernel);
    check(result, "clCreateKernel");
    cl_uint index = 0;
    (check(set_argument(kernel.get(), index++, arguments), "setting an argument"), ...);
    const std::size_t items = groups * group_size;
    check(clEnqueueNDRangeKernel(opencl_queue(on), kernel.get(), 1, nullptr, &items, &group_size, 0, nullptr,
                                 nullptr),
          name);
  }

  cl_program program_in(cl_context context) {
    const std::lock_guard lock(mutex_);
    auto found = programs_.find(context);
    if (found == programs_.end()) found = programs_.emplace(context, build(context)).first;
    return found->second.get();
  }

  std::mutex mutex_;
  std::map<cl_context, Program> programs_;
};

}  // namespace

std::unique_ptr<Kernels> make_opencl_kernels() { return std::make_unique<OpenclKernels>(); }

}  // namespace sluice::dense
