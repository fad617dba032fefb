#include "model/inference/attention_maps.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

namespace heddle {

namespace {

/// A view's first rows, with whatever lies between them.
std::vector<float> read_rows(Device& device, Tensor view, int64_t rows) {
  return read(device, Tensor{view.data, view.type, (rows - 1) * view.stride + view.cols, 1});
}

void take_softmax(std::vector<float>& row) {
  const float most = std::ranges::max(row);
  for (float& weight : row) weight = std::exp(weight - most);
  const float sum = std::reduce(row.begin(), row.end());
  for (float& weight : row) weight /= sum;
}

/// softmax(scale · q kᵀ + bias) for each of the call's heads. No kernel keeps it.
std::vector<AttentionMaps::Weights> softmax_of(const Attention& call, Device& device) {
  const Span sentence = read(device, call.mask.spans).front();
  const std::vector<float> queries = read_rows(device, call.queries, sentence.queries);
  const std::vector<float> keys = read_rows(device, call.keys, sentence.keys);
  const std::vector<float> biases = call.bias.table ? read(device, call.bias.table) : std::vector<float>();
  const std::vector<int32_t> buckets = read(device, call.bias.buckets);
  const RelativeBias on_host{.buckets = buckets};
  const int64_t d_k = call.d_k();
  std::vector<AttentionMaps::Weights> heads(call.heads.size());
  for (int head = 0; head < call.heads.size(); ++head) {
    for (int i = 0; i < sentence.queries; ++i) {
      const float* query = &queries[i * call.queries.stride + head * d_k];
      std::vector<float>& row = heads[head].emplace_back(call.mask.causal ? i + 1 : sentence.keys);
      for (int j = 0; j < std::ssize(row); ++j) {
        const float* key = &keys[j * call.keys.stride + call.key_head_of(head) * d_k];
        row[j] = std::inner_product(query, query + d_k, key, 0.0F) * call.scale();
        if (call.bias.table)
          row[j] += biases[on_host.bucket_of(j - i) * call.all_heads + call.heads.begin + head];
      }
      take_softmax(row);
      row.resize(sentence.keys);
    }
  }
  return heads;
}

/// softmax(scorer · tanh(query + key)), as one head.
std::vector<AttentionMaps::Weights> softmax_of(const AdditiveAttention& call, Device& device) {
  const Span sentence = read(device, call.spans).front();
  const std::vector<float> queries = read_rows(device, call.queries, sentence.queries);
  const std::vector<float> keys = read_rows(device, call.keys, sentence.keys);
  const std::vector<float> scorer = read(device, call.scorer);
  AttentionMaps::Weights head;
  for (int i = 0; i < sentence.queries; ++i) {
    std::vector<float>& row = head.emplace_back(sentence.keys);
    for (int j = 0; j < sentence.keys; ++j) {
      for (int64_t k = 0; k < std::ssize(scorer); ++k)
        row[j] +=
            scorer[k] * std::tanh(queries[i * call.queries.stride + k] + keys[j * call.keys.stride + k]);
    }
    take_softmax(row);
  }
  return {head};
}

}  // namespace

AttentionMaps attention_maps(ModelRunner& runner, std::vector<int32_t> source, std::vector<int32_t> target) {
  const ModelView& model = runner.model();
  target = model.vocabulary.target_specials().around(target);
  Batch batch;
  batch.add_pair(source, target, 0);
  nlohmann::json own = nlohmann::json::object();
  runner.run_with_hook(batch, [&](const std::string& name, const AnyAttention& attention) {
    own[name] =
        std::visit([&](const auto& call) { return softmax_of(call, model.engine.device); }, attention);
  });

  AttentionMaps maps{std::move(source), std::move(target)};
  std::string bytes;
  nlohmann::json::to_cbor(own, bytes);
  for (const std::string& from_rank : runner.replica().all_gather(bytes)) {
    const nlohmann::json layers = nlohmann::json::from_cbor(from_rank);
    for (const auto& [name, heads] : layers.items()) {
      for (const nlohmann::json& head : heads) maps.heads[name].push_back(head);
    }
  }
  return maps;
}

}  // namespace heddle
