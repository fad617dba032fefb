#include "parallel/devices/timeline.hpp"

#include <exception>
#include <utility>

namespace heddle {

std::vector<Timeline::Span> Timeline::take_spans() {
  collect();
  recording_ = false;
  return std::exchange(spans_, {});
}

Timeline::Waits Timeline::take_waits() {
  collect();
  return std::exchange(waits_, {});
}

void Timeline::mark(Label label) {
  marked_.push_back(label);
  device_.mark();
}

void Timeline::collect() {
  const std::vector<double> times = device_.take_marks();
  for (size_t i = 0; i < times.size(); ++i) {
    if (marked_[i].name != nullptr) {
      open_.push_back({marked_[i], times[i], 0});
      continue;
    }
    const Span span{open_.back().label, open_.back().begin, times[i]};
    open_.pop_back();
    if (span.label.activity != Activity::compute) {
      waits_[static_cast<int>(span.label.activity)] += span.end - span.begin;
    }
    if (recording_) spans_.push_back(span);
  }
  marked_.clear();
}

Phase::Phase(Timeline* timeline, Timeline::Label label)
    : timeline_(timeline),
      timed_(timeline != nullptr && (timeline->recording_ || label.activity != Activity::compute)) {
  if (timeline_ != nullptr) timeline_->device_.begin_phase(label.name);
  if (timed_) timeline_->mark(label);
}

Phase::~Phase() noexcept(false) {
  if (timed_ && std::uncaught_exceptions() == 0) timeline_->mark({});
  if (timeline_ != nullptr) timeline_->device_.end_phase();
}

}  // namespace heddle
