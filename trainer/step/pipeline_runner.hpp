/// Executes a pipeline schedule on this rank's chunks.
#pragma once

#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

/// How many micro-batches a chunk needs memory for. A spare p2p buffer lets the last send finish late.
inline InFlight buffers_needed(const Schedule& schedule, int chunk, const Layout& layout) {
  const InFlight most = most_in_flight(schedule, chunk);
  return {most.computing, most.in_all + (layout.pipeline > 1 ? 1 : 0)};
}

class PipelineRunner {
 public:
  /// What a schedule works on.
  struct Inputs {
    std::span<const Batch> micro_batches;
    std::optional<Random> dropout_stream;  ///< given in training
    LossOptions loss_options;
    Tensor loss_sums;  ///< fp32, [2]
  };

  /// For micro-batches with up to `most_tokens` on each side.
  PipelineRunner(const Engine& engine, std::span<const ModelChunk> chunks, Group& pipeline,
                 DataParallel& data_parallel, const RunSettings& settings, Timeline& timeline,
                 int64_t most_tokens);

  /// Takes the memory that the schedule needs, unless it has it already.
  void reserve(const Schedule& schedule);

  void run(const Schedule& schedule, const Inputs& inputs);

 private:
  struct MicroBatch {
    std::optional<MicroBatchState> state;
    std::optional<LayerContext> context;
    Pending receiving;
    Pending sending_states;
    Pending sending_gradients;
  };

  /// Micro-batches take a chunk's buffers in turn: those for point-to-point transfers, and for activations.
  struct Chunk {
    const ModelChunk& model;
    ChunkProfile profile;
    std::vector<Arena> p2p_buffers;
    std::vector<Arena> activations;
    std::vector<MicroBatch> micro_batches;
  };

  std::vector<int64_t> blocks_of(Action action) const;
  std::vector<int64_t> blocks_read(const Schedule& schedule) const;
  void join_other_replicas(Action action, const Inputs& inputs);
  void compute(Action action, Chunk& chunk, const Inputs& inputs);
  void transfer(Action action, MicroBatch& active);
  void take_p2p_buffer(Chunk& chunk, int64_t micro_batch, const Inputs& inputs);
  void open_context(Chunk& chunk, int64_t micro_batch, const Inputs& inputs);
  void await_sends(Chunk& chunk, int64_t micro_batch);
  void await(Pending& pending, const char* name, int64_t micro_batch);

  Engine engine_;
  Group& pipeline_;
  DataParallel& data_parallel_;
  const RunSettings& settings_;
  Timeline& timeline_;
  Arena scratch_;
  Arena layer_;
  std::vector<Chunk> chunks_;
};

}  // namespace heddle
