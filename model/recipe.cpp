#include "model/recipe.hpp"

#include "model/error.hpp"
#include "model/input/training_input_json.hpp"

namespace troupe {

Recipe Recipe::from_json(const std::string& text) {
  const auto stored = nlohmann::json::parse(text);
  return {Encoding::from_json(stored.at("encoding")), stored.at("default_optimizers"),
          stored.at("input")};
}

std::string Recipe::to_json() const {
  const nlohmann::json stored{{"encoding", encoding.to_json()},
                              {"default_optimizers", default_optimizers},
                              {"input", input}};
  try {
    return stored.dump();
  } catch (const nlohmann::json::type_error&) {
    throw InputError("a training file has a name that is not UTF-8; rename it");
  }
}

}  // namespace troupe
