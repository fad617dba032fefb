#include "parallel/data/zero3.hpp"

#include <utility>

#include "parallel/core/messages.hpp"
#include "parallel/groups/agreement.hpp"

namespace heddle {

Zero3::Zero3(Parameters& parameters, const Replicas& replicas, FirstChunk first_chunk)
    : replicas_(replicas),
      unsharded_(parameters, replicas, first_chunk),
      owned_(unsharded_.owned().begin(), unsharded_.owned().end()) {
  for (Parameter& parameter : parameters.all()) {
    if (!parameter.sharded) continue;
    Layer& layer =
        layers_.try_emplace(parameter.block, Layer{&buffers_[layers_.size() % buffers]}).first->second;
    layer.matrices.push_back({&parameter});
  }
  allocate_own_rows();
  for (Buffer& buffer : buffers_) allocate(buffer);
  for (OwnedSlice& own : owned_) {
    if (!own.parameter->sharded) continue;
    const Matrix& matrix =
        *std::ranges::find(layers_.at(own.parameter->block).matrices, own.parameter, &Matrix::parameter);
    own.value = matrix.own_weights.slice_rows({0, own.rows.size()});
    if (!own.parameter->frozen) own.gradient = matrix.own_gradient.slice_rows({0, own.rows.size()});
  }
}

void Zero3::allocate_own_rows() {
  const Purpose purpose{"this replica's weights", "raise --parallel.data, with more ranks"};
  own_memory_ = fitted_arena(replicas_.device, purpose, [&](Arena& arena) {
    for (auto& [block, layer] : layers_) {
      for (Matrix& matrix : layer.matrices) {
        const Tensor& whole = matrix.parameter->value;
        const int64_t rows = divide_up(whole.rows, replicas_.group().size());
        matrix.own_weights = arena.tensor(rows, whole.cols, whole.type);
        if (!matrix.parameter->frozen) matrix.own_gradient = arena.tensor(rows, whole.cols, DType::fp32);
      }
    }
  });
}

void Zero3::allocate(Buffer& buffer) {
  const auto fitted = [&](const std::function<void(int64_t block, Layer&, Arena&)>& lay_out) {
    return fitted_arena(replicas_.device, {"a layer's weights and gradients", split_the_model},
                        [&](Arena& arena) {
                          for (auto& [block, layer] : layers_) {
                            arena.clear();
                            if (layer.buffer == &buffer) lay_out(block, layer, arena);
                          }
                        });
  };
  const auto place = [&](Tensor& tensor, Arena& arena) {
    tensor.data =
        arena.tensor(round_up(tensor.rows, replicas_.group().size()), tensor.cols, tensor.type).data;
  };
  buffer.weights = fitted([&](int64_t /*block*/, Layer& layer, Arena& arena) {
    for (const Matrix& matrix : layer.matrices) place(matrix.parameter->value, arena);
  });
  buffer.gradients = fitted([&](int64_t block, Layer& layer, Arena& arena) {
    Bucket& bucket = layer.bucket.emplace(replicas_, block);
    for (Matrix& matrix : layer.matrices) {
      Parameter& parameter = *matrix.parameter;
      bucket.add_weights({replicas_.split(parameter.value).whole, matrix.own_weights});
      if (parameter.frozen) continue;
      place(parameter.gradient, arena);
      matrix.latest_sum = bucket.add_gradient(parameter, arena);
    }
  });
}

Zero3::Layer* Zero3::layer_at(int64_t block) {
  const auto found = layers_.find(block);
  return found != layers_.end() ? &found->second : nullptr;
}

void Zero3::zero_gradients() {
  unsharded_.zero_gradients();
  for (const auto& [block, layer] : layers_) {
    for (const Matrix& matrix : layer.matrices) {
      if (matrix.own_gradient) replicas_.device.zero(matrix.own_gradient);
    }
  }
}

void Zero3::expect_blocks(std::span<const int64_t> blocks) {
  for (const int64_t block : blocks) {
    if (Layer* layer = layer_at(block)) coming_.push_back(layer);
  }
  if (replicas_.settings.overlap && !coming_.empty()) start_gathering(*coming_.front());
}

/// Where a pass turns round, its last two layers are still there.
void Zero3::start_gathering(Layer& layer) {
  if (std::exchange(layer.buffer->has_weights_of, &layer) != &layer) layer.bucket.value().start_gathering();
}

void Zero3::await_weights(int64_t block) {
  if (Layer* layer = layer_at(block)) {
    if (coming_.empty() || coming_.front() != layer) throw Error("block {} was not expected next", block);
    coming_.pop_front();
    start_gathering(*layer);
    if (replicas_.settings.overlap && !coming_.empty() && coming_.front()->buffer != layer->buffer)
      start_gathering(*coming_.front());
    layer->bucket.value().await_weights();
  }
  unsharded_.await_weights(block);
}

void Zero3::begin_gradients(int64_t block, bool last) {
  unsharded_.begin_gradients(block, last);
  const Layer* layer = layer_at(block);
  if (layer == nullptr) return;
  add_latest_sums(*layer->buffer);
  for (const Matrix& matrix : layer->matrices) {
    if (matrix.own_gradient) replicas_.device.zero(replicas_.split(matrix.parameter->gradient).whole);
  }
}

void Zero3::end_gradients(int64_t block, bool last) {
  if (Layer* layer = layer_at(block)) {
    layer->bucket.value().start_reducing();
    layer->buffer->is_reducing = layer;
    if (!replicas_.settings.overlap) add_latest_sums(*layer->buffer);
  }
  unsharded_.end_gradients(block, last);
}

void Zero3::add_latest_sums(Buffer& buffer) const {
  Layer* layer = std::exchange(buffer.is_reducing, nullptr);
  if (layer == nullptr) return;
  layer->bucket.value().await_gradients();
  for (const Matrix& matrix : layer->matrices) {
    if (matrix.own_gradient) replicas_.copies.add(matrix.latest_sum, matrix.own_gradient);
  }
}

void Zero3::finish_reducing() {
  for (Buffer& buffer : buffers_) add_latest_sums(buffer);
  unsharded_.finish_reducing();
}

void Zero3::publish_weights() {
  for (Buffer& buffer : buffers_) buffer.has_weights_of = nullptr;
  unsharded_.publish_weights();
}

/// Says whether any replica has another pass.
bool Zero3::join_inference_pass(bool has_work) {
  if (!first_rank_where(replicas_.mesh.replicas, has_work)) return false;
  for (auto& [block, layer] : layers_) coming_.push_back(&layer);
  return true;
}

/// The others still need this replica's rows.
void Zero3::end_inference() {
  while (join_inference_pass(false)) {
    for (const auto& [block, layer] : layers_) await_weights(block);
  }
}

}  // namespace heddle
