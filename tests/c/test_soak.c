/* Eight threads, each with its own queue and stream, run every operation and check every result.
 * They do so for a few rounds, or on each back end for RAFTER_TEST_SECONDS.
 *
 * The GPU is a real one with RAFTER_TEST_GPU set. Otherwise it is the stand-in, which gives no
 * results, but counts what is held and what is misused. */
#include "support/mix.h"
#include "support/stand_in.h"

#include "queue/queue.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum {
    THREADS = 8,
    FIRST_ROUNDS = 4,
    ROUNDS = 8,
    /* The pool's threads keep some freed blocks, and the driver keeps tables of its own. */
    CPU_HEAP_SLACK = 16 << 10,
    GPU_HEAP_SLACK = 4 << 20,
    /* A real driver may take one page of the GPU's memory for itself. */
    DRIVER_SLACK = 2 << 20,
};

struct worker {
    pthread_t thread;
    struct gpu_stream stream;
    rafter_queue *queue;
    struct mix *mix;
    const struct spell *spell;
    int64_t rounds;
    const char *finding;
};

/* A thread runs at least these rounds, and on until the time. */
struct spell {
    int64_t rounds;
    double until;
    pthread_barrier_t *barrier;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* The threads start together and end together, so each spell has the same arenas of malloc. */
static void *work(void *context)
{
    struct worker *worker = context;
    const struct spell *spell = worker->spell;
    pthread_barrier_wait(spell->barrier);
    for (worker->rounds = 0;
         !worker->finding && (worker->rounds < spell->rounds || now() < spell->until);
         worker->rounds++)
        worker->finding = mix_run(worker->mix, worker->queue);
    pthread_barrier_wait(spell->barrier);
    return NULL;
}

/* Gives the rounds of all the threads. */
static int64_t run_spell(struct worker *workers, int64_t rounds, int64_t seconds)
{
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, THREADS);
    const struct spell spell = {rounds, now() + (double)seconds, &barrier};
    for (int i = 0; i < THREADS; i++) {
        workers[i].spell = &spell;
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    int64_t total = 0;
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
        total += workers[i].rounds;
    }
    pthread_barrier_destroy(&barrier);
    for (int i = 0; i < THREADS; i++)
        if (workers[i].finding)
            fail_msg("thread %d, round %" PRId64 ": %s", i, workers[i].rounds, workers[i].finding);
    return total;
}

struct usage {
    int64_t heap, device;
};

/* By every program on the GPU. */
static int64_t device_bytes_in_use(void)
{
    const struct gpu *gpu = &test_queue->stream.gpu;
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    assert_non_null(library);
    int (*get_info)(size_t *, size_t *) = NULL;
    *(void **)&get_info = dlsym(library, "cuMemGetInfo_v2");
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    int saved = 0;
    gpu_wait_for_all(gpu);
    assert_ok(gpu_enter(gpu, &saved));
    const bool known = get_info && get_info(&free_bytes, &all_bytes) == 0;
    gpu_leave(saved);
    assert_true(known);
    return (int64_t)(all_bytes - free_bytes);
}

static struct usage measure(void)
{
    const int64_t device = test_device == RAFTER_CPU ? 0
                           : stand_in                ? stand_in->count_held()
                                                     : device_bytes_in_use();
    const struct mallinfo2 heap = mallinfo2();
    return (struct usage){(int64_t)(heap.uordblks + heap.hblkhd), device};
}

static void check_flat(struct usage first, struct usage last, int64_t rounds)
{
    printf("In %" PRId64 " rounds the heap went from %" PRId64 " to %" PRId64 " bytes", rounds,
           first.heap, last.heap);
    if (test_device != RAFTER_CPU)
        printf(", and the GPU from %" PRId64 " to %" PRId64, first.device, last.device);
    printf("\n");
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    printf("SKIPPED the heap, since a sanitizer has its own\n");
#else
    assert_in_range(last.heap, 1, first.heap + gpu_or_cpu(GPU_HEAP_SLACK, CPU_HEAP_SLACK));
#endif
    assert_in_range(last.device, 0, first.device);
}

/* When the driver takes a page, the time starts again: all of it must pass with no growth. */
static void soak(struct worker *workers, int64_t seconds)
{
    run_spell(workers, FIRST_ROUNDS, 0);
    struct usage first = measure();
    const int64_t most = first.device + (stand_in ? 0 : DRIVER_SLACK);
    double start = now();
    for (int64_t rounds = 0;;) {
        rounds += run_spell(workers, ROUNDS, seconds > 0 ? 1 : 0);
        const struct usage last = measure();
        if (last.device > first.device && last.device <= most) {
            printf("After %" PRId64 " rounds the GPU grew by %" PRId64 " bytes: starting again\n",
                   rounds, last.device - first.device);
            first.device = last.device;
            start = now();
            rounds = 0;
        } else if (last.device > most || now() >= start + (double)seconds) {
            check_flat(first, last, rounds);
            return;
        }
    }
}

SWEEP(eight_threads_get_right_results_in_flat_memory)
{
    struct corpus corpus = corpus_make((struct vpq_case){SHAPE(gpu_or_cpu(8000, 500), 32, 8, 40)});
    corpus_add(&corpus, corpus.q.spec.rows, AS_CODES);
    struct worker workers[THREADS] = {0};
    for (int i = 0; i < THREADS; i++) {
        workers[i].mix = mix_make(&corpus, i);
        if (test_device != RAFTER_CPU)
            assert_ok(gpu_stream_create(&test_queue->stream.gpu, &workers[i].stream));
        assert_ok(rafter_queue_create(test_device, workers[i].stream.handle, &workers[i].queue));
    }
    soak(workers, number_from_environment("RAFTER_TEST_SECONDS", 0));
    for (int i = 0; i < THREADS; i++) {
        rafter_queue_destroy(workers[i].queue);
        gpu_stream_destroy(&workers[i].stream);
        mix_free(workers[i].mix);
    }
    corpus_free(&corpus);
    assert_true(!stand_in || stand_in->misuses == 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_threads_get_right_results_in_flat_memory),
    };
    if (!getenv("RAFTER_TEST_GPU") && has_stand_in()) {
        printf("The GPU is the stand-in\n");
        load_stand_in_driver();
        load_stand_in_cufft();
    }
    return run_on_backends(ON_ALL, tests, COUNT_OF(tests));
}
