#include "model/blocks/block.hpp"

#include "model/blocks/lstm_block.hpp"
#include "model/blocks/transformer_block.hpp"

namespace heddle {

std::unique_ptr<Block> make_block(Parameters& parameters, const ModelConfig& config, Side side,
                                  int64_t index) {
  if (config.is_recurrent()) return std::make_unique<LstmBlock>(parameters, config, side, index);
  return std::make_unique<TransformerBlock>(parameters, config, side, index);
}

}  // namespace heddle
