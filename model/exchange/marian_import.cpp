/// Reads a Hugging Face folder with a MarianMTModel, and writes it as a model.h5.
#include <fmt/ranges.h>

#include "io/models/model_writer.hpp"
#include "io/storage/safetensors.hpp"
#include "model/blocks/model_chunk.hpp"
#include "model/exchange/exchange.hpp"
#include "model/exchange/marian.hpp"

namespace heddle {

namespace {

constexpr int64_t largest_file = 1 << 28;

/// Gives a JSON file to `use`, and blames the file if it is not what that takes it for.
template <class Use>
auto with_json(const fs::path& file, Use use) {
  try {
    return use(nlohmann::json::parse(read_file(file, largest_file)));
  } catch (const nlohmann::json::exception& error) {
    throw InputError("{} cannot be read: {}", file.string(), error.what());
  }
}

/// What config.json says.
struct TheirConfig {
  ModelConfig model;
  int32_t eos;
  int32_t start;
  bool scales_embedding;
  std::string trained_on;
};

TheirConfig read_config(const fs::path& file) {
  return with_json(file, [&](const nlohmann::json& config) {
    const ModelConfig model = marian::model_of(config, file);
    const auto id_at = [&](const char* key) {
      if (config.contains(key) && Range{0, model.vocabulary}.contains(config[key]))
        return config[key].get<int32_t>();
      throw InputError("{}: {} is not one of the {} ids", file.string(), key, model.vocabulary);
    };
    return TheirConfig{model, id_at("eos_token_id"), id_at("decoder_start_token_id"),
                       config.value("scale_embedding", false),
                       config.contains(trained_on_key) ? config[trained_on_key].dump() : ""};
  });
}

std::vector<fs::path> weight_files(const fs::path& folder) {
  const fs::path whole = folder / "model.safetensors";
  const fs::path index = folder / "model.safetensors.index.json";
  if (!fs::exists(whole) && fs::exists(index)) {
    return with_json(index, [&](const nlohmann::json& contents) {
      std::set<fs::path> files;
      for (const nlohmann::json& file : contents.at("weight_map"))
        files.insert(folder / file.get<std::string>());
      return std::vector(files.begin(), files.end());
    });
  }
  if (fs::exists(whole) || !fs::exists(folder / "pytorch_model.bin")) return {whole};
  throw InputError(
      "{} has its weights as a Python pickle, and no model.safetensors. In that folder, this writes one:\n"
      "  python -c \"import transformers as t; t.MarianMTModel.from_pretrained('.').save_pretrained('.')\"",
      folder.string());
}

/// The text of each id. Some may have none.
std::vector<std::string> pieces_in(const fs::path& file, int64_t count) {
  return with_json(file, [&](const nlohmann::json& ids) {
    std::vector<std::string> pieces(count);
    for (const auto& [piece, id] : ids.get<std::map<std::string, int64_t>>()) {
      if (id < 0 || id >= count || !pieces[id].empty()) {
        throw InputError("{}: '{}' has the id {}, which is another piece's or past the model's {}",
                         file.string(), piece, id, count);
      }
      pieces[id] = piece;
    }
    return pieces;
  });
}

/// Their tensors, as ours.
class TheirWeights {
 public:
  TheirWeights(const fs::path& folder, const TheirConfig& their_config)
      : folder_(folder), their_config_(their_config), tensors_(weight_files(folder)) {
    // transformers keeps a tied tensor under any of its names.
    for (const char* name : {"lm_head.weight", "model.decoder.embed_tokens.weight",
                             "model.encoder.embed_tokens.weight", marian::embeddings}) {
      if (!has(name)) continue;
      if (has(embeddings_) && tensors_.read(name) != tensors_.read(embeddings_)) {
        throw InputError("{}: {} and {} differ, and heddle has one embedding matrix for both",
                         folder.string(), name, embeddings_);
      }
      accounted_.insert(embeddings_ = name);
    }
    for (const char* name :
         {"model.encoder.embed_positions.weight", "model.decoder.embed_positions.weight"}) {
      if (has(name)) require_sinusoids(name);
    }
    require_tensors();
  }

  /// Whether it has one for any of the first so many token ids.
  bool has_logit_bias(int64_t ids) const {
    if (!has(marian::logit_bias)) return false;
    return !are_zeros(std::span<const float>(tensors_.read(marian::logit_bias)).first(ids));
  }

  bool starts_from_zero() const {
    const int64_t width = their_config_.model.d_model;
    return are_zeros(
        std::span<const float>(tensors_.read(embeddings_)).subspan(their_config_.start * width, width));
  }

  /// An embedding that is not scaled up is stored scaled down, and the decoder's last norm makes up for it.
  std::vector<float> read(const TensorShard& weight) const {
    const ModelConfig& model = their_config_.model;
    std::vector<float> values = tensors_.read(name_of(weight));
    values.resize(weight.size());
    values =
        transformed(match(rules_, weight.name).rule->transform, Direction::to_ours, weight, values, model);
    if (their_config_.scales_embedding) return values;
    const bool is_last_norm =
        weight.name.starts_with(fmt::format("decoder/{}/feed_forward/norm/", model.decoder_layers - 1));
    const float root = std::sqrt(static_cast<float>(model.d_model));
    for (float& value : values) value *= weight.name == "embedding" ? 1 / root : is_last_norm ? root : 1;
    return values;
  }

 private:
  static bool are_zeros(std::span<const float> values) {
    return std::ranges::count(values, 0.0F) == std::ssize(values);
  }
  bool has(const std::string& name) const { return tensors_.shapes().contains(name); }
  std::string name_of(const TensorShard& weight) const {
    return weight.name == "embedding" ? embeddings_ : match(rules_, weight.name).theirs;
  }

  void require(const std::string& name, const std::vector<int64_t>& shape) {
    if (!has(name))
      throw InputError("{} has no tensor {}, which its config.json calls for", folder_.string(), name);
    accounted_.insert(name);
    if (tensors_.shapes().at(name) == shape) return;
    throw InputError("{}: {} is {}, and its config.json calls for {}", folder_.string(), name,
                     tensors_.shapes().at(name), shape);
  }

  /// To within bf16's rounding.
  void require_sinusoids(const std::string& name) {
    const ModelConfig& model = their_config_.model;
    const TensorShard matrix = whole("positions", {model.max_positions, model.d_model});
    require(name, matrix.shape);
    const std::vector<float> found =
        transformed(Transform::deinterleave_cols, Direction::to_ours, matrix, tensors_.read(name), model);
    const auto is_near = [](float a, float b) { return std::abs(a - b) < 0.01F; };
    if (std::ranges::equal(found, sinusoids(model.max_positions, model.d_model), is_near)) return;
    throw InputError("{}: {} holds other positions than the sinusoids", folder_.string(), name);
  }

  void require_tensors() {
    for (const TensorShard& weight : weights_of(their_config_.model)) require(name_of(weight), weight.shape);
    if (has(marian::logit_bias)) require(marian::logit_bias, {1, their_config_.model.vocabulary});
    for (const auto& [name, shape] : tensors_.shapes()) {
      if (!accounted_.contains(name))
        throw InputError("{} has a tensor {}, for which heddle has no place", folder_.string(), name);
    }
  }

  fs::path folder_;
  TheirConfig their_config_;
  std::vector<TensorRule> rules_ = marian_family().tensors;
  Safetensors tensors_;
  std::string embeddings_ = marian::embeddings;
  std::set<std::string> accounted_;
};

}  // namespace

void import_model(const fs::path& folder, const fs::path& out, bool replace) {
  if (!fs::exists(folder / "config.json")) {
    throw InputError("{} is not a folder with a config.json; to import a model of the hub, download it first",
                     folder.string());
  }
  const TheirConfig their_config = read_config(folder / "config.json");
  if (fs::exists(folder / "target_vocab.json")) {
    throw InputError(
        "{} numbers each language's pieces apart (separate_vocabs), and heddle has one embedding matrix for "
        "both",
        folder.string());
  }
  const TheirWeights theirs(folder, their_config);
  if (!theirs.starts_from_zero()) {
    warn(
        "the embedding of its start token is not zero. heddle starts from zeros, as Marian and CTranslate2 "
        "do, so its results will differ from transformers'");
  }

  ModelConfig model = their_config.model;
  std::vector<std::string> pieces = pieces_in(folder / "vocab.json", model.vocabulary);
  if (pieces.back() == marian::pad_piece && their_config.eos + 1 < model.vocabulary) pieces.pop_back();
  model.vocabulary = std::ssize(pieces);
  model.output_bias = theirs.has_logit_bias(model.vocabulary);
  const auto tokenizer = [&](const char* name) {
    return Vocabulary(read_file(folder / name, largest_file), folder / name);
  };
  const Vocabulary vocabulary = join_vocabularies(tokenizer("source.spm"), tokenizer("target.spm"),
                                                  std::move(pieces), their_config.eos, folder / "vocab.json");

  std::vector<TensorShard> weights = weights_of(model);
  std::ranges::sort(weights, {}, &TensorShard::name);
  std::vector<float> tensor;
  const auto source = [&](const TensorShard& rows, std::span<float> values) {
    if (rows.rows.begin == 0) tensor = theirs.read(whole(rows.name, rows.shape));
    std::copy_n(&tensor[rows.rows.begin * rows.cols.size()], values.size(), values.begin());
  };
  make_writable_folder(fs::absolute(out).parent_path());
  std::deque<StagedFile> staged;
  write_model_file(staged.emplace_back(out).path(),
                   {to_json_text(model), vocabulary.bytes(), their_config.trained_on}, weights, source,
                   std::array{int64_t{0}});
  publish_all(staged, replace);
  note("{}: {} parameters and {} pieces; prepare data for it with --vocab {}", out.string(),
       parameter_count(model), model.vocabulary, out.string());
}

}  // namespace heddle
