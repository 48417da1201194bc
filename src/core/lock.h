/* A lock for many readers or one writer, where a stream of readers cannot keep a writer out. */
#ifndef RAFTER_CORE_LOCK_H
#define RAFTER_CORE_LOCK_H

#include <pthread.h>

struct lock {
    pthread_mutex_t gate; /* Held while waiting for turns, so that later comers wait behind. */
    pthread_rwlock_t turns;
};

#define LOCK_INITIALIZER {PTHREAD_MUTEX_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER}

static inline void lock_to_read(struct lock *lock)
{
    pthread_mutex_lock(&lock->gate);
    pthread_rwlock_rdlock(&lock->turns);
    pthread_mutex_unlock(&lock->gate);
}

static inline void lock_to_write(struct lock *lock)
{
    pthread_mutex_lock(&lock->gate);
    pthread_rwlock_wrlock(&lock->turns);
    pthread_mutex_unlock(&lock->gate);
}

static inline void lock_release(struct lock *lock)
{
    pthread_rwlock_unlock(&lock->turns);
}

static inline void lock_destroy(struct lock *lock)
{
    pthread_mutex_destroy(&lock->gate);
    pthread_rwlock_destroy(&lock->turns);
}

#endif
