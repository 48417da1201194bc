/* Fails each step of the calls of core.h in turn. */
#include "support/failures.h"
#include "support/groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

SWEEP(a_queue_and_its_memory_survive_each_failure)
{
    for (begin_failures(); next_failure();) {
        rafter_queue *queue = test_queue;
        if (FAILS(rafter_queue_create(test_device, NULL, &queue))) {
            assert_null(queue);
            assert_done(rafter_queue_create(test_device, NULL, &queue));
        }
        char found[] = "....";
        void *data = found;
        if (FAILS(rafter_alloc(queue, sizeof found, &data))) {
            assert_null(data);
            assert_done(rafter_alloc(queue, sizeof found, &data));
        }
        SURVIVE(rafter_copy(queue, data, "sent", sizeof found));
        SURVIVE(rafter_copy(queue, found, data, sizeof found));
        assert_string_equal(found, "sent");
        SURVIVE(rafter_queue_wait(queue));
        SURVIVE(rafter_queue_check(queue));
        RELEASE(rafter_free(queue, data));
        RELEASE(rafter_queue_destroy(queue));
    }
}

SWEEP(so_does_finding_a_device)
{
    if (test_device != RAFTER_CPU && !stand_in)
        skip(); /* It allocates nothing. */
    for (begin_failures(); next_failure();) {
        int count = -1;
        if (test_device != RAFTER_CPU) {
            const bool failed = FAILS(rafter_gpu_count(&count));
            assert_int_equal(count, failed ? 0 : CARDS);
        }
        int device = 0;
        SURVIVE(rafter_device_find(test_device == RAFTER_CPU ? "cpu" : "cuda", &device));
        assert_int_equal(device, test_device);
        rafter_device_info info = {.struct_size = sizeof info};
        SURVIVE(rafter_device_describe(device, &info));
        assert_true(*info.name && info.processors > 0 && info.memory_bytes > 0);
    }
}

/* The pool keeps its threads, so each turn asks for two more. The work suits them all. */
SWEEP(work_is_done_though_threads_cannot_start)
{
    static int threads = 1;
    if (test_device != RAFTER_CPU || threads > 1)
        skip();
    const char *given = getenv("RAFTER_NUM_THREADS");
    char setting[64];
    snprintf(setting, sizeof setting, "%s", given ? given : "");
    int refusals = 0;
    for (begin_failures(); next_failure();) {
        char text[16];
        snprintf(text, sizeof text, "%d", threads += 2);
        setenv("RAFTER_NUM_THREADS", text, 1);
        struct call call =
            call_make(SELECT, 1, &(struct group_spec){MATRIX(9, 40 * (int64_t)threads, 1024)});
        call_upload(&call);
        SURVIVE(call_enqueue(&call, test_queue));
        refusals += strcmp(failed_step(), "pthread_create") == 0;
        call_check(&call);
        assert_done(call_run(&call));
        call_free(&call);
    }
    setenv("RAFTER_NUM_THREADS", setting, 1);
    assert_true(refusals >= 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_queue_and_its_memory_survive_each_failure),
        cmocka_unit_test(so_does_finding_a_device),
        cmocka_unit_test(work_is_done_though_threads_cannot_start),
    };
    return run_with_failures(tests, COUNT_OF(tests));
}
