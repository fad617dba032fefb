#include "model/layers/lstm.hpp"

namespace heddle {

namespace {

struct LstmRecord {
  Tensor x;
  Lstm call;
};

struct BridgeRecord {
  std::span<const int32_t> rows;  ///< of the encoder's output
  Tensor input;
};

/// For each target sentence, the first row of its source. In decoding, several share a span, and a dry run
/// has no source.
std::vector<int32_t> first_source_rows(const Batch& batch) {
  std::vector<int32_t> rows;
  for (const Span& span : batch.cross_spans) {
    if (!batch.cache_rows.empty()) {
      rows.insert(rows.end(), span.queries, span.first_key);
    } else if (span.queries > 0 && span.keys > 0) {
      rows.push_back(span.first_key);
    }
  }
  return rows;
}

LstmLayer::State halves_of(Tensor both) {
  return {both.slice_cols({0, both.cols / 2}), both.slice_cols({both.cols / 2, both.cols})};
}

}  // namespace

LstmLayer::LstmLayer(Parameters& parameters, const std::string& name, int64_t inputs, int64_t units,
                     Side side, bool reverse)
    : side_(side),
      reverse_(reverse),
      input_(parameters, {{name + "/input", unsplit(4 * units)}}, inputs),
      recurrent_(parameters.declare({.shards = {whole(name + "/recurrent/weight", {4 * units, units})},
                                     .initial = glorot(4 * units, units),
                                     .type = parameters.matrix_type(),
                                     .linear = true})) {}

Tensor LstmLayer::forward(Tensor x, Tensor out, LayerContext& context, State initial) const {
  const Lstm call{.spans = context.self_mask(side_).spans,
                  .reverse = reverse_,
                  .weight = recurrent_.value,
                  .gates = input_.forward(x, context),
                  .initial_hidden = initial.hidden,
                  .initial_cell = initial.cell,
                  .previous = context.memory.keep(x.rows, units()),
                  .cells = context.memory.keep(x.rows, units(), DType::fp32),
                  .out = out};
  context.run(call);
  context.tape.save(LstmRecord{x, call});
  return call.cells;
}

void LstmLayer::backward(Tensor d_out, Accumulator& d_x, LayerContext& context, State d_initial) const {
  const auto [x, call] = context.tape.restore<LstmRecord>();
  context.run(LstmGradient{call, d_out, d_initial.hidden, d_initial.cell});
  add_weight_gradient(recurrent_, {0, call.gates.cols}, call.previous, call.gates, context);
  input_.backward(x, call.gates, d_x, context);
}

EncoderLstm::EncoderLstm(Parameters& parameters, const std::string& name, int64_t d_model, bool bidirectional)
    : backwards_(parameters, name + "/backwards", d_model, bidirectional ? divide_up(d_model, 2) : d_model,
                 Side::source, /*reverse=*/true) {
  if (const int64_t units = d_model - backwards_.units(); units > 0)
    forwards_.emplace(parameters, name + "/forwards", d_model, units, Side::source, /*reverse=*/false);
}

Tensor EncoderLstm::forward(Tensor x, LayerContext& context) const {
  const Tensor y = context.memory.scratch(x.rows, x.cols);
  const int64_t middle = y.cols - backwards_.units();
  if (forwards_) forwards_->forward(x, y.slice_cols({0, middle}), context);
  backwards_.forward(x, y.slice_cols({middle, y.cols}), context);
  return y;
}

void EncoderLstm::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const int64_t middle = d_y.cols - backwards_.units();
  backwards_.backward(d_y.slice_cols({middle, d_y.cols}), d_x, context);
  if (forwards_) forwards_->backward(d_y.slice_cols({0, middle}), d_x, context);
}

DecoderLstm::DecoderLstm(Parameters& parameters, const std::string& name, int64_t d_model)
    : name_(name),
      bridge_(parameters, {{name + "/bridge", unsplit(2 * d_model)}}, d_model),
      lstm_(parameters, name, d_model, d_model, Side::target, /*reverse=*/false) {}

LstmLayer::State DecoderLstm::initial_state(LayerContext& context) const {
  const Tensor source = context.with_cached(name_, Side::source, context.encoder_output);
  const std::span rows = context.memory.upload(first_source_rows(context.batch()));
  const Tensor input = context.memory.keep(std::ssize(rows), source.cols);
  context.run(GatherRows{source, rows, input});
  context.tape.save(BridgeRecord{rows, input});
  return halves_of(bridge_.forward(input, context));
}

/// A sequence's keys are its tokens' rows in the cache, and the last is the new token's.
LstmLayer::State DecoderLstm::cached_state(LayerContext& context) const {
  const Batch& batch = context.batch();
  std::vector<int32_t> earlier;
  for (const Span& span : batch.target_spans) {
    if (span.keys > 0) earlier.push_back(batch.key_rows[span.first_key + span.keys - 2]);
  }
  const std::span rows = context.memory.upload(earlier);
  const auto gather = [&](const char* part, std::optional<DType> type) {
    const Tensor state = context.memory.keep(std::ssize(rows), lstm_.units(), type);
    context.run(GatherRows{context.mode().cache->of(name_ + part, Side::target, state), rows, state});
    return state;
  };
  return {gather("/hidden", {}), gather("/cell", DType::fp32)};
}

/// The sequences of a decoding step all have one length.
Tensor DecoderLstm::forward(Tensor x, LayerContext& context) const {
  const bool continues = x.rows > 0 && context.batch().target.front().position > 0;
  const Tensor y = context.memory.scratch(x.rows, x.cols);
  const Tensor cells =
      lstm_.forward(x, y, context, continues ? cached_state(context) : initial_state(context));
  context.with_cached(name_ + "/hidden", Side::target, y);
  context.with_cached(name_ + "/cell", Side::target, cells);
  return y;
}

void DecoderLstm::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const Tensor d_initial =
      context.memory.gradient(std::ssize(first_source_rows(context.batch())), 2 * d_y.cols);
  lstm_.backward(d_y, d_x, context, halves_of(d_initial));
  const auto [rows, input] = context.tape.restore<BridgeRecord>();
  Accumulator d_input{context.memory.scratch(input.rows, input.cols)};
  context.run(GatherRows{context.d_encoder_output.sum, rows, d_input.sum});
  bridge_.backward(input, d_initial, d_input, context);
  context.run(ScatterRows{d_input.sum, rows, context.d_encoder_output.sum});
}

}  // namespace heddle
