#include "model/kernels/cpu/onednn_gemm.hpp"

#include <array>
#include <map>
#include <oneapi/dnnl/dnnl.hpp>

namespace heddle {

namespace {

using dnnl::memory;

constexpr size_t most_primitives = 4096;

memory::desc describe(const Tensor& tensor, bool transposed = false) {
  const auto type = tensor.type == DType::fp32 ? memory::data_type::f32 : memory::data_type::bf16;
  return transposed ? memory::desc({tensor.cols, tensor.rows}, type, memory::dims{1, tensor.stride})
                    : memory::desc({tensor.rows, tensor.cols}, type, memory::dims{tensor.stride, 1});
}

dnnl::matmul::primitive_desc describe(const Gemm& gemm, const dnnl::engine& engine) {
  const memory::desc a = describe(gemm.a, gemm.transpose_a);
  const memory::desc b = describe(gemm.b, gemm.transpose_b);
  const memory::desc out = describe(gemm.out);
  const memory::desc bias = gemm.bias ? describe({nullptr, DType::fp32, 1, gemm.out.cols}) : memory::desc();
  dnnl::post_ops epilogue;
  if (gemm.accumulate) epilogue.append_sum();
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
#if DNNL_VERSION_MAJOR >= 3
  if (gemm.relu) epilogue.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(epilogue);
  return {engine, a, b, bias, out, attributes};
#else
  if (gemm.relu) epilogue.append_eltwise(1, dnnl::algorithm::eltwise_relu, 0, 0);
  attributes.set_post_ops(epilogue);
  return {dnnl::matmul::desc(a, b, bias, out), attributes, engine};
#endif
}

/// All that a primitive depends on.
auto signature(const Gemm& p) {
  return std::tuple(p.out.rows, p.out.cols, p.a.rows, p.a.cols, p.a.stride, p.b.stride, p.out.stride,
                    p.a.type, p.out.type, p.transpose_a, p.transpose_b, p.accumulate,
                    static_cast<bool>(p.bias), p.relu);
}

struct Primitive {
  Primitive(const dnnl::matmul::primitive_desc& description, const dnnl::engine& engine)
      : matmul(description), scratch_bytes(description.scratchpad_desc().get_size()) {
    for (const int role :
         {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_BIAS, DNNL_ARG_DST, DNNL_ARG_SCRATCHPAD}) {
      const memory::desc shape = description.query_md(dnnl::query::exec_arg_md, role);
      if (!shape.is_zero()) arguments[role] = memory(shape, engine, DNNL_MEMORY_NONE);
    }
  }

  void bind(int role, std::byte* data) const {
    if (arguments.contains(role)) arguments.at(role).set_data_handle(data);
  }

  dnnl::matmul matmul;
  size_t scratch_bytes;
  std::unordered_map<int, memory> arguments;
};

}  // namespace

InstructionSet widest_instructions() {
  using enum dnnl::cpu_isa;
  // Each instruction set's number has the bits of those that it includes.
  const auto has = [widest = static_cast<unsigned>(dnnl::get_effective_cpu_isa())](dnnl::cpu_isa set) {
    return (widest & static_cast<unsigned>(set)) == static_cast<unsigned>(set);
  };
  if (has(avx512_core_amx)) return InstructionSet::amx;
  if (has(avx512_core_bf16)) return InstructionSet::avx512_bf16;
  if (has(avx512_core)) return InstructionSet::avx512;
  return has(avx2) ? InstructionSet::avx2 : InstructionSet::older;
}

struct OnednnGemm::Cache {
  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{engine};
  std::map<decltype(signature({})), Primitive> primitives;
  std::vector<std::byte> scratch;  ///< shared by all; oneDNN aligns what it takes from it

  Primitive& find(const Gemm& gemm) {
    const auto known = primitives.find(signature(gemm));
    if (known != primitives.end()) return known->second;
    if (primitives.size() == most_primitives) primitives.clear();
    Primitive& made = primitives.try_emplace(signature(gemm), describe(gemm, engine), engine).first->second;
    if (made.scratch_bytes > scratch.size()) scratch.resize(made.scratch_bytes);
    return made;
  }
};

OnednnGemm::OnednnGemm() : cache_(std::make_unique<Cache>()) {}
OnednnGemm::~OnednnGemm() = default;

void OnednnGemm::run(const Gemm& gemm) {
  if (gemm.out.size() == 0 || gemm.a.size() == 0) return;
  const Primitive& primitive = cache_->find(gemm);
  primitive.bind(DNNL_ARG_SRC, gemm.a.data);
  primitive.bind(DNNL_ARG_WEIGHTS, gemm.b.data);
  primitive.bind(DNNL_ARG_BIAS, gemm.bias.data);
  primitive.bind(DNNL_ARG_DST, gemm.out.data);
  primitive.bind(DNNL_ARG_SCRATCHPAD, cache_->scratch.data());
  primitive.matmul.execute(cache_->stream, primitive.arguments);
  cache_->stream.wait();
}

}  // namespace heddle
