// Stands in for libnvidia-ml.so.1. At every call it reads its cards from the JSON file named by
// SLUICE_TEST_NVML. It writes by offset, and shares no declaration with the code that it tests.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

namespace {

using Json = nlohmann::json;
using Handle = std::uintptr_t;  // A card's index + 1, and above that its slice's.
constexpr int not_supported = 3;
constexpr int not_found = 6;
constexpr int insufficient_size = 7;

// NOLINTNEXTLINE(concurrency-mt-unsafe): it is set before any thread starts.
Json machine() { return Json::parse(std::ifstream(std::getenv("SLUICE_TEST_NVML"))); }

Json card(Handle handle) {
  const Json whole = machine().at("cards").at(handle % 256 - 1);
  return handle < 256 ? whole : whole.at("slices").at(handle / 256 - 1);
}

template <class T>
void put(void* to, std::size_t offset, T value) {
  std::memcpy(static_cast<char*>(to) + offset, &value, sizeof value);
}

int put_text(const std::string& text, char* to, unsigned room) {
  if (text.size() >= room) return insufficient_size;
  std::memcpy(to, text.c_str(), text.size() + 1);
  return 0;
}

// "growth" makes the list that much longer each time that it is asked for, up to its whole length.
int list_processes(Handle handle, const char* kind, unsigned* count, void* records) {
  const Json one = card(handle);
  if (one.contains("list_reply")) return one.at("list_reply");
  const Json all = one.value(kind, Json::array());
  static std::size_t shown = 0;
  if (one.contains("growth") && !all.empty()) shown = shown * 3 + one.at("growth").get<std::size_t>();
  const auto length =
      static_cast<unsigned>(one.contains("growth") ? std::min(shown, all.size()) : all.size());
  if (std::exchange(*count, length) < length) return insufficient_size;
  const std::size_t stride = one.value("stride", 24U);
  for (std::size_t index = 0; index < length; ++index) {
    std::memset(static_cast<char*>(records) + index * stride, 0, stride);
    put<std::uint32_t>(records, index * stride, all[index][0]);
    put<std::int64_t>(records, index * stride + 8, all[index][1]);
    put<std::int64_t>(records, index * stride + 16, -1);
  }
  if (length > 0 && one.contains("growth")) shown = 0;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVML's names.
extern "C" {

int nvmlInit_v2() { return machine().value("init_reply", 0); }
int nvmlShutdown() { return 0; }
const char* nvmlErrorString(int reply) { return reply == not_supported ? "Not Supported" : "Refused"; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(machine().at("cards").size());
  return 0;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* handle) {
  *handle = index + 1;
  return card(*handle).value("handle_reply", 0);
}
int nvmlDeviceGetMaxMigDeviceCount(Handle handle, unsigned* count) {
  *count = card(handle).contains("slices") ? 7 : 0;
  return 0;
}
int nvmlDeviceGetMigDeviceHandleByIndex(Handle handle, unsigned index, Handle* slice) {
  *slice = handle + 256 * (index + 1);
  return index < card(handle).at("slices").size() ? 0 : not_found;
}
int nvmlDeviceGetUUID(Handle handle, char* to, unsigned room) {
  return put_text(card(handle).at("uuid"), to, room);
}
int nvmlDeviceGetName(Handle /*handle*/, char* to, unsigned room) { return put_text("Stand-in", to, room); }
int nvmlDeviceGetPciInfo_v3(Handle handle, void* pci) {
  std::memset(pci, 0, 68);
  put<std::uint32_t>(pci, 20, card(handle).value("bus", 1U));
  return 0;
}

int nvmlDeviceGetMemoryInfo(Handle handle, void* memory) {
  const Json one = card(handle);
  if (!one.contains("total")) return not_supported;
  put<std::uint64_t>(memory, 0, one.at("total"));
  put<std::uint64_t>(memory, 8, one.at("free"));
  put<std::uint64_t>(memory, 16, one.at("total").get<std::uint64_t>() - one.at("free").get<std::uint64_t>());
  return 0;
}
int nvmlDeviceGetMemoryInfo_v2(Handle handle, void* memory) {
  const Json one = card(handle);
  if (!one.contains("reserved") || *static_cast<std::uint32_t*>(memory) != 0x02000028) return not_supported;
  put<std::uint64_t>(memory, 8, one.at("total"));
  put<std::uint64_t>(memory, 16, one.at("reserved"));
  put<std::uint64_t>(memory, 24, one.at("free"));
  return 0;
}
int nvmlDeviceGetUtilizationRates(Handle handle, void* rates) {
  put<std::uint32_t>(rates, 0, card(handle).value("busy", 0U));
  return card(handle).contains("busy") ? 0 : not_supported;
}

// One of the three has only its older name, as on an older driver.
int nvmlDeviceGetComputeRunningProcesses_v3(Handle handle, unsigned* count, void* records) {
  return list_processes(handle, "compute", count, records);
}
int nvmlDeviceGetGraphicsRunningProcesses_v3(Handle handle, unsigned* count, void* records) {
  return list_processes(handle, "graphics", count, records);
}
int nvmlDeviceGetMPSComputeRunningProcesses_v2(Handle handle, unsigned* count, void* records) {
  return list_processes(handle, "mps", count, records);
}

int nvmlDeviceGetProcessUtilization(Handle handle, void* samples, unsigned* count, std::uint64_t /*since*/) {
  const Json one = card(handle);
  if (!one.contains("samples")) return not_supported;
  const Json& all = one.at("samples");
  if (std::exchange(*count, static_cast<unsigned>(all.size())) < all.size()) return insufficient_size;
  for (std::size_t index = 0; index < all.size(); ++index) {
    put<std::uint32_t>(samples, index * 32, all[index][0]);
    put<std::uint64_t>(samples, index * 32 + 8, all[index][1]);
    put<std::uint32_t>(samples, index * 32 + 16, all[index][2]);
  }
  return all.empty() ? not_found : 0;
}
}
// NOLINTEND(readability-identifier-naming)
