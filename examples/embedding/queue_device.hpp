// A back end that is written outside the library, on the public interface alone. It has the shape of a port
// to HIP or Level Zero: in-order queues, events that are objects, and host memory that must be pinned before
// it is reached.
#pragma once

#include <memory>
#include <sluice/backend.hpp>

namespace queue_device {

std::unique_ptr<sluice::Backend> open();

// Queues `kernel`, which must not throw, on a stream of such a device.
void launch(sluice::Stream stream, sluice::Callback<void()> kernel);

}  // namespace queue_device
