#include "launch/options/hints.hpp"

#include <fmt/ranges.h>

#include <boost/algorithm/string.hpp>
#include <iterator>
#include <map>
#include <sstream>

namespace heddle {

namespace {

using Names = std::vector<std::string>;

/// The names that users bring from fairseq, Megatron-LM, Marian, OpenNMT, transformers and Slurm, and the
/// options, settings or commands of heddle that serve the same end. Names have spaces between them.
struct Synonyms {
  const char* ours;
  const char* usual;
};

constexpr std::initializer_list<Synonyms> synonyms = {
    {"train.learning-rate", "lr learning-rate learn-rate max-lr peak-lr"},
    {"train.epochs", "epochs epoch max-epoch max-epochs num-epochs n-epochs num-train-epochs after-epochs"},
    {"train.steps train.epochs", "after train-samples"},
    {"train.steps",
     "max-update max-updates max-steps train-iters train-steps num-steps total-steps max-iters iters "
     "iterations after-batches"},
    {"train.batch-tokens batch-tokens",
     "batch-size batch bs bsz max-sentences mini-batch mini-batch-words global-batch-size "
     "train-batch-size per-device-train-batch-size per-device-eval-batch-size max-batch-size "
     "tokens-per-batch"},
    {"train.batch-tokens max-new-tokens batch-tokens", "max-tokens"},
    {"train.micro-batch-tokens", "micro-batch-size"},
    {"train.batch-tokens train.micro-batch-tokens",
     "update-freq gradient-accumulation-steps grad-accum accum-count optimizer-delay"},
    {"train.seed seed", "seed random-seed"},
    {"train.warmup",
     "warmup-updates warmup-steps warmup-ratio lr-warmup lr-warmup-iters lr-warmup-fraction "
     "num-warmup-steps"},
    {"train.schedule",
     "scheduler lr-scheduler lr-scheduler-type lr-schedule lr-decay-style lr-decay-inv-sqrt "
     "decay-method"},
    {"train.decay-steps", "lr-decay-iters total-num-update"},
    {"train.label-smoothing", "label-smoothing-factor"},
    {"train.clip-norm", "clip-grad grad-clip max-grad-norm gradient-clipping"},
    {"train.adam-beta1 train.adam-beta2", "adam-betas betas optimizer-params"},
    {"train.adam-epsilon", "adam-eps"},
    {"train.weight-decay", "wd"},
    {"train.moving-average", "ema ema-decay store-ema exponential-smoothing average-decay"},
    {"train.precision precision",
     "fp16 bf16 fp32 amp half dtype torch-dtype model-dtype mixed-precision compute-type"},
    {"train.recompute",
     "gradient-checkpointing checkpoint-activations recompute-activations recompute-granularity"},
    {"train.time-budget", "stop-time-hours exit-duration-in-mins max-time"},
    {"train.log-every", "log-interval logging-steps disp-freq report-every"},
    {"model.layers", "num-layers n-layers n-layer num-hidden-layers depth"},
    {"model.encoder-layers", "enc-depth enc-layers encoder-num-layers"},
    {"model.decoder-layers", "dec-depth dec-layers decoder-num-layers num-decoder-layers"},
    {"model.d-model",
     "hidden-size encoder-embed-dim decoder-embed-dim embed-dim dim-emb n-embd word-vec-size"},
    {"model.heads",
     "num-heads n-heads n-head nhead attention-heads num-attention-heads encoder-attention-heads "
     "decoder-attention-heads transformer-heads"},
    {"model.d-k model.d-v", "kv-channels head-dim d-kv"},
    {"model.d-ff",
     "ffn-hidden-size intermediate-size encoder-ffn-embed-dim decoder-ffn-embed-dim ffn-dim "
     "transformer-dim-ffn transformer-ff dim-feedforward"},
    {"model.dropout", "hidden-dropout hidden-dropout-prob transformer-dropout dropout-rate"},
    {"model.attention-dropout", "transformer-dropout-attention attention-probs-dropout-prob"},
    {"model.positions", "encoder-learned-pos decoder-learned-pos position-embedding-type"},
    {"model.max-positions", "max-position-embeddings max-source-positions max-target-positions n-positions"},
    {"model.norm", "encoder-normalize-before decoder-normalize-before pre-norm"},
    {"model.activation", "activation-fn activation-function hidden-act transformer-ffn-activation"},
    {"model.gated", "swiglu"},
    {"config model.kind", "arch architecture model-type type"},
    {"valid.every",
     "eval-interval eval-steps validate-interval validate-interval-updates valid-freq valid-steps"},
    {"valid.bleu", "eval-bleu predict-with-generate"},
    {"valid.metric", "best-checkpoint-metric metric-for-best-model valid-metrics"},
    {"valid.patience", "early-stopping early-stopping-patience"},
    {"valid.tokenize tokenize", "tok sacrebleu-tokenizer"},
    {"checkpoint.every", "save-interval save-interval-updates save-steps save-freq save-checkpoint-steps"},
    {"checkpoint.keep", "save-total-limit keep-last-epochs keep-interval-updates keep-checkpoint"},
    {"parallel.tensor", "tp tensor-parallel-size tensor-model-parallel-size model-parallel-size"},
    {"parallel.pipeline", "pp pipeline-parallel-size pipeline-model-parallel-size"},
    {"parallel.data", "dp data-parallel-size"},
    {"parallel.timeout", "ddp-timeout distributed-timeout-minutes"},
    {"device", "cpu cuda no-cuda use-cpu devices"},
    {"threads", "cpu-threads num-threads workers num-workers"},
    {"data", "data-path data-dir data-bin dataset dataset-name train-sets train-file"},
    {"out output", "output output-dir output-file out out-dir save save-dir save-model destdir results-path"},
    {"init", "finetune-from-model model-name-or-path pretrained-model pretrained-checkpoint"},
    {"from", "restore-file resume-from-checkpoint load train-from"},
    {"beam valid.beam", "num-beams beam-size beam-width generation-num-beams"},
    {"length-penalty", "lenpen normalize alpha"},
    {"n-best", "nbest num-return-sequences"},
    {"max-length max-new-tokens", "max-len max-len-b max-length max-new-tokens max-target-length"},
    {"sample", "sampling do-sample output-sampling"},
    {"top-k", "topk sampling-topk"},
    {"top-p", "topp sampling-topp"},
    {"prefix", "source-prefix"},
    {"input", "src source input-file"},
    {"train-src train-tgt", "trainpref train-sets"},
    {"valid-src valid-tgt", "validpref valid-sets"},
    {"vocab-size", "nwordssrc nwordstgt dim-vocabs num-merges"},
    {"vocab", "srcdict tgtdict vocabs vocab-file tokenizer-model"},
    {"context", "seq-length seq-len block-size tokens-per-sample"},
    {"force", "overwrite overwrite-output-dir"},
    {"ref", "reference references"},
    {"lowercase", "lc"},
    {"nodes", "nnodes num-nodes"},
    {"ranks", "np world-size distributed-world-size"},
    {"ranks-per-node", "ntasks-per-node nproc-per-node"},
    {"gpus-per-node", "gres gpus num-gpus"},
    {"cpus-per-rank", "cpus-per-task"},
    {"prepare", "preprocess binarize"},
    {"train", "finetune fine-tune pretrain resume"},
    {"translate generate", "decode interactive predict infer"},
    {"score bleu", "eval evaluate validate eval-lm"},
    {"bleu", "sacrebleu"},
    {"export import", "convert"},
};

Names names_in(const char* list) {
  std::istringstream words(list);
  return {std::istream_iterator<std::string>(words), {}};
}

std::string without_section(const std::string& name) { return name.substr(name.rfind('.') + 1); }

/// The insertions, deletions, replacements and swaps of neighbours that make one the other.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = std::max(i, j);
      if (i == 0 || j == 0) continue;
      least = std::min(
          {edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

/// Lower is nearer, and nothing is too far. A name may lack its section, have another, or be cut short.
std::optional<size_t> distance_to(const std::string& name, const std::string& candidate) {
  const std::string key = without_section(name);
  const std::string its_key = without_section(candidate);
  const size_t allowed = (std::min(key.size(), its_key.size()) + 1) / 4;
  if (const size_t edits = edit_distance(name, candidate); edits <= allowed) return 2 * edits;
  if (const size_t edits = edit_distance(key, its_key); edits <= allowed) return 2 * edits + 1;
  if (key.size() < 3) return std::nullopt;
  if (candidate.starts_with(name)) return 2;
  return its_key.starts_with(key) || its_key.ends_with('-' + key) ? std::optional<size_t>(3) : std::nullopt;
}

Names nearest(const std::string& name, std::span<const std::string> known) {
  constexpr size_t most = 3;
  constexpr size_t longest_name = 100;
  if (name.size() > longest_name) return {};
  std::map<size_t, Names> by_distance;
  for (const std::string& candidate : known) {
    if (const std::optional<size_t> distance = distance_to(name, candidate))
      by_distance[*distance].push_back(candidate);
  }
  Names found = by_distance.empty() ? Names() : by_distance.begin()->second;
  found.resize(std::min(found.size(), most));
  return found;
}

}  // namespace

std::optional<std::string> hint_for(const std::string& name, std::span<const std::string> known,
                                    std::string_view prefix) {
  const std::string plain = boost::replace_all_copy(boost::to_lower_copy(name), "_", "-");
  const auto listed = [&](const Names& names) {
    return fmt::format("{}{}", prefix, fmt::join(names, fmt::format(" or {}", prefix)));
  };
  Names ours;
  for (const Synonyms& row : synonyms) {
    if (std::ranges::count(names_in(row.usual), without_section(plain)) > 0)
      std::ranges::copy(names_in(row.ours), std::back_inserter(ours));
  }
  std::erase_if(ours, [&](const std::string& one) { return std::ranges::count(known, one) == 0; });
  if (!ours.empty()) return "use " + listed(ours);
  const Names near = nearest(plain, known);
  return near.empty() ? std::nullopt : std::optional("the nearest is " + listed(near));
}

}  // namespace heddle
