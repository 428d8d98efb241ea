// What a kernel's vector functions need.

#pragma once

#include "api/compute/eltwise_unary/eltwise_unary.h"

// The math thread has each function once, however often it is called. On the other threads it is empty.
#ifdef TRISC_MATH
#define TTK_VECTOR_FUNCTION __attribute__((noinline)) static void
#else
#define TTK_VECTOR_FUNCTION ALWI void
#endif

namespace ttk {

ALWI void vector_init() { MATH((_llk_math_eltwise_unary_sfpu_init_<SfpuType::unused>())); }

}  // namespace ttk
