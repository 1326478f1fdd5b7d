// A tiled Cholesky over MPI, block-cyclic, with a device on each rank that has room for six tiles.
//
//   mpirun -n 4 sluice-mpi-cholesky [--device-network]
//
// The diagonal tiles are factored on the host alone. needs_push_out() says which results to send to the host
// early, and receiving_place() where to receive a tile. With --device-network, MPI is given device memory, as
// a GPU-aware one can be.
#include <cblas.h>
#include <mpi.h>

#include <cmath>
#include <cstdio>
#include <map>
#include <sluice/sluice.hpp>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): LAPACK's name.
extern "C" void dpotrf_(const char* triangle, const int* n, double* a, const int* stride, int* info,
                        std::size_t);

namespace {

constexpr int tiles = 10;
constexpr int side = 48;
constexpr int n = tiles * side;
constexpr int cells = side * side;
constexpr std::size_t tile_bytes = cells * sizeof(double);

double entry(int row, int column) { return 1.0 / (1 + std::abs(row - column)) + (row == column ? n : 0); }

// The kernels. Tiles are column-major.

void factor(const sluice::Launch& on) {
  int info = 0;
  dpotrf_("L", &side, on.data<double>(0), &side, &info, 1);
  if (info != 0) throw std::runtime_error("the matrix is not positive definite");
}

void solve(const sluice::Launch& on) {
  sluice::host_launch(on.stream(), [l = on.data<double>(0), b = on.data<double>(1)] {
    cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasTrans, CblasNonUnit, side, side, 1, l, side, b,
                side);
  });
}

void subtract_product(const sluice::Launch& on) {
  sluice::host_launch(on.stream(), [a = on.data<double>(0), b = on.data<double>(1), c = on.data<double>(2)] {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasTrans, side, side, side, -1, a, side, b, side, 1, c, side);
  });
}

struct Index {
  int row;
  int column;
  auto operator<=>(const Index&) const = default;
};

class Rank {
 public:
  explicit Rank(sluice::Network network) : network_(network) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks_);
    MPI_Dims_create(ranks_, 2, grid_.data());
    for (int row = 0; row < tiles; ++row) {
      for (int column = 0; column <= row; ++column) {
        if (owner({row, column}) == rank_) {
          data_[{row, column}] = context_.wrap(homes_[{row, column}].data(), tile_bytes);
        }
      }
    }
    for_each_cell([](int row, int column, double& cell) { cell = entry(row, column); });
  }

  // Each phase waits for the last, which keeps the example short. A runtime would follow the dependencies.
  void factorise() {
    for (int k = 0; k < tiles; ++k) {
      if (owner({k, k}) == rank_) context_.submit(sluice::Context::host(), {update(data_[{k, k}])}, factor);
      context_.wait_idle().check();
      share({k, k});
      for (int row = k + 1; row < tiles; ++row) {
        if (owner({row, k}) == rank_) {
          context_.submit(device_, {read(data_[{k, k}]), result({row, k}, k)}, solve);
        }
      }
      context_.wait_idle().check();
      for (int row = k + 1; row < tiles; ++row) share({row, k});
      for (const auto& [tile, home] : homes_) {
        if (tile.column <= k) continue;
        context_.submit(device_, {read(data_[{tile.row, k}]), read(data_[{tile.column, k}]), result(tile, k)},
                        subtract_product);
      }
      context_.wait_idle().check();
      std::erase_if(data_,
                    [&](const auto& each) { return owner(each.first) != rank_; });  // What was received.
    }
    for (const auto& [tile, data] : data_) context_.retire_blocking(data).check();
  }

  // Checks that L Lᵀ x = A x, for x of all ones. Returns the exit status.
  int report() {
    std::vector<double> y(n);
    std::vector<double> z(n);
    for_each_cell([&](int /*row*/, int column, double cell) { y[column] += cell; });
    MPI_Allreduce(MPI_IN_PLACE, y.data(), n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    for_each_cell([&](int row, int column, double cell) { z[row] += cell * y[column]; });
    MPI_Allreduce(MPI_IN_PLACE, z.data(), n, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double residual = 0;
    for (int row = 0; row < n; ++row) {
      double expected = 0;
      for (int column = 0; column < n; ++column) expected += entry(row, column);
      residual += std::abs(z[row] - expected) / expected / n;
    }
    std::array counts = {static_cast<int>(context_.counters(device_).evictions), pushed_out_,
                         received_on_device_};
    MPI_Allreduce(MPI_IN_PLACE, counts.data(), counts.size(), MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    const bool right = residual < 1e-13;
    if (rank_ == 0) {
      std::printf(
          "%d ranks: %d evictions, %d results pushed out, %d tiles received on a device; residual %.1e "
          "(%s)\n",
          ranks_, counts[0], counts[1], counts[2], residual, right ? "ok" : "WRONG");
    }
    return right ? 0 : 1;
  }

 private:
  [[nodiscard]] int owner(Index tile) const {
    return tile.row % grid_[0] * grid_[1] + tile.column % grid_[1];
  }

  // The tiles whose tasks read this tile once it is final.
  static std::vector<Index> readers(Index tile) {
    std::vector<Index> found;
    for (int other = tile.column + 1; other < tiles; ++other) {
      found.push_back({std::max(other, tile.row), std::min(other, tile.row)});
    }
    return found;
  }

  // Outgoing: the flow by which step `k` updates `tile`.
  sluice::Flow result(Index tile, int k) {
    std::vector<sluice::Successor> successors;
    if (tile.column == k) {
      for (const Index reader : readers(tile)) successors.push_back({.remote = owner(reader) != rank_});
    } else {
      successors.push_back({.has_device_body = tile != Index{k + 1, k + 1}});  // That one is factored next.
    }
    if (!needs_push_out(successors, network_)) return update(data_[tile]);
    ++pushed_out_;
    return update(data_[tile]).push_out();
  }

  // Every rank shares the tiles in one order, so the blocking calls cannot deadlock.
  void share(Index tile) {
    std::map<int, std::vector<sluice::Consumer>> consumers;
    for (const Index reader : readers(tile)) consumers[owner(reader)].push_back({.place = device_});
    consumers.erase(owner(tile));
    if (consumers.contains(rank_)) receive(tile, consumers[rank_]);
    if (owner(tile) != rank_ || consumers.empty()) return;
    const bool is_on_host = context_.missing_bytes(sluice::Context::host(), {read(data_[tile])}) == 0;
    sluice::Grant grant = acquire(
        network_.reads_device_memory && !is_on_host ? device_ : sluice::Context::host(), read(data_[tile]));
    for (const auto& [rank, tasks] : consumers) {
      MPI_Send(grant.data(0), cells, MPI_DOUBLE, rank, 0, MPI_COMM_WORLD);
    }
    grant.release_now();
  }

  // Incoming.
  void receive(Index tile, const std::vector<sluice::Consumer>& consumers) {
    const sluice::Place place = receiving_place(consumers, network_);
    received_on_device_ += place.is_host() ? 0 : 1;
    sluice::Grant grant = acquire(place, write(data_[tile] = context_.temporary(tile_bytes)));
    MPI_Recv(grant.data(0), cells, MPI_DOUBLE, owner(tile), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    grant.release_now();
  }

  // MPI knows no streams, so the grant must wait for its bytes.
  sluice::Grant acquire(sluice::Place place, sluice::Flow flow) {
    return context_.acquire_blocking(place, {flow}, {.arrival = sluice::Arrival::landed}).value();
  }

  // Visits this rank's part of the lower triangle.
  template <class Visit>
  void for_each_cell(Visit visit) {
    for (auto& [tile, home] : homes_) {
      for (int cell = 0; cell < cells; ++cell) {
        const Index at{tile.row * side + cell % side, tile.column * side + cell / side};
        if (at.row >= at.column) visit(at.row, at.column, home[cell]);
      }
    }
  }

  const sluice::Network network_;
  int rank_ = 0;
  int ranks_ = 1;
  std::array<int, 2> grid_ = {};
  int pushed_out_ = 0;
  int received_on_device_ = 0;
  std::map<Index, std::array<double, cells>> homes_;
  sluice::Context context_;
  const sluice::Place device_ =
      context_.add_device(sluice::host_device(), {.capacity_bytes = 6 * tile_bytes});
  std::map<Index, sluice::Data> data_;
};

}  // namespace

int main(int argc, char** argv) try {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  const bool device_network = argc == 2 && std::string_view(argv[1]) == "--device-network";
  if (argc > 1 && !device_network) throw std::runtime_error("usage: sluice-mpi-cholesky [--device-network]");
  openblas_set_num_threads(1);
  Rank rank({.reads_device_memory = device_network, .writes_device_memory = device_network});
  rank.factorise();
  const int status = rank.report();
  MPI_Finalize();
  return status;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return MPI_Abort(MPI_COMM_WORLD, 2);
}
