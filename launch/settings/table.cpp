#include "launch/settings/table.hpp"

#include <limits>

#include "launch/options/hints.hpp"
#include "launch/settings/machine.hpp"
#include "trainer/run/best_validation.hpp"

namespace heddle {

namespace {

using enum SettingRole;

template <class Member, class Values>
Setting entry(std::string key, SettingRole role, Member field, Values values, std::string help) {
  return make_field<Settings>(std::move(key), role, field, values, std::move(help));
}

Setting or_auto(Setting setting) {
  setting.may_be_automatic = true;
  return setting;
}

constexpr Between<int64_t> depths{1, ModelConfig::most_layers};
constexpr Between<int64_t> counts{1, 1'000'000'000};
constexpr Between<int64_t> intervals{0, 1'000'000'000};
constexpr Between ranks{1, 1 << 20};
constexpr Between rates{0.0, 0.99};
constexpr Between decays{0.0, 0.999999};

#define FIELD(member) ([](auto& settings) -> auto& { return settings.member; })

// clang-format off
std::vector<Setting> make_table() {
  std::vector<Setting> table = row_for_each_field<Settings, field_count<ModelConfig>() + 1>({
    entry("model.layers", harmless, FIELD(layers), depths, "layers in the encoder, and in the decoder"),
    entry("data.weights", result, FIELD(data_weights), ListOf{Between{1e-9, 1e12}, "size"},
          "each --data's share of the pairs drawn, such as 3,1; size: as many as it has"),
    entry("data.fraction", result, FIELD(data_fraction), Between{1e-9, 1.0},
          "the share of the training pairs to use; a larger one holds every smaller one"),
    entry("data.split-pieces", result, FIELD(split_pieces), Between{0.0, 1.0},
          "chance that a piece of a training pair is split into the two that BPE merged; 0 for none"),

    or_auto(entry("train.steps", harmless, FIELD(run.train.steps), Between<int64_t>{1, Settings::most_steps},
                  "the step to end at; auto: by train.tokens or train.flops, else 100000")),
    entry("train.tokens", harmless, FIELD(budget.tokens), Between{0.0, 1e30},
          "or the target tokens to train on, such as 2.5e9; 0 for no such budget"),
    entry("train.flops", harmless, FIELD(budget.flops), Between{0.0, 1e30},
          "or the model's FLOPs to spend, such as 1e18; 0 for no such budget"),
    entry("train.batch-tokens", result, FIELD(run.train.batch_tokens), counts,
          "most target tokens in a step, over all ranks"),
    or_auto(entry("train.micro-batch-tokens", placement, FIELD(run.train.micro_batch_tokens),
                  Between<int64_t>{1, 1 << 24}, "most tokens on each side that a rank takes at a time; auto: as many as are quick, and fit")),
    or_auto(entry("train.recompute", placement, FIELD(run.train.recompute), Switch{},
                  "keep only each layer's input, and run it again in the backward; auto: if memory is short")),
    or_auto(entry("train.precision", result, FIELD(run.train.precision), precisions(),
                  "auto: bf16 where the hardware has it")),
    entry("train.seed", result, FIELD(run.train.seed), Between<uint64_t>{0, std::numeric_limits<uint64_t>::max()},
          "for the initial weights, the batches, their masks and dropout"),
    entry("train.warmup", result, FIELD(run.train.lr.warmup), counts, "steps until the learning rate peaks"),
    or_auto(entry("train.learning-rate", result, FIELD(run.train.lr.peak), Between{0.0, 1e30},
                  "at its peak; auto: (d-model * warmup)^-0.5")),
    entry("train.schedule", result, FIELD(run.train.lr.schedule),
          OneOf<LrSchedule>{{{"inverse-sqrt", LrSchedule::inverse_sqrt},
                               {"linear", LrSchedule::linear},
                               {"cosine", LrSchedule::cosine}}},
          "how the learning rate falls after the warm-up"),
    or_auto(entry("train.decay-steps", result, FIELD(run.train.lr.decay_steps), intervals,
                  "the step at which a linear or cosine schedule reaches 0; auto: train.steps")),
    entry("train.label-smoothing", result, FIELD(run.train.label_smoothing), rates,
          "mass spread over the vocabulary"),
    entry("train.clip-norm", result, FIELD(run.train.optimizer.clip_norm), Between{0.0, 1e30},
          "largest norm of the gradient; 0 for no clipping"),
    entry("train.adam-beta1", result, FIELD(run.train.optimizer.adam_beta1), decays, "decay of the first moment"),
    entry("train.adam-beta2", result, FIELD(run.train.optimizer.adam_beta2), decays, "decay of the second moment"),
    entry("train.adam-epsilon", result, FIELD(run.train.optimizer.adam_epsilon), Between{1e-30, 1.0},
          "added to the second moment's root"),
    entry("train.weight-decay", result, FIELD(run.train.optimizer.weight_decay), Between{0.0, 100.0},
          "AdamW's: each update takes the learning rate times this off every matrix, as a share"),
    entry("train.moving-average", result, FIELD(run.train.optimizer.ema_decay), Between{0.0, 0.99999},
          "decay of an average of the weights, which is then the model that is validated and saved; 0 for none"),
    entry("train.time-budget", harmless, FIELD(run.time_budget), Duration{},
          "within which each job stops and saves, such as 90m or 3:45:00; 0 for none"),
    entry("train.log-every", harmless, FIELD(run.log_every), counts, "steps between lines in the log"),

    entry("valid.every", harmless, FIELD(run.valid_every), intervals,
          "steps between validations; 0 for the last step only"),
    entry("valid.bleu", harmless, FIELD(run.valid_bleu), Switch{},
          "whether a validation also translates, for BLEU and chrF"),
    entry("valid.beam", harmless, FIELD(run.valid_beam), Between<int64_t>{1, 256}, "of those translations"),
    entry("valid.tokenize", harmless, FIELD(run.valid_tokenizer), OneOf<TokenizerChoice>{tokenizer_choices()},
          "BLEU's tokeniser; auto: by the references, zh for Chinese, char for Japanese, Korean, Thai and the like, else 13a"),
    entry("valid.metric", result, FIELD(run.valid_metric), OneOf<Metric>{metric_names()},
          "the score by which the best checkpoint is kept"),
    entry("valid.patience", harmless, FIELD(run.patience), intervals,
          "validations in a row without a better score that end training; 0 for never"),

    entry("checkpoint.every", harmless, FIELD(run.checkpoint.every), intervals,
          "steps between regular checkpoints; 0 for none"),
    entry("checkpoint.keep", harmless, FIELD(run.checkpoint.keep), counts,
          "newest checkpoints to keep, beside the best, milestones and those that averaging needs"),
    entry("checkpoint.average", harmless, FIELD(run.checkpoint.average), counts,
          "checkpoints whose mean is model.h5"),
    entry("checkpoint.minutes", harmless, FIELD(run.saving.minutes), Between{0.0, 1e6},
          "save also when the last checkpoint is so old; 0 for never"),
    entry("checkpoint.milestone-every", harmless, FIELD(run.saving.milestone_every), intervals,
          "steps between checkpoints that are kept for good; 0 for none"),
    entry("checkpoint.background", harmless, FIELD(run.saving.background), Switch{},
          "write checkpoints from a copy while training goes on, if the copy fits"),

    entry("parallel.auto", harmless, FIELD(automatic_layout), Switch{},
          "measure the cluster, and give the axes that are not set the values that heddle plan ranks first"),
    entry("parallel.fit", harmless, FIELD(fitted_layout), Switch{},
          "the same from typical rates: nothing is measured, so the same ranks always get the same layout"),
    or_auto(entry("parallel.data", placement, FIELD(run.layout.data), ranks,
                  "replicas that share each batch; auto: the ranks left over")),
    or_auto(entry("parallel.tensor", placement, FIELD(run.layout.tensor), ranks,
                  "ranks that share each layer; auto: 1")),
    or_auto(entry("parallel.pipeline", placement, FIELD(run.layout.pipeline), ranks,
                  "stages that share the layers; auto: 1")),
    or_auto(entry("parallel.schedule", placement, FIELD(run.pipeline.schedule),
                  OneOf<ScheduleKind>{{{"1f1b", ScheduleKind::one_forward_one_backward},
                                       {"interleaved", ScheduleKind::interleaved},
                                       {"zero-bubble", ScheduleKind::zero_bubble}}},
                  "of the pipeline; auto: zero-bubble if it fits, else 1f1b")),
    or_auto(entry("parallel.chunks", placement, FIELD(run.pipeline.chunks), Between{1, 1000},
                  "runs of layers in each stage; auto: 2 if the schedule is interleaved, else 1")),
    or_auto(entry("parallel.cuts", placement, FIELD(cuts), ListOf{AnyName{}, "none"},
                  "where each later stage or chunk begins, such as encoder/4,decoder/2,loss; auto: by cost")),
    entry("parallel.overlap", harmless, FIELD(run.communication.overlap), Switch{},
          "let gradients, weights and states travel behind the computing"),
    entry("parallel.timeout", harmless, FIELD(timeout), timeouts,
          "seconds after which a rank that gives no sign of life ends the job; 0 for never"),
    entry("parallel.gradients", result, FIELD(run.communication.gradients), precisions(),
          "how gradients travel between replicas"),

    or_auto(entry("machine.device", placement, FIELD(device), device_kinds(), "auto: a GPU if there is one")),
    or_auto(entry("machine.threads", placement, FIELD(threads), thread_counts,
                  "in each rank; auto: its share of the cores")),
    or_auto(entry("machine.memory", harmless, FIELD(memory), Between{0.001, 1e6},
                  "gigabytes for each rank; auto: its share of the host's or the GPU's")),
  });
  int place = 0;
  for (const Field<ModelConfig>& flag : model_flags()) {
    table.insert(table.begin() + place, {flag.key, flag.role, flag.help, flag.placeholder, flag.may_be_automatic,
      [=](Settings& settings, const std::string& text) { flag.parse(settings.run.model, text); },
      [=](const Settings& settings) { return flag.show(settings.run.model); }});
    place += place == 0 ? 2 : 1;  // model.layers comes second
  }
  return table;
}
// clang-format on

}  // namespace

const std::vector<Setting>& setting_table() {
  static const std::vector<Setting> table = make_table();
  return table;
}

const Setting& find_setting(const std::string& key) {
  return setting_named(key, setting_table(), &Setting::key);
}

}  // namespace heddle
