/// Stands in for a thread's asynchronous copies from global to shared memory.
#pragma once

#include <cstddef>

/// The target is poisoned at once, and the bytes land only when this thread waits for them.
void __pipeline_memcpy_async(void* shared, const void* global, size_t bytes);

/// Makes a batch of the copies since the last.
void __pipeline_commit();

/// Waits for all the batches but the `newest`.
void __pipeline_wait_prior(size_t newest);
