// Counts the bytes of a 16 MiB text on two devices of 4 MiB. Each task reads a part, and adds into one
// histogram.
#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <sluice/graph.hpp>
#include <sluice/host.hpp>
#include <span>
#include <vector>

namespace {

using Counts = std::array<long, 256>;

void start(const sluice::Launch& on) {
  sluice::host_launch(on.stream(), [counts = on.data<Counts>(0)] { counts->fill(0); });
}

void merge(const sluice::Launch& on) {
  sluice::host_launch(on.stream(), [counts = on.data<Counts>(0), more = on.data<Counts>(1)] {
    std::ranges::transform(*counts, *more, counts->begin(), std::plus());
  });
}

void count(const sluice::Launch& on) {
  const std::span chunk(on.data<unsigned char>(0), on.size_bytes(0));
  sluice::host_launch(on.stream(), [chunk, counts = on.data<Counts>(1)] {
    for (const unsigned char byte : chunk) ++(*counts)[byte];
  });
}

}  // namespace

int main() {
  std::vector<char> letters(16 * sluice::MiB);
  for (std::size_t i = 0; i < letters.size(); ++i) letters[i] = "aabc"[i % 4];
  sluice::Context context;
  while (context.device_count() < 2) {
    context.add_device(sluice::host_device(), {.capacity_bytes = 4 * sluice::MiB});
  }

  const sluice::Data text = context.wrap(letters.data(), letters.size(), "text");
  const sluice::Data histogram = context.temporary(sizeof(Counts), "histogram");
  context.set_reduction(histogram, {start, merge});

  sluice::graph::Sequence tasks(context);
  for (std::size_t offset = 0; offset < letters.size(); offset += sluice::MiB) {
    const sluice::Data chunk = context.part(text, {.offset_bytes = offset, .row_bytes = sluice::MiB});
    tasks.insert({read(chunk), add(histogram)}, count);
  }
  const auto view = tasks.acquire_blocking(sluice::Context::host(), {read(histogram)});
  const Counts& counts = *view->data<Counts>(0);
  std::printf("%ld times a, %ld times b\n", counts['a'], counts['b']);
}
