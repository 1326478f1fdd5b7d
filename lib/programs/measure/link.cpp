#include "measure/link.hpp"

#include <cstring>
#include <vector>

#include "measure/buffers.hpp"
#include "measure/stopwatch.hpp"

namespace sluice::tools {

void finish(Backend& backend, const Result<Event>& event) {
  if (event.value() == Event::none) return;
  Result<bool> passed = backend.query(event.value());
  for (; passed && !passed.value(); passed = backend.query(event.value())) {
    backend.idle(std::chrono::microseconds(1));
  }
  backend.recycle(event.value());
  passed.status().check();
}

double link_rate(Backend& backend, std::initializer_list<Route> routes, std::size_t copy_bytes,
                 std::size_t count) {
  const Buffers buffers(backend, routes.size() * copy_bytes);
  std::memset(buffers.host(), 1, routes.size() * copy_bytes);
  const auto copy = [&](std::size_t rounds) {
    std::vector<Result<Event>> ends;
    for (std::size_t index = 0; index < rounds * routes.size(); ++index) {
      const std::size_t lane = index % routes.size();
      const Route route = routes.begin()[lane];
      std::byte* to = buffers.device() + lane * copy_bytes;
      std::byte* from = buffers.host() + lane * copy_bytes;
      if (route == Route::download) std::swap(to, from);
      const Transfer transfer{to, from, copy_bytes, 1, copy_bytes, copy_bytes};
      ends.push_back(backend.copy(route, {&transfer, 1}, nullptr));
    }
    for (const Result<Event>& end : ends) finish(backend, end);
  };
  copy(count);  // Makes the events, and wakes the link.
  return static_cast<double>(routes.size() * copy_bytes * count) / seconds_for([&] { copy(count); });
}

}  // namespace sluice::tools
