#include "model/graph/devices.hpp"

#include <algorithm>
#include <sstream>

#include "model/error.hpp"
#include "model/names.hpp"

namespace troupe {
namespace {

/// A bare number is a card.
PhysicalDevice parse_physical(const std::string& text) {
  const bool bare = !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
  const DeviceName name = parse_device_name(bare ? "gpu:" + text : text);
  if (name.type == DeviceType::any || name.task) {
    throw InputError("--devices: {} is no device; write gpu:0, cpu:1 or gpu:1=gpu:0",
                     in_quotes(text));
  }
  return {name.type, name.index.value_or(0)};
}

/// The items of a list that go to one of several trainers: a run of its own, or one to share.
std::vector<int> fair_share(const std::vector<int>& cards, std::size_t rank, std::size_t peers) {
  if (cards.empty()) return {};
  if (cards.size() < peers) return {cards[rank % cards.size()]};
  const auto each = static_cast<std::ptrdiff_t>(cards.size() / peers);
  const auto first = cards.begin() + static_cast<std::ptrdiff_t>(rank) * each;
  return {first, first + each};
}

}  // namespace

std::string WorkerDevices::describe() const {
  std::vector<std::string> names{"/device:CPU:n"};
  for (const auto& entry : gpus)
    names.push_back(PhysicalDevice{DeviceType::gpu, entry.first}.text());
  return name_list(names) +
         (gpus.empty() && !survey.why_none.empty() ? " (" + survey.why_none + ")" : "");
}

WorkerDevices assign_devices(const std::string& option, FunctionRef<GpuSurvey()> survey, int rank,
                             int peers) {
  WorkerDevices devices;
  std::vector<int> cards;
  std::istringstream items(option);
  for (std::string item; std::getline(items >> std::ws, item, ',');) {
    const std::size_t equals = item.find('=');
    const PhysicalDevice device = parse_physical(item.substr(equals + 1));
    if (equals == std::string::npos) {
      (device.type == DeviceType::gpu ? cards : devices.cpus).push_back(device.index);
      continue;
    }
    const PhysicalDevice name = parse_physical(item.substr(0, equals));
    if (name.type != DeviceType::gpu)
      throw InputError("--devices {}: only a GPU's name can be mapped", item);
    devices.gpus[name.index] = device;
  }

  std::vector<int> wanted = cards;
  for (const auto& [name, device] : devices.gpus) {
    if (device.type == DeviceType::gpu) wanted.push_back(device.index);
  }
  if (option.empty() || !wanted.empty()) {
    devices.survey = survey();
  } else {
    devices.survey.why_none = "--devices names no card";
  }
  const int present = static_cast<int>(devices.survey.gpus.size());
  for (const int card : wanted) {
    if (card < present) continue;
    throw InputError(
        "--devices names GPU {}, but {}", card,
        present == 0 ? devices.survey.why_none : fmt::format("this host shows only {}", present));
  }
  for (int card = 0; option.empty() && card < present; ++card) cards.push_back(card);
  int name = 0;
  for (const int card : fair_share(cards, rank, peers)) {
    while (devices.gpus.contains(name)) ++name;
    devices.gpus[name] = {DeviceType::gpu, card};
  }
  return devices;
}

}  // namespace troupe
