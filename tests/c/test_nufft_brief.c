/* Each of nufft's kernels once, on so little data that the slowest sanitizer gets through it. */
#include "support/transforms.h"

#include "nufft/kernel.h"

/* The points are dense in the middle, where a tile has several tasks, and sparse at the edges. */
SWEEP(each_width_is_right_both_ways)
{
    seed_random(1);
    for (int kind = 0; kind < 6; kind++)
        for (int width = NUFFT_MIN_WIDTH; width <= NUFFT_MAX_WIDTH; width++) {
            struct nufft_case spec = case_of_kind(kind);
            spec.points = (struct cloud_spec){.count = 700, .scatter = CROWDED};
            spec.forced = (struct nufft_forced){width, spec.single && width > 10 ? 3 : 2};
            spec.samples = 100;
            check_transform(spec);
        }
}

SWEEP(type_3_and_batches_are_right)
{
    seed_random(2);
    for (int kind = 6; kind < KINDS; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.batch = kind % 3 ? 2 : 9;
        spec.samples = 32;
        check_transform(spec);
    }
}

/* Double precision takes more points to need side grids. Points that are almost one give almost
 * one sum, which may cancel by chance, so a batch is judged together. */
SWEEP(a_crowd_is_right)
{
    seed_random(3);
    for (int kind = 0; kind < 6; kind++) {
        struct nufft_case spec = case_of_kind(kind);
        spec.points.count = spec.single ? 13000 : gpu_or_cpu(140000, 13000);
        spec.points.scatter = ONE_CELL;
        spec.points.center = 0.7;
        spec.batch = 6;
        spec.samples = 16;
        check_transform(spec);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_width_is_right_both_ways),
        cmocka_unit_test(type_3_and_batches_are_right),
        cmocka_unit_test(a_crowd_is_right),
    };
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
