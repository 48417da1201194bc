/* A seeded permutation that is computed an item at a time, so that a few items of a huge one are
 * cheap. */
#ifndef RAFTER_VPQ_SHUFFLE_H
#define RAFTER_VPQ_SHUFFLE_H

#include "core/arith.h"

enum { SHUFFLE_ROUNDS = 4 };

struct shuffle {
    uint64_t count, mask;
    int shift;
    uint64_t factors[SHUFFLE_ROUNDS], offsets[SHUFFLE_ROUNDS];
};

/* SplitMix64 */
static inline uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

/* Of the numbers below count, which is at least 1. */
static inline struct shuffle shuffle_of(int64_t count, uint64_t *random)
{
    const int bits = bits_below(count);
    struct shuffle shuffle = {
        .count = (uint64_t)count, .mask = ((uint64_t)1 << bits) - 1, .shift = (bits + 1) / 2};
    for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
        shuffle.factors[round] = next_random(random) | 1;
        shuffle.offsets[round] = next_random(random);
    }
    return shuffle;
}

/* Each round permutes the numbers up to mask. Following item's cycle until it is back below count
 * permutes those, in under two steps on average. */
static inline int64_t shuffled(const struct shuffle *shuffle, int64_t item)
{
    uint64_t value = (uint64_t)item;
    do {
        for (int round = 0; round < SHUFFLE_ROUNDS; round++) {
            value = (value * shuffle->factors[round] + shuffle->offsets[round]) & shuffle->mask;
            value ^= value >> shuffle->shift;
        }
    } while (value >= shuffle->count);
    return (int64_t)value;
}

#endif
