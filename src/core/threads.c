#include "core/threads.h"

#include "core/affinity.h"
#include "core/arith.h"
#include "core/cpu.h"
#include "core/error.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    MAX_THREADS = 1024,
    /* One thread moves this much in about the time that it takes to wake another. */
    BYTES_PER_THREAD = 128 << 10,
    /* A call's loops follow each other closely, and waking a thread takes about this long. So a
     * thread with nothing to do spins for as long before it sleeps. */
    LINGER_NANOSECONDS = 100000,
};

struct tasks {
    void (*run)(void *context, int64_t worker, int64_t i);
    void *context;
    int64_t count;
};

struct loop {
    struct tasks tasks;
    /* The caller's. A worker would otherwise keep those of whichever thread started it. */
    fenv_t float_mode;
    cpu_set_t processors;
    _Alignas(CACHE_LINE_BYTES) _Atomic int64_t next;
    int wanted;          /* Workers that may still join. */
    _Atomic int working; /* Workers that joined and have not left. */
    struct loop *older;
};

static struct pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, left;
    struct loop *newest;
    int workers;
    _Atomic uint64_t posts;
} pool = {
    PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0, 0};

/* 0 if the variable is not set, -1 if it is no thread count. OpenMP allows a list. */
static int count_from(const char *variable)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return 0;
    char *end = NULL;
    const long count = strtol(text, &end, 10);
    return count >= 1 && count <= MAX_THREADS && (!*end || *end == ',') ? (int)count : -1;
}

rafter_status threads_check_setting(void)
{
    if (count_from("RAFTER_NUM_THREADS") < 0)
        return REFUSE("RAFTER_NUM_THREADS is \"%s\", but it must be a number from 1 to %d",
                      getenv("RAFTER_NUM_THREADS"), MAX_THREADS);
    return RAFTER_OK;
}

int thread_count(void)
{
    int count = count_from("RAFTER_NUM_THREADS");
    if (count <= 0)
        count = count_from("OMP_NUM_THREADS");
    if (count > 0)
        return count;
    const cpu_set_t mask = affinity_of_caller();
    count = CPU_COUNT(&mask);
    if (count > 0)
        return count;
    return (int)max64(1, min64(sysconf(_SC_NPROCESSORS_ONLN), MAX_THREADS));
}

static void run_tasks(struct loop *loop, int worker)
{
    const struct tasks tasks = loop->tasks;
    for (int64_t i = 0; (i = atomic_fetch_add(&loop->next, 1)) < tasks.count;)
        tasks.run(tasks.context, worker, i);
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Gives false once the thread has lingered long enough. To yield instead would lose a whole time
 * slice on a busy machine. */
static bool linger(int64_t since)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
    return nanoseconds() - since < LINGER_NANOSECONDS;
}

/* The lock is held for an instant, and all the workers want it at once. */
static void lock_pool(void)
{
    if (pthread_mutex_trylock(&pool.lock) == 0)
        return;
    for (const int64_t since = nanoseconds(); linger(since);)
        if (pthread_mutex_trylock(&pool.lock) == 0)
            return;
    pthread_mutex_lock(&pool.lock);
}

static struct loop *open_loop(void)
{
    struct loop *loop = pool.newest;
    while (loop && loop->wanted == 0)
        loop = loop->older;
    return loop;
}

/* With the lock held, which it lets go of meanwhile. */
static struct loop *wait_for_loop(void)
{
    if (!open_loop()) {
        const uint64_t posts = pool.posts;
        pthread_mutex_unlock(&pool.lock);
        for (const int64_t since = nanoseconds(); pool.posts == posts && linger(since);)
            continue;
        lock_pool();
    }
    while (!open_loop())
        pthread_cond_wait(&pool.posted, &pool.lock);
    return open_loop();
}

/* If Linux refuses the processors, the worker stays on those that it has. */
static void imitate_caller(const struct loop *loop, cpu_set_t *processors)
{
    fesetenv(&loop->float_mode);
    if (CPU_EQUAL(processors, &loop->processors))
        return;
    *processors = loop->processors;
    sched_setaffinity(0, sizeof *processors, processors);
}

static void *work(void *unused)
{
    (void)unused;
    cpu_set_t processors;
    CPU_ZERO(&processors);
    lock_pool();
    for (;;) {
        struct loop *loop = wait_for_loop();
        const int worker = loop->wanted--;
        loop->working++;
        pthread_mutex_unlock(&pool.lock);
        imitate_caller(loop, &processors);
        run_tasks(loop, worker);
        lock_pool();
        loop->wanted = 0;
        if (--loop->working == 0)
            pthread_cond_broadcast(&pool.left);
    }
    return NULL;
}

/* A forked child has none of the workers, and the lock may be held by a thread that is gone. */
static void forget_workers(void)
{
    pool = (struct pool){
        PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, 0, 0};
}

/* The pool is not touched until this succeeds. It takes memory, so after a failure the next loop
 * tries again. Threads that race here may each register the handler, which does no harm. */
static bool watch_forks(void)
{
    static atomic_bool watching;
    if (!watching && pthread_atfork(NULL, NULL, forget_workers) == 0)
        watching = true;
    return watching;
}

static void start_workers(int wanted)
{
    if (pool.workers >= wanted)
        return;
    /* Workers inherit this mask, so the program's signals go to its own threads. A fault that was
     * blocked, such as a mapped file's, would end the program without its handler. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (pthread_t thread; pool.workers < wanted && pthread_create(&thread, NULL, work, NULL) == 0;
         pool.workers++)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void post(struct loop *loop)
{
    lock_pool();
    start_workers(loop->wanted);
    loop->older = pool.newest;
    pool.newest = loop;
    const int wanted = loop->wanted;
    const bool all = wanted >= pool.workers;
    pthread_mutex_unlock(&pool.lock);
    pool.posts++;
    if (all)
        pthread_cond_broadcast(&pool.posted);
    for (int i = 0; i < wanted && !all; i++)
        pthread_cond_signal(&pool.posted);
}

static void withdraw(struct loop *loop)
{
    for (const int64_t since = nanoseconds(); loop->working > 0 && linger(since);)
        continue;
    lock_pool();
    struct loop **link = &pool.newest;
    while (*link != loop)
        link = &(*link)->older;
    *link = loop->older;
    while (loop->working > 0)
        pthread_cond_wait(&pool.left, &pool.lock);
    pthread_mutex_unlock(&pool.lock);
}

void parallel_for_workers(int64_t workers, int64_t count, int64_t bytes,
                          void (*task)(void *, int64_t, int64_t), void *context)
{
    int64_t threads = min64(min64(workers, count), bytes / BYTES_PER_THREAD);
    if (threads > 1)
        threads = min64(threads, thread_count());
    if (threads <= 1 || !watch_forks()) {
        for (int64_t i = 0; i < count; i++)
            task(context, 0, i);
        return;
    }
    struct loop loop = {.tasks = {task, context, count},
                        .processors = affinity_of_caller(),
                        .wanted = (int)threads - 1};
    fegetenv(&loop.float_mode);
    post(&loop);
    run_tasks(&loop, 0);
    withdraw(&loop);
}

struct plain_task {
    void (*run)(void *context, int64_t i);
    void *context;
};

static void run_plain_task(void *context, int64_t worker, int64_t i)
{
    (void)worker;
    const struct plain_task *task = context;
    task->run(task->context, i);
}

void parallel_for(int64_t count, int64_t bytes, void (*task)(void *, int64_t), void *context)
{
    parallel_for_workers(count, count, bytes, run_plain_task, &(struct plain_task){task, context});
}
