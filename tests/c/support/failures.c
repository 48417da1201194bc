#include "failures.h"

#include "core/error.h"
#include "gpu/driver.h"
#include "queue/queue.h"

#include <errno.h>
#include <execinfo.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 1024, MOST_STACKS = 4096, MOST_FRAMES = 32, CU_ERROR_UNKNOWN = 999 };
enum round { BEGINNING, WARMING_UP, ALONE, LASTING };

/* Without a context nothing can be given back, but a real driver refuses one only when it is gone,
 * with all that it held. So this step may be reported or passed over, and then leak. */
static const char PUSH[] = "cuCtxPushCurrent";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *blocks[MOST_BLOCKS];
static int block_count;

static struct turn {
    enum round round;
    int64_t number, steps; /* Of the step that is to fail, and so far. */
    bool armed, failing;
    const char *failed;  /* The first. */
    const char *culprit; /* The first of this call that must be reported. */
    bool culprit_waited; /* It was the latest step, and a wait for a stream. */
    bool may_leak;
    int64_t blocks, held, misuses; /* At its start. */
} turn;

/* The call stacks that have failed in this round, if repeats are spared. */
static struct stacks {
    bool spared;
    int count;
    uint64_t hashes[MOST_STACKS];
} stacks;

static bool is_repeat(void)
{
    void *frames[MOST_FRAMES];
    uint64_t hash = 0;
    for (int i = backtrace(frames, MOST_FRAMES) - 1; i >= 0; i--)
        hash = (hash ^ (uintptr_t)frames[i]) * 0x9e3779b97f4a7c15U;
    for (int i = 0; i < stacks.count; i++)
        if (stacks.hashes[i] == hash)
            return true;
    if (stacks.count < MOST_STACKS)
        stacks.hashes[stacks.count++] = hash;
    return false;
}

static bool is_among(const char *step, const char *const *parts)
{
    while (*parts && !strstr(step, *parts))
        parts++;
    return *parts != NULL;
}

#define IS_AMONG(step, ...) is_among(step, (const char *const[]){__VA_ARGS__, NULL})

static bool is_optional(const char *step)
{
    return IS_AMONG(step, "Free", "Destroy", "TrimTo", "cuCtxPopCurrent", "cuCtxSynchronize",
                    "CaptureMode", "cuPointerGetAttributes", "pthread_create", "fopen");
}

static bool takes_memory(const char *step)
{
    return IS_AMONG(step, "posix_memalign", "realloc", "Alloc", "Create", "Load", "MakePlan");
}

static bool note_step(const char *step)
{
    /* A wait before a release is a part of it. */
    if (turn.culprit_waited && IS_AMONG(step, "cuMemFree"))
        turn.culprit = NULL;
    turn.culprit_waited = false;
    if (turn.round == LASTING && strcmp(step, PUSH) == 0)
        return false;
    if (turn.steps == turn.number && stacks.spared && is_repeat())
        turn.number++;
    if (turn.steps++ != turn.number && !turn.failing)
        return false;
    turn.failing = turn.round == LASTING;
    turn.failed = turn.failed ? turn.failed : step;
    if (!turn.culprit && !is_optional(step)) {
        turn.culprit = step;
        turn.culprit_waited = strcmp(step, "cuStreamSynchronize") == 0;
    }
    return true;
}

static bool is_to_fail(const char *step)
{
    pthread_mutex_lock(&lock);
    const bool fails = turn.armed && turn.round >= ALONE && note_step(step);
    pthread_mutex_unlock(&lock);
    return fails;
}

static void replace_block(const void *old, void *made)
{
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count; i++)
        if (blocks[i] == old)
            blocks[i] = blocks[--block_count];
    if (made && block_count == MOST_BLOCKS)
        abort();
    if (made)
        blocks[block_count++] = made;
    pthread_mutex_unlock(&lock);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names for wrapped functions. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(posix_memalign);
WRAPPED(realloc);
WRAPPED(free);
WRAPPED(fopen);
WRAPPED(pthread_create);

int __wrap_posix_memalign(void **data, size_t alignment, size_t bytes)
{
    const int error =
        is_to_fail("posix_memalign") ? ENOMEM : __real_posix_memalign(data, alignment, bytes);
    if (!error)
        replace_block(NULL, *data);
    return error;
}

void *__wrap_realloc(void *data, size_t bytes)
{
    void *moved = is_to_fail("realloc") ? NULL : __real_realloc(data, bytes);
    if (moved)
        replace_block(data, moved);
    return moved;
}

void __wrap_free(void *data)
{
    replace_block(data, NULL);
    __real_free(data);
}

FILE *__wrap_fopen(const char *path, const char *mode)
{
    return is_to_fail("fopen") ? NULL : __real_fopen(path, mode);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *context)
{
    return is_to_fail("pthread_create") ? EAGAIN
                                        : __real_pthread_create(thread, attributes, run, context);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* cuFFT has the same number for running out of memory. */
static int result_of(const char *step)
{
    if (!is_to_fail(step))
        return 0;
    return takes_memory(step) ? CU_ERROR_OUT_OF_MEMORY : CU_ERROR_UNKNOWN;
}

static struct driver real_driver;

#define ALLOCATOR(name, parameters, ...)                                                           \
    static int failing_##name parameters                                                           \
    {                                                                                              \
        return is_to_fail(#name) ? CU_ERROR_OUT_OF_MEMORY : real_driver.name(__VA_ARGS__);         \
    }
ALLOCATOR(cuMemAlloc, (void **data, size_t bytes), data, bytes)
ALLOCATOR(cuMemAllocAsync, (void **data, size_t bytes, void *stream), data, bytes, stream)
ALLOCATOR(cuMemAllocFromPoolAsync, (void **data, size_t bytes, void *pool, void *stream), data,
          bytes, pool, stream)
ALLOCATOR(cuMemHostAlloc, (void **data, size_t bytes, unsigned flags), data, bytes, flags)

int run_with_failures(const struct CMUnitTest *tests, int count)
{
    if (getenv("RAFTER_TEST_GPU")) {
        if (driver_open() == RAFTER_OK) {
            real_driver = driver;
            driver.cuMemAlloc = failing_cuMemAlloc;
            driver.cuMemAllocAsync = failing_cuMemAllocAsync;
            driver.cuMemAllocFromPoolAsync = failing_cuMemAllocFromPoolAsync;
            driver.cuMemHostAlloc = failing_cuMemHostAlloc;
        }
        return run_on_backends(ON_GPU, tests, count);
    }
    const int failures = run_on_backends(ON_CPU, tests, count);
    if (!has_stand_in())
        return failures;
    printf("The GPU is the stand-in\n");
    load_stand_in_driver();
    load_stand_in_cufft();
    stand_in->result_of = result_of;
    return failures + run_on_backends(ON_GPU, tests, count);
}

void skip_twin_paths(void)
{
    skip_slower_cpu_paths();
    if (test_device != RAFTER_CPU && test_queue->stream.gpu.path != GPU_PORTABLE)
        skip();
}

const char *failed_step(void)
{
    return turn.failed ? turn.failed : "";
}

static void expect(bool condition, const char *fault, const char *file, int line)
{
    if (condition)
        return;
    complain("%s, after step %" PRId64 " (%s) failed%s", fault, turn.number, failed_step(),
             turn.round == LASTING ? " with all that followed" : "");
    _fail(file, line);
}

static struct turn new_turn(enum round round, int64_t number)
{
    return (struct turn){round, number, .blocks = block_count,
                         .held = stand_in ? stand_in->count_held() : 0,
                         .misuses = stand_in ? stand_in->misuses : 0};
}

void begin_failures(void)
{
    turn = new_turn(BEGINNING, 0);
    stacks.spared = false;
}

void begin_failures_without_repeats(void)
{
    begin_failures();
    stacks.spared = true;
}

bool next_failure(void)
{
    const struct turn next = turn.failed ? new_turn(turn.round, turn.number + 1)
                                         : new_turn((enum round)(turn.round + 1), 0);
    expect(next.misuses == turn.misuses, "the driver was misused", __FILE__, __LINE__);
    if (turn.round >= ALONE) {
        expect(next.blocks == turn.blocks, "host memory leaked", __FILE__, __LINE__);
        expect(next.held <= turn.held || turn.may_leak, "the GPU leaked", __FILE__, __LINE__);
        expect(turn.failed || turn.number > 0, "there is no step to fail", __FILE__, __LINE__);
    }
    if (next.round != turn.round)
        stacks.count = 0;
    turn = next;
    return turn.round <= LASTING;
}

void start_failing(void)
{
    error_set("%s", "");
    turn.culprit = NULL;
    turn.culprit_waited = false;
    turn.armed = true;
}

bool stop_failing(rafter_status status, const char *file, int line)
{
    turn.armed = turn.failing = false;
    expect(!stand_in || stand_in->thread_is_clean(), "the thread's context changed", file, line);
    const char *culprit = turn.culprit;
    if (culprit && strcmp(culprit, PUSH) == 0 && status == RAFTER_OK) {
        turn.may_leak = true;
        return false;
    }
    const bool memory = culprit && takes_memory(culprit);
    const rafter_status wanted = !culprit ? RAFTER_OK
                                 : memory ? RAFTER_ERROR_MEMORY
                                          : RAFTER_ERROR_DEVICE;
    const char *text = !culprit ? "" : memory ? "memory" : culprit;
    if (status != wanted || !strstr(rafter_last_error(), text))
        complain("step %" PRId64 " (%s) failed", turn.number, failed_step());
    check_status(status, wanted, text, file, line);
    return status != RAFTER_OK;
}
