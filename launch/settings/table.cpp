#include "launch/settings/table.hpp"

#include <limits>

#include "launch/options/hints.hpp"
#include "launch/settings/machine.hpp"
#include "trainer/run/best_validation.hpp"

namespace heddle {

namespace {

template <class Member, class Values>
Setting row(const char* key, SettingRole role, Member member, Values values, const char* help) {
  return make_field<RunSettings>(key, role, member, values, help);
}

/// Unless the user gives it, `resolve` fills it in.
Setting or_auto(Setting setting) {
  setting.may_be_automatic = true;
  return setting;
}

/// Nothing is frozen automatically.
struct TensorPattern : AnyName {
  static std::string parse(const std::string& text) {
    if (text.empty() || text == automatic)
      throw InputError("'{}' names no tensor; for no frozen ones, give none", text);
    return text;
  }
};

#define FIELD(member) ([](auto& settings) -> auto& { return settings.member; })

// clang-format off
std::vector<Setting> training_rows() {
  using enum SettingRole;
  constexpr Between<int64_t> counts{1, 1'000'000'000};
  constexpr Between<int64_t> intervals{0, 1'000'000'000};
  constexpr Between amounts{0.0, 1e30};
  constexpr Between betas{0.0, 0.999999};
  constexpr Between ranks{1, 1 << 20};
  constexpr size_t filled_in_by_resolve = 2;  // `chosen` and `pipeline.cuts`
  return row_for_each_field<RunSettings, field_count<ModelConfig>() + filled_in_by_resolve>({
    row("model.layers", shorthand, FIELD(layers), Between<int64_t>{1, ModelConfig::most_layers},
        "layers in each stack, the encoder and the decoder"),

    row("data.weights", result, FIELD(data.weights), ListOf{Between{1e-9, 1e12}, "size"},
        "sampling weight of each --data, such as 3,1; size: in proportion to their examples"),
    row("data.fraction", result, FIELD(data.fraction), Between{1e-9, 1.0},
        "fraction of the training set to use; a larger fraction includes every smaller one"),
    row("data.split-pieces", result, FIELD(data.split_probability), Between{0.0, 1.0},
        "subword regularisation, like BPE-dropout: the probability of splitting a token into the two that BPE merged"),

    row("train.objective", result, FIELD(train.objective),
        OneOf<std::optional<Objective>>{{{"auto", std::nullopt},
                                         {"next-token", Objective::next_token},
                                         {"masked-tokens", Objective::masked_tokens},
                                         {"span-corruption", Objective::span_corruption}}},
        "what to predict in monolingual text; auto: as GPT for a decoder, as BERT for an encoder, as T5 for both"),
    or_auto(row("train.steps", budget, FIELD(train.steps), Between<int64_t>{1, TrainSettings::most_steps},
                "optimizer steps to train for; auto: from train.epochs, train.tokens or train.flops, else 100000")),
    row("train.tokens", budget, FIELD(budget.tokens), amounts,
        "target tokens to train on, such as 2.5e9, instead of train.steps; 0 for no such budget"),
    row("train.flops", budget, FIELD(budget.flops), amounts,
        "model FLOPs to train for, such as 1e18, instead of train.steps; 0 for no such budget"),
    row("train.epochs", budget, FIELD(budget.epochs), Between{0.0, 1e9},
        "passes over the training set, such as 3 or 0.5, instead of train.steps; 0 for no such budget"),
    row("train.fine-tuning", shorthand, FIELD(fine_tuning), Switch{},
        "choose the automatic batch size, warm-up, learning rate and valid.every for a pretrained model"),
    row("train.freeze", result, FIELD(train.optimizer.frozen), ListOf{TensorPattern{}, "none"},
        "tensors that training leaves as they are, such as embedding,encoder/0; * and ? are wildcards"),
    or_auto(row("train.batch-tokens", result, FIELD(train.batch_tokens), counts,
                "global batch size: the most target tokens in a step, over all ranks; "
                "auto: 25000, or with train.fine-tuning about 32 examples")),
    or_auto(row("train.micro-batch-tokens", placement, FIELD(train.micro_batch_tokens), Between<int64_t>{1, 1 << 24},
                "micro-batch size: the most source or target tokens in a rank's forward pass; gradients accumulate "
                "over the batch; auto: the fastest size that fits")),
    or_auto(row("train.recompute", placement, FIELD(train.recompute), Switch{},
                "activation checkpointing: keep only each layer's input, and recompute the rest in the backward pass; "
                "auto: if memory is short")),
    or_auto(row("train.precision", result, FIELD(train.precision), precisions(),
                "bf16 is mixed precision, with fp32 master weights; auto: bf16 where the hardware has it")),
    row("train.seed", result, FIELD(train.seed), Between<uint64_t>{0, std::numeric_limits<uint64_t>::max()},
        "seed of the initial weights, the data order, token masking and dropout"),
    or_auto(row("train.warmup", result, FIELD(train.lr.warmup), counts,
                "steps of linear learning-rate warm-up; auto: by train.warmup-per-parameter, else 4000, or with train.fine-tuning a tenth of the run")),
    row("train.warmup-per-parameter", shorthand, FIELD(warmup_per_parameter), Between{0.0, 1e6},
        "target tokens of warm-up for each of the model's parameters, such as 1, instead of train.warmup; 0 for no such rule"),
    or_auto(row("train.learning-rate", result, FIELD(train.lr.peak), amounts,
                "peak learning rate; auto: (d-model * warmup)^-0.5, or with train.fine-tuning 0.025 / d-model, "
                "and 6 times that for T5")),
    row("train.schedule", result, FIELD(train.lr.schedule),
        OneOf<LrSchedule>{{{"inverse-sqrt", LrSchedule::inverse_sqrt},
                           {"linear", LrSchedule::linear},
                           {"cosine", LrSchedule::cosine},
                           {"wsd", LrSchedule::wsd}}},
        "learning-rate decay after the warm-up; wsd (warm-up, stable, decay) is constant until a linear cool-down"),
    row("train.cooldown", result, FIELD(train.lr.cooldown), Between{1e-6, 1.0},
        "the fraction of train.decay-steps that wsd's cool-down takes"),
    or_auto(row("train.decay-steps", result, FIELD(train.lr.decay_steps), intervals,
                "the step at which a linear, cosine or wsd schedule reaches 0; auto: train.steps")),
    row("train.label-smoothing", result, FIELD(train.label_smoothing), Between{0.0, 0.99},
        "label smoothing: the probability mass spread over the vocabulary"),
    row("train.r-drop", result, FIELD(train.r_drop), Between{0.0, 100.0},
        "R-Drop's alpha: each example runs twice, with two dropout masks, and this weighs the KL divergence between "
        "the two predictions; 0 for none"),
    row("train.clip-norm", result, FIELD(train.optimizer.clip_norm), amounts,
        "clip the gradient to this global norm; 0 for no clipping"),
    row("train.optimizer", result, FIELD(train.optimizer.kind),
        OneOf<OptimizerKind>{{{"adam", OptimizerKind::adam}, {"muon", OptimizerKind::muon}}},
        "Adam, or Muon for the matrices of the linear layers with Adam for embeddings and vectors"),
    row("train.muon-momentum", result, FIELD(train.optimizer.muon_momentum), betas, "decay of Muon's Nesterov momentum"),
    row("train.muon-scale", result, FIELD(train.optimizer.muon_scale), Between{1e-6, 1e3},
        "root mean square of Muon's update, as a multiple of the learning rate; Adam's is about 0.2"),
    row("train.adam-beta1", result, FIELD(train.optimizer.adam_beta1), betas, "decay of Adam's first moment"),
    row("train.adam-beta2", result, FIELD(train.optimizer.adam_beta2), betas, "decay of Adam's second moment"),
    row("train.adam-epsilon", result, FIELD(train.optimizer.adam_epsilon), Between{1e-30, 1.0},
        "added to the square root of Adam's second moment"),
    row("train.weight-decay", result, FIELD(train.optimizer.weight_decay), Between{0.0, 100.0},
        "decoupled weight decay, as in AdamW, on the matrices but not on biases and norms"),
    row("train.moving-average", result, FIELD(train.optimizer.ema_decay), Between{0.0, 0.99999},
        "decay of an exponential moving average (EMA) of the weights, which is then validated and saved as the model; "
        "0 for none"),
    row("train.time-budget", harmless, FIELD(time_budget), Duration{},
        "wall time within which each job saves and stops, such as 90m or 3:45:00; 0 for no limit"),
    row("train.log-every", harmless, FIELD(log_every), counts, "steps between lines in the log"),

    or_auto(row("valid.every", harmless, FIELD(valid_every), intervals,
                "steps between validations; 0 for the last step only; auto: 1000, or with train.fine-tuning an epoch")),
    row("valid.at-start", harmless, FIELD(valid_at_start),
        OneOf<std::optional<bool>>{{{"auto", std::nullopt}, {"true", true}, {"false", false}}},
        "also validate before step 1; auto: with --init"),
    row("valid.bleu", harmless, FIELD(valid_bleu), Switch{}, "also translate the validation set, for BLEU and chrF"),
    row("valid.beam", harmless, FIELD(valid_beam), Between<int64_t>{1, 256}, "beam size of those translations"),
    row("valid.tokenize", harmless, FIELD(valid_tokenizer), OneOf<TokenizerChoice>{tokenizer_choices()},
        "BLEU's tokeniser; auto: by the references, zh for Chinese, char for Japanese, Korean, Thai and the like, else 13a"),
    row("valid.metric", result, FIELD(valid_metric), metric_names(),
        "the metric that picks the best checkpoint"),
    row("valid.patience", harmless, FIELD(patience), intervals,
        "early stopping: end after this many validations in a row without a better score; 0 for never"),

    row("checkpoint.every", harmless, FIELD(checkpoint.every), intervals, "steps between regular checkpoints; 0 for none"),
    row("checkpoint.keep", harmless, FIELD(checkpoint.keep), counts,
        "newest checkpoints to keep, beside the best one, the milestones and those that averaging needs"),
    row("checkpoint.average", harmless, FIELD(checkpoint.average), counts,
        "checkpoint averaging: model.h5 is the mean of this many"),
    row("checkpoint.minutes", harmless, FIELD(saving.minutes), Between{0.0, 1e6},
        "also save once the last checkpoint is this many minutes old; 0 for never"),
    row("checkpoint.milestone-every", harmless, FIELD(saving.milestone_every), intervals,
        "steps between milestones, checkpoints that are never deleted; 0 for none"),
    row("checkpoint.background", harmless, FIELD(saving.background), Switch{},
        "asynchronous checkpoints: write a copy of the state while training goes on, if the copy fits"),

    row("parallel.auto", harmless, FIELD(measured_layout), Switch{},
        "benchmark the cluster, and give the axes that are not set the sizes that heddle plan ranks first"),
    row("parallel.fit", harmless, FIELD(fitted_layout), Switch{},
        "the same from typical hardware figures: nothing is measured, so the same ranks always get the same layout"),
    row("parallel.tensor-across-nodes", harmless, FIELD(tensor_across_nodes), Switch{},
        "whether those two may put a tensor-parallel group on several nodes; submit sets it from its own option"),
    or_auto(row("parallel.data", placement, FIELD(layout.data), ranks,
                "data-parallel size: replicas that split each batch and shard the optimizer state; "
                "auto: the ranks left over")),
    or_auto(row("parallel.zero", placement, FIELD(communication.zero), OneOf<int>{{{"1", 1}, {"3", 3}}},
                "what the replicas shard: 1, the optimizer state; 3, the layers' weights and gradients too; "
                "auto: 3 if 1 does not fit")),
    or_auto(row("parallel.tensor", placement, FIELD(layout.tensor), ranks,
                "tensor-parallel size: ranks that split each layer, with sequence parallelism; auto: 1")),
    or_auto(row("parallel.pipeline", placement, FIELD(layout.pipeline), ranks,
                "pipeline-parallel size: stages that the layers are split into; auto: 1")),
    or_auto(row("parallel.schedule", placement, FIELD(pipeline.schedule),
                OneOf<ScheduleKind>{{{"1f1b", ScheduleKind::one_forward_one_backward},
                                     {"interleaved", ScheduleKind::interleaved},
                                     {"zero-bubble", ScheduleKind::zero_bubble}}},
                "the pipeline schedule; auto: zero-bubble if it fits, else 1f1b")),
    or_auto(row("parallel.chunks", placement, FIELD(pipeline.chunks), Between{1, 1000},
                "virtual stages (model chunks) in each pipeline stage; auto: 2 if the schedule is interleaved, else 1")),
    or_auto(row("parallel.cuts", placement, FIELD(pipeline.cut_names), ListOf{AnyName{}, "none"},
                "the block at which each stage or virtual stage but the first begins, such as encoder/4,decoder/2,loss; "
                "auto: balanced by cost")),
    row("parallel.overlap", harmless, FIELD(communication.overlap), Switch{}, "overlap communication with computation"),
    row("parallel.timeout", harmless, FIELD(machine.timeout), timeouts,
        "seconds without a heartbeat from a rank after which the job is aborted; 0 for never"),
    row("parallel.gradients", result, FIELD(communication.gradients), precisions(),
        "precision in which data-parallel replicas exchange gradients"),

    or_auto(row("machine.device", placement, FIELD(machine.device), device_kinds(),
                "the device to train on; auto: a GPU if there is one")),
    or_auto(row("machine.threads", placement, FIELD(machine.threads), thread_counts,
                "CPU threads of each rank; auto: its share of the cores")),
    or_auto(row("machine.memory", harmless, FIELD(machine.memory), Between{0.001, 1e6},
                "gigabytes of memory for each rank; auto: its share of the host's or the GPU's")),
  });
}
// clang-format on

std::vector<Setting> make_table() {
  std::vector<Setting> table;
  for (const Field<ModelConfig>& flag : model_flags()) {
    table.push_back(
        {flag.key, flag.role, flag.help, flag.placeholder, flag.may_be_automatic,
         [=](RunSettings& settings, const std::string& text) { flag.parse(settings.model, text); },
         [=](const RunSettings& settings) { return flag.show(settings.model); }});
  }
  // model.layers goes after model.kind. The order is that of config.ini, and names a sweep's variants.
  const std::vector<Setting> rows = training_rows();
  table.insert(table.begin() + 1, rows.front());
  table.insert(table.end(), rows.begin() + 1, rows.end());
  return table;
}

}  // namespace

const std::vector<Setting>& setting_table() {
  static const std::vector<Setting> table = make_table();
  return table;
}

const Setting& find_setting(const std::string& key) {
  return setting_named(key, setting_table(), &Setting::key);
}

}  // namespace heddle
