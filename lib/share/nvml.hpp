#pragma once

#include <string>
#include <vector>

#include "share/nvml_abi.hpp"
#include "sluice/share/census.hpp"

namespace sluice::share::detail {

// A session with NVML, which is loaded at run time. Thread-safe.
class Nvml {
 public:
  struct Device {
    nvml::Handle handle;
    Card card;  // With only what names it.
  };

  explicit Nvml(const std::string& library);
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  [[nodiscard]] const Status& status() const noexcept { return status_; }
  // Cards, and slices in place of the cards that have any. One that has fallen off the bus is left out.
  [[nodiscard]] std::vector<Device> devices() const;
  // Fills in the figures and the processes, or notes why not.
  void measure(nvml::Handle device, Card& card) const;

 private:
  template <class... Arguments>
  nvml::Reply call(const std::string& function, Arguments... arguments) const;
  [[nodiscard]] std::string explain(nvml::Reply reply) const;
  [[nodiscard]] std::string text(const char* function, nvml::Handle device) const;
  void read_memory(nvml::Handle device, Card& card) const;
  void read_processes(const std::string& function, nvml::Handle device, Card& card) const;
  void read_utilisation(nvml::Handle device, Card& card) const;

  void* library_;
  Status status_;
};

}  // namespace sluice::share::detail
