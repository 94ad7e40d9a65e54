#pragma once

// This folder is compiled once per instruction set, into the namespace TROUPE_ISA.

#include "kernels/cpu/cpu_kernels.hpp"

namespace troupe::TROUPE_ISA {

void sum_rows(const Matrix& in, const Target& out);
void run(const ops::Op& op, int first_row, int end_row);
void fill_random(std::uint64_t key, std::uint64_t first, bool normal, float scale,
                 std::span<float> out);
void scale_pixels(const std::uint8_t* pixels, std::size_t count, float* out);
bool update_dense(const UpdateRule& rule, const DenseUpdate& update, std::size_t begin,
                  std::size_t end);
bool update_rows(const UpdateRule& rule, const RowUpdate& update);

extern const CpuKernels kernels;

}  // namespace troupe::TROUPE_ISA
