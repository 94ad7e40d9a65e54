#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace troupe {

enum class DeviceType : std::uint8_t { any, cpu, gpu };

/// A TensorFlow device string. Its task counts within the group of trainers that form one replica.
struct DeviceName {
  std::optional<int> task;
  DeviceType type = DeviceType::any;
  std::optional<int> index;

  /// Fills in what this leaves open from an outer scope.
  DeviceName within(const DeviceName& outer) const;
  std::string text() const;

  auto operator<=>(const DeviceName&) const = default;
};

/// Throws an InputError that says which part is wrong.
DeviceName parse_device_name(const std::string& text);

}  // namespace troupe
