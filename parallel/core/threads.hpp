/// A parallel for over this rank's threads, which splits the work the same way every time.
#pragma once

#include <functional>

#include "parallel/core/range.hpp"

namespace heddle {

/// Sets the number of threads, and has each of them treat denormal numbers as zero: they are very slow.
void start_threads(int count);

int thread_count();

/// Calls `body(part, thread)` once on every thread, with its part of [0, count), which may be empty.
void in_parallel(int64_t count, const std::function<void(Range, int)>& body);

/// Calls `body(part, task, thread)` once for each task of every thread's part. A thread that has finished
/// its own part steals tasks from the next, since cores that are shared or of different kinds differ in
/// speed. So no result may depend on `thread`.
void with_work_stealing(int tasks, const std::function<void(int, int, int)>& body);

}  // namespace heddle
