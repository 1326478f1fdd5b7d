#pragma once

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "failures/injection.hpp"
#include "sluice/backend.hpp"

namespace sluice::test {

// Does its work at once and allocates nothing for it, but each event takes a few queries to pass. Every call
// is a step of `fuse`, and throws if that blows.
class BrittleBackend final : public Backend {
 public:
  BrittleBackend(Fuse& fuse, bool reaches_host) noexcept : fuse_(fuse), reaches_host_(reaches_host) {}

  [[nodiscard]] BackendInfo info() const override { return step(BackendInfo{"brittle", 2}); }
  std::size_t available_bytes() override { return step(std::size_t{1} << 20U); }
  Result<void*> allocate(std::size_t size_bytes) override {
    step();
    Memory& memory = memories_.at(allocations_++);
    memory.reset(std::aligned_alloc(256, (size_bytes + 255) / 256 * 256));
    return memory.get();
  }
  void deallocate(void* /*memory*/, std::size_t /*size_bytes*/) override { step(); }
  bool reaches(const void* /*host*/, std::size_t /*size_bytes*/) override { return step(reaches_host_); }

  Result<Event> copy(Route /*route*/, std::span<const Transfer> transfers, Backend* /*source*/) override {
    step();
    for (const Transfer& transfer : transfers) std::memcpy(transfer.to, transfer.from, transfer.row_bytes);
    return soon();
  }
  Result<unsigned> connect(Backend& /*source*/) override { return step(1U); }
  Stream compute_stream(std::size_t index) override { return step(&streams_[index]); }
  Result<Event> record(Stream /*stream*/) override { return step(soon()); }
  Result<Event> record_all() override { return step(soon()); }
  void wait(Stream /*stream*/, Event /*event*/) override { step(); }
  Result<bool> query(Event event) override { return step(++queries_ >= static_cast<std::uintptr_t>(event)); }
  void recycle(Event /*event*/) override { step(); }

  void idle(std::chrono::microseconds /*patience*/) override { step(); }
  std::chrono::nanoseconds now() override { return step(std::chrono::nanoseconds(queries_)); }
  void run_on_device(const std::string& /*task*/, Callback<void()> body) override {
    step(&body)->operator()();
  }
  void group_calls(Callback<void()> calls) override {
    step(&calls)->operator()();
    step();
  }
  bool is_capturing(Stream /*stream*/) override { return step(false); }

 private:
  struct Free {
    void operator()(void* memory) const noexcept { std::free(memory); }
  };
  using Memory = std::unique_ptr<void, Free>;

  template <class Answer = int>
  Answer step(Answer answer = {}) const {
    if (fuse_.blows()) throw std::runtime_error("brittle");
    return answer;
  }
  [[nodiscard]] Event soon() const noexcept { return Event{queries_ + 3}; }

  Fuse& fuse_;
  const bool reaches_host_;
  std::array<Memory, 64> memories_;  // Kept to the end, so that a deallocate() that throws is no leak.
  std::size_t allocations_ = 0;
  std::array<char, 2> streams_ = {};
  std::uintptr_t queries_ = 0;
};

}  // namespace sluice::test
