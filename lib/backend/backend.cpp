// What a back end does unless it says otherwise.
#include "sluice/backend.hpp"

#include <thread>

#include "backend/pages.hpp"
#include "backend/patience.hpp"

namespace sluice {

Backend::~Backend() = default;

bool Backend::reaches(const void* /*host*/, std::size_t /*size_bytes*/) { return true; }
Status Backend::pin(const void* /*host*/, std::size_t /*size_bytes*/) { return {}; }
void Backend::unpin(const void* /*host*/) {}

Result<void*> Backend::allocate_staging(std::size_t size_bytes) {
  if (void* memory = detail::map_pages(size_bytes)) return memory;
  return Error(Code::out_of_host_memory, "there is no host memory for a staging buffer");
}
void Backend::deallocate_staging(void* host, std::size_t size_bytes) {
  detail::unmap_pages(host, size_bytes);
}

Result<unsigned> Backend::connect(Backend& /*source*/) {
  return Error(Code::unavailable, "the back end has no peer copies");
}
void Backend::recycle(Event /*event*/) {}

void Backend::idle(std::chrono::microseconds patience) {
  if (patience < detail::shortest_sleep && detail::spin_until([] { return false; }, patience)) return;
  std::this_thread::sleep_for(patience);
}

std::chrono::nanoseconds Backend::now() { return std::chrono::steady_clock::now().time_since_epoch(); }
void Backend::run_on_device(const std::string& /*task*/, Callback<void()> body) { body(); }
void Backend::adopt_thread() {}
void Backend::group_calls(Callback<void()> calls) { calls(); }
bool Backend::is_capturing(Stream /*stream*/) { return false; }
Result<Event> Backend::upload_urgently(std::span<const Transfer> transfers) {
  return copy(Route::upload, transfers, nullptr);
}

Result<Pool> Backend::allocate_pool(std::size_t size_bytes) {
  Result<void*> memory = allocate(size_bytes);
  return memory ? Result(Pool{*memory}) : memory.status();
}

Status Backend::resize_pool(void* /*memory*/, std::size_t /*old_bytes*/, std::size_t /*new_bytes*/) {
  return Error(Code::unavailable, "the back end cannot resize a pool in place");
}

void Backend::place_near(void* /*host*/, std::size_t /*size_bytes*/) {}

bool Backend::can_copy_within() { return false; }
Status Backend::copy_within(Stream /*stream*/, std::span<const Transfer> /*transfers*/) {
  return Error(Code::unavailable, "the back end cannot copy within its device");
}

bool Backend::remember_stream(Stream /*stream*/) { return false; }
void Backend::forget_stream(Stream /*stream*/) {}

}  // namespace sluice
