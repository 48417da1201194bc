#include "vpq/object.h"

#include "core/alloc.h"
#include "core/error.h"

#include <errno.h>
#include <stdlib.h>

struct allocation {
    rafter_vpq vpq;
    struct vpq_store store;
};

static void publish(struct vpq_store *store)
{
    store->has_ids = store->rows.ids != NULL;
    store->count = store->rows.count;
}

static void release(rafter_vpq *vpq)
{
    lock_destroy(&vpq->store->lock);
    vpq_rows_free(&vpq->store->rows);
    vpq_model_free(&vpq->model);
    free(vpq);
}

rafter_status vpq_open(const rafter_queue *queue, struct vpq_model *model, struct vpq_rows *rows,
                       rafter_vpq **vpq)
{
    struct vpq_rows none = {.words = vpq_row_words(model->pq_dim, model->pq_bits)};
    if (!rows)
        rows = &none;
    struct allocation *made = host_alloc(1, sizeof *made);
    if (!made) {
        vpq_rows_free(rows);
        vpq_model_free(model);
        return RAFTER_ERROR_MEMORY;
    }
    *made = (struct allocation){
        .vpq = {queue->device, *model, vpq_backend_of(queue), NULL, &made->store},
        .store = {.lock = LOCK_INITIALIZER, .rows = *rows}};
    publish(&made->store);
    const rafter_status status = made->vpq.backend->open(queue, &made->vpq.model, &made->vpq.state);
    if (status == RAFTER_OK)
        *vpq = &made->vpq;
    else
        release(&made->vpq);
    return status;
}

void rafter_vpq_destroy(rafter_vpq *vpq)
{
    if (!vpq)
        return;
    vpq->backend->close(vpq->state);
    release(vpq);
}

rafter_status vpq_check_queue(const rafter_queue *queue, const rafter_vpq *vpq)
{
    REQUIRE(vpq);
    return queue_check_device(queue, vpq->device, "quantiser");
}

const struct vpq_rows *vpq_lock_to_read(const rafter_vpq *vpq)
{
    lock_to_read(&vpq->store->lock);
    return &vpq->store->rows;
}

struct vpq_rows *vpq_lock_to_add(rafter_vpq *vpq)
{
    lock_to_write(&vpq->store->lock);
    return &vpq->store->rows;
}

rafter_status vpq_lock_to_search(const rafter_queue *queue, const rafter_vpq *vpq)
{
    struct vpq_store *store = vpq->store;
    rafter_status status = RAFTER_OK;
    /* Behind the gate, no row can be added between one kind of lock and the next. */
    pthread_mutex_lock(&store->lock.gate);
    pthread_rwlock_rdlock(&store->lock.turns);
    if (store->listed < store->rows.count) {
        pthread_rwlock_unlock(&store->lock.turns);
        pthread_rwlock_wrlock(&store->lock.turns);
        status = vpq->backend->update_lists(queue, vpq->state, &store->rows);
        if (status == RAFTER_OK)
            store->listed = store->rows.count;
        pthread_rwlock_unlock(&store->lock.turns);
        if (status == RAFTER_OK)
            pthread_rwlock_rdlock(&store->lock.turns);
    }
    pthread_mutex_unlock(&store->lock.gate);
    return status;
}

void vpq_unlock(const rafter_vpq *vpq)
{
    const int error = errno;
    publish(vpq->store);
    lock_release(&vpq->store->lock);
    errno = error;
}
