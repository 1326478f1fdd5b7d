// Sums rows of a 154 MB table, the size of GPT-2's embeddings, on a device of 32 MB.
#include <cstdio>
#include <random>
#include <set>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <vector>

int main() try {
  constexpr std::size_t rows = 50257;
  constexpr std::size_t width = 768;
  constexpr std::size_t row_bytes = width * sizeof(float);
  std::vector<float> embeddings(rows * width);
  for (std::size_t row = 0; row < rows; ++row) {
    embeddings[row * width + row % width] = static_cast<float>(row % 7);
  }
  std::vector<float> total(width);

  sluice::Context context;
  const sluice::Place gpu = context.add_device(sluice::host_device(), {.capacity_bytes = 32'000'000});
  sluice::graph::Sequence tasks(context);
  const sluice::Data table = context.wrap(std::as_const(embeddings).data(), rows * row_bytes, "table");
  const sluice::Data sum = context.wrap(total.data(), row_bytes, "sum");
  const auto add_row = [](const sluice::Launch& on) {
    sluice::host_launch(on.stream(), [row = on.data<const float>(0), into = on.data<float>(1)] {
      for (std::size_t column = 0; column < width; ++column) into[column] += row[column];
    });
  };

  // Like words, some rows are wanted far more often than others.
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): each run is to be the same.
  std::vector<float> expected(width);
  std::set<std::size_t> used;
  for (int lookup = 0; lookup < 2000; ++lookup) {
    const std::size_t row = random() % (lookup % 2 == 0 ? rows : 100);
    tasks.insert({read(context.part(table, {row * row_bytes, row_bytes})), update(sum)}, add_row);
    expected[row % width] += static_cast<float>(row % 7);
    used.insert(row);
  }
  tasks.wait().check();
  context.flush_blocking(sum).check();

  const std::size_t loaded_rows = context.counters(gpu).loaded_bytes / row_bytes - 1;  // One is the sum.
  std::printf("%zu of %zu rows were used, and %zu were loaded\n", used.size(), rows, loaded_rows);
  const bool is_right = total == expected && loaded_rows == used.size();
  std::puts(is_right ? "the result is right" : "the result is wrong");
  return is_right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
