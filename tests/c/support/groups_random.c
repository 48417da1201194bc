/* Draws calls at random. */
#include "groups.h"

static int64_t random_size(int most_bits)
{
    return 1 + random_below((int64_t)1 << random_below(most_bits + 1));
}

static int random_layout(void)
{
    return random_below(3) ? CONTIGUOUS : (int)random_below(ALL_LAYOUTS) | WILD_STRIDES;
}

struct group_spec random_spec(enum operation operation)
{
    struct group_spec spec = {0};
    spec.dtype = operation == SELECT ? (rafter_dtype)(1 + random_below(RAFTER_COMPLEX128))
                                     : (rafter_dtype)(RAFTER_FLOAT16 + random_below(4));
    spec.index_dtype = random_below(2) ? RAFTER_INT32 : RAFTER_INT64;
    spec.from_layout = random_layout();
    spec.index_layout = random_layout();
    spec.to_layout = random_layout();
    spec.pattern = (enum pattern)random_below(PATTERNS);
    if (random_below(12) == 0)
        spec.from_layout |= BROADCAST;
    if (spec.pattern == EQUAL && random_below(2))
        spec.index_layout |= BROADCAST;
    spec.fractions = random_below(2);
    spec.row_rank = random_below(4) ? 1 : random_below(RAFTER_MAX_RANK);
    int64_t width = 1;
    for (int64_t i = 0; i < spec.row_rank; i++) {
        spec.row_shape[i] = random_size(8 / (int)spec.row_rank);
        if (spec.row_rank == 1)
            spec.row_shape[i] <<= random_below(4);
        width *= spec.row_shape[i];
    }
    const int bits = 16 - bits_below(width) - (int)spec.row_rank / 2;
    spec.rows = random_size(bits);
    spec.count = random_below(20) ? random_size(bits) : 0;
    return spec;
}

static void spoil_an_index(struct call *call, int64_t g)
{
    const struct group_spec *spec = &call->groups[g].spec;
    const int64_t bad[] = {-1, spec->rows, INT32_MAX, INT32_MIN};
    const int64_t position = random_below(spec->count);
    set_index(call, g, position, bad[random_below(COUNT_OF(bad))]);
}

void check_random_groups(enum operation operation)
{
    struct group_spec specs[12];
    const int64_t count = 1 + random_below(COUNT_OF(specs));
    for (int64_t g = 0; g < count; g++)
        specs[g] = random_spec(operation);
    struct call call = call_make(operation, count, specs);
    if (operation != SELECT && random_below(2))
        call_make_scratch(&call);
    const int64_t g = random_below(4 * count);
    if (g < count && specs[g].count > 0 && !(specs[g].index_layout & BROADCAST)) {
        spoil_an_index(&call, g);
        assert_fails(call_run(&call), RAFTER_ERROR_INDEX, "is out of range");
    } else {
        assert_ok(call_run(&call));
    }
    call_check(&call);
    call_free(&call);
}
