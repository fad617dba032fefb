/// LSTMs (Hochreiter and Schmidhuber, 1997) over packed sentences, as sub-layers. No tensor group splits
/// them.
#pragma once

#include "model/layers/linear.hpp"
#include "model/layers/sublayer.hpp"

namespace heddle {

/// One direction. The input's terms are one GEMM for all time steps, and a kernel does the rest.
class LstmLayer {
 public:
  struct State {
    Tensor hidden;
    Tensor cell;
  };

  LstmLayer(Parameters& parameters, const std::string& name, int64_t inputs, int64_t units, Side side,
            bool reverse);

  int64_t units() const { return recurrent_.value.cols; }

  /// Writes each token's hidden state to `out`, and returns its cell state. `initial` has a row for each
  /// sentence.
  Tensor forward(Tensor x, Tensor out, LayerContext& context, State initial = {}) const;
  /// Adds to `d_x`, and replaces `d_initial`.
  void backward(Tensor d_out, Accumulator& d_x, LayerContext& context, State d_initial = {}) const;

 private:
  Side side_;
  bool reverse_;
  ColumnParallelLinear input_;
  const Parameter& recurrent_;
};

/// Reads the source backwards (Sutskever et al., 2014), so that its first token's state has seen all of it.
/// If it is bidirectional, the first half of the features come from an LSTM that reads forwards.
class EncoderLstm final : public Sublayer {
 public:
  EncoderLstm(Parameters& parameters, const std::string& name, int64_t d_model, bool bidirectional);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;
  const Parameter& last_bias() const override { return Parameters::absent(); }

 private:
  std::optional<LstmLayer> forwards_;
  LstmLayer backwards_;
};

/// Its initial state is a linear function, the bridge, of the encoder's output for the source's first token.
class DecoderLstm final : public Sublayer {
 public:
  DecoderLstm(Parameters& parameters, const std::string& name, int64_t d_model);

  Tensor forward(Tensor x, LayerContext& context) const override;
  void backward(Tensor d_y, Accumulator d_x, LayerContext& context) const override;
  const Parameter& last_bias() const override { return Parameters::absent(); }

 private:
  LstmLayer::State initial_state(LayerContext& context) const;
  LstmLayer::State cached_state(LayerContext& context) const;

  std::string name_;
  ColumnParallelLinear bridge_;
  LstmLayer lstm_;
};

}  // namespace heddle
