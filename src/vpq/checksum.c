/* CRC-32 by slicing: a step looks up each of its bytes in a table of its own, so only the first
 * four look-ups wait for the step before. */
#include "vpq/checksum.h"

#include <pthread.h>

enum { STEP_BYTES = 16 };

static const uint32_t reflected_polynomial = 0xedb88320;

/* The remainder of a byte that is followed by some zero bytes. */
static uint32_t remainders[STEP_BYTES][256];

static uint32_t advance(uint32_t state, uint8_t byte)
{
    return state >> 8 ^ remainders[0][(state ^ byte) & 0xff];
}

static void fill_remainders(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t state = byte;
        for (int bit = 0; bit < 8; bit++)
            state = state >> 1 ^ (state & 1 ? reflected_polynomial : 0);
        remainders[0][byte] = state;
    }
    for (int zeros = 1; zeros < STEP_BYTES; zeros++)
        for (int byte = 0; byte < 256; byte++)
            remainders[zeros][byte] = advance(remainders[zeros - 1][byte], 0);
}

static uint32_t advance_step(uint32_t state, const uint8_t *bytes)
{
    uint32_t next = 0;
#pragma GCC unroll 16
    for (int i = STEP_BYTES - 1; i >= 0; i--) {
        const uint32_t carried = i < 4 ? state >> 8 * i & 0xff : 0;
        next ^= remainders[STEP_BYTES - 1 - i][bytes[i] ^ carried];
    }
    return next;
}

uint32_t vpq_checksum(uint32_t so_far, const void *data, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_remainders);
    const uint8_t *next = data;
    uint32_t state = ~so_far;
    for (; bytes >= STEP_BYTES; bytes -= STEP_BYTES, next += STEP_BYTES)
        state = advance_step(state, next);
    for (size_t i = 0; i < bytes; i++)
        state = advance(state, next[i]);
    return ~state;
}
