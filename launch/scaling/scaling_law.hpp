/// The law of Hoffmann et al. (2022): loss = E + A / N^α + B / D^β, for N parameters and D tokens.
#pragma once

#include <cmath>

namespace heddle {

struct RunSize {
  double parameters;
  double tokens;
};

struct Observation : RunSize {
  double flops;
  double loss;
};

/// B is 0 in a law of size alone, whose E then holds what the data costs.
struct ScalingLaw {
  double e;
  double a;
  double alpha;
  double b = 0;
  double beta = 0;

  bool has_tokens() const { return b > 0; }

  double loss(RunSize run) const {
    return e + a * std::pow(run.parameters, -alpha) + b * std::pow(run.tokens, -beta);
  }

  /// The run with the least loss among those with this N · D.
  RunSize optimal(double product) const {
    const double parameters = std::pow(alpha * a / (beta * b) * std::pow(product, beta), 1 / (alpha + beta));
    return {parameters, product / parameters};
  }
};

}  // namespace heddle
