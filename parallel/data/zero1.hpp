/// ZeRO-1: every replica holds all weights and gradients, and only the optimizer's state is sharded. A step
/// reduce-scatters the gradients, and all-gathers the new weights.
#pragma once

#include <map>
#include <optional>

#include "parallel/data/data_parallel.hpp"
#include "parallel/devices/timeline.hpp"
#include "parallel/mesh/device_mesh.hpp"

namespace heddle {

/// The rows of a parameter that a replica owns.
Range own_rows(const Parameter& parameter, int replicas, int replica);

/// Whether the gradient needs a copy in bf16 for its reduction.
bool reduces_in_bf16(const Parameter& parameter, Layout layout, CommunicationSettings settings);

class Zero1 final : public DataParallel {
 public:
  /// Copies between fp32 and bf16 on the device.
  using Converter = std::function<void(Tensor from, Tensor to)>;

  Zero1(Parameters& parameters, const DeviceMesh& mesh, CommunicationSettings settings, Device& device,
        Converter convert, Timeline& timeline);

  std::span<const OwnedSlice> owned() const override { return owned_; }
  void zero_gradients() override;
  void await_weights(int64_t block) override;
  void start_reducing(int64_t block) override;
  void finish_reducing() override;
  void publish_weights() override;
  void synchronize() override;

 private:
  struct Block {
    std::vector<SplitTensor> values;
    std::vector<SplitTensor> gradients;                        ///< in the type of their reduction
    std::vector<std::pair<SplitTensor, SplitTensor>> in_bf16;  ///< fp32 gradients, each with its copy
    std::vector<Tensor> on_all_stages;  ///< own rows of the gradients that every stage has a term of
    std::optional<Pending> reducing;
    std::optional<Pending> gathering;
  };

  void add_to_block(const Parameter& parameter, Arena& arena);
  void reduce_scatter(int64_t number, Block& block);
  Phase phase_on(const Group& group, Timeline::Label label) const;

  const Parameters& parameters_;
  const DeviceMesh& mesh_;
  CommunicationSettings settings_;
  Device& device_;
  Converter convert_;
  Timeline& timeline_;
  std::vector<OwnedSlice> owned_;
  Arena bf16_memory_;
  std::map<int64_t, Block> blocks_;  ///< without the frozen parameters
  Tensor tied_gradient_;  ///< own rows of the embedding matrix's, if another stage has a term of it
};

}  // namespace heddle
