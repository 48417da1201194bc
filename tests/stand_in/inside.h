/* What the stand-in's files share. */
#ifndef RAFTER_STAND_IN_INSIDE_H
#define RAFTER_STAND_IN_INSIDE_H

#include "stand_in.h"

#include "core/arith.h"
#include "gpu/driver.h"

/* NOLINTNEXTLINE(bugprone-macro-parentheses): these are parts of a declaration. */
#define DECLARE(name, suffix, parameters) int name parameters __asm__(#name suffix);
DRIVER_FUNCTIONS(DECLARE)
int cuDriverGetVersion(int *version);

enum {
    INVALID_VALUE = 1,
    NOT_INITIALIZED = CU_ERROR_NOT_INITIALIZED,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = CU_ERROR_INVALID_HANDLE,
    NOT_FOUND = 500,
    NOT_SUPPORTED = 801,
};

extern struct stand_in stand_in_controls;

#define PASS_ON(call)                                                                              \
    do {                                                                                           \
        const int result_ = (call);                                                                \
        if (result_ != 0)                                                                          \
            return result_;                                                                        \
    } while (0)

#define EXPECT(condition, error)                                                                   \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return misuse(error, __func__, #condition);                                            \
    } while (0)

/* Starts a call that needs a current context. */
#define BEGIN()                                                                                    \
    do {                                                                                           \
        EXPECT(current_card(), INVALID_CONTEXT);                                                   \
        PASS_ON(planned_result(__func__));                                                         \
    } while (0)

/* What a call that fails leaves in place of a handle, since the driver promises nothing. */
#define GARBAGE ((void *)&stand_in_controls)

/* devices.c */

struct card {
    const char *name;
    int capability, multiprocessors;
    int shared_kib; /* The most that a block may opt into. */
    int l2_mib, memory_gib;
    bool is_virtual; /* It has no memory pools. */
    _Atomic int64_t used_bytes;
    _Atomic bool has_context;
};

/* Both give NULL if there is none. */
struct card *card_at(int ordinal);
struct card *current_card(void);

bool has_room(const struct card *card, size_t bytes);
bool thread_is_clean(void);

/* memory.c */

/* Whether this thread has enqueued a copy of ordinary host memory, and not waited since. */
extern _Thread_local bool copy_is_pending;

/* ledger.c */

enum kind {
    DEVICE_MEMORY = 1,
    POOL_MEMORY = 2,
    PINNED_MEMORY = 4,
    STREAM = 8,
    EVENT = 16,
    FFT_PLAN = 32,
    /* These last as long as the context. */
    POOL = 64,
    MODULE = 128,
    FUNCTION = 256,

    ON_DEVICE = DEVICE_MEMORY | POOL_MEMORY,
    ANY_MEMORY = ON_DEVICE | PINNED_MEMORY,
};

struct holding {
    enum kind kind;
    struct card *card;
    char *address; /* Or the handle. */
    size_t bytes;
    void *contents;       /* Of memory, or an object's state. They start as zeros. */
    struct holding *pool; /* That memory came from, if not its stream's. */
    void *block;
    struct holding *next;
};

struct pool {
    uint64_t threshold;
    _Atomic int64_t kept_bytes;
};

int planned_result(const char *call);
int misuse(int error, const char *call, const char *rule);

/* Gives NULL if the host has no room. */
struct holding *hold(enum kind kind, struct card *card, size_t bytes);
void let_go(struct holding *holding);

/* The one of any of these kinds that has all these bytes, or NULL. */
struct holding *holding_around(int kinds, const void *address, size_t bytes);

/* The one that starts at this address, if the current context owns it, or NULL. */
struct holding *own(int kinds, const void *handle);

/* Even if it was freed, or lies just past a block. */
bool is_device_address(const void *address);

/* Makes an object of the current context. */
int hand_out(enum kind kind, size_t state_bytes, void **handle);

static inline bool is_stream(const void *stream)
{
    return !stream || own(STREAM, stream);
}

/* modules.c */

struct kernel {
    const char *name;
    int parameter_bytes, most_threads;
    int static_shared_bytes, most_dynamic_shared_bytes;
};

#endif
