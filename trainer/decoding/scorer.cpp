#include "trainer/decoding/scorer.hpp"

namespace heddle {

std::vector<double> score(LoadedModel& model, const Sentences& sources, const Sentences& targets,
                          int64_t batch_tokens) {
  std::vector<double> scores(sources.size());
  for (int64_t next = 0; next < sources.size();) {
    Batch batch;
    for (;
         next < sources.size() && std::max(std::ssize(batch.source), std::ssize(batch.target)) < batch_tokens;
         ++next) {
      batch.add_pair(sources[next], targets[next], next);
    }
    Tensor per_token;
    model.forward(batch, nullptr, [&](const Output& output, Tensor states, Pass& pass) {
      per_token = output.loss(states, {}, pass).per_token;
    });
    const std::vector<float> losses = read(model.device(), per_token);
    for (size_t row = 0; row < batch.target.size(); ++row) {
      scores[batch.target[row].sentence] -= losses[2 * row + 1];
    }
  }
  return scores;
}

}  // namespace heddle
