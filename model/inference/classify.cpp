#include "model/inference/classify.hpp"

#include "io/data/labels.hpp"
#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/example_batch.hpp"

namespace heddle {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Classification, best, nll)

ExampleBuilder classifier_builder(const ModelConfig& config, const Vocabulary& vocabulary) {
  return ExampleBuilder::for_classes(config.kind != ModelKind::decoder, config.kind != ModelKind::encoder,
                                     vocabulary);
}

TextToClassify::TextToClassify(const TextPair& texts, const ModelView& model, int64_t context) {
  const Vocabulary& vocabulary = model.vocabulary;
  ClassifierInput input = join_texts(vocabulary.encode(texts.source), vocabulary.encode(texts.target),
                                     vocabulary, context, model.config.kind == ModelKind::decoder);
  example = classifier_builder(model.config, vocabulary).build({{0}, std::move(input.ids)}, Random());
  is_truncated = input.is_truncated;
}

std::vector<Classification> classify(ModelRunner& runner, const Corpus& examples, int64_t count,
                                     int64_t batch_tokens) {
  const int64_t classes = std::ssize(runner.model().config.labels);
  count = std::min(count, classes);
  std::vector<int64_t> lengths(examples.size());
  for (int64_t i = 0; i < examples.size(); ++i) lengths[i] = std::ssize(examples[i].target);
  return map_over_batches(runner.model(), lengths, batch_tokens, [&](const Assignment& assignment) {
    Batch batch;
    for (int64_t i = 0; i < std::ssize(assignment); ++i) add_example(batch, examples[assignment[i]], i);
    const TopTokens top = runner.top_classes(std::move(batch), count);
    std::vector<Classification> found(assignment.size());
    for (int64_t i = 0; i < std::ssize(found); ++i) {
      const LogitSummary& summary = top.summaries[i];
      found[i].nll = summary.nll();
      for (const auto [logit, id] : std::span(top.best).subspan(i * count, count)) {
        found[i].best.emplace_back(id, classes == 1
                                           ? 1 / (1 + std::exp(-double{logit}))
                                           : std::exp(double{logit} - summary.max) / summary.sum_exp);
      }
    }
    return found;
  });
}

}  // namespace heddle
