#include "launch/scaling/robust_fit.hpp"

#include <algorithm>
#include <unsupported/Eigen/LevenbergMarquardt>

namespace heddle {

namespace {

/// Beyond this residual the loss grows linearly, so that a run that went wrong hardly counts.
constexpr double huber_delta = 1e-3;

/// Levenberg-Marquardt minimises a sum of squares, so each residual is replaced by the root of its Huber
/// loss. The unknowns are the logarithms of the law's terms at the points' centre, and the exponents: ln E,
/// ln A′, α, ln B′, β.
class Problem : public Eigen::DenseFunctor<double> {
 public:
  Problem(std::span<const Observation> points, bool with_tokens)
      : DenseFunctor(with_tokens ? 5 : 3, static_cast<int>(points.size())),
        log_n_(points.size()),
        log_d_(points.size()),
        log_loss_(points.size()) {
    for (int i = 0; i < values(); ++i) {
      log_n_[i] = std::log(points[i].parameters);
      log_d_[i] = std::log(points[i].tokens);
      log_loss_[i] = std::log(points[i].loss);
    }
    log_n_ -= centre_n_ = log_n_.mean();
    log_d_ -= centre_d_ = log_d_.mean();
  }

  int operator()(const InputType& x, ValueType& roots) const {
    const Eigen::ArrayXd residuals = terms_at(x).rowwise().sum().log() - log_loss_;
    roots = residuals.unaryExpr(&root_of_huber);
    // A step that overflows must count as a bad one.
    if (!roots.allFinite()) roots.setConstant(1e3);
    return 0;
  }

  int df(const InputType& x, JacobianType& jacobian) const {
    const Eigen::ArrayX3d terms = terms_at(x);
    const Eigen::ArrayXd sums = terms.rowwise().sum();
    const Eigen::ArrayXd slopes = (sums.log() - log_loss_).unaryExpr([](double r) {
      return huber_delta / std::max(huber_delta, std::abs(root_of_huber(r)));
    }) / sums;
    jacobian.col(0) = slopes * terms.col(0);
    jacobian.col(1) = slopes * terms.col(1);
    jacobian.col(2) = -slopes * terms.col(1) * log_n_;
    if (inputs() == 3) return 0;
    jacobian.col(3) = slopes * terms.col(2);
    jacobian.col(4) = -slopes * terms.col(2) * log_d_;
    return 0;
  }

  /// Returns what remains of the loss.
  double minimize(InputType& x) {
    Eigen::LevenbergMarquardt<Problem> solver(*this);
    solver.setMaxfev(1000);
    solver.minimize(x);
    return solver.fnorm();
  }

  /// These shares of the loss at the centre go to E, and of the rest to the parameters' term.
  InputType start(double floor_share, double size_share, double alpha, double beta) const {
    const double centre = log_loss_.mean();
    InputType x(5);
    x << centre + std::log(floor_share), centre + std::log((1 - floor_share) * size_share), alpha,
        centre + std::log((1 - floor_share) * (1 - size_share)), beta;
    return x.head(inputs());
  }

  InputType start(const ScalingLaw& law) const {
    InputType x(5);
    // From 0, E could never rise.
    x << std::max(std::log(law.e), log_loss_.mean() - 4), std::log(law.a) - law.alpha * centre_n_, law.alpha,
        std::log(law.b) - law.beta * centre_d_, law.beta;
    return x.head(inputs());
  }

  ScalingLaw law_of(const InputType& x) const {
    ScalingLaw law{std::exp(x[0]), std::exp(x[1] + x[2] * centre_n_), x[2]};
    if (inputs() == 3) return law;
    law.b = std::exp(x[3] + x[4] * centre_d_);
    law.beta = x[4];
    return law;
  }

 private:
  static double root_of_huber(double r) {
    return std::abs(r) <= huber_delta
               ? r
               : std::copysign(std::sqrt(huber_delta * (2 * std::abs(r) - huber_delta)), r);
  }

  Eigen::ArrayX3d terms_at(const InputType& x) const {
    Eigen::ArrayX3d terms = Eigen::ArrayX3d::Zero(values(), 3);
    terms.col(0) = std::exp(x[0]);
    terms.col(1) = (x[1] - x[2] * log_n_).exp();
    if (inputs() == 5) terms.col(2) = (x[3] - x[4] * log_d_).exp();
    return terms;
  }

  Eigen::ArrayXd log_n_;
  Eigen::ArrayXd log_d_;
  Eigen::ArrayXd log_loss_;
  double centre_n_;
  double centre_d_;
};

}  // namespace

ScalingLaw robust_fit(std::span<const Observation> points, bool with_tokens) {
  Problem problem(points, with_tokens);
  Problem::InputType best = problem.start(0.5, 0.5, 0.3, 0.3);
  double least = problem.minimize(best);
  for (const double floor_share : {0.1, 0.5, 0.9}) {
    for (const double size_share : {0.2, 0.8}) {
      for (const double alpha : {0.1, 0.3, 0.9}) {
        for (const double beta : {0.1, 0.3, 0.9}) {
          Problem::InputType x = problem.start(floor_share, size_share, alpha, beta);
          const double loss = problem.minimize(x);
          if (loss < least) best = x;
          least = std::min(least, loss);
        }
      }
    }
  }
  return problem.law_of(best);
}

ScalingLaw refit(std::span<const Observation> points, const ScalingLaw& start) {
  Problem problem(points, start.has_tokens());
  Problem::InputType x = problem.start(start);
  problem.minimize(x);
  return problem.law_of(x);
}

}  // namespace heddle
