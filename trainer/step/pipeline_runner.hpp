/// Executes a pipeline schedule on this rank's chunks.
#pragma once

#include "trainer/step/micro_batch_state.hpp"

namespace heddle {

/// How many micro-batches a chunk needs memory for. One more mailbox lets the last send end in its own time.
inline InFlight room_needed(const Schedule& schedule, int chunk, const Layout& layout) {
  const InFlight most = most_in_flight(schedule, chunk);
  return {most.computing, most.in_all + (layout.pipeline > 1 ? 1 : 0)};
}

class PipelineRunner {
 public:
  /// What one run of a schedule works on.
  struct Job {
    std::span<const Batch> micro_batches;
    std::optional<Random> noise;  ///< given in training
    LossOptions objective;
    Tensor loss_sums;  ///< fp32, [2]
  };

  /// For micro-batches with up to `most_tokens` on each side.
  PipelineRunner(const Engine& engine, std::span<const ModelChunk> chunks, Group& pipeline,
                 DataParallel& data_parallel, const RunSettings& settings, Timeline& timeline,
                 int64_t most_tokens);

  /// Takes the memory that the schedule needs, unless it has it already.
  void reserve(const Schedule& schedule);

  void run(const Schedule& schedule, const Job& job);

 private:
  struct Underway {
    std::optional<MicroBatchState> flight;
    std::optional<LayerContext> context;
    Pending arriving;
    Pending states_leaving;
    Pending gradients_leaving;
  };

  /// Micro-batches take a chunk's mailboxes in turn, and its arenas for activations too.
  struct Chunk {
    const ModelChunk& stage;
    ChunkProfile needs;
    std::vector<Arena> mailboxes;
    std::vector<Arena> activations;
    std::vector<Underway> micro_batches;
  };

  void compute(Action action, Chunk& chunk, const Job& job);
  void transfer(Action action, Underway& underway);
  void open_mailbox(Chunk& chunk, int64_t micro_batch, const Job& job);
  void open_pass(Chunk& chunk, int64_t micro_batch, const Job& job);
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
