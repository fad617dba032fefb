#include "trainer/decoding/loaded_model.hpp"

#include "parallel/core/messages.hpp"

namespace heddle {

LoadedModel::LoadedModel(const StoredModel& stored, const Backend& backend, DType precision)
    : vocabulary_(stored.header().vocabulary, stored.path().string()),
      config_(config_from_json_text(stored.header().settings, stored.path().string())),
      alone_(backend.make_group({})),
      engine_{*backend.device, *backend.kernels, *alone_, precision},
      parameters_(1, 0, precision),
      stage_(parameters_, config_, {0, block_count(config_)}) {
  if (vocabulary_.size() != config_.vocabulary) {
    throw InputError("{}: the vocabulary has {} pieces, but the model {}", stored.path().string(),
                     vocabulary_.size(), config_.vocabulary);
  }
  parameters_.allocate_values(engine_.device);
  parameters_.load(engine_.device, std::bind_front(&StoredModel::read, &stored));
}

void LoadedModel::forward(Batch batch, Cache* cache,
                          const std::function<void(const Output&, Tensor, Pass&)>& use) {
  batch.pad(alone_->size());
  int32_t last_position = 0;
  for (const Side side : {Side::source, Side::target}) {
    for (const Token& token : batch.tokens(side)) last_position = std::max(last_position, token.position);
  }
  stage_.cover(last_position + 1, engine_.device);

  const auto work = [&](Pass& pass) { use(stage_.output(), stage_.forward({}, pass).target, pass); };
  const auto make_room = [&](Arena& arena, int64_t& room, int64_t needed) {
    if (needed <= room) return;
    room = needed + needed / 4;
    arena = {};
    arena = Arena(engine_.device, room, {"a batch's activations", "lower --batch-tokens"});
  };
  const Footprint needed = rehearse(engine_, batch, false, work);
  make_room(kept_, room_.kept, needed.kept);
  make_room(scratch_, room_.scratch, needed.scratch);

  Pass pass(engine_, kept_, scratch_, batch, {.cache = cache});
  work(pass);
}

}  // namespace heddle
