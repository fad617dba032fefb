#include "model/families/lazy_tensor.hpp"

#include <cmath>
#include <memory>

#include "io/storage/hdf5.hpp"

namespace heddle {

LazyTensor filled(std::vector<int64_t> shape, float value) {
  return {std::move(shape),
          [value](Range rows, Range cols) { return std::vector(rows.size() * cols.size(), value); }};
}

LazyTensor holding(std::vector<int64_t> shape, std::vector<float> values) {
  const int64_t width = std::ssize(values) / shape.front();
  const auto all = std::make_shared<std::vector<float>>(std::move(values));
  return {std::move(shape), [all, width](Range rows, Range cols) {
            std::vector<float> part;
            for (int64_t r = rows.begin; r < rows.end; ++r)
              part.insert(part.end(), all->data() + r * width + cols.begin,
                          all->data() + r * width + cols.end);
            return part;
          }};
}

LazyTensor transposed(const LazyTensor& tensor) {
  return {{tensor.cols().size(), tensor.rows().size()}, [tensor](Range down, Range across) {
            const std::vector<float> source = tensor.read(across, down);
            std::vector<float> values(source.size());
            const int64_t height = down.size();
            const int64_t width = across.size();
            for (int64_t r = 0; r < height; ++r) {
              for (int64_t c = 0; c < width; ++c) values[r * width + c] = source[c * height + r];
            }
            return values;
          }};
}

LazyTensor scaled(const LazyTensor& tensor, double factor) {
  return {tensor.shape, [tensor, factor](Range rows, Range cols) {
            std::vector<float> values = tensor.read(rows, cols);
            for (float& value : values) value = static_cast<float>(value * factor);
            return values;
          }};
}

LazyTensor rows_of(const LazyTensor& tensor, Range rows) {
  std::vector<int64_t> shape = tensor.shape;
  shape.front() = rows.size();
  return {shape,
          [tensor, rows](Range part, Range cols) { return tensor.read(part.shifted(rows.begin), cols); }};
}

LazyTensor stacked(const std::vector<LazyTensor>& parts) {
  std::vector<int64_t> shape = parts.front().shape;
  for (const LazyTensor& part : std::span(parts).subspan(1)) shape.front() += part.shape.front();
  return {shape, [parts](Range rows, Range cols) {
            std::vector<float> values;
            for (const LazyTensor& part : parts) {
              if (const Range own = intersect(rows, part.rows()); !own.empty()) {
                const std::vector<float> more = part.read(own, cols);
                values.insert(values.end(), more.begin(), more.end());
              }
              rows = rows.shifted(-part.shape.front());
            }
            return values;
          }};
}

/// Rows that are at most one row apart are read together.
LazyTensor with_rows_reordered(const LazyTensor& tensor, const IndexMap& source) {
  return {tensor.shape, [tensor, source](Range rows, Range cols) {
            std::vector<std::pair<int64_t, int64_t>> moves;
            for (int64_t r = rows.begin; r < rows.end; ++r) moves.emplace_back(source(r), r - rows.begin);
            std::ranges::sort(moves);
            const int64_t width = cols.size();
            std::vector<float> values(rows.size() * width);
            for (auto move = moves.begin(); move != moves.end();) {
              auto end = move + 1;
              while (end != moves.end() && end->first - end[-1].first <= 2) ++end;
              const Range run{move->first, end[-1].first + 1};
              const std::vector<float> found = tensor.read(run, cols);
              for (; move != end; ++move)
                std::copy_n(&found[(move->first - run.begin) * width], width, &values[move->second * width]);
            }
            return values;
          }};
}

LazyTensor with_cols_reordered(const LazyTensor& tensor, const IndexMap& source) {
  return {tensor.shape, [tensor, source](Range rows, Range cols) {
            std::vector<int64_t> picked;
            for (int64_t c = cols.begin; c < cols.end; ++c) picked.push_back(source(c));
            const std::vector<float> found = tensor.read(rows, tensor.cols());
            std::vector<float> values;
            for (size_t row = 0; row < found.size(); row += tensor.cols().size()) {
              for (const int64_t c : picked) values.push_back(found[row + c]);
            }
            return values;
          }};
}

bool are_equal(const LazyTensor& first, const LazyTensor& second, float tolerance) {
  const auto is_near = [tolerance](float a, float b) { return std::abs(a - b) <= tolerance; };
  const auto agree = [&](const TensorShard& block) {
    return std::ranges::equal(first.read(block.rows, block.cols), second.read(block.rows, block.cols),
                              is_near);
  };
  return first.shape == second.shape && std::ranges::all_of(row_blocks(whole("", first.shape)), agree);
}

}  // namespace heddle
