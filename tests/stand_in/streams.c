/* Streams and events. */
#include "inside.h"

/* An event holds the number of its latest record, and each record is this long after the last. */
static const float MILLISECONDS_PER_RECORD = 10;
static _Atomic int64_t records;

static int destroy(enum kind kind, void *handle, const char *call)
{
    struct holding *found = own((int)kind, handle);
    if (!found)
        return misuse(INVALID_HANDLE, call, "a live handle of the current context");
    let_go(found);
    return planned_result(call);
}

int cuStreamCreate(void **stream, unsigned flags)
{
    *stream = GARBAGE;
    BEGIN();
    EXPECT(flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    return hand_out(STREAM, 1, stream);
}

int cuStreamDestroy(void *stream)
{
    return destroy(STREAM, stream, __func__);
}

int cuStreamSynchronize(void *stream)
{
    copy_is_pending = false;
    BEGIN();
    EXPECT(is_stream(stream), INVALID_HANDLE);
    return 0;
}

int cuEventCreate(void **event, unsigned flags)
{
    *event = GARBAGE;
    BEGIN();
    EXPECT(flags == 0, NOT_SUPPORTED);
    return hand_out(EVENT, sizeof(int64_t), event);
}

int cuEventRecord(void *event, void *stream)
{
    BEGIN();
    const struct holding *found = own(EVENT, event);
    EXPECT(found && is_stream(stream), INVALID_HANDLE);
    *(int64_t *)found->contents = ++records;
    return 0;
}

static int64_t record_of(void *event)
{
    const struct holding *found = own(EVENT, event);
    return found ? *(int64_t *)found->contents : 0;
}

int cuEventElapsedTime(float *milliseconds, void *start, void *stop)
{
    BEGIN();
    EXPECT(record_of(start) && record_of(stop), INVALID_HANDLE);
    *milliseconds = (float)(record_of(stop) - record_of(start)) * MILLISECONDS_PER_RECORD;
    return 0;
}

int cuEventDestroy(void *event)
{
    return destroy(EVENT, event, __func__);
}
