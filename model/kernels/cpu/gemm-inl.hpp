/// GEMMs, after Goto and van de Geijn: a tile of sums stays in the registers, a strip of `a` in the
/// first-level cache and a block of `b` in the second. Each thread packs the operands of its own part.

namespace heddle::HWY_NAMESPACE {

constexpr int64_t block_width = HWY_TARGET == HWY_AVX3 ? 512 : 256;  ///< of `b`, at the full depth
constexpr int64_t block_height = 96;                                 ///< of a transposed `a`

/// One thread's GEMM: for each block of columns, a loop over blocks of the depth.
template <class T>
class BlockedGemm {
 public:
  static constexpr int64_t b_floats = block_width * (block_depth + 1);
  static constexpr int64_t packed_floats = b_floats + block_height * strip_pitch;

  static int64_t floats_needed(const Gemm& op, const GemmShape& part) {
    // The depth is divided evenly, so with more than one block each has at least half of `block_depth`.
    const int64_t widest = std::min(round_up(part.cols, tile_width), 2 * block_width);
    const bool carries = op.out.type != DType::fp32 && words_for<T>(part.depth) > block_depth;
    return packed_floats + (carries ? part.rows * (widest + skew) : 0);
  }

  BlockedGemm(const Gemm& op, float* memory) : op_(op), b_(memory), a_(b_ + b_floats) {}

  void run() const {
    const auto [rows, cols, depth] = shape_of(op_);
    const int64_t step_words = words_in_a_block<T>(depth);
    const int64_t step_depth = step_words * numbers_in_a_word<T>;
    const int64_t panels = divide_up(cols, tile_width);
    const int64_t blocks = divide_up(panels, b_floats / Panels::pitch_of(step_words, tile_width));
    for (int64_t block = 0; block < blocks; ++block) {
      const Range across = intersect(split(panels, blocks, block).scaled(tile_width), {0, cols});
      const Tensor out = op_.out.slice_cols(across);
      const Tensor carried = carried_for(out);
      for (int64_t k = 0; k < depth; k += step_depth) {
        const Tensor earlier = k > 0 ? carried : op_.accumulate ? out : Tensor();
        const Epilogue last{out, earlier, op_.bias ? op_.bias.slice_rows(across) : Tensor(), op_.relu};
        multiply_block({k, std::min(depth, k + step_depth)}, across,
                       k + step_depth < depth ? Epilogue{carried, earlier} : last);
      }
    }
  }

 private:
  /// Sums that are not whole yet stay in fp32.
  Tensor carried_for(const Tensor& out) const {
    if (out.type == DType::fp32) return out;
    return {reinterpret_cast<std::byte*>(b_ + packed_floats), DType::fp32, out.rows, out.cols,
            round_up(out.cols, tile_width) + skew};
  }

  void multiply_block(Range along, Range across, const Epilogue& to) const {
    const Panels b(b_, words_for<T>(along.size()), tile_width);
    op_.transpose_b ? pack_rows<T, tile_width>(op_.b.slice_rows(across).slice_cols(along), b)
                    : pack_columns<T, tile_width>(op_.b.slice_rows(along).slice_cols(across), b);
    op_.transpose_a ? multiply_columns(op_.a.slice_rows(along), b, to)
                    : multiply_rows(op_.a.slice_cols(along), b, to);
  }

  /// to = a b. Each strip fetches the next.
  void multiply_rows(const Tensor& a, const Panels& b, const Epilogue& to) const {
    const auto strip = [&](int64_t top) {
      return a.slice_rows({std::min(top, a.rows), std::min(top + tile_height, a.rows)});
    };
    for (int64_t top = 0; top < a.rows; top += tile_height) {
      copy_rows<T, strip_pitch>(strip(top), a_);
      strip_multiplier<T, strip_pitch, 1>(a.rows - top)(a_, b, to, top, Prefetcher(strip(top + tile_height)));
    }
  }

  /// to = aᵀ b. Each strip fetches its share of the next block.
  void multiply_columns(const Tensor& a, const Panels& b, const Epilogue& to) const {
    const auto block = [&](int64_t first) {
      return a.slice_cols({std::min(first, a.cols), std::min(first + block_height, a.cols)});
    };
    const Panels strips(a_, b.depth, tile_height);
    for (int64_t top = 0; top < a.cols; top += tile_height) {
      const int64_t strip = top % block_height / tile_height;
      if (strip == 0) pack_columns<T, tile_height>(block(top), strips);
      const Tensor next = block(top - top % block_height + block_height);
      const Prefetcher prefetcher(next.slice_rows(split(a.rows, block_height / tile_height, strip)));
      strip_multiplier<T, 1, tile_height>(a.cols - top)(strips[strip], b, to, top, prefetcher);
    }
  }

  Gemm op_;
  float* b_;
  float* a_;
};

/// Finishes some rows of a split-K GEMM whose partial sums lie `apart` floats after each other.
template <class T>
void add_partial_sums(const Gemm& op, Range rows, const Tensor& first, int k_splits, int64_t apart) {
  const Epilogue to{op.out, op.accumulate ? op.out : Tensor(), op.bias, op.relu};
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    for (int64_t c = 0; c < first.cols; c += lanes) {
      Floats sum = all(0);
      for (int term = 0; term < k_splits; ++term)
        sum = hn::Add(sum, load(first.row<float>(r) + c + term * apart));
      finish<T>(to, r, c, sum);
    }
  }
}

template <class T>
void gemm(const Gemm& op, ThreadMemory& memory) {
  if (op.out.size() == 0 || op.a.size() == 0) return;
  const GemmPartition parts(shape_of(op), thread_count(),
                            {tile_height / 3, tile_width, numbers_in_a_word<T>});
  const int k_splits = parts.k_splits();
  const GemmShape largest = parts.largest();
  const bool is_short = ShortGemm::suits(op);
  const int64_t working =
      is_short ? ShortGemm::floats_needed(largest) : BlockedGemm<T>::floats_needed(op, largest);
  const Tensor own = memory.rows(working + (k_splits > 1 ? largest.rows * largest.cols : 0));
  const auto partial_sum_of = [&](int thread, const Tensor& out) {
    return Tensor{reinterpret_cast<std::byte*>(own.row<float>(thread) + working), DType::fp32, out.rows,
                  out.cols, largest.cols};
  };
  with_work_stealing(is_short ? 1 : parts.tasks(), [&](int part, int task, int thread) HWY_ATTR {
    Gemm sliced = slice(op, parts.of(part));
    if (k_splits > 1)
      sliced = {sliced.a, sliced.b, partial_sum_of(part, sliced.out), op.transpose_a, op.transpose_b};
    if (!is_short) sliced = slice(sliced, parts.task_of(shape_of(sliced), task));
    if (sliced.out.size() == 0) return;
    float* const floats_of_thread = own.row<float>(thread);
    is_short ? ShortGemm(sliced, floats_of_thread).run() : BlockedGemm<T>(sliced, floats_of_thread).run();
  });
  if (k_splits == 1) return;

  in_parallel(thread_count(), [&](Range, int thread) HWY_ATTR {
    const Gemm sliced = slice(op, parts.of(thread));
    add_partial_sums<T>(sliced, split(sliced.out.rows, k_splits, thread % k_splits),
                        partial_sum_of(thread - thread % k_splits, sliced.out), k_splits, own.stride);
  });
}

}  // namespace heddle::HWY_NAMESPACE
