/// Stands in for NVTX's ranges. Each is counted as "range NAME".
#pragma once

int nvtxRangePushA(const char* name);
int nvtxRangePop();
