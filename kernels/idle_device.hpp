#pragma once

#include <memory>

#include "kernels/device.hpp"

namespace troupe {

/// A device that computes nothing, for simulations in which only the time of a step matters.
inline std::unique_ptr<Device> make_idle_device() {
  struct IdleDevice final : Device {
    bool is_host() const override { return true; }
    Buffer allocate(std::size_t bytes) override { return Buffer::zeroed(bytes); }
    void upload(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
    void download(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/) override {}
    void multiply(const Product& /*product*/) override {}
    void sum_rows(const Matrix& /*in*/, const Target& /*out*/) override {}
    void run(const ops::Op& /*op*/) override {}
    void repeat(std::uint64_t /*key*/, FunctionRef<void()> /*work*/) override {}
    void wait() override {}
  };
  return std::make_unique<IdleDevice>();
}

}  // namespace troupe
