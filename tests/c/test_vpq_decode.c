/* Decoding, which is exact. */
#include "support/codes.h"
#include "support/property.h"

#include <stdlib.h>

SWEEP(codes_of_every_width_are_unpacked_from_the_lowest_bit)
{
    for (int64_t bits = 4; bits <= 8; bits++)
        for (int64_t pq_dim = 1; pq_dim <= 34; pq_dim++)
            check_decode((struct vpq_case){SHAPE(19, pq_dim * (1 + (pq_dim + bits) % 5), pq_dim, 7),
                                           .bits = bits, .shared = pq_dim % 3 == 0});
}

/* Written out by hand, so that the tests' own packing cannot share a mistake with the library's. */
SWEEP(a_known_row_has_the_documented_bytes)
{
    const uint8_t row[] = {0x02, 0x01, 0, 0, 0x41, 0x0c, 0xf2, 0xc1, 0x05, 0, 0, 0};
    const int64_t codes[] = {1, 2, 3, 4, 31, 0, 23};
    struct quantiser q = quantiser_make(
        (struct vpq_case){SHAPE(1, 28, 7, 300), .bits = 5, .cloud = TIGHT, .contrast = 100});
    float *values = decode_rows(&q, row, 1);
    for (int64_t i = 0; i < 28; i++)
        assert_true(values[i] == q.centers[(int64_t)0x102 * 28 + i] +
                                     codeword_of(&q, i / 4, codes[i / 4])[i % 4]);
    uint8_t *again = encode_rows(&q, values, 1);
    assert_memory_equal(again, row, sizeof row);
    free(again);
    free(values);
    quantiser_free(&q);
}

SWEEP(every_shape_is_decoded)
{
    const int64_t shapes[][2] = {{128, 32}, {96, 48},  {832, 208}, {768, 96},    {127, 32},
                                 {33, 32},  {100, 32}, {401, 24},  {8192, 8192}, {8191, 1}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int shared = 0; shared < 2; shared++)
            check_decode((struct vpq_case){SHAPE(37, shapes[i][0], shapes[i][1], 20),
                                           .bits = shapes[i][0] > 8000 ? 4 : 8 - i % 5,
                                           .shared = shared, .offset = i % 2 ? 1000 : 0});
}

SWEEP(any_number_of_rows_is_decoded)
{
    const int64_t counts[] = {0, 1, 2, 63, 64, 65, 255, 256, 257, gpu_or_cpu(100003, 10003)};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        check_decode((struct vpq_case){SHAPE(counts[i], 64, 16, 1000)});
        check_decode((struct vpq_case){SHAPE(counts[i], 7, 3, 70001), .bits = 7});
    }
}

PROPERTY(random_cases_are_right, 100)
{
    check_decode(random_vpq_case());
}

SWEEP(padding_bits_are_ignored)
{
    struct quantiser q = quantiser_make((struct vpq_case){SHAPE(50, 21, 7, 9), .bits = 5});
    uint8_t *codes = draw_codes(&q, 50);
    for (int64_t row = 0; row < 50; row++)
        for (int64_t j = 7; j < 12; j++)
            set_code(&q, codes + row * q.row_bytes, j, 31);
    float *values = decode_rows(&q, codes, 50);
    check_decoded(&q, codes, values, 50);
    free(values);
    free(codes);
    quantiser_free(&q);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(codes_of_every_width_are_unpacked_from_the_lowest_bit),
        cmocka_unit_test(a_known_row_has_the_documented_bytes),
        cmocka_unit_test(every_shape_is_decoded),
        cmocka_unit_test(any_number_of_rows_is_decoded),
        property_test(random_cases_are_right),
        cmocka_unit_test(padding_bits_are_ignored),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
