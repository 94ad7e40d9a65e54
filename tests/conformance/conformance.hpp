#pragma once

// What every device must do. devices_test.cpp runs it on each that is present.

#include "kernels/device.hpp"

namespace troupe::test {

using MakeDevice = std::function<std::unique_ptr<Device>()>;

/// Products and column sums of random shapes and strides, against float64 loops.
void check_products(Device& device, double tolerance);
/// Every layer and head: its gradients against finite differences, and all against the plainest
/// CPU.
void check_layers(const MakeDevice& make_device);

}  // namespace troupe::test
