// Stands between the program and the OpenCL loader. It makes the device answer or fail as other devices may,
// and checks rules of the specification that PoCL does not enforce.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>

#include "sluice/opencl.hpp"

namespace sluice::test {

// It works for as long as it lives. There is one at a time.
struct OpenclSpy {
  OpenclSpy();
  OpenclSpy(const OpenclSpy&) = delete;
  OpenclSpy& operator=(const OpenclSpy&) = delete;
  ~OpenclSpy();

  // Set before a device is opened. With no value, the device does not know the question.
  std::map<cl_device_info, std::optional<cl_ulong>> answers;
  std::atomic<int> copies_to_refuse = 0;
  std::atomic<int> markers_to_refuse = 0;
  // The next plain copy runs, and so does what depends on it, but its event then says that it failed.
  std::atomic<bool> spoils_next_copy = false;
  bool refuses_callbacks = false;
  std::function<void()> before_marker;
  std::function<void(cl_command_queue)> before_finish;

  std::atomic<int> plain_copies = 0;
  std::atomic<int> rectangular_copies = 0;
  std::atomic<int> queue_references = 0;  // Those made or retained, less those released.
  // Events that were polled or waited for before their queue was flushed. Those need never end.
  std::atomic<int> waits_before_a_flush = 0;
};

}  // namespace sluice::test
