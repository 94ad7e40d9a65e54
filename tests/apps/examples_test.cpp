// The examples that need no data from elsewhere.
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/child.hpp"

namespace troupe::test {
namespace {

std::string program(const std::string& name) {
  return std::filesystem::path(troupe_command({}).front()).replace_filename(name);
}

std::string example(const std::string& name) { return fixture("../../examples/" + name); }

double metric(const std::string& name, Words command, const Folder& folder) {
  command.insert(command.end(), {"--json", "--model-dir", folder / "model"});
  return nlohmann::json::parse(output_of(command))["eval"].at(name);
}

}  // namespace

TEST_CASE("the model function on two devices learns its spirals") {
  const Folder folder;
  const std::string output = output_of({program("example_two_devices"), folder / "model"});
  CHECK(std::stod(output.substr(output.find(' '))) > 0.9);
}

TEST_CASE("a program's own layer, loss, metric, optimizer and source learn, as processes") {
  CHECK(metric("close",
               {program("example_custom_parts"), "train", example("cpp/custom_parts.yaml"),
                "--processes"},
               {}) > 0.95);
}

TEST_CASE("the model-parallel example trains, with the moving average in a process of its own") {
  const Folder folder;
  CHECK(metric("accuracy",
               {program("example_moving_average"), "train", example("model-parallel.yaml"),
                "--processes", "--set=train.epochs=1"},
               folder) > 0.65);
  CHECK(folder.read("model/average/dense/kernel").size() == sizeof(float) * 784 * 10);
}

}  // namespace troupe::test
