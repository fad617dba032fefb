/// A decoder as transformers' GPT2LMHeadModel, and an encoder as its BertForMaskedLM. Neither scales its
/// embeddings, so their table is ours times √d_model, and the last norm is divided by as much.
#include "model/exchange/exported.hpp"
#include "model/layers/embedding.hpp"

namespace heddle {

namespace {

using Values = std::vector<float>;

/// Read only when it is written, so that one at a time is in memory.
struct Lazy {
  std::vector<int64_t> shape;
  std::function<Values()> values;
};

Lazy zeros(const std::vector<int64_t>& shape) {
  return {shape, [size = whole("", shape).size()] { return Values(size); }};
}

Lazy scaled(const Lazy& tensor, double factor) {
  return {tensor.shape, [=] {
            Values values = tensor.values();
            for (float& value : values) value = static_cast<float>(value * factor);
            return values;
          }};
}

Lazy stacked(const std::vector<Lazy>& tensors) {
  std::vector<int64_t> shape = tensors.front().shape;
  shape.front() *= std::ssize(tensors);
  return {shape, [=] {
            Values values;
            for (const Lazy& tensor : tensors) std::ranges::copy(tensor.values(), std::back_inserter(values));
            return values;
          }};
}

/// A vector stays as it is.
Lazy transposed(const Lazy& tensor) {
  if (tensor.shape.size() == 1) return tensor;
  const int64_t rows = tensor.shape[0];
  const int64_t cols = tensor.shape[1];
  return {{cols, rows}, [=] {
            const Values values = tensor.values();
            Values turned(values.size());
            for (int64_t i = 0; i < rows * cols; ++i) turned[i % cols * rows + i / cols] = values[i];
            return turned;
          }};
}

/// Our tensors, by their names.
class OurTensors {
 public:
  OurTensors(const StoredModel& stored, const ModelConfig& model) : stored_(stored), model_(model) {
    for (const TensorShard& weight : stored.weights()) weights_[weight.name] = weight;
  }

  Lazy operator[](const std::string& name) const {
    return {weights_.at(name).shape, [&stored = stored_, weight = weights_.at(name)] {
              Values values(weight.size());
              stored.read(weight, values);
              return values;
            }};
  }

  Lazy table() const { return scaled((*this)["embedding"], std::sqrt(model_.d_model)); }
  Lazy of_the_last_norm(const std::string& name) const {
    return scaled((*this)[name], 1 / std::sqrt(model_.d_model));
  }

  /// Sinusoids become a table too.
  Lazy positions() const {
    if (model_.positions == Positions::learned) return (*this)[model_.stack(Side::target) + "/positions"];
    return {{model_.max_positions, model_.d_model},
            std::bind_front(sinusoids, model_.max_positions, model_.d_model)};
  }

 private:
  const StoredModel& stored_;
  const ModelConfig& model_;
  std::map<std::string, TensorShard> weights_;
};

/// Our text starts behind a zero vector and GPT-2's behind EOS, whose row the first position takes away
/// again.
Lazy less_the_start(const Lazy& positions, const Lazy& table, int32_t eos) {
  return {positions.shape, [=, width = table.shape[1]] {
            Values values = positions.values();
            const Values rows = table.values();
            for (int64_t f = 0; f < width; ++f) values[f] -= rows[eos * width + f];
            return values;
          }};
}

nlohmann::json activation_of(const ModelConfig& model) {
  return nlohmann::json::parse(to_json_text(model))["activation"];
}

Exported folder_of(nlohmann::json config, const std::map<std::string, Lazy>& tensors,
                   const ModelConfig& model, const Vocabulary& vocabulary) {
  config.update(
      {{"vocab_size", model.vocabulary}, {"tie_word_embeddings", true}, {"eos_token_id", vocabulary.eos()}});
  Exported exported{.json_files = {{"config.json", config}},
                    .values_of = [tensors](const std::string& name) { return tensors.at(name).values(); }};
  for (const auto& [name, tensor] : tensors) exported.shapes[name] = tensor.shape;
  add_tokenizer(vocabulary, model, exported);
  return exported;
}

}  // namespace

Exported as_gpt2(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary) {
  std::vector<std::string> lacking;
  if (model.norm == NormPlace::post) lacking.emplace_back("model.norm post");
  if (model.output_bias) lacking.emplace_back("model.output-bias");
  require_expressible(model, lacking, "GPT-2", stored.path());

  const OurTensors ours(stored, model);
  std::map<std::string, Lazy> theirs{
      {"transformer.wte.weight", ours.table()},
      {"transformer.wpe.weight", less_the_start(ours.positions(), ours.table(), vocabulary.eos())}};
  for (const std::string part : {"weight", "bias"}) {
    theirs["transformer.ln_f." + part] = ours.of_the_last_norm("decoder/norm/" + part);
    for (int64_t i = 0; i < model.decoder_layers; ++i) {
      const auto our = [&](const char* name) { return ours[fmt::format("decoder/{}/{}/{}", i, name, part)]; };
      for (const auto& [name, tensor] :
           {std::pair("ln_1", our("self_attention/norm")),
            {"attn.c_attn",
             stacked({our("self_attention/query"), our("self_attention/key"), our("self_attention/value")})},
            {"attn.c_proj", our("self_attention/output")},
            {"ln_2", our("feed_forward/norm")},
            {"mlp.c_fc", our("feed_forward/up")},
            {"mlp.c_proj", our("feed_forward/down")}}) {
        theirs[fmt::format("transformer.h.{}.{}.{}", i, name, part)] = transposed(tensor);
      }
    }
  }
  Exported exported = folder_of({{"model_type", "gpt2"},
                                 {"architectures", {"GPT2LMHeadModel"}},
                                 {"n_layer", model.decoder_layers},
                                 {"n_embd", model.d_model},
                                 {"n_head", model.heads},
                                 {"n_inner", model.d_ff},
                                 {"n_positions", model.max_positions},
                                 {"activation_function", activation_of(model)},
                                 {"layer_norm_epsilon", norm_epsilon},
                                 {"embd_pdrop", model.dropout},
                                 {"resid_pdrop", model.dropout},
                                 {"attn_pdrop", model.attention_dropout},
                                 {"bos_token_id", vocabulary.eos()}},
                                theirs, model, vocabulary);
  nlohmann::json& generation = exported.json_files["generation_config.json"];
  for (const char* key : {"bos_token_id", "eos_token_id", "pad_token_id"}) generation[key] = vocabulary.eos();
  for (int32_t id = 0; id < vocabulary.size(); ++id) {
    if (!vocabulary.is_text(id) && id != vocabulary.eos()) generation["suppress_tokens"].push_back(id);
  }
  return exported;
}

Exported as_bert(const StoredModel& stored, const ModelConfig& model, const Vocabulary& vocabulary) {
  std::vector<std::string> lacking;
  if (model.norm == NormPlace::pre) lacking.emplace_back("model.norm pre");
  require_expressible(model, lacking, "BERT", stored.path());

  constexpr int64_t token_types = 2;
  const OurTensors ours(stored, model);
  std::map<std::string, Lazy> theirs{
      {"bert.embeddings.word_embeddings.weight", ours.table()},
      {"bert.embeddings.position_embeddings.weight", ours.positions()},
      {"bert.embeddings.token_type_embeddings.weight", zeros({token_types, model.d_model})},
      {"cls.predictions.bias", model.output_bias ? ours["output/bias"] : zeros({model.vocabulary})}};
  for (const std::string part : {"weight", "bias"}) {
    theirs["bert.embeddings.LayerNorm." + part] = ours["encoder/input/norm/" + part];
    theirs["cls.predictions.transform.dense." + part] = ours["output/transform/" + part];
    theirs["cls.predictions.transform.LayerNorm." + part] =
        ours.of_the_last_norm("output/transform/norm/" + part);
    for (int64_t i = 0; i < model.encoder_layers; ++i) {
      for (const auto& [their, our] : {std::pair("attention.self.query", "self_attention/query"),
                                       {"attention.self.key", "self_attention/key"},
                                       {"attention.self.value", "self_attention/value"},
                                       {"attention.output.dense", "self_attention/output"},
                                       {"attention.output.LayerNorm", "self_attention/norm"},
                                       {"intermediate.dense", "feed_forward/up"},
                                       {"output.dense", "feed_forward/down"},
                                       {"output.LayerNorm", "feed_forward/norm"}}) {
        theirs[fmt::format("bert.encoder.layer.{}.{}.{}", i, their, part)] =
            ours[fmt::format("encoder/{}/{}/{}", i, our, part)];
      }
    }
  }
  return folder_of({{"model_type", "bert"},
                    {"architectures", {"BertForMaskedLM"}},
                    {"num_hidden_layers", model.encoder_layers},
                    {"hidden_size", model.d_model},
                    {"num_attention_heads", model.heads},
                    {"intermediate_size", model.d_ff},
                    {"max_position_embeddings", model.max_positions},
                    {"type_vocab_size", token_types},
                    {"hidden_act", activation_of(model)},
                    {"layer_norm_eps", norm_epsilon},
                    {"hidden_dropout_prob", model.dropout},
                    {"attention_probs_dropout_prob", model.attention_dropout},
                    {"pad_token_id", nullptr}},
                   theirs, model, vocabulary);
}

}  // namespace heddle
