/* Running tasks on the CPU's threads, each of which needs memory to work in. */
#ifndef RAFTER_VPQ_CPU_TASKS_H
#define RAFTER_VPQ_CPU_TASKS_H

#include "core/arith.h"
#include "core/cpu.h"

/* Cuts one allocation into parts. With no memory yet, it only measures them. */
struct arena {
    char *memory;
    int64_t used;
};

void *vpq_arena_take(struct arena *arena, int64_t count, size_t item_bytes);

#define TAKE(arena, pointer, count) ((pointer) = vpq_arena_take(arena, count, sizeof *(pointer)))

struct vpq_tasks {
    int64_t count;
    double work; /* Of them all, in multiply-adds. */
    void *context;
    /* Takes what a task needs. A thread's tasks all get the same memory. */
    void (*measure)(const void *context, struct arena *arena);
    void (*run)(void *context, struct arena *arena, int64_t task);
};

/* It fails only before any task has run. */
rafter_status vpq_run_tasks(const struct vpq_tasks *tasks);

#endif
