/// A fit in plain sentences, which `heddle fit` prints and a report shows.
#pragma once

#include "launch/reports/size_study.hpp"

namespace heddle {

/// Unless the user names a budget, a forecast is for so many times the FLOPs of the largest run.
constexpr double usual_reach = 10;

std::string formula_of(const ScalingLaw& law);

/// Its intervals, how N and FLOPs are counted, and the check on held-out runs.
std::vector<std::string> words_on_the_fit(const SizeStudy& study);

std::string words_on_the_optimum(const LawFit& fit, double flops);
std::string words_on_a_run(const LawFit& fit, RunSize run);

}  // namespace heddle
