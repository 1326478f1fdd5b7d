#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "common/hardware.hpp"
#include "replay/expectations.hpp"
#include "replay/trace.hpp"

namespace sluice::tools {

// Gives every value of a trace its own bytes, and checks that each task reads the ones that program order
// gives it. The functions that take a Launch queue their work, and wait for nothing.
class Verifier {
 public:
  Verifier(const Trace& trace, const Hardware& hardware, std::size_t devices);

  // Pins what devices will copy from and to.
  void pin(Context& context) const;
  void fill_first_value(std::size_t datum, std::byte* home) const;
  void run(std::size_t task, const Launch& on);
  // The bodies of a reduction.
  void start(const Launch& on, std::size_t size_bytes) const;
  void merge(const Launch& on, std::size_t size_bytes);
  void check_last_value(std::size_t datum, const std::byte* home);

  // The first wrong value that was seen.
  [[nodiscard]] std::optional<std::string> complaint();

 private:
  // Where a CUDA stream's bytes are brought for the host to work on.
  struct Scratch {
    std::mutex mutex;
    Stream stream;
  };
  // Some bytes of a flow, and of another, where the host can reach them.
  struct Piece {
    std::span<std::byte> bytes;
    const std::byte* other;
    std::size_t offset;
  };
  struct Operands {
    void* first;
    std::size_t size_bytes;
    bool changes_first = false;
    const void* other = nullptr;
  };
  // Who read what. No datum means the task's workspace, and no task the host at the end.
  struct Reading {
    std::optional<std::size_t> task;
    std::optional<std::size_t> datum;
  };

  template <class Work>
  void on_host(Stream stream, const Operands& operands, Work work);
  std::size_t scratch_for(Stream stream);
  [[nodiscard]] std::byte byte_of(const Value& value, std::size_t index) const noexcept;
  void check(const Launch& on, void* found, std::size_t size_bytes, std::optional<Value> value,
             Reading reading);
  void compare(std::span<const std::byte> found, std::size_t offset, const Value& value, Reading reading);
  void complain(Reading reading, std::string_view how);

  const Trace& trace_;
  const Hardware& hardware_;
  Expectations expected_;
  Pages pattern_;
  std::deque<Scratch> scratch_;
  Pages scratch_pages_;
  std::mutex mutex_;  // Guards the scratches' streams, and the complaint.
  std::optional<std::string> complaint_;
};

}  // namespace sluice::tools
