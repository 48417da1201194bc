/* float16 and bfloat16 on the host. Rounding is to nearest, ties to even. The conversions use
 * selects rather than branches, so loops over them vectorise. */
#ifndef RAFTER_CORE_HALF_H
#define RAFTER_CORE_HALF_H

#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value)
{
    uint32_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float bits_float(uint32_t bits)
{
    float value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float bfloat16_to_float(uint16_t half)
{
    return bits_float((uint32_t)half << 16);
}

static inline uint16_t float_to_bfloat16(float value)
{
    const uint32_t bits = float_bits(value);
    const uint32_t rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    return (uint16_t)((bits & 0x7fffffff) > 0x7f800000 ? bits >> 16 | 0x40 : rounded);
}

static inline float float16_to_float(uint16_t half)
{
    const uint32_t magnitude = half & 0x7fffU;
    const uint32_t normal = (magnitude << 13) + ((magnitude >= 0x7c00 ? 224U : 112U) << 23);
    const uint32_t subnormal = float_bits((float)(int32_t)magnitude * 0x1p-24F);
    return bits_float((half & 0x8000U) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

static inline uint16_t float_to_float16(float value)
{
    const uint32_t bits = float_bits(value);
    const uint32_t magnitude = bits & 0x7fffffff;
    const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* The floats from 0.5 to 1 are 2^-24 apart, as subnormal halves are: adding 0.5 rounds. */
    const uint32_t subnormal = float_bits(bits_float(magnitude) + 0.5F) - float_bits(0.5F);
    const uint32_t finite = magnitude < 113U << 23 ? subnormal : normal;
    const uint32_t beyond = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    return (uint16_t)((bits >> 16 & 0x8000) | (magnitude >= 143U << 23 ? beyond : finite));
}

#endif
