#include "model/graph/device_name.hpp"

#include <charconv>
#include <sstream>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

std::optional<int> parse_index(std::string_view digits, const std::string& text) {
  if (digits.empty() || digits == "*") return std::nullopt;
  int value = -1;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end() || value < 0 || value > 4095) {
    throw InputError("{} in the device {} should be a number up to 4095, or *", in_quotes(digits),
                     in_quotes(text));
  }
  return value;
}

}  // namespace

DeviceName DeviceName::within(const DeviceName& outer) const {
  const bool open = type == DeviceType::any;
  return {task ? task : outer.task, open ? outer.type : type,
          index || (!open && type != outer.type) ? index : outer.index};
}

std::string DeviceName::text() const {
  std::string name = task ? fmt::format("/job:worker/task:{}", *task) : "";
  if (type == DeviceType::any) return name;
  return fmt::format("{}/device:{}:{}", name, type == DeviceType::gpu ? "GPU" : "CPU",
                     index ? std::to_string(*index) : "*");
}

DeviceName parse_device_name(const std::string& text) {
  DeviceName name;
  std::istringstream parts(lower_case(text));
  for (std::string part; std::getline(parts, part, '/');) {
    if (part.starts_with("device:")) part.erase(0, 7);
    const std::size_t colon = part.find(':');
    const std::string key = part.substr(0, colon);
    const std::string value = colon == std::string::npos ? "" : part.substr(colon + 1);
    if (key == "cpu" || key == "gpu") {
      if (name.type != DeviceType::any) throw InputError("{} names two devices", in_quotes(text));
      name.type = key == "gpu" ? DeviceType::gpu : DeviceType::cpu;
      name.index = parse_index(value, text);
    } else if (key == "task") {
      name.task = parse_index(value, text);
    } else if (key == "replica") {
      parse_index(value, text);
    } else if (key == "job" && value == "ps") {
      throw InputError("{} is a ps, which runs no layers; variables go there by themselves",
                       in_quotes(text));
    } else if (!part.empty() && (key != "job" || (value != "worker" && value != "chief" &&
                                                  value != "master" && value != "localhost"))) {
      throw InputError(
          "the device {} has the unknown part {}; write it as /job:worker/task:1/device:GPU:0",
          in_quotes(text), in_quotes(part));
    }
  }
  return name;
}

}  // namespace troupe
