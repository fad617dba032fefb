#include "model/blocks/lstm_block.hpp"

#include "model/layers/additive_attention.hpp"
#include "model/layers/lstm.hpp"

namespace heddle {

LstmBlock::LstmBlock(Parameters& parameters, const ModelConfig& config, Side side, int64_t index) {
  const auto add = [&](const std::string& name, std::unique_ptr<Sublayer> f) {
    sublayers_.emplace_back(parameters, config, name, side, std::move(f));
  };
  const std::string layer = fmt::format("{}/{}/", config.stack(side), index);
  const std::string lstm = layer + "lstm";
  const std::string cross = layer + "cross_attention";
  const bool attends = config.has_attention();
  if (side == Side::source) {
    add(lstm, std::make_unique<EncoderLstm>(parameters, lstm, config.d_model, /*bidirectional=*/attends));
    return;
  }
  add(lstm, std::make_unique<DecoderLstm>(parameters, lstm, config.d_model));
  if (attends) add(cross, std::make_unique<AdditiveCrossAttention>(parameters, cross, config.d_model));
}

}  // namespace heddle
