#include "share/nvml.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>

namespace sluice::share::detail {
namespace {

using nvml::Reply;

// Some drivers of the 535 series write a longer process record under the same function name.
constexpr std::size_t long_record_bytes = 32;

// Asks with a buffer until that is large enough, since the list can grow between calls.
template <class Item, class Ask>
Reply fetch_list(std::vector<Item>& items, Ask ask) {
  constexpr unsigned slack = 16;
  constexpr unsigned most_items = 1U << 16U;
  constexpr int attempts = 10;
  unsigned count = 0;
  Reply reply = Reply::insufficient_size;
  for (int attempt = 0; attempt < attempts && reply == Reply::insufficient_size; ++attempt) {
    count = std::min(count, most_items) * 2 + slack;
    items.assign(count, {});
    reply = ask(&count, items.data());
  }
  items.resize(reply == Reply::success ? std::min<std::size_t>(count, items.size()) : 0);
  return reply;
}

// The records as they would be with this stride, or nothing if they then make no sense.
std::optional<std::vector<nvml::ProcessRecord>> decode(const std::byte* bytes, std::size_t count,
                                                       std::size_t stride) {
  constexpr std::uint32_t most_pids = 1U << 22U;
  constexpr std::uint64_t most_bytes = std::uint64_t{1} << 48U;
  constexpr std::uint32_t most_instances = 64;
  const auto is_instance = [](std::uint32_t id) { return id < most_instances || id == UINT32_MAX; };
  std::vector<nvml::ProcessRecord> records(count);
  for (nvml::ProcessRecord& record : records) {
    std::memcpy(&record, std::exchange(bytes, bytes + stride), sizeof record);
    const bool has_size = record.bytes < most_bytes || record.bytes == nvml::not_available;
    if (record.pid == 0 || record.pid > most_pids || !has_size ||
        !std::ranges::all_of(record.mig_instance, is_instance)) {
      return std::nullopt;
    }
  }
  return records;
}

}  // namespace

template <class... Arguments>
Reply Nvml::call(const std::string& function, Arguments... arguments) const {
  const auto found = reinterpret_cast<Reply (*)(Arguments...)>(dlsym(library_, function.c_str()));
  return found ? found(arguments...) : Reply::function_not_found;
}

// The library is never unloaded, because it may have threads and exit handlers of its own.
Nvml::Nvml(const std::string& library) : library_(dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (!library_) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    status_ = Error(Code::unavailable, fmt::format("NVML could not be loaded: {}", dlerror()));
  } else if (const Reply reply = call("nvmlInit_v2"); reply != Reply::success) {
    status_ = Error(Code::unavailable, "NVML could not be started: " + explain(reply));
  }
}

Nvml::~Nvml() {
  if (status_) call("nvmlShutdown");
}

std::string Nvml::explain(Reply reply) const {
  const auto describe = reinterpret_cast<const char* (*)(Reply)>(dlsym(library_, "nvmlErrorString"));
  const char* words = describe ? describe(reply) : nullptr;
  return words ? words : fmt::format("error {}", static_cast<int>(reply));
}

std::string Nvml::text(const char* function, nvml::Handle device) const {
  constexpr unsigned longest = 96;
  std::array<char, longest + 1> buffer{};
  return call(function, device, buffer.data(), longest) == Reply::success ? buffer.data() : "";
}

std::vector<Nvml::Device> Nvml::devices() const {
  std::vector<Device> found;
  unsigned count = 0;
  if (!status_ || call("nvmlDeviceGetCount_v2", &count) != Reply::success) return found;
  for (unsigned index = 0; index < count; ++index) {
    nvml::Handle card = nullptr;
    if (call("nvmlDeviceGetHandleByIndex_v2", index, &card) != Reply::success) continue;
    std::string bus_id;
    if (nvml::Pci pci{}; call("nvmlDeviceGetPciInfo_v3", card, &pci) == Reply::success) {
      bus_id = fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device);
    }
    const auto add = [&](nvml::Handle handle) {
      found.push_back({handle,
                       {.uuid = text("nvmlDeviceGetUUID", handle),
                        .name = text("nvmlDeviceGetName", handle),
                        .pci_bus_id = bus_id}});
    };
    const std::size_t before = found.size();
    unsigned slots = 0;
    if (call("nvmlDeviceGetMaxMigDeviceCount", card, &slots) != Reply::success) slots = 0;
    for (unsigned slot = 0; slot < slots; ++slot) {
      nvml::Handle slice = nullptr;
      if (call("nvmlDeviceGetMigDeviceHandleByIndex", card, slot, &slice) == Reply::success) add(slice);
    }
    if (found.size() == before) add(card);
  }
  return found;
}

void Nvml::measure(nvml::Handle device, Card& card) const {
  read_memory(device, card);
  for (const char* kind : {"Compute", "Graphics", "MPSCompute"}) {
    read_processes(fmt::format("nvmlDeviceGet{}RunningProcesses", kind), device, card);
  }
  read_utilisation(device, card);
}

void Nvml::read_memory(nvml::Handle device, Card& card) const {
  nvml::MemoryV2 memory;
  if (call("nvmlDeviceGetMemoryInfo_v2", device, &memory) != Reply::success) {
    nvml::Memory older{};
    if (const Reply reply = call("nvmlDeviceGetMemoryInfo", device, &older); reply != Reply::success) {
      card.notes.push_back("NVML gave no figures: " + explain(reply));
      return;
    }
    memory = {.total = older.total, .free = older.free};
  }
  card.source = Source::nvml;
  card.total_bytes = memory.total;
  card.free_bytes = memory.free;
  card.driver_bytes = memory.reserved == nvml::not_available ? 0 : memory.reserved;
}

// A process can be in several lists, with the same memory in each.
void Nvml::read_processes(const std::string& function, nvml::Handle device, Card& card) const {
  std::vector<std::array<std::uint64_t, long_record_bytes / sizeof(std::uint64_t)>> room;
  const Reply reply = fetch_list(room, [&](unsigned* count, void* records) {
    const Reply newer = call(function + "_v3", device, count, records);
    return newer == Reply::function_not_found ? call(function + "_v2", device, count, records) : newer;
  });
  const auto* bytes = reinterpret_cast<const std::byte*>(room.data());
  auto records = decode(bytes, room.size(), sizeof(nvml::ProcessRecord));
  if (!records) records = decode(bytes, room.size(), long_record_bytes);
  if (reply != Reply::success || !records) {
    const std::string note =
        "NVML did not list all the processes: " + (records ? explain(reply) : "its records make no sense");
    if (std::ranges::count(card.notes, note) == 0) card.notes.push_back(note);
    return;
  }
  for (const nvml::ProcessRecord& record : *records) {
    const auto known = std::ranges::find(card.processes, record.pid, &Process::pid);
    Process& process =
        known != card.processes.end() ? *known : card.processes.emplace_back(Process{.pid = record.pid});
    if (record.bytes != nvml::not_available) {
      process.bytes = std::max<std::size_t>(process.bytes.value_or(0), record.bytes);
    }
  }
}

// Only a process that has been running kernels has a sample.
void Nvml::read_utilisation(nvml::Handle device, Card& card) const {
  if (nvml::Utilisation rates{}; call("nvmlDeviceGetUtilizationRates", device, &rates) == Reply::success) {
    card.utilisation = rates.processors;
  }
  if (card.processes.empty()) return;
  std::vector<nvml::ProcessSample> samples;
  const Reply reply = fetch_list(samples, [&](unsigned* count, nvml::ProcessSample* buffer) {
    return call("nvmlDeviceGetProcessUtilization", device, buffer, count, std::uint64_t{0});
  });
  if (reply != Reply::success && reply != Reply::not_found) return;
  std::ranges::sort(samples, {}, &nvml::ProcessSample::time_us);
  std::map<std::uint32_t, unsigned> latest;
  for (const nvml::ProcessSample& sample : samples) latest[sample.pid] = sample.processors;
  for (Process& process : card.processes) process.utilisation = latest[process.pid];
}

}  // namespace sluice::share::detail
