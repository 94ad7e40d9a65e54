#pragma once

#include <cmath>
#include <troupe/troupe.hpp>

/// Keeps a moving average of the layers' weights, and at the end writes it to model_dir.
class MovingAverage final : public troupe::CustomActor {
 public:
  explicit MovingAverage(float decay) : decay_(decay) {}

  void on_step(std::uint64_t /*step*/, double /*loss*/) override {
    // Steps may come faster than the ps answer.
    if (std::exchange(is_pulling_, true)) return;
    pull(".*", [this](const troupe::Variables& now) {
      is_pulling_ = false;
      blend_in(now);
    });
  }

  void on_end() override {
    pull(".*", [this](const troupe::Variables& last) {
      blend_in(last);
      for (const auto& [name, values] : average_)
        files().replace(model_dir() + "/average/" + name, troupe::bytes_of(std::span(values)),
                        true);
      log("wrote the average to " + model_dir() + "/average");
    });
  }

 private:
  void blend_in(const troupe::Variables& now) {
    for (const auto& [name, values] : now) {
      auto& average = average_.try_emplace(name, values).first->second;
      for (std::size_t i = 0; i < values.size(); ++i)
        average[i] = std::lerp(values[i], average[i], decay_);
    }
  }

  float decay_;
  bool is_pulling_ = false;
  troupe::Variables average_;
};
