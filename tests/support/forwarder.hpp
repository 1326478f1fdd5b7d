#pragma once

#include <memory>

#include "sluice/backend.hpp"

namespace sluice::test {

// A back end that passes everything on to a host or simulated one, for a test to override a part of.
class Forwarder : public Backend {
 public:
  explicit Forwarder(std::unique_ptr<Backend> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] BackendInfo info() const override { return inner_->info(); }
  std::size_t available_bytes() override { return inner_->available_bytes(); }
  Result<void*> allocate(std::size_t size_bytes) override { return inner_->allocate(size_bytes); }
  void deallocate(void* memory, std::size_t size_bytes) override { inner_->deallocate(memory, size_bytes); }
  Result<Event> copy(Route route, std::span<const Transfer> transfers, Backend* source) override {
    return inner_->copy(route, transfers, source);
  }
  Stream compute_stream(std::size_t index) override { return inner_->compute_stream(index); }
  Result<Event> record(Stream stream) override { return inner_->record(stream); }
  Result<Event> record_all() override { return inner_->record_all(); }
  void wait(Stream stream, Event event) override { inner_->wait(stream, event); }
  Result<bool> query(Event event) override { return inner_->query(event); }
  void idle(std::chrono::microseconds patience) override { inner_->idle(patience); }

 protected:
  Backend& inner() { return *inner_; }

 private:
  std::unique_ptr<Backend> inner_;
};

}  // namespace sluice::test
