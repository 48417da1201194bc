/* A thread redraws the line, so that its clock runs during a long call into the library. */
#include "progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 39 }; /* A line that wraps cannot be erased. */

static struct {
    const char *stage;
    int64_t total;
    _Atomic int64_t done;
    bool running;
    pthread_t thread;
    sem_t stop;
} line;

static void draw(int seconds)
{
    char share[16] = "";
    char text[WIDTH + 1];
    if (line.total > 0)
        snprintf(share, sizeof share, " %d%%,", (int)(100 * atomic_load(&line.done) / line.total));
    snprintf(text, sizeof text, "%s:%s %d s", line.stage, share, seconds);
    fprintf(stderr, "%-*s\r", WIDTH, text);
}

static void *draw_each_second(void *unused)
{
    struct timespec next;
    clock_gettime(CLOCK_REALTIME, &next);
    int seconds = 0;
    do {
        draw(seconds++);
        next.tv_sec++;
    } while (sem_timedwait(&line.stop, &next) != 0);
    return unused;
}

void progress_begin(const char *stage, int64_t total)
{
    progress_end();
    if (!isatty(STDERR_FILENO))
        return;
    line.stage = stage;
    line.total = total;
    progress_reach(0);
    sem_init(&line.stop, 0, 0);
    line.running = pthread_create(&line.thread, NULL, draw_each_second, NULL) == 0;
}

void progress_reach(int64_t done)
{
    atomic_store(&line.done, done);
}

void progress_end(void)
{
    if (!line.running)
        return;
    line.running = false;
    sem_post(&line.stop);
    pthread_join(line.thread, NULL);
    sem_destroy(&line.stop);
    fprintf(stderr, "%*s\r", WIDTH, "");
}
