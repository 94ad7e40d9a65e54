#include "kernels/cuda/blas.hpp"

#include <cublasLt.h>
#include <dlfcn.h>

#include <map>
#include <stdexcept>
#include <string>

#include "kernels/cuda/blas_arguments.hpp"

namespace troupe::cuda {
namespace {

void* open_library() {
  const std::string name = "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR);
  for (const std::string& path : {name, "/usr/local/cuda/lib64/" + name}) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw std::runtime_error(name + " was not found; add its folder to LD_LIBRARY_PATH");
}

void* find_symbol(const char* name) {
  static void* const library = open_library();
  if (void* symbol = dlsym(library, name)) return symbol;
  throw std::runtime_error(std::string("cuBLASLt has no ") + name);
}

#define TROUPE_LT(name)                                                             \
  [] {                                                                              \
    static const auto function =                                                    \
        reinterpret_cast<decltype(&cublasLt##name)>(find_symbol("cublasLt" #name)); \
    return function;                                                                \
  }()

void check(cublasStatus_t status, const char* doing) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw std::runtime_error(std::string("cuBLAS failed while ") + doing + ": " +
                             TROUPE_LT(GetStatusString)(status));
  }
}

cublasComputeType_t compute_type(Precision precision) {
  if (precision == Precision::tf32) return CUBLAS_COMPUTE_32F_FAST_TF32;
  return precision == Precision::bf16 ? CUBLAS_COMPUTE_32F_FAST_16BF : CUBLAS_COMPUTE_32F;
}

cublasLtEpilogue_t epilogue(const BlasShape& shape) {
  if (shape.bias) return shape.relu ? CUBLASLT_EPILOGUE_RELU_BIAS : CUBLASLT_EPILOGUE_BIAS;
  return shape.relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_DEFAULT;
}

/// The descriptors and the chosen kernel for one shape.
struct Plan {
  cublasLtMatmulDescOpaque_t operation{};
  cublasLtMatrixLayoutOpaque_t a{}, b{}, c{};
  cublasLtMatmulAlgo_t algorithm{};

  template <class Value>
  void set(cublasLtMatmulDescAttributes_t attribute, const Value& value) {
    check(TROUPE_LT(MatmulDescSetAttribute)(&operation, attribute, static_cast<const void*>(&value),
                                            sizeof value),
          "describing a product");
  }
};

void describe(cublasLtMatrixLayoutOpaque_t& description, const BlasLayout& layout) {
  check(TROUPE_LT(MatrixLayoutInit_internal)(&description, sizeof description, CUDA_R_32F,
                                             layout.rows, layout.cols, layout.leading),
        "describing a matrix");
}

}  // namespace

struct Blas::State {
  Plan make_plan(const BlasShape& shape, const float* bias) const {
    Plan plan;
    check(TROUPE_LT(MatmulDescInit_internal)(&plan.operation, sizeof plan.operation,
                                             compute_type(precision), CUDA_R_32F),
          "describing a product");
    plan.set(CUBLASLT_MATMUL_DESC_TRANSA, shape.a.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    plan.set(CUBLASLT_MATMUL_DESC_TRANSB, shape.b.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    plan.set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue(shape));
    if (shape.bias) plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    describe(plan.a, shape.a);
    describe(plan.b, shape.b);
    describe(plan.c, shape.c);

    cublasLtMatmulPreferenceOpaque_t preference{};
    check(TROUPE_LT(MatmulPreferenceInit_internal)(&preference, sizeof preference),
          "choosing a kernel");
    const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check(TROUPE_LT(MatmulPreferenceSetAttribute)(&preference, attribute, &value, sizeof value),
            "choosing a kernel");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{workspace.bytes()});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, shape.a.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, shape.b.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, shape.c.alignment);
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, shape.c.alignment);
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    check(TROUPE_LT(MatmulAlgoGetHeuristic)(handle, &plan.operation, &plan.a, &plan.b, &plan.c,
                                            &plan.c, &preference, 1, &choice, &found),
          "choosing a kernel");
    if (found == 0) check(CUBLAS_STATUS_NOT_SUPPORTED, "choosing a kernel");
    plan.algorithm = choice.algo;
    return plan;
  }

  Precision precision;
  Buffer workspace;
  cublasLtHandle_t handle = nullptr;
  std::map<BlasShape, Plan> plans;
};

void Blas::require_library() { find_symbol("cublasLtCreate"); }

Blas::Blas(Precision precision, Buffer workspace)
    : state_(std::make_unique<State>(State{precision, std::move(workspace), nullptr, {}})) {
  check(TROUPE_LT(Create)(&state_->handle), "starting");
}

Blas::~Blas() { TROUPE_LT(Destroy)(state_->handle); }

void Blas::multiply(const Product& product, cudaStream_t stream) {
  const BlasArguments arguments = blas_arguments(product);
  auto found = state_->plans.find(arguments.shape);
  if (found == state_->plans.end()) {
    found = state_->plans.emplace(arguments.shape, state_->make_plan(arguments.shape, product.bias))
                .first;
  }
  Plan& plan = found->second;
  if (product.bias != nullptr) plan.set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, product.bias);
  const float alpha = 1;
  check(TROUPE_LT(Matmul)(state_->handle, &plan.operation, &alpha, arguments.a, &plan.a,
                          arguments.b, &plan.b, &arguments.beta, arguments.c, &plan.c, arguments.c,
                          &plan.c, &plan.algorithm, state_->workspace.data(),
                          state_->workspace.bytes(), stream),
        "multiplying");
}

}  // namespace troupe::cuda
