// The heat stencil on four devices, with halos as parts, beside a version that packs them by hand.
#include <algorithm>
#include <array>
#include <cstdio>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

namespace {

constexpr std::size_t side = 256;
constexpr std::size_t bands = 8;
constexpr std::size_t band_rows = side / bands;
constexpr std::size_t row_bytes = side * sizeof(float);
constexpr std::size_t steps = 40;
constexpr std::uint32_t devices = 4;

using Plate = std::vector<float>;

// The rows above and below a band are null at the plate's edges, which are cold.
void relax(const float* above, const float* band, const float* below, float* next, std::size_t rows) {
  for (std::size_t row = 0; row < rows; ++row) {
    const float* here = band + row * side;
    const float* up = row > 0 ? here - side : above;
    const float* down = row + 1 < rows ? here + side : below;
    for (std::size_t x = 0; x < side; ++x) {
      const float beside = (x > 0 ? here[x - 1] : 0) + (x + 1 < side ? here[x + 1] : 0);
      next[row * side + x] = (beside + (up ? up[x] : 0) + (down ? down[x] : 0)) / 4;
    }
  }
}

struct Run {
  explicit Run(const Plate& start) : plates{start, start} {
    while (context.device_count() < devices) {
      context.add_device(sluice::host_device(), {.capacity_bytes = sluice::MiB});
    }
  }
  static sluice::graph::TaskOptions for_band(std::size_t band) {
    return {.place = sluice::Place::device(static_cast<std::uint32_t>(band * devices / bands))};
  }
  [[nodiscard]] double moved_bytes() const {
    sluice::Counters all;
    for (std::uint32_t device = 0; device < devices; ++device) {
      all += context.counters(sluice::Place::device(device));
    }
    return static_cast<double>(all.loaded_bytes + all.stored_bytes + all.peer_bytes);
  }

  std::array<Plate, 2> plates;
  sluice::Context context;
  sluice::graph::Sequence tasks{context};
};

void with_parts(Run& run) {
  std::array<sluice::Data, 2> plates;
  for (const std::size_t index : {0, 1}) {
    plates[index] = run.context.wrap(run.plates[index].data(), side * row_bytes);
  }
  const auto rows = [&](std::size_t plate, std::size_t first, std::size_t end) {
    return run.context.part(plates[plate % 2], {first * row_bytes, (end - first) * row_bytes});
  };
  for (std::size_t step = 0; step < steps; ++step) {
    for (std::size_t band = 0; band < bands; ++band) {
      const std::size_t first = band * band_rows;
      const std::size_t above = band > 0 ? 1 : 0;
      const std::size_t below = band + 1 < bands ? 1 : 0;
      const auto body = [above, below](const sluice::Launch& on) {
        sluice::host_launch(on.stream(), [=, halo = on.data<float>(0), next = on.data<float>(1)] {
          const float* own = halo + above * side;
          relax(above > 0 ? halo : nullptr, own, below > 0 ? own + band_rows * side : nullptr, next,
                band_rows);
        });
      };
      run.tasks.insert({read(rows(step, first - above, first + band_rows + below)),
                        write(rows(step + 1, first, first + band_rows))},
                       body, Run::for_band(band));
    }
  }
  run.tasks.wait().check();
  run.context.flush_blocking(plates[steps % 2]).check();
}

void by_hand(Run& run) {
  struct Band {
    sluice::Data own;
    sluice::Data top;
    sluice::Data bottom;
  };
  std::array<std::array<Band, bands>, 2> plates;
  for (std::size_t index = 0; index < 2 * bands; ++index) {
    float* home = run.plates[index / bands].data() + index % bands * band_rows * side;
    plates[index / bands][index % bands] = {run.context.wrap(home, band_rows * row_bytes),
                                            run.context.temporary(row_bytes),
                                            run.context.temporary(row_bytes)};
  }
  const auto pack = [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(),
                        [own = on.data<float>(0), top = on.data<float>(1), bottom = on.data<float>(2)] {
                          std::copy_n(own, side, top);
                          std::copy_n(own + (band_rows - 1) * side, side, bottom);
                        });
  };
  for (std::size_t step = 0; step < steps; ++step) {
    const auto& now = plates[step % 2];
    for (std::size_t band = 0; band < bands; ++band) {
      run.tasks.insert({read(now[band].own), write(now[band].top), write(now[band].bottom)}, pack,
                       Run::for_band(band));
    }
    for (std::size_t band = 0; band < bands; ++band) {
      const auto body = [band](const sluice::Launch& on) {
        sluice::host_launch(on.stream(),
                            [above = band > 0 ? on.data<float>(0) : nullptr, own = on.data<float>(1),
                             below = band + 1 < bands ? on.data<float>(2) : nullptr,
                             next = on.data<float>(3)] { relax(above, own, below, next, band_rows); });
      };
      run.tasks.insert(
          {read(now[band > 0 ? band - 1 : band].bottom), read(now[band].own),
           read(now[std::min(band + 1, bands - 1)].top), write(plates[(step + 1) % 2][band].own)},
          body, Run::for_band(band));
    }
  }
  run.tasks.wait().check();
  for (const Band& band : plates[steps % 2]) run.context.flush_blocking(band.own).check();
}

}  // namespace

int main() try {
  Plate expected(side * side);
  for (std::size_t cell = 0; cell < expected.size(); ++cell) expected[cell] = static_cast<float>(cell % 101);
  Run parts(expected);
  Run packed(expected);
  with_parts(parts);
  by_hand(packed);
  Plate next(expected.size());
  for (std::size_t step = 0; step < steps; ++step) {
    relax(nullptr, expected.data(), nullptr, next.data(), side);
    expected.swap(next);
  }
  const bool is_right = parts.plates[steps % 2] == expected && packed.plates[steps % 2] == expected;
  std::printf("halos as parts moved %.0f bytes, which is %.2f of packing them by hand\n", parts.moved_bytes(),
              parts.moved_bytes() / packed.moved_bytes());
  std::puts(is_right ? "the result is right" : "the result is wrong");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
