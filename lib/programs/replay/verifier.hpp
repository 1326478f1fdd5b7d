#pragma once

#include <deque>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/hardware.hpp"
#include "replay/trace.hpp"

namespace sluice::tools {

// Gives every value of a trace its own bytes, and checks that each task reads the ones that program order
// gives it. A value is a stretch of one random pattern, at an offset that no other value has.
class Verifier {
 public:
  Verifier(const Trace& trace, const Hardware& hardware, std::size_t devices);

  // Pins what devices will copy from and to.
  void pin(Context& context) const;
  void fill_first_value(std::size_t datum, std::byte* home) const;
  // Queues a task's checks and fills, and waits for nothing.
  void run(std::size_t task, const Launch& on);
  void check_last_value(std::size_t datum, const std::byte* home);

  // The first wrong value that was seen.
  [[nodiscard]] std::optional<std::string> complaint();

 private:
  struct Expectation {
    std::size_t before;
    std::size_t after;
  };
  // Where a CUDA stream's inputs are brought to be compared.
  struct Scratch {
    std::mutex mutex;
    Stream stream;
  };

  [[nodiscard]] const std::byte* bytes_of(std::size_t value) const;
  void check_input(std::size_t task, std::size_t flow, const Launch& on);
  std::size_t scratch_for(Stream stream);
  void compare(const std::byte* found, std::size_t value, std::size_t offset, std::size_t size_bytes,
               std::optional<std::size_t> task, std::size_t datum);

  const Trace& trace_;
  const Hardware& hardware_;
  std::vector<std::vector<Expectation>> expected_;  // By task and access.
  std::vector<std::size_t> last_value_;
  Pages pattern_;
  std::deque<Scratch> scratch_;
  Pages scratch_pages_;
  std::mutex mutex_;  // Guards the scratches' streams, and the complaint.
  std::optional<std::string> complaint_;
};

}  // namespace sluice::tools
