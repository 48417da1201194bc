/* Encoding at every kind of shape, type, layout and place. */
#include "support/codes.h"
#include "support/property.h"

#include <stdlib.h>

static void check_dims(const int64_t *dims, int count)
{
    for (int i = 0; i < count; i++)
        check_encode((struct vpq_case){
            SHAPE(gpu_or_cpu(700, 70), dims[i], ceil_div(dims[i], 4), 300), .bits = 4});
}

SWEEP(labels_are_nearest_up_to_128_dimensions)
{
    const int64_t dims[] = {128, 32, 64, 96, 4, 8, 16, 36, 48, 68, 100, 124};
    check_dims(dims, COUNT_OF(dims));
}

SWEEP(labels_are_nearest_above_128_dimensions)
{
    const int64_t dims[] = {256, 132, 160, 192, 200, 768, 784, 1028};
    check_dims(dims, COUNT_OF(dims));
}

SWEEP(labels_are_nearest_in_odd_dimensions)
{
    const int64_t dims[] = {1, 2, 3, 7, 31, 33, 63, 65, 95, 97, 127, 129, 257};
    check_dims(dims, COUNT_OF(dims));
}

SWEEP(labels_are_nearest_among_any_number_of_centres)
{
    const int64_t counts[] = {1, 2, 3, 63, 64, 65, 127, 128, 129, 255, 256, 257, 1000, 1024, 4500};
    for (int i = 0; i < COUNT_OF(counts); i++)
        for (int64_t dim = 24; dim < 200; dim += 52)
            check_encode(
                (struct vpq_case){SHAPE(gpu_or_cpu(500, 20), dim, dim / 4, counts[i]), .bits = 4});
}

SWEEP(labels_can_pass_16_bits)
{
    check_encode((struct vpq_case){SHAPE(gpu_or_cpu(300, 30), 16, 4, 70001), .bits = 4});
    check_encode((struct vpq_case){SHAPE(gpu_or_cpu(70, 5), 4, 2, 1 << 20), .bits = 4});
}

/* Each width, with and without sharing, with whole warps of subspaces and with ragged ones. */
static void check_pieces(int64_t pq_len)
{
    for (int64_t bits = 8; bits >= 4; bits--)
        for (int variant = 0; variant < 4; variant++) {
            const int64_t whole = pq_len > 8 ? 8 : 32;
            const int64_t pq_dim = variant < 2 ? whole : whole + 5;
            check_encode((struct vpq_case){SHAPE(gpu_or_cpu(300, 35), pq_dim * pq_len, pq_dim, 5),
                                           .bits = bits, .shared = variant % 2});
        }
}

SWEEP(codes_are_nearest_for_pieces_of_1)
{
    check_pieces(1);
}

SWEEP(codes_are_nearest_for_pieces_of_2)
{
    check_pieces(2);
}

SWEEP(codes_are_nearest_for_pieces_of_3)
{
    check_pieces(3);
}

SWEEP(codes_are_nearest_for_pieces_of_4)
{
    check_pieces(4);
}

SWEEP(codes_are_nearest_for_pieces_of_5_to_8)
{
    for (int64_t pq_len = 8; pq_len >= 5; pq_len--)
        check_pieces(pq_len);
}

SWEEP(codes_are_nearest_for_pieces_of_9_to_16)
{
    check_pieces(16);
    check_pieces(12);
    check_pieces(9);
}

SWEEP(codes_are_nearest_for_longer_pieces)
{
    check_pieces(17);
    check_pieces(32);
    check_encode((struct vpq_case){SHAPE(70, 300, 3, 5)});
    check_encode((struct vpq_case){SHAPE(70, 1001, 1, 5), .bits = 5});
}

/* Every place in a word at which a row can end, and a code can straddle two. */
SWEEP(codes_of_every_width_are_packed_from_the_lowest_bit)
{
    for (int64_t bits = 4; bits <= 8; bits++)
        for (int64_t pq_dim = 1; pq_dim <= 34; pq_dim++)
            check_encode((struct vpq_case){SHAPE(19, pq_dim * (1 + (pq_dim + bits) % 5), pq_dim, 3),
                                           .bits = bits, .shared = pq_dim % 3 == 0});
}

SWEEP(many_subspaces_work)
{
    const int64_t counts[] = {208, 63, 64, 65, 96, 129};
    const int64_t lengths[] = {4, 1, 2, 8};
    for (int i = 0; i < COUNT_OF(counts); i++)
        for (int j = 0; j < COUNT_OF(lengths); j++)
            for (int64_t bits = 4; bits <= 8; bits += i ? 3 : 4)
                check_encode((struct vpq_case){
                    SHAPE(gpu_or_cpu(130, 9), counts[i] * lengths[j], counts[i], 9), .bits = bits,
                    .shared = (i + j) % 2});
}

SWEEP(padding_counts_in_no_distance)
{
    /* From the fifth on, whole subspaces are padding. */
    const int64_t shapes[][2] = {{63, 32},  {127, 32}, {125, 32}, {250, 32}, {33, 32},  {100, 32},
                                 {130, 64}, {129, 32}, {10, 6},   {81, 10},  {170, 16}, {401, 24}};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int shared = 0; shared < 2; shared++)
            check_encode(
                (struct vpq_case){SHAPE(gpu_or_cpu(200, 40), shapes[i][0], shapes[i][1], 20),
                                  .bits = i % 3 ? 8 : 6, .shared = shared});
}

SWEEP(the_largest_dimension_works)
{
    const int64_t counts[] = {2048, 8192, 4096, 1024, 512, 1, 5000};
    for (int i = 0; i < COUNT_OF(counts); i++)
        check_encode((struct vpq_case){SHAPE(gpu_or_cpu(67, 3), 8192, counts[i], 10),
                                       .bits = i < 2 ? 8 : 4 + i % 3, .shared = i == 1 || i == 4});
    check_encode((struct vpq_case){SHAPE(gpu_or_cpu(130, 3), 8191, 2048, 257), .bits = 4});
}

/* One for each way to find labels, and for each way to find codes. */
static const struct vpq_case kinds[] = {
    {SHAPE(0, 128, 32, 130)},           {SHAPE(0, 64, 32, 130), .shared = true},
    {SHAPE(0, 24, 24, 130), .bits = 5}, {SHAPE(0, 192, 24, 130), .bits = 6},
    {SHAPE(0, 75, 3, 130), .bits = 4},
};

SWEEP(any_number_of_rows_works)
{
    const int64_t counts[] = {0,   1,   2,   15,  17,  63,  64,  65, 127,
                              128, 129, 191, 192, 193, 255, 256, 257};
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int i = 0; i < COUNT_OF(counts); i += (int)gpu_or_cpu(1, 1 + kind)) {
            struct vpq_case spec = kinds[kind];
            spec.rows = counts[i];
            check_encode(spec);
        }
}

SWEEP(more_rows_than_one_wave_of_blocks_work)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++) {
        struct vpq_case spec = kinds[kind];
        spec.rows = gpu_or_cpu(100003, 1501);
        check_encode(spec);
    }
}

SWEEP(every_type_is_read_at_its_own_scale)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int type = 1; type < COUNT_OF(vector_types); type++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = gpu_or_cpu(300, 40);
            spec.dtype = vector_types[type];
            check_encode(spec);
        }
}

SWEEP(any_strides_and_alignment_work)
{
    const int layouts[] = {ALIGNED_LINES,  ODD_LINES,     ONE_ELEMENT_IN, ONE_BYTE_IN,
                           COLUMN_MAJOR,   SPACED,        ROWS_REVERSED,  COLS_REVERSED,
                           ROWS_BROADCAST, COLS_BROADCAST};
    for (int i = 0; i < COUNT_OF(layouts); i++)
        for (int type = 0; type < COUNT_OF(vector_types); type++) {
            struct vpq_case spec = kinds[(i + type) % COUNT_OF(kinds)];
            spec.rows = gpu_or_cpu(150, 20);
            spec.dtype = vector_types[type];
            spec.layout = layouts[i];
            spec.output_shifted = type % 2;
            struct quantiser q = quantiser_make(spec);
            float *values = draw_rows(&q, spec.rows);
            for (int64_t place = 0; place < spec.rows * spec.dim; place++)
                values[place] = values[spec.layout == ROWS_BROADCAST   ? place % spec.dim
                                       : spec.layout == COLS_BROADCAST ? place - place % spec.dim
                                                                       : place];
            uint8_t *codes = encode_rows(&q, values, spec.rows);
            check_codes(&q, values, codes, spec.rows);
            free(codes);
            free(values);
            quantiser_free(&q);
        }
}

SWEEP(each_array_may_be_on_the_host)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int places = 1; places < 4; places++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = gpu_or_cpu(1000, 10);
            spec.dtype = vector_types[(kind + places) % COUNT_OF(vector_types)];
            spec.layout = kind % 2 ? COLUMN_MAJOR | ONE_BYTE_IN : kind ? ODD_LINES : ROW_MAJOR;
            spec.input_on_host = places & 1;
            spec.output_on_host = places & 2;
            check_encode(spec);
        }
}

SWEEP(cosine_encodes_each_rows_direction)
{
    for (int kind = 0; kind < COUNT_OF(kinds); kind++)
        for (int type = 0; type < COUNT_OF(vector_types); type++) {
            struct vpq_case spec = kinds[kind];
            spec.rows = gpu_or_cpu(300, 30);
            spec.dtype = vector_types[type];
            spec.metric = RAFTER_METRIC_COSINE;
            check_encode(spec);
        }
}

PROPERTY(random_cases_are_right, gpu_or_cpu(120, 30))
{
    check_encode(random_vpq_case());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(labels_are_nearest_up_to_128_dimensions),
        cmocka_unit_test(labels_are_nearest_above_128_dimensions),
        cmocka_unit_test(labels_are_nearest_in_odd_dimensions),
        cmocka_unit_test(labels_are_nearest_among_any_number_of_centres),
        cmocka_unit_test(labels_can_pass_16_bits),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_1),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_2),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_3),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_4),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_5_to_8),
        cmocka_unit_test(codes_are_nearest_for_pieces_of_9_to_16),
        cmocka_unit_test(codes_are_nearest_for_longer_pieces),
        cmocka_unit_test(codes_of_every_width_are_packed_from_the_lowest_bit),
        cmocka_unit_test(many_subspaces_work),
        cmocka_unit_test(padding_counts_in_no_distance),
        cmocka_unit_test(the_largest_dimension_works),
        cmocka_unit_test(any_number_of_rows_works),
        cmocka_unit_test(more_rows_than_one_wave_of_blocks_work),
        cmocka_unit_test(every_type_is_read_at_its_own_scale),
        cmocka_unit_test(any_strides_and_alignment_work),
        cmocka_unit_test(each_array_may_be_on_the_host),
        cmocka_unit_test(cosine_encodes_each_rows_direction),
        property_test(random_cases_are_right),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
