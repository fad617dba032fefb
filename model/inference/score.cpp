/// Model::score: the log-probabilities of given translations, or of given texts.
#include <numeric>

#include "model/inference/data_parallel_inference.hpp"
#include "model/inference/model.hpp"

namespace heddle {

/// A text that is longer than a decoder's positions is scored in parts, of which only the last has EOS.
std::vector<TextScore> Model::score(std::span<const TextPair> pairs, const std::optional<std::string>& prefix,
                                    int64_t before) {
  const Vocabulary& vocabulary = view().vocabulary;
  const int64_t positions = max_positions(views_);
  std::vector<TextScore> scores;
  Sentences sources;
  Sentences targets;
  std::vector<size_t> pair_of_part;
  view().world.together([&] {
    const TaskPrefix task_prefix(views_, prefix);
    for (const TextPair& pair : pairs) {
      const int64_t number = before + std::ssize(scores) + 1;
      std::vector<int32_t> source;
      const std::vector<int32_t> target =
          vocabulary.target_specials().around(vocabulary.encode_target(pair.target));
      if (view().config.has_source()) {
        source = vocabulary.source_specials().around(task_prefix.apply(pair.source, number).tokens);
        if (const int64_t longer = std::max(std::ssize(source), std::ssize(target)); longer > positions) {
          throw InputError("line {} has {} tokens, but the model has learned only {} positions; split it",
                           number, longer, positions);
        }
      }
      for (std::span<const int32_t> rest = target; !rest.empty();) {
        const std::span part = vocabulary.first_words(rest, positions);
        sources.add(source);
        targets.add(part);
        pair_of_part.push_back(scores.size());
        rest = rest.subspan(part.size());
      }
      scores.push_back({.tokens = std::ssize(target)});
    }
  });
  for (size_t i = 0; const double part : score(sources, targets))
    scores[pair_of_part[i++]].log_probability += part;
  return scores;
}

/// A batch has about `batch_tokens_` on its longer side.
std::vector<double> Model::score(const Sentences& sources, const Sentences& targets) {
  std::vector<int64_t> lengths(sources.size());
  for (int64_t i = 0; i < sources.size(); ++i) lengths[i] = std::ssize(sources[i]) + std::ssize(targets[i]);
  return map_over_replicas(view(), lengths, [&](const Assignment& assignment) {
    std::vector<double> scores(assignment.size());
    for (int64_t next = 0; next < std::ssize(assignment);) {
      Batch batch;
      do {
        batch.add_pair(sources[assignment[next]], targets[assignment[next]], next);
      } while (++next < std::ssize(assignment) &&
               std::max(std::ssize(batch.source), std::ssize(batch.target)) < batch_tokens_);
      for (size_t row = 0; const float loss : runner().token_losses(batch))
        scores[batch.target[row++].sentence] -= loss;
    }
    require_finite(std::reduce(scores.begin(), scores.end()));
    return scores;
  });
}

}  // namespace heddle
