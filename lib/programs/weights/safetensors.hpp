#pragma once

#include <boost/interprocess/mapped_region.hpp>
#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace sluice::tools {

// A file in the safetensors format, mapped read-only: the length of a JSON header, the header, and the
// tensors.
class Safetensors {
 public:
  struct Tensor {
    std::string name;
    std::span<const std::byte> bytes;
  };

  // Throws Error, which says what is wrong with a damaged file.
  explicit Safetensors(const std::string& path);

  [[nodiscard]] std::span<const std::byte> bytes() const noexcept {
    return {static_cast<const std::byte*>(mapping_.get_address()), mapping_.get_size()};
  }
  // In the order that they lie in the file.
  [[nodiscard]] const std::vector<Tensor>& tensors() const noexcept { return tensors_; }

 private:
  boost::interprocess::mapped_region mapping_;
  std::vector<Tensor> tensors_;
};

}  // namespace sluice::tools
