#include "backend/opencl/devices.hpp"

#include <algorithm>
#include <array>

namespace sluice::detail::opencl {
namespace {

// `list(room, first, count)` is one of OpenCL's listing calls. It reports an empty list as an error.
template <class Handle, class List>
std::vector<Handle> listed(List list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<Handle> handles(count);
  if (list(count, handles.data(), nullptr) != CL_SUCCESS) return {};
  return handles;
}

std::string text_of(cl_device_id device, cl_device_info name) {
  std::size_t size_bytes = 0;
  require(clGetDeviceInfo(device, name, 0, nullptr, &size_bytes), "clGetDeviceInfo");
  std::string text(size_bytes, '\0');
  require(clGetDeviceInfo(device, name, size_bytes, text.data(), nullptr), "clGetDeviceInfo");
  std::erase(text, '\0');
  return text;
}

[[noreturn]] void refuse(cl_device_id device, std::string_view why) {
  throw Error(Code::invalid_argument, fmt::format("{} cannot be opened, because {}", name_of(device), why));
}

// OpenCL 1.2 does not know the question, and 3.0 may answer no.
void require_shared_virtual_memory(cl_device_id device) {
  const auto abilities = ask<cl_device_svm_capabilities>(clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES);
  if ((abilities & CL_DEVICE_SVM_COARSE_GRAIN_BUFFER) != 0) return;
  throw Error(Code::unavailable,
              fmt::format("{} has no shared virtual memory, which sluice needs; its driver offers {}",
                          name_of(device), text_of(device, CL_DEVICE_VERSION)));
}

Owned<cl_context> new_context(cl_device_id device) {
  auto* platform = ask<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const std::array<cl_context_properties, 3> properties = {
      CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform), 0};
  cl_int result = CL_SUCCESS;
  Owned<cl_context> context(clCreateContext(properties.data(), 1, &device, nullptr, nullptr, &result));
  require(result, "clCreateContext");
  return context;
}

bool has_device(cl_context context, cl_device_id device) {
  std::vector<cl_device_id> devices(ask<cl_uint>(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
  clGetContextInfo(context, CL_CONTEXT_DEVICES, devices.size() * sizeof(cl_device_id),
                   static_cast<void*>(devices.data()), nullptr);
  return std::ranges::find(devices, device) != devices.end();
}

void check_queues(cl_device_id device, cl_context context, const std::vector<cl_command_queue>& queues) {
  for (std::size_t index = 0; index < queues.size(); ++index) {
    if (!is_queue_of(queues[index], context, device)) {
      refuse(device, fmt::format("queue {} is not one of this device in this context", index));
    }
    const auto properties =
        ask<cl_command_queue_properties>(clGetCommandQueueInfo, queues[index], CL_QUEUE_PROPERTIES);
    if ((properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
      refuse(device, fmt::format("queue {} is out of order, and bodies need in-order ones", index));
    }
  }
}

}  // namespace

std::vector<cl_device_id> all_devices() {
  std::vector<cl_device_id> gpus;
  std::vector<cl_device_id> others;
  for (cl_platform_id platform : listed<cl_platform_id>(clGetPlatformIDs)) {
    const auto list = [platform](cl_uint room, cl_device_id* first, cl_uint* count) {
      return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, first, count);
    };
    for (cl_device_id device : listed<cl_device_id>(list)) {
      const bool is_gpu =
          (ask<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
      (is_gpu ? gpus : others).push_back(device);
    }
  }
  gpus.insert(gpus.end(), others.begin(), others.end());
  return gpus;
}

std::string name_of(cl_device_id device) { return "OpenCL device " + text_of(device, CL_DEVICE_NAME); }

Owned<cl_context> context_for(cl_device_id device, const OpenclDeviceOptions& options) {
  if (!device) throw Error(Code::invalid_argument, "the OpenCL device is null");
  require_shared_virtual_memory(device);
  if (options.queues.empty() && options.compute_streams == 0) refuse(device, "compute_streams is 0");
  if (!options.context && options.queues.empty()) return new_context(device);

  cl_context context = options.context;
  if (!context && options.queues.front()) {
    context = ask<cl_context>(clGetCommandQueueInfo, options.queues.front(), CL_QUEUE_CONTEXT);
  }
  check_queues(device, context, options.queues);
  if (!has_device(context, device)) refuse(device, "it is not in the context that was given");
  require(clRetainContext(context), "clRetainContext");
  return Owned<cl_context>(context);
}

bool is_queue_of(cl_command_queue queue, cl_context context, cl_device_id device) noexcept {
  return queue && ask<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT) == context &&
         ask<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) == device;
}

}  // namespace sluice::detail::opencl
