/* Memory and threads on every back end, and how a GPU queue behaves as a guest in the process. */
#include "support/groups.h"

#include "gpu/driver.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static const struct group_spec specs[] = {
    {MATRIX(300, 9000, 16), .pattern = SKEWED}, {MATRIX(90000, 100, 3)}, {MATRIX(2000, 70000, 1)}};

/* What a program that uses CUDA itself would call. */
static struct {
    int (*get_context)(void **context);
    int (*create_stream)(void **stream, unsigned flags);
    int (*destroy_stream)(void *stream);
    int (*begin_capture)(void *stream, int mode);
    int (*end_capture)(void *stream, void **graph);
    int (*instantiate)(void **runnable, void *graph, unsigned long long flags);
    int (*launch_graph)(void *runnable, void *stream);
    int (*destroy_runnable)(void *runnable);
    int (*destroy_graph)(void *graph);
} cuda;

static void find_cuda(void)
{
    const char *const names[] = {
        "cuCtxGetCurrent",         "cuStreamCreate",     "cuStreamDestroy_v2",
        "cuStreamBeginCapture_v2", "cuStreamEndCapture", "cuGraphInstantiateWithFlags",
        "cuGraphLaunch",           "cuGraphExecDestroy", "cuGraphDestroy"};
    void *functions[COUNT_OF(names)];
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    for (int i = 0; i < COUNT_OF(names); i++)
        functions[i] = library ? dlsym(library, names[i]) : NULL;
    _Static_assert(sizeof functions == sizeof cuda, "a name for each function");
    memcpy(&cuda, functions, sizeof cuda);
}

TEST(an_impossible_allocation_says_how_much_and_the_queue_lives)
{
    void *data = &data;
    assert_fails(rafter_alloc(test_queue, (size_t)1 << 50, &data), RAFTER_ERROR_MEMORY,
                 "1125899906842624 bytes are needed");
    assert_null(data);
    check_groups(SELECT, 1, specs);
}

struct caller {
    pthread_t thread;
    struct call call;
    rafter_status status;
    void *context_after;
};

static void *call_from_thread(void *argument)
{
    struct caller *caller = argument;
    for (int i = 0; i < 3 && caller->status == RAFTER_OK; i++)
        caller->status = call_enqueue(&caller->call, test_queue);
    if (test_device != RAFTER_CPU)
        cuda.get_context(&caller->context_after);
    return NULL;
}

TEST(several_threads_may_share_a_queue)
{
    struct caller callers[4];
    for (int i = 0; i < COUNT_OF(callers); i++) {
        callers[i] =
            (struct caller){.call = call_make(i % 2 ? ADD : SELECT, COUNT_OF(specs), specs)};
        call_upload(&callers[i].call);
    }
    for (int i = 0; i < COUNT_OF(callers); i++)
        assert_int_equal(pthread_create(&callers[i].thread, NULL, call_from_thread, &callers[i]),
                         0);
    for (int i = 0; i < COUNT_OF(callers); i++) {
        pthread_join(callers[i].thread, NULL);
        assert_ok(callers[i].status);
        assert_null(callers[i].context_after);
        call_check(&callers[i].call);
        call_free(&callers[i].call);
    }
}

static void enter_context(void)
{
    void *context = NULL;
    assert_int_equal(driver.cuDevicePrimaryCtxRetain(&context, test_device), 0);
    assert_int_equal(driver.cuCtxPushCurrent(context), 0);
}

TEST(a_fault_is_reported_once_by_a_check_or_the_next_call)
{
    struct call bad = call_make(ADD, 1, specs);
    struct call good = call_make(SELECT, 1, specs);
    set_index(&bad, 0, 5, -3);
    call_upload(&bad);
    call_upload(&good);
    enter_context();
    for (int by_next_call = 0; by_next_call < 2; by_next_call++) {
        assert_ok(call_enqueue(&bad, test_queue));
        assert_int_equal(driver.cuStreamSynchronize(NULL), 0);
        assert_fails(by_next_call ? call_enqueue(&good, test_queue)
                                  : rafter_queue_check(test_queue),
                     RAFTER_ERROR_INDEX, "group_index_add: index -3 at position 5");
        assert_ok(rafter_queue_check(test_queue));
    }
    driver.cuCtxPopCurrent(&(void *){NULL});
    assert_ok(call_run(&good));
    call_check(&good);
    call_free(&good);
    call_free(&bad);
}

/* Even the queue is made during the capture, and the scratch comes from the pool. */
TEST(a_graph_captures_select_and_add)
{
    enum { NON_BLOCKING = 1, GLOBAL_MODE = 0 };
    struct call calls[] = {call_make(SELECT, COUNT_OF(specs), specs),
                           call_make(ADD, COUNT_OF(specs), specs)};
    void *stream = NULL;
    void *graph = NULL;
    void *runnable = NULL;
    rafter_queue *queue = NULL;
    enter_context();
    assert_int_equal(cuda.create_stream(&stream, NON_BLOCKING), 0);
    assert_int_equal(cuda.begin_capture(stream, GLOBAL_MODE), 0);
    assert_ok(rafter_queue_create(test_device, stream, &queue));
    for (int i = 0; i < COUNT_OF(calls); i++)
        assert_ok(call_enqueue(&calls[i], queue));
    assert_int_equal(cuda.end_capture(stream, &graph), 0);
    assert_int_equal(cuda.instantiate(&runnable, graph, 0), 0);
    for (int64_t replay = 0; replay < 2; replay++) {
        for (int i = 0; i < COUNT_OF(calls); i++) {
            set_index(&calls[i], 0, 0, 200 + replay);
            call_upload(&calls[i]);
        }
        assert_int_equal(cuda.launch_graph(runnable, stream), 0);
        assert_ok(rafter_queue_wait(queue));
        for (int i = 0; i < COUNT_OF(calls); i++)
            call_check(&calls[i]);
    }
    cuda.destroy_runnable(runnable);
    cuda.destroy_graph(graph);
    rafter_queue_destroy(queue);
    cuda.destroy_stream(stream);
    driver.cuCtxPopCurrent(&(void *){NULL});
    for (int i = 0; i < COUNT_OF(calls); i++)
        call_free(&calls[i]);
}

int main(void)
{
    const struct CMUnitTest everywhere[] = {
        cmocka_unit_test(an_impossible_allocation_says_how_much_and_the_queue_lives),
        cmocka_unit_test(several_threads_may_share_a_queue),
    };
    const struct CMUnitTest on_gpu[] = {
        cmocka_unit_test(a_fault_is_reported_once_by_a_check_or_the_next_call),
        cmocka_unit_test(a_graph_captures_select_and_add),
    };
    find_cuda();
    return run_on_backends(ON_ALL, everywhere, COUNT_OF(everywhere)) +
           run_on_backends(ON_GPU, on_gpu, COUNT_OF(on_gpu));
}
