#include "share/probes.hpp"

#ifdef SLUICE_HAS_CUDA
#include <array>

#include "support/cuda/card.hpp"
#endif

namespace sluice::share::detail {

#ifdef SLUICE_HAS_CUDA
namespace {

using sluice::detail::handled;
using sluice::detail::succeeded;

std::string uuid_text(const cudaUUID_t& uuid) {
  std::string text;
  for (const char byte : uuid.bytes) {
    if (text.size() == 8 || text.size() == 13 || text.size() == 18 || text.size() == 23) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

std::optional<std::vector<CudaCard>> ask_cuda() {
  int count = 0;
  const cudaError_t result = handled(cudaGetDeviceCount(&count));
  if (result != cudaSuccess && result != cudaErrorNoDevice) return std::nullopt;
  std::vector<CudaCard> cards;
  for (int ordinal = 0; result == cudaSuccess && ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    if (!succeeded(cudaGetDeviceProperties(&properties, ordinal))) return std::nullopt;
    std::array<char, 32> bus_id{};
    handled(cudaDeviceGetPCIBusId(bus_id.data(), bus_id.size(), ordinal));
    CudaCard& card =
        cards.emplace_back(CudaCard{uuid_text(properties.uuid), static_cast<const char*>(properties.name),
                                    bus_id.data(), properties.totalGlobalMem, properties.integrated != 0});
    for (int other = 0; other < count; ++other) {
      int linked = 0;
      if (other != ordinal && succeeded(cudaDeviceCanAccessPeer(&linked, ordinal, other)) && linked != 0) {
        card.peers.push_back(other);
      }
    }
  }
  return cards;
}

std::optional<std::size_t> ask_cuda_for_free_bytes(int ordinal) try {
  const sluice::detail::Card card(ordinal);
  const sluice::detail::OnCard on_card(card);
  std::size_t free = 0;
  std::size_t total = 0;
  if (!succeeded(cudaMemGetInfo(&free, &total))) return std::nullopt;
  return free;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

Probes this_machine() { return {.cuda_cards = ask_cuda(), .cuda_free_bytes = ask_cuda_for_free_bytes}; }
#else
Probes this_machine() { return {}; }
#endif

}  // namespace sluice::share::detail
