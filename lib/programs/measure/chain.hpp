#pragma once

#include <cstddef>
#include <functional>

#include "measure/stopwatch.hpp"
#include "sluice/context.hpp"

namespace sluice::tools {

// The seconds for each link of a chain of tasks on one datum, each submitted from the last one's `done`. That
// is a kernel, and then the time that it takes to notice its end. Throws Error.
inline double seconds_per_link(Context& context, Place device, std::size_t links,
                               const std::function<void(const Launch&)>& kernel) {
  const Data datum = context.temporary(KiB, "chain");
  std::size_t left = links;
  std::function<void()> submit_next = [&] {
    context.submit(device, {write(datum)}, std::cref(kernel), [&](const Status& outcome) {
      outcome.check();
      if (--left > 0) submit_next();
    });
  };
  const double seconds = seconds_for([&] {
    submit_next();
    context.wait_idle().check();
  });
  return seconds / static_cast<double>(links);
}

}  // namespace sluice::tools
