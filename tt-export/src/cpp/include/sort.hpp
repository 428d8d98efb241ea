// Sorting in DST. Metalium's routines keep the values in slots 0 and 1, and their indices in slots 2 and 3.

#pragma once

#include "api/compute/topk.h"

// The math thread has each routine once, however often it is called. On the other threads it is empty.
#ifdef TRISC_MATH
#define TTK_SORT_FUNCTION __attribute__((noinline, unused)) static void
#else
#define TTK_SORT_FUNCTION ALWI void
#endif

namespace ttk {

// The phases 0 to 5 sort blocks of 2 to 64 rows.
TTK_SORT_FUNCTION sort_columns(bool descending) { ckernel::topk_local_sort(0, descending ? 0 : 1, 5); }

// The first merge of lists of 32 compares rows that are one slot apart.
TTK_SORT_FUNCTION compare_and_swap() { ckernel::topk_merge(0, 0, 32); }

}  // namespace ttk
