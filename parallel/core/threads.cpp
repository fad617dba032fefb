#include "parallel/core/threads.hpp"

#include <omp.h>

#include <atomic>
#include <vector>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace heddle {

void start_threads(int count) {
  omp_set_dynamic(0);
  omp_set_num_threads(count);
#ifdef __x86_64__
  constexpr unsigned flush_to_zero = 0x8000;
  constexpr unsigned denormals_are_zero = 0x0040;
#pragma omp parallel
  _mm_setcsr(_mm_getcsr() | flush_to_zero | denormals_are_zero);
#elif defined(__aarch64__)
  constexpr unsigned flush_to_zero = 1U << 24;
#pragma omp parallel
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | flush_to_zero);
#endif
}

int thread_count() { return omp_get_max_threads(); }

void in_parallel(int64_t count, const std::function<void(Range, int)>& body) {
  const int threads = thread_count();
#pragma omp parallel for schedule(static, 1)
  for (int thread = 0; thread < threads; ++thread) body(split(count, threads, thread), thread);
}

void with_work_stealing(int tasks, const std::function<void(int, int, int)>& body) {
  const int threads = thread_count();
  if (tasks == 1) return in_parallel(threads, [&](Range, int thread) { body(thread, 0, thread); });
  struct alignas(64) Counter {
    std::atomic<int> taken = 0;
  };
  std::vector<Counter> counters(threads);
  in_parallel(threads, [&](Range, int thread) {
    for (const int part : {thread, (thread + 1) % threads}) {
      for (int task = counters[part].taken++; task < tasks; task = counters[part].taken++)
        body(part, task, thread);
    }
  });
}

}  // namespace heddle
