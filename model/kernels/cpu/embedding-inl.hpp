/// Embedding, positions and dropout in one pass, and its backward.

namespace heddle::HWY_NAMESPACE {

template <class T>
void embed(const Embed& op) {
  in_parallel(op.out.rows, [&](Range rows, int) HWY_ATTR {
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      const Token& token = op.tokens[r];
      if (!owns(op.ids, token)) {
        std::fill_n(op.out.row<T>(r), op.out.cols, T{});
        continue;
      }
      const Row<T> out(op.out, r);
      const Row<T> word(op.matrix, std::max(token.id, 0) - op.ids.begin);
      const Row<float> position(op.positions, row_or_last(token.position, op.positions));
      const Row<float> type(op.types, row_or_last(token.type, op.types));
      const Floats scale = all(token.id == no_token ? 0 : op.scale);
      const Mask dropout = Mask::along_features(op.dropout, op.tokens, r);
      for (int64_t i = 0; i < op.out.cols; i += lanes) {
        const Floats sum = hn::MulAdd(word[i], scale, op.positions ? position[i] : all(0));
        out.set(i, dropout(i, op.types ? hn::Add(sum, type[i]) : sum));
      }
    }
  });
}

template <class T>
void embed_gradient(const EmbedGradient& op) {
  // Every thread reads all the tokens, and adds to rows of its own.
  const int threads = thread_count();
  in_parallel(threads, [&](Range, int thread) HWY_ATTR {
    for (const int32_t r : op.order) {
      const Token& token = op.tokens[r];
      const int64_t row = op.row_of(token);
      if (!owns(op.ids, token) || row < 0 || row % threads != thread) continue;
      const Row<T> d_out(op.d_out, r);
      const Row<float> d_matrix(op.d_matrix, row);
      const Mask dropout = Mask::along_features(op.dropout, op.tokens, r);
      for (int64_t i = 0; i < op.d_out.cols; i += lanes) {
        d_matrix.add(i, dropout(i, hn::Mul(d_out[i], all(op.scale))));
      }
    }
  });
}

template <class T>
void gather_rows(const GatherRows& op) {
  in_parallel(std::ssize(op.rows), [&](Range rows, int) {
    for (int64_t r = rows.begin; r < rows.end; ++r)
      std::copy_n(op.from.row<T>(op.rows[r]), op.from.cols, op.to.row<T>(r));
  });
}

template <class T>
void scatter_rows(const ScatterRows& op) {
  in_parallel(std::ssize(op.rows), [&](Range rows, int) {
    for (int64_t r = rows.begin; r < rows.end; ++r)
      std::copy_n(op.from.row<T>(r), op.from.cols, op.to.row<T>(op.rows[r]));
  });
}

}  // namespace heddle::HWY_NAMESPACE
