#include "model/layers/additive_attention.hpp"

namespace heddle {

AdditiveCrossAttention::AdditiveCrossAttention(Parameters& parameters, const std::string& name,
                                               int64_t d_model)
    : name_(name),
      to_queries_(parameters, {{name + "/query", unsplit(d_model)}}, d_model, /*biased=*/false),
      to_keys_(parameters, {{name + "/key", unsplit(d_model)}}, d_model),
      scorer_(parameters.declare_replicated(name + "/scorer", {d_model}, glorot(1, d_model))),
      output_(parameters, name + "/output", d_model, unsplit(d_model), 1, /*biased=*/true) {}

Tensor AdditiveCrossAttention::forward(Tensor x, LayerContext& context) const {
  const Tensor source = context.encoder_output;
  const AdditiveAttention call{
      .queries = to_queries_.forward(x, context),
      .keys = context.with_cached(name_ + "/keys", Side::source, to_keys_.forward(source, context)),
      .values = context.with_cached(name_ + "/values", Side::source, source),
      .scorer = scorer_.value,
      .spans = context.cross_mask().spans,
      .most_keys = context.cross_mask().most_keys,
      .out = context.memory.keep(x.rows, x.cols)};
  context.run(call);
  context.tape.save(std::pair(x, call));
  if (context.on_attention) context.on_attention(name_, call);
  return output_.forward_and_scatter(call.out, context);
}

void AdditiveCrossAttention::backward(Tensor d_y, Accumulator d_x, LayerContext& context) const {
  const auto [x, call] = context.tape.restore<std::pair<Tensor, AdditiveAttention>>();
  const AdditiveAttentionGradient gradient{.forward = call,
                                           .d_out = output_.gather_and_backward(call.out, d_y, context),
                                           .d_queries = context.memory.gradient(x.rows, x.cols),
                                           .d_keys = context.memory.gradient(call.keys.rows, x.cols),
                                           .d_values = context.memory.scratch(call.keys.rows, x.cols),
                                           .d_scorer = scorer_.gradient};
  context.run(gradient);
  to_queries_.backward(x, gradient.d_queries, d_x, context);
  to_keys_.backward(call.values, gradient.d_keys, context.d_encoder_output, context);
  context.run(Add{gradient.d_values, context.d_encoder_output.sum});
}

}  // namespace heddle
