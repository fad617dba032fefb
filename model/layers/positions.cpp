#include "model/layers/positions.hpp"

#include <numbers>

namespace heddle {

namespace {

/// Rows of `width` for the positions from `first` on: the sine at each frequency, and then each cosine.
std::vector<float> sines_then_cosines(const std::vector<double>& frequencies, int64_t width, int64_t first,
                                      int64_t positions) {
  std::vector<float> rows(positions * width);
  for (int64_t position = 0; position < positions; ++position) {
    for (int64_t i = 0; i < std::ssize(frequencies); ++i) {
      const double angle = static_cast<double>(first + position) * frequencies[i];
      rows[position * width + i] = static_cast<float>(std::sin(angle));
      rows[position * width + std::ssize(frequencies) + i] = static_cast<float>(std::cos(angle));
    }
  }
  return rows;
}

/// They fall from 1 by a factor of `base` in so many `steps`.
std::vector<double> falling_frequencies(int64_t count, double base, int64_t steps) {
  std::vector<double> frequencies(count);
  for (int64_t i = 0; i < count; ++i)
    frequencies[i] = std::pow(base, -static_cast<double>(i) / static_cast<double>(steps));
  return frequencies;
}

/// Llama 3 stretches the waves that turned at most once in the original context, and keeps those that turned
/// four times.
std::vector<double> rotary_frequencies(const ModelConfig& config) {
  std::vector<double> frequencies = falling_frequencies(config.d_k / 2, config.rotary_base, config.d_k / 2);
  for (double& frequency : frequencies) {
    const double turns = static_cast<double>(config.rotary_context) * frequency / (2 * std::numbers::pi);
    frequency *= std::lerp(1 / config.rotary_stretch, 1.0, std::clamp((turns - 1) / 3, 0.0, 1.0));
  }
  return frequencies;
}

}  // namespace

/// PE(pos, 2i) = sin(pos / 10000^(2i / d_model)), and PE(pos, 2i + 1) is the cosine.
std::vector<float> sinusoids(int64_t positions, int64_t d_model) {
  std::vector<float> encodings(positions * d_model);
  for (int64_t feature = 0; feature < d_model; ++feature) {
    const double frequency =
        std::pow(1e4, -static_cast<double>(feature - feature % 2) / static_cast<double>(d_model));
    for (int64_t position = 0; position < positions; ++position) {
      const double angle = static_cast<double>(position) * frequency;
      encodings[position * d_model + feature] =
          static_cast<float>(feature % 2 == 0 ? std::sin(angle) : std::cos(angle));
    }
  }
  return encodings;
}

/// Half of a direction's buckets hold one distance each, and the others grow geometrically.
std::vector<int32_t> relative_buckets(const ModelConfig& config, bool causal) {
  const auto farthest = static_cast<int32_t>(config.relative_distance);
  const auto count = static_cast<int32_t>(causal ? config.relative_buckets : config.relative_buckets / 2);
  const int32_t exact = count / 2;
  const auto bucket_of = [&](int32_t length) {
    if (length < exact) return length;
    const double share = std::log(1.0 * length / exact) / std::log(1.0 * farthest / exact);
    // A length that lies just on a boundary must not round down.
    return std::min(count - 1, exact + static_cast<int32_t>(share * (count - exact) + 1e-9));
  };
  std::vector<int32_t> buckets;
  for (int32_t distance = -farthest; distance <= farthest; ++distance) {
    buckets.push_back(distance <= 0 ? bucket_of(-distance) : causal ? 0 : count + bucket_of(distance));
  }
  return buckets;
}

PositionTable::PositionTable(const ModelConfig& config, bool embeds) {
  const int64_t d_model = config.d_model;
  if (config.positions == Positions::rotary) {
    compute_ = std::bind_front(sines_then_cosines, rotary_frequencies(config), config.d_k, 0);
  } else if (embeds && config.positions == Positions::fairseq) {
    compute_ = std::bind_front(sines_then_cosines,
                               falling_frequencies(d_model / 2, 1e4, std::max<int64_t>(1, d_model / 2 - 1)),
                               d_model, config.position_offset);
  } else if (embeds && config.positions == Positions::sinusoidal) {
    compute_ = [d_model](int64_t positions) { return sinusoids(positions, d_model); };
  }
}

void PositionTable::extend(int64_t longest, Device& device) {
  if (!compute_ || longest <= rows_.rows) return;
  const std::vector<float> values = compute_(2 * longest);
  rows_ = {nullptr, DType::fp32, 2 * longest, std::ssize(values) / (2 * longest)};
  memory_ = device.allocate(rows_.bytes(), {"the positions", "split the longest sentences"});
  rows_.data = memory_.get();
  write(device, values, rows_);
}

}  // namespace heddle
