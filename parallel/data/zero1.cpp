#include "parallel/data/zero1.hpp"

namespace heddle {

namespace {

bool holds_first_copy(const Parameter& parameter, const DeviceMesh& mesh) {
  switch (parameter.replication) {
    case Replication::tensor_parallel: return mesh.tensor->rank() == 0;
    case Replication::tied_embeddings: return mesh.tied_embeddings->rank() == 0;
    case Replication::model_parallel: return mesh.tensor->rank() == 0 && mesh.pipeline->rank() == 0;
    default: return true;
  }
}

}  // namespace

Zero1::Zero1(Parameters& parameters, const Replicas& replicas, FirstChunk first_chunk)
    : parameters_(parameters), replicas_(replicas), frozen_(std::in_place, replicas, -1) {
  const Group& group = replicas.group();
  parameters.allocate_values(replicas.device, group.size());
  parameters.allocate_gradients(replicas.device, group.size());
  std::vector<const Parameter*> in_buckets;
  for (const Parameter& parameter : parameters.all()) {
    const Range rows = own_rows(parameter, group.size(), group.rank());
    OwnedSlice& own =
        owned_.emplace_back(OwnedSlice{&parameter, rows, {}, {}, holds_first_copy(parameter, replicas.mesh)});
    if (parameter.sharded) continue;
    own.value = parameter.value.slice_rows(rows);
    own.gradient = parameter.gradient.slice_rows(rows);
    if (parameter.frozen) {
      frozen_->add_weights(replicas.split(parameter.value));
    } else if (parameter.embeds_tokens && first_chunk.last_block > 0 && group.size() > 1) {
      embedding_.emplace(parameter, replicas, first_chunk);
      if (on_two_stages(parameter, replicas.mesh.layout)) tied_gradient_ = embedding_->own_sum();
    } else {
      in_buckets.push_back(&parameter);
    }
  }
  const Purpose purpose{"the gradients in bf16", "set --parallel.gradients fp32"};
  bf16_memory_ = fitted_arena(replicas.device, purpose, [&](Arena& arena) {
    buckets_.clear();
    on_all_stages_.clear();
    for (const Parameter* parameter : in_buckets) add_to_bucket(*parameter, arena);
  });
}

void Zero1::add_to_bucket(const Parameter& parameter, Arena& arena) {
  const Layout& layout = replicas_.mesh.layout;
  Bucket& bucket = buckets_.try_emplace(parameter.block, replicas_, parameter.block).first->second;
  bucket.add_weights(replicas_.split(parameter.value));
  const Tensor own_sum = bucket.add_gradient(parameter, arena);
  if (on_two_stages(parameter, layout)) tied_gradient_ = own_sum;
  if (parameter.replication == Replication::model_parallel && layout.pipeline > 1)
    on_all_stages_.push_back(own_sum);
}

void Zero1::zero_gradients() {
  if (!replicas_.settings.overlap) synchronize();
  if (parameters_.gradients().size() > 0) replicas_.device.zero(parameters_.gradients());
}

void Zero1::await_weights(int64_t block) {
  if (embedding_) embedding_->await_weights(block);
  if (const auto found = buckets_.find(block); found != buckets_.end()) found->second.await_weights();
}

void Zero1::begin_gradients(int64_t block, bool last) {
  if (last && embedding_) embedding_->begin_gradients(block);
}

void Zero1::end_gradients(int64_t block, bool last) {
  if (last && replicas_.settings.overlap) start_reducing(block);
}

void Zero1::start_reducing(int64_t block) {
  if (embedding_) embedding_->end_gradients(block);
  if (const auto found = buckets_.find(block); found != buckets_.end()) found->second.start_reducing();
}

void Zero1::finish_reducing() {
  if (!replicas_.settings.overlap) {
    for (int64_t block = buckets_.empty() ? 0 : buckets_.rbegin()->first; block >= 0; --block)
      start_reducing(block);
  }
  for (auto& [block, bucket] : buckets_) bucket.await_gradients();
  if (embedding_) embedding_->await_gradients();
  sum_copies();
  for (const auto& [block, bucket] : buckets_) bucket.widen_sums();
  if (embedding_) embedding_->widen_sums();
}

/// The copies of a replicated parameter get the same sums, and so stay identical.
void Zero1::sum_copies() {
  const auto sum_over = [&](Group& group, Tensor gradient, Timeline::Label label) {
    const Phase phase(&replicas_.timeline, label);
    group.all_reduce(gradient).wait();
  };
  const DeviceMesh& mesh = replicas_.mesh;
  if (mesh.layout.tensor > 1 && parameters_.replicated_gradients().size() > 0)
    sum_over(*mesh.tensor, parameters_.replicated_gradients(),
             {"sum replicated gradients", Activity::tensor});
  if (tied_gradient_)
    sum_over(*mesh.tied_embeddings, tied_gradient_, {"sum the embedding's gradient", Activity::pipeline});
  for (const Tensor& gradient : on_all_stages_)
    sum_over(*mesh.pipeline, gradient, {"sum shared gradients", Activity::pipeline});
}

void Zero1::expect_tokens(const std::vector<bool>& embedded) {
  if (embedding_) embedding_->expect_tokens(embedded);
}

void Zero1::publish_weights() {
  if (frozen_) {
    frozen_->start_gathering();
    frozen_->await_weights();
    frozen_.reset();
  }
  if (embedding_) embedding_->publish_weights();
  for (auto& [block, bucket] : buckets_) bucket.start_gathering();
}

void Zero1::synchronize() {
  if (embedding_) embedding_->synchronize();
  for (auto& [block, bucket] : buckets_) bucket.await_weights();
}

}  // namespace heddle
