/* A rafter_vpq: its life, and the lock on its rows. */
#ifndef RAFTER_VPQ_OBJECT_H
#define RAFTER_VPQ_OBJECT_H

#include "core/lock.h"
#include "vpq/backends.h"

#include <stdatomic.h>

/* What changes after a rafter_vpq is made. Even a search, which takes it as const, changes this. */
struct vpq_store {
    struct lock lock;
    struct vpq_rows rows;
    int64_t listed; /* The rows that the back end's lists hold. */
    /* Copies of what rows says, to describe it without waiting. */
    _Atomic int64_t count;
    _Atomic bool has_ids;
};

struct rafter_vpq {
    int device;
    struct vpq_model model;
    const struct vpq_backend *backend;
    void *state;
    struct vpq_store *store;
};

static inline int64_t vpq_row_bytes(const struct vpq_model *model)
{
    return vpq_row_words(model->pq_dim, model->pq_bits) * (int64_t)sizeof(uint32_t);
}

/* Takes over a finished model and its rows, which may be NULL, and frees them if it fails. */
rafter_status vpq_open(const rafter_queue *queue, struct vpq_model *model, struct vpq_rows *rows,
                       rafter_vpq **vpq);

/* Checks that both are there, and of one device. */
rafter_status vpq_check_queue(const rafter_queue *queue, const rafter_vpq *vpq);

const struct vpq_rows *vpq_lock_to_read(const rafter_vpq *vpq);
struct vpq_rows *vpq_lock_to_add(rafter_vpq *vpq);

/* Locks to read, with every row listed. If it fails, it holds no lock. */
rafter_status vpq_lock_to_search(const rafter_queue *queue, const rafter_vpq *vpq);

/* It keeps errno. */
void vpq_unlock(const rafter_vpq *vpq);

#endif
