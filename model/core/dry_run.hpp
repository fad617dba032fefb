/// Dry runs: the real layers on an engine that only counts, to learn what memory and work they would take.
/// Pipeline cuts, FLOP counts and forecasts all come from them, so no formula can fall behind the layers.
#pragma once

#include "model/core/layer_context.hpp"

namespace heddle {

/// The bytes that a micro-batch takes from each of its arenas.
struct ArenaSizes {
  int64_t kept = 0;
  int64_t scratch = 0;
  int64_t layer = 0;
};

/// What a rank does, in the units of its hardware's throughput.
struct Work {
  double flops = 0;
  double attention_flops = 0;  ///< the part of them that is in no GEMM
  double bytes = 0;            ///< that kernels read and write
  double kernels = 0;
  double sent_bytes = 0;  ///< to its tensor group
  double messages = 0;
};

class DryRun {
 public:
  explicit DryRun(const EngineShape& shape);
  ~DryRun();

  /// No tensor of the context may be touched.
  LayerContext context(const Batch& batch, bool training, bool recompute = false, KvCache* cache = nullptr);

  ArenaSizes footprint() const { return {kept_.peak(), scratch_.peak(), layer_.peak()}; }

  /// Since the last call.
  Work take_work();
  /// For work that needs no batch.
  Kernels& kernels();

 private:
  class Counter;

  std::unique_ptr<Counter> counter_;
  DType type_;
  Arena kept_;
  Arena scratch_;
  Arena layer_;
};

}  // namespace heddle
