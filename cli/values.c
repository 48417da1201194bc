#include "values.h"

#include <string.h>

double draw_fraction(uint64_t *random)
{
    *random = *random * 6364136223846793005U + 1442695040888963407U;
    return (double)(*random >> 32) * 0x1p-32;
}

union number {
    float value;
    uint32_t bits;
};

void draw_values(rafter_dtype dtype, uint64_t *random, int64_t count, char *values)
{
    for (int64_t i = 0; i < count; i++) {
        const union number number = {(float)((int)(draw_fraction(random) * 257) - 128) / 128};
        if (dtype == RAFTER_FLOAT32)
            memcpy(values + 4 * i, &number, 4);
        else
            memcpy(values + 2 * i, &(uint16_t){(uint16_t)(number.bits >> 16)}, 2);
    }
}

double value_at(rafter_dtype dtype, const char *values, int64_t place)
{
    union number number = {0};
    if (dtype == RAFTER_FLOAT32) {
        memcpy(&number, values + 4 * place, 4);
    } else {
        uint16_t high = 0;
        memcpy(&high, values + 2 * place, 2);
        number.bits = (uint32_t)high << 16;
    }
    return number.value;
}

double nearest_value(rafter_dtype dtype, double value)
{
    union number number = {(float)value};
    if (dtype == RAFTER_BFLOAT16)
        number.bits = (number.bits + 0x7fff + (number.bits >> 16 & 1)) & 0xffff0000;
    return number.value;
}
