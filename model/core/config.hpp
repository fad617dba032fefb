/// The shape of a model. The defaults are the paper's base Transformer.
#pragma once

#include <optional>
#include <string>

#include "model/core/batch.hpp"
#include "model/kernels/kernels.hpp"
#include "parallel/core/setting_field.hpp"

namespace heddle {

/// A model of one stack has no source: its stack runs on the target side, where the labels are.
enum class ModelKind { encoder_decoder, decoder, encoder };
/// `fairseq` is that library's sinusoids: all the sines, and then all the cosines, down to exactly 1 / 10000.
enum class Positions { sinusoidal, learned, rotary, relative, fairseq, none };
enum class BlockKind { transformer, lstm, lstm_attention };
enum class NormType { layer, rms };
enum class HeadKind { language_model, classifier, none };
enum class NormPlace { post, pre };
enum class Initialization { glorot, depth_scaled };
/// model/blocks/parametrization.hpp has the rules of `mup`.
enum class Parametrization { standard, mup };

/// The fraction of a text's tokens that BERT's objective and T5's mask.
constexpr double masked_fraction = 0.15;

/// Each field needs a row in config.cpp, from which its flag, its range and its JSON follow.
struct ModelConfig {
  static constexpr int64_t most_layers = 1000;    ///< in each stack
  static constexpr int64_t most_width = 1 << 20;  ///< of any other size but the vocabulary's
  static constexpr int64_t eos_as_start = -2;     ///< a start token that `resolve` replaces by EOS's id

  int64_t vocabulary = 37000;
  int64_t encoder_layers = 6;
  int64_t decoder_layers = 6;
  int64_t d_model = 512;
  int64_t heads = 8;
  int64_t d_k = 64;
  int64_t d_v = 64;
  int64_t d_ff = 2048;
  double dropout = 0.1;
  double attention_dropout = 0;
  Positions positions = Positions::sinusoidal;
  int64_t max_positions = 512;  ///< of learned ones
  NormPlace norm = NormPlace::post;
  Activation activation = Activation::relu;
  bool gated = false;  ///< the feed-forward layers
  bool output_bias = false;
  Initialization initialization = Initialization::glorot;  ///< no part of a stored model
  ModelKind kind = ModelKind::encoder_decoder;             ///< the stack that it lacks has 0 layers
  int64_t kv_heads = 0;                                    ///< 0: as many as `heads`
  NormType norm_type = NormType::layer;
  double norm_epsilon = 1e-5;
  bool linear_bias = true;
  bool tied_output = true;
  bool embedding_norm = false;
  double embedding_scale = 0;  ///< 0: √d_model
  double attention_scale = 0;  ///< 0: 1 / √d_k
  double logit_scale = 1;      ///< 0: 1 / √d_model
  double activation_dropout = 0;
  double final_dropout = 0;
  int64_t start_token = no_token;
  int64_t token_types = 0;
  int64_t position_offset = 0;
  double rotary_base = 10000;
  double rotary_stretch = 1;
  int64_t rotary_context = 8192;
  int64_t relative_buckets = 32;
  int64_t relative_distance = 128;
  HeadKind head = HeadKind::language_model;
  Activation pooler_activation = Activation::tanh;
  std::vector<std::string> labels = {};  ///< of a classifier's classes, as they were typed
  Parametrization parametrization = Parametrization::standard;
  int64_t base_d_model = 256;  ///< the shape at which mup equals standard
  int64_t base_layers = 2;
  int64_t base_d_k = 0;  ///< 0: as `d_k`, so that a wider model has more heads
  BlockKind block = BlockKind::transformer;

  /// The sizes that the standard rules for initial weights and multipliers go by.
  bool is_mup() const { return parametrization == Parametrization::mup; }
  int64_t reference_d_model() const { return is_mup() ? base_d_model : d_model; }
  int64_t reference_d_k() const { return is_mup() && base_d_k > 0 ? base_d_k : d_k; }
  int64_t reference_layers(Side side) const { return is_mup() ? base_layers : layers(side); }
  double width_ratio() const {
    return static_cast<double>(d_model) / static_cast<double>(reference_d_model());
  }

  int64_t key_heads() const { return kv_heads > 0 ? kv_heads : heads; }
  double embedding_factor() const {
    return embedding_scale > 0 ? embedding_scale : std::sqrt(reference_d_model());
  }
  double reference_logit_factor() const {
    return logit_scale > 0 ? logit_scale : 1 / std::sqrt(reference_d_model());
  }
  double logit_factor() const { return reference_logit_factor() / width_ratio(); }
  double attention_factor() const {
    const auto reference = static_cast<double>(reference_d_k());
    return (attention_scale > 0 ? attention_scale : 1 / std::sqrt(reference)) *
           (reference / static_cast<double>(d_k));
  }
  bool has_dropout() const { return dropout + attention_dropout + activation_dropout + final_dropout > 0; }
  /// Whether the head reads the embedding matrix.
  bool ties_output() const { return tied_output && head == HeadKind::language_model; }
  bool is_recurrent() const { return block != BlockKind::transformer; }
  bool has_attention() const { return block != BlockKind::lstm; }
  bool has_source() const { return kind == ModelKind::encoder_decoder; }
  /// Whether the stack on this side is the decoder, whose tokens see only the earlier ones.
  bool decodes(Side side) const { return side == Side::target && kind != ModelKind::encoder; }
  std::string stack(Side side) const { return decodes(side) ? "decoder" : "encoder"; }

  int64_t layers(Side side) const {
    if (side == Side::source && !has_source()) return 0;
    return decodes(side) ? decoder_layers : encoder_layers;
  }

  /// An encoder-only model has an embedding norm, and predicts tokens with a masked-LM head, as BERT does.
  bool has_embedding_norm() const { return embedding_norm || kind == ModelKind::encoder; }
  bool has_masked_lm_head() const { return kind == ModelKind::encoder && head == HeadKind::language_model; }
  /// The fraction of the target tokens that have a label.
  double label_fraction() const { return has_masked_lm_head() ? masked_fraction : 1; }
};

/// The fields that users set, in the order of --help.
std::vector<Field<ModelConfig>> model_flags();

/// Every field in which the two differ, those without a flag too, such as model.vocabulary.
std::vector<SettingDifference> settings_that_differ(const ModelConfig& first, const ModelConfig& second);

/// As the settings and model files spell them.
std::string name_of(ModelKind kind);
std::string name_of(BlockKind block);

/// What scales the initial weights of each sub-layer's output projection. With 1 / √(sub-layers in the
/// stack), their sum on the residual stream has the same variance at any depth.
double branch_gain(const ModelConfig& config, Side side);

/// The same model with mup's multipliers written out as its scales.
ModelConfig in_standard_parametrization(ModelConfig config);

/// Whether the model's blocks have no use for a setting, as an LSTM has none for model.heads.
bool ignores(const ModelConfig& config, const std::string& key);

/// Refuses settings that contradict each other, such as a stack without layers in a kind that has it.
void check_model(const ModelConfig& config);

/// Why the model cannot be split over a tensor group of this size, if it cannot.
std::optional<std::string> too_many_shards(const ModelConfig& config, int shards);

/// Throws an InputError if the model has no kernels for GPUs.
void check_runs_on_gpus(const ModelConfig& config);

/// As model.h5 and checkpoints hold it.
std::string to_json_text(const ModelConfig& config);
/// Refuses a key or a name that it does not know, and a number that is out of range.
ModelConfig config_from_json_text(const std::string& text, const std::string& origin);

}  // namespace heddle
