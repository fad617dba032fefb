#include "trainer/run/progress_line.hpp"

#include <cmath>
#include <utility>

#include "parallel/core/messages.hpp"

namespace heddle {

namespace {

constexpr const char* erase_line = "\r\033[K";

std::string describe_loss(double nll, const std::string& objective) {
  return fmt::format("loss {:.4f}{}", nll, objective.empty() ? "" : " (" + objective + ')');
}

std::string describe_validation(int64_t step, const ValidationScores& scores) {
  std::string line = fmt::format("step {}  validation {}", step, describe_loss(scores.nll, scores.objective));
  line += scores.accuracy && scores.macro_f1
              ? fmt::format("  accuracy {:.4f}  macro-F1 {:.4f}", *scores.accuracy, *scores.macro_f1)
              : fmt::format("  perplexity {:.2f}", std::exp(scores.nll));
  if (scores.bleu && scores.chrf)
    line += fmt::format("  tok:{}  BLEU {:.2f}  chrF {:.2f}", scores.tokenizer, *scores.bleu, *scores.chrf);
  return scores.set.empty() ? line : line + "  on " + scores.set;
}

}  // namespace

std::string duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (whole < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

void ProgressLine::show(const StepMetrics& metrics) {
  window_.steps += 1;
  window_.seconds += metrics.seconds;
  window_.tokens += static_cast<double>(metrics.src_tokens + metrics.tgt_tokens);
  if (!metrics.skipped) {
    window_.labels += static_cast<double>(metrics.tgt_tokens);
    window_.nll += static_cast<double>(metrics.tgt_tokens) * metrics.nll;
  }

  const bool is_logged =
      std::exchange(first_, false) || metrics.step % log_every_ == 0 || metrics.step == last_step_;
  if (is_logged || metrics.skipped || !metrics.validation.empty()) clear();
  if (metrics.skipped) warn("step {} is skipped: its loss or gradient is not finite", metrics.step);
  if (is_logged) {
    note("{}", describe(metrics));
    window_ = {};
  }
  show_validation(metrics);
  if (terminal_ && !is_logged) {
    (void)std::fputs((erase_line + describe(metrics)).c_str(), stderr);
    showing_ = true;
  }
}

void ProgressLine::show_validation(const StepMetrics& metrics) {
  for (const ValidationScores& scores : metrics.validation)
    note("{}", describe_validation(metrics.step, scores));
}

void ProgressLine::clear() {
  if (std::exchange(showing_, false)) (void)std::fputs(erase_line, stderr);
}

std::string ProgressLine::describe(const StepMetrics& metrics) const {
  const double seconds_left =
      static_cast<double>(last_step_ - metrics.step) * window_.seconds / window_.steps;
  return fmt::format("step {}/{}  {}  lr {:.2e}  {:.0f} tokens/s  {} left", metrics.step, last_step_,
                     describe_loss(window_.nll / window_.labels, objective_), metrics.lr,
                     window_.tokens / window_.seconds, duration(seconds_left));
}

}  // namespace heddle
