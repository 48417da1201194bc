/* How far ahead, and how much of, a scattered row is prefetched. */
#ifndef RAFTER_INDEX_CPU_LOOKAHEAD_H
#define RAFTER_INDEX_CPU_LOOKAHEAD_H

#include "core/arith.h"
#include "core/cache.h"

enum {
    /* Cache lines between a prefetch and its use. */
    LINES_AHEAD = 96,
    /* Further into a row, the processor prefetches by itself. */
    MAX_PREFETCH_BYTES = 512,
};

struct lookahead {
    int64_t rows, bytes;
};

static inline struct lookahead lookahead_for(int64_t row_bytes)
{
    const int64_t bytes = min64(row_bytes, MAX_PREFETCH_BYTES);
    return (struct lookahead){LINES_AHEAD / ceil_div(bytes, CACHE_LINE_BYTES), bytes};
}

#endif
