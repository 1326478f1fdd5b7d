// The context's life, its devices, and the questions that it answers.
#include "sluice/context.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "api/lookup.hpp"
#include "observe/reports.hpp"

namespace sluice {

using detail::Device;
using detail::find_device;
using detail::Internals;
using Visit = detail::Manager::Visit;

Context::Context(ContextOptions options) {
  detail::check_tenants(options.tenants);
  core_ = new detail::Core(std::move(options));
}

Context::~Context() {
  core_->shut_down();
  core_->release();
}

Place Context::add_device(std::unique_ptr<Backend> backend, const DeviceOptions& options) {
  if (!backend) throw Error(Code::invalid_argument, "add_device() was given no back end");
  if (std::isnan(options.lookahead) || options.lookahead < 0 || options.lookahead > 1) {
    throw Error(Code::invalid_argument, "lookahead must be a share from 0 to 1");
  }
  if (std::isnan(options.free_share) || options.free_share <= 0 || options.free_share > 1) {
    throw Error(Code::invalid_argument, "free_share must be above 0, and at most 1");
  }
  if (options.capacity_bytes.value_or(SIZE_MAX) < options.least_capacity_bytes) {
    throw Error(Code::invalid_argument, "capacity_bytes is below least_capacity_bytes");
  }
  if (options.staging_threads == 0) throw Error(Code::invalid_argument, "staging_threads must be at least 1");
  if (!options.allocator.allocate != !options.allocator.deallocate) {
    throw Error(Code::invalid_argument, "an allocator needs both allocate and deallocate");
  }
  if (detail::Scope::is_open()) detail::would_block_error().check();
  return core_->add_device(std::move(backend), options);
}

std::size_t Context::device_count() const noexcept { return core_->device_count(); }

Backend& Context::backend(Place device) const {
  return find_device(*core_, device).value()->driver().backend();
}

Status Context::link(Place from, Place to) const {
  Result<Device*> source = find_device(*core_, from);
  Result<Device*> target = find_device(*core_, to);
  if (!source || !target) return source ? target.status() : source.status();
  if (from == to) return {};
  const Visit visit(**target);
  return (*target)->links().status((*source)->id());
}

std::size_t Context::largest_task_bytes(Place device, std::size_t tenant) const {
  Device& found = *find_device(*core_, device).value();
  if (tenant > 0 && tenant >= core_->options().tenants.size()) {
    detail::no_such_tenant({.tenant = tenant}).check();
  }
  const Visit visit(found);
  return found.largest_task_bytes(tenant);
}

std::uint64_t Context::device_epoch() const noexcept { return core_->device_epoch(); }

std::size_t Context::missing_bytes(Place place, Flows flows) const {
  if (!core_->site(place)) throw detail::no_such_device(place);
  const detail::DeviceId device =
      place.is_host() ? detail::no_device : static_cast<detail::DeviceId>(place.index());
  boost::container::small_vector<detail::Datum*, 8> missing;
  for (const Flow& flow : flows) {
    detail::Datum* datum = detail::find_datum(*core_, Internals::fields(flow).datum).value();
    if (reads(flow.mode()) && flow.mode() != Mode::add && !datum->is_plainly_at(device)) {
      missing.push_back(datum);
    }
  }
  std::sort(missing.begin(), missing.end());
  std::size_t bytes = 0;
  std::for_each(missing.begin(), std::unique(missing.begin(), missing.end()), [&](detail::Datum* datum) {
    bytes +=
        datum->has_family() ? core_->families().missing_bytes(*datum, device) : datum->shape().used_bytes();
  });
  return bytes;
}

std::optional<std::size_t> Context::cheapest(Place place, std::span<const Flows> tasks) const {
  std::optional<std::size_t> best;
  std::size_t least_bytes = SIZE_MAX;
  for (std::size_t index = 0; index < tasks.size() && least_bytes > 0; ++index) {
    const std::size_t bytes = missing_bytes(place, tasks[index]);
    if (best && bytes >= least_bytes) continue;
    best = index;
    least_bytes = bytes;
  }
  return best;
}

bool Context::poll() { return core_->poll(); }

Counters Context::counters(Place device) const {
  Device& found = *find_device(*core_, device).value();
  const Visit visit(found);
  return found.counters();
}

Usage Context::usage(Place device) const {
  Device& found = *find_device(*core_, device).value();
  const Visit visit(found);
  return found.usage();
}

HostUsage Context::host_usage() const {
  const Visit visit(core_->host());
  return core_->host().usage();
}

std::string Context::report(Report which) const {
  if (which == Report::timeline || which == Report::trace) {
    if (!core_->journal()) {
      throw Error(Code::invalid_argument, "this report needs a journal: set journal_entries");
    }
    const detail::History history = core_->journal()->history();
    return which == Report::timeline ? timeline_json(history) : trace_text(history);
  }
  std::vector<detail::DeviceCounters> devices;
  core_->for_each_device(
      [&](Device& device) { devices.push_back({device.name(), counters(device.place())}); });
  if (which == Report::counters_table) return detail::counters_table(devices, host_usage());
  if (which == Report::counters_json) return detail::counters_json(devices, host_usage());
  throw Error(Code::invalid_argument, "there is no such report");
}

Status Context::health(Place device) const {
  Result<Device*> found = find_device(*core_, device);
  if (!found) return found.status();
  const Visit visit(**found);
  return (*found)->health();
}

std::optional<Error> Context::stall_report() const {
  std::optional<Error> report;
  bool in_flight = false;
  core_->for_each_device([&](Device& device) {
    const Visit visit(device);
    in_flight |= device.has_work_in_flight();
    if (!report && !in_flight) report = device.stall_report();
  });
  const Visit visit(core_->host());
  if (in_flight || core_->host().has_work_in_flight()) return std::nullopt;
  const std::optional<Error> on_host = core_->host().stall_report();  // Which a device may be waiting for.
  return on_host ? on_host : report;
}

std::vector<std::string> Context::lost_data() const { return core_->herald().lost_data(); }

std::vector<std::string> Context::audit() const {
  std::vector<std::string> faults;
  core_->for_each_device([&](Device& device) {
    const Visit visit(device);
    device.audit(faults);
  });
  core_->turnstile().audit(faults);
  core_->families().audit(faults);
  const Visit visit(core_->host());
  core_->host().audit(faults);
  return faults;
}

}  // namespace sluice
