/* A stand-in for cuFFT, over the driver's. It checks a transform's memory, and computes nothing. */
#include "inside.h"

#include "nufft/cufft.h"

#include <stdatomic.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define DECLARE_FFT(name, parameters) int name parameters;
CUFFT_FUNCTIONS(DECLARE_FFT)

enum {
    INVALID_PLAN = 1,
    INVALID_ARGUMENT = 4,
    NO_WORKSPACE = 13,
    MOST_PLANS = 4096,
    /* Any other transform has a work area as large as its data. */
    LONGEST_LINE_WITHOUT_WORK = 256,
};

struct plan {
    int type; /* 0 until it is made. */
    bool takes_work;
    size_t data_bytes, work_bytes;
    void *stream, *work;
};

/* The driver's handle of each plan, by the plan's number. */
static void *_Atomic handles[MOST_PLANS];

static struct plan *plan_of(int number)
{
    const struct holding *found =
        number >= 0 && number < MOST_PLANS ? own(FFT_PLAN, handles[number]) : NULL;
    return found ? found->contents : NULL;
}

int cufftCreate(int *plan)
{
    *plan = -1;
    BEGIN();
    void *handle = NULL;
    PASS_ON(hand_out(FFT_PLAN, sizeof(struct plan), &handle));
    void *none = NULL;
    for (*plan = 0; *plan < MOST_PLANS; ++*plan, none = NULL)
        if (atomic_compare_exchange_strong(&handles[*plan], &none, handle))
            return 0;
    return misuse(INVALID_PLAN, __func__, "fewer plans");
}

int cufftDestroy(int plan)
{
    EXPECT(plan_of(plan), INVALID_PLAN);
    let_go(own(FFT_PLAN, atomic_exchange(&handles[plan], NULL)));
    return planned_result(__func__);
}

int cufftSetAutoAllocation(int plan, int allocates)
{
    BEGIN();
    struct plan *state = plan_of(plan);
    EXPECT(state && !state->type, INVALID_PLAN);
    state->takes_work = !allocates;
    return 0;
}

/* NOLINTBEGIN(readability-non-const-parameter): the declaration is cuFFT's. */
int cufftMakePlanMany64(int plan, int rank, int64_t *sizes, int64_t *in_sizes, int64_t in_stride,
                        int64_t in_distance, int64_t *out_sizes, int64_t out_stride,
                        int64_t out_distance, int type, int64_t batch, size_t *work_bytes)
/* NOLINTEND(readability-non-const-parameter) */
{
    BEGIN();
    struct plan *state = plan_of(plan);
    EXPECT(state && !state->type, INVALID_PLAN);
    EXPECT(rank >= 1 && rank <= 3 && batch >= 1, INVALID_ARGUMENT);
    EXPECT(type == CUFFT_C2C || type == CUFFT_Z2Z, INVALID_ARGUMENT);
    EXPECT(in_sizes == out_sizes && in_stride == out_stride && in_distance == out_distance,
           INVALID_ARGUMENT);
    int64_t cells = 1;
    for (int axis = 0; axis < rank; axis++) {
        EXPECT(sizes[axis] >= 1 && (!in_sizes || in_sizes[axis] == sizes[axis]), INVALID_ARGUMENT);
        cells *= sizes[axis];
    }
    const int64_t span =
        in_sizes ? (cells - 1) * in_stride + (batch - 1) * in_distance + 1 : cells * batch;
    state->type = type;
    state->data_bytes = (size_t)span * (type == CUFFT_C2C ? 8 : 16);
    state->work_bytes = rank == 1 && cells <= LONGEST_LINE_WITHOUT_WORK ? 0 : state->data_bytes;
    *work_bytes = state->work_bytes;
    return 0;
}

int cufftSetStream(int plan, void *stream)
{
    BEGIN();
    struct plan *state = plan_of(plan);
    EXPECT(state && is_stream(stream), INVALID_PLAN);
    state->stream = stream;
    return 0;
}

int cufftSetWorkArea(int plan, void *work)
{
    BEGIN();
    struct plan *state = plan_of(plan);
    EXPECT(state && state->type, INVALID_PLAN);
    state->work = work;
    return 0;
}

static int check_transform(const struct plan *plan, int type, void *in, void *out, int sign)
{
    EXPECT(plan && plan->type == type && is_stream(plan->stream), INVALID_PLAN);
    EXPECT(sign == 1 || sign == -1, INVALID_ARGUMENT);
    EXPECT(((uintptr_t)in | (uintptr_t)out) % (type == CUFFT_C2C ? 8 : 16) == 0, INVALID_ARGUMENT);
    EXPECT(holding_around(ON_DEVICE, in, plan->data_bytes), INVALID_ARGUMENT);
    EXPECT(holding_around(ON_DEVICE, out, plan->data_bytes), INVALID_ARGUMENT);
    if (plan->takes_work && plan->work_bytes > 0)
        EXPECT(holding_around(ON_DEVICE, plan->work, plan->work_bytes), NO_WORKSPACE);
    return 0;
}

int cufftExecC2C(int plan, void *in, void *out, int sign)
{
    BEGIN();
    return check_transform(plan_of(plan), CUFFT_C2C, in, out, sign);
}

int cufftExecZ2Z(int plan, void *in, void *out, int sign)
{
    BEGIN();
    return check_transform(plan_of(plan), CUFFT_Z2Z, in, out, sign);
}
