#include "model/kernels/cuda/cudnn_attention.hpp"

// cuDNN is loaded at its first use, so that the program runs on hosts without it.
#define NV_CUDNN_FRONTEND_USE_DYNAMIC_LOADING
#define CUDNN_FRONTEND_SKIP_JSON_LIB
#include <cudnn_frontend.h>

#include <map>

#include "model/kernels/cuda/calls.hpp"
#include "parallel/core/messages.hpp"
#include "parallel/devices/cuda/cuda_device.hpp"

void* cudnn_frontend::cudnn_dlhandle = nullptr;

namespace heddle {

namespace {

namespace fe = cudnn_frontend;

using Node = std::shared_ptr<fe::graph::Tensor_attributes>;
using Matrices = decltype(gpu::RaggedLayout::matrices);

/// The first with a packed log-sum-exp, and with heads that share keys in a packed backward.
constexpr size_t least_version = 90600;

constexpr int64_t most_places = 1024;
constexpr int64_t pitch = most_places + 64;

/// The places of the matrices in a RaggedLayout.
enum Role { queries, keys, values, out, stats, d_out, d_queries, d_keys, d_values, roles };

void check(fe::error_t status) {
  if (status.is_bad()) throw CudnnError("cuDNN failed: {}", status.get_message());
}

void check(cudnnStatus_t status) {
  if (status != CUDNN_STATUS_SUCCESS)
    throw CudnnError("cuDNN failed: {}", fe::detail::get_error_string(status));
}

/// One call of cuDNN: some of the spans, and some of the heads.
struct Part {
  gpu::RaggedLayout layout;
  CudnnShape shape;
  int64_t heads;
  float scale;
  bool causal;

  bool is_backward() const { return static_cast<bool>(layout.matrices[d_out].tensor); }

  /// All that a graph depends on.
  auto signature() const {
    std::array<int64_t, roles> strides{};
    std::ranges::transform(layout.matrices, strides.begin(),
                           [](const auto& matrix) { return matrix.tensor.stride; });
    return std::tuple(strides, layout.places, shape.queries, shape.keys, shape.d_k, shape.group, heads, scale,
                      causal);
  }
};

/// A graph's tensors are [spans, heads, rows of the longest span, features], with each span at its own
/// offset.
class Graph {
 public:
  Graph(const Part& part, cudnnHandle_t handle) {
    graph_.set_io_data_type(fe::DataType_t::BFLOAT16)
        .set_intermediate_data_type(fe::DataType_t::FLOAT)
        .set_compute_data_type(fe::DataType_t::FLOAT);
    const auto input = [&](Role role) { return describe(graph_.tensor({}), role, part); };
    const auto output = [&](const Node& node, Role role) { describe(node, role, part)->set_output(true); };
    const auto masked = [&](auto attributes) {
      const gpu::RaggedLayout& layout = part.layout;
      return attributes.set_attn_scale(part.scale)
          .set_causal_mask(part.causal)
          .set_padding_mask(true)
          .set_seq_len_q(vector(layout.lengths, layout.places, fe::DataType_t::INT32))
          .set_seq_len_kv(vector(layout.lengths + pitch, layout.places, fe::DataType_t::INT32));
    };
    const Node q = input(queries), k = input(keys), v = input(values);
    if (part.is_backward()) {
      const Node o = input(out), d_o = input(d_out), log_sum_exp = input(stats);
      const auto [d_q, d_k, d_v] = graph_.sdpa_backward(
          q, k, v, o, d_o, log_sum_exp,
          masked(fe::graph::SDPA_backward_attributes().set_deterministic_algorithm(true)));
      output(d_q, d_queries);
      output(d_k, d_keys);
      output(d_v, d_values);
    } else {
      const auto [o, log_sum_exp] =
          graph_.sdpa(q, k, v, masked(fe::graph::SDPA_attributes().set_generate_stats(true)));
      output(o, out);
      output(log_sum_exp, stats);
    }
    // This takes the heuristic's first choice that builds, and times nothing.
    check(graph_.build(handle, {fe::HeurMode_t::A}));
  }

  int64_t workspace_bytes() const { return graph_.get_workspace_size(); }

  void run(const Matrices& matrices, cudnnHandle_t handle, void* workspace) {
    for (int role = 0; role < roles; ++role) {
      if (nodes_[role]) addresses_[nodes_[role]] = matrices[role].tensor.data;
    }
    check(graph_.execute(handle, addresses_, workspace));
  }

 private:
  Node vector(void* address, int64_t size, fe::DataType_t type) {
    Node node = graph_.tensor(
        fe::graph::Tensor_attributes().set_dim({size, 1, 1, 1}).set_stride({1, 1, 1, 1}).set_data_type(type));
    addresses_[node] = address;
    return node;
  }

  Node describe(const Node& node, Role role, const Part& part) {
    const auto& [matrix, of_keys, written] = part.layout.matrices[role];
    const int64_t heads = of_keys ? part.heads / part.shape.group : part.heads;
    const int64_t rows = of_keys ? part.shape.keys : part.shape.queries;
    const int64_t features = matrix.cols / heads;
    const int64_t places = part.layout.places;
    node->set_dim({places, heads, rows, features})
        .set_stride({rows * matrix.stride, features, matrix.stride, 1})
        .set_ragged_offset(vector(part.layout.offsets + role * pitch, places + 1, fe::DataType_t::INT64));
    if (role == stats) node->set_data_type(fe::DataType_t::FLOAT);
    return nodes_[role] = node;
  }

  fe::graph::Graph graph_;
  std::array<Node, roles> nodes_;
  std::unordered_map<Node, void*> addresses_;
};

Owned<cudnnHandle_t, fe::detail::destroy_handle> open_library(cudaStream_t stream) {
  // Never closed: it is needed to the end.
  fe::cudnn_dlhandle = dlopen(fmt::format("libcudnn.so.{}", CUDNN_MAJOR).c_str(), RTLD_LAZY);
  if (fe::cudnn_dlhandle == nullptr) throw CudnnError("{}; add its folder to LD_LIBRARY_PATH", dlerror());
  if (fe::detail::get_backend_version() < least_version) throw CudnnError("it is older than 9.6");
  cudnnHandle_t handle{};
  check(fe::detail::create_handle(&handle));
  Owned<cudnnHandle_t, fe::detail::destroy_handle> owner(handle);
  check(fe::detail::set_stream(handle, stream));
  return owner;
}

class CudnnAttention final : public FusedAttention {
 public:
  CudnnAttention(CudaDevice& device, const gpu::Launcher& launcher, int64_t workspace_bytes)
      : device_(device),
        launcher_(launcher),
        handle_(open_library(device.stream())),
        most_bytes_(workspace_bytes),
        lengths_(device.allocate(2 * pitch * sizeof(int32_t), purpose)),
        offsets_(device.allocate(roles * pitch * sizeof(int64_t), purpose)) {}

  void run(const Attention& op) override {
    run_parts(op, {{{op.queries}, {op.keys, true}, {op.values, true}, {op.out, false, true}}});
  }

  void run(const AttentionGradient& op) override {
    const Attention& forward = op.forward;
    run_parts(forward, {{{forward.queries},
                         {forward.keys, true},
                         {forward.values, true},
                         {forward.out},
                         {},
                         {op.d_out},
                         {op.d_queries, false, true},
                         {op.d_keys, true, true},
                         {op.d_values, true, true}}});
  }

 private:
  static constexpr Purpose purpose{"cuDNN's workspace", "lower --train.micro-batch-tokens"};

  /// Divides the call into parts whose backward fits in the workspace: by spans, and if need be by heads.
  void run_parts(const Attention& op, const Matrices& all) {
    const CudnnShape shape(op);
    const int64_t fitting = most_bytes_ / shape.bytes_for_key_head();
    const int64_t key_heads = op.heads.size() / op.group;
    int64_t slices = 1;
    while (key_heads % slices != 0 || key_heads / slices > fitting) ++slices;
    const int64_t spans = std::ssize(op.mask.spans);
    const int64_t most_spans = std::min(most_places, fitting / (key_heads / slices));
    const int64_t places =
        std::min(most_spans, CudnnShape::rounded(divide_up(spans, divide_up(spans, most_spans)), 4));

    const int64_t heads = op.heads.size() / slices;
    Part part{{.places = places,
               .pitch = pitch,
               .lengths = reinterpret_cast<int32_t*>(lengths_.get()),
               .offsets = reinterpret_cast<int64_t*>(offsets_.get()),
               .matrices = all},
              shape,
              heads,
              op.scale(),
              op.mask.causal};
    Matrices& matrices = part.layout.matrices;
    for (int64_t slice = 0; slice < slices; ++slice) {
      for (int role = 0; role < roles; ++role) {
        const Tensor& whole = all[role].tensor;
        if (whole) matrices[role].tensor = whole.slice_cols(split(whole.cols, slices, slice));
      }
      // There are two floats for each row and head, and cuDNN takes one. The others keep each slice aligned.
      float* const first = op.softmax_stats.row<float>(0) + slice * round_up(op.queries.rows * heads, 4);
      matrices[stats].tensor = {reinterpret_cast<std::byte*>(first), DType::fp32, op.queries.rows, heads};
      for (int64_t span = 0; span < spans; span += places) {
        part.layout.spans = op.mask.spans.subspan(span, std::min(places, spans - span));
        run_part(part);
      }
    }
  }

  void run_part(const Part& part) {
    Graph& graph = graphs_.try_emplace(part.signature(), part, handle_.get()).first->second;
    if (graph.workspace_bytes() > workspace_bytes_) {
      workspace_bytes_ = graph.workspace_bytes();
      workspace_.reset();
      workspace_ = device_.allocate(workspace_bytes_, purpose);
    }
    gpu::run(part.layout, launcher_);
    graph.run(part.layout.matrices, handle_.get(), workspace_.get());
  }

  CudaDevice& device_;
  const gpu::Launcher& launcher_;
  Owned<cudnnHandle_t, fe::detail::destroy_handle> handle_;
  int64_t most_bytes_;
  int64_t workspace_bytes_ = -1;
  Buffer workspace_;
  Buffer lengths_;
  Buffer offsets_;
  std::map<decltype(std::declval<Part>().signature()), Graph> graphs_;
};

}  // namespace

std::unique_ptr<FusedAttention> open_cudnn_attention(CudaDevice& device, const gpu::Launcher& launcher,
                                                     int64_t workspace_bytes) {
  // Hopper, and the Blackwell of data centres.
  const int generation = device.properties().major;
  if (generation != 9 && generation != 10) return nullptr;
  return std::make_unique<CudnnAttention>(device, launcher, workspace_bytes);
}

}  // namespace heddle
