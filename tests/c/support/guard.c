#include "guard.h"

#include "harness.h"

#include "queue/queue.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CANARY_BYTES = 64, SIDES = 2 };

/* A NaN in each float type, that no result is likely to equal. */
static void fill_canary(char *canary)
{
    for (int i = 0; i < CANARY_BYTES; i += 2)
        memcpy(canary + i, &(uint16_t){0xfff5}, 2);
}

static void map_on_host(struct guard *guard, int place)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    const size_t lead = place > 0 ? CANARY_BYTES + (size_t)place : 0;
    const size_t open =
        (size_t)round_up((int64_t)(lead + guard->bytes + CANARY_BYTES), (int64_t)page);
    guard->block_bytes = page + open + page;
    guard->block = mmap(NULL, guard->block_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(guard->block, MAP_FAILED);
    assert_int_equal(mprotect(guard->block + page, open, PROT_READ | PROT_WRITE), 0);
    guard->data =
        guard->block + page + (place == AGAINST_THE_NEXT_PAGE ? open - guard->bytes : lead);
    guard->canaries[0] = place != 0 ? guard->data - CANARY_BYTES : NULL;
    guard->canaries[1] = place != AGAINST_THE_NEXT_PAGE ? guard->data + guard->bytes : NULL;
}

static void allocate_on_gpu(struct guard *guard, int place)
{
    const size_t lead = CANARY_BYTES + (size_t)max64(place, 0);
    guard->block_bytes = lead + guard->bytes + CANARY_BYTES;
    void *block = NULL;
    assert_ok(rafter_alloc(test_queue, guard->block_bytes, &block));
    guard->block = block;
    guard->data = guard->block + lead;
    guard->canaries[0] = guard->data - CANARY_BYTES;
    guard->canaries[1] = guard->data + guard->bytes;
}

/* Unlike rafter_copy, it leaves a fault in the queue for the test to find. */
static void copy_canary(const struct guard *guard, char *to, const char *from)
{
    if (guard->on_host)
        memcpy(to, from, CANARY_BYTES);
    else
        assert_ok(gpu_copy_and_wait(&test_queue->stream, to, from, CANARY_BYTES));
}

struct guard guard_make(bool on_host, size_t bytes, int place)
{
    struct guard guard = {.bytes = bytes, .on_host = on_host};
    (on_host ? map_on_host : allocate_on_gpu)(&guard, place);
    char whole[CANARY_BYTES];
    fill_canary(whole);
    for (int side = 0; side < SIDES; side++)
        if (guard.canaries[side])
            copy_canary(&guard, guard.canaries[side], whole);
    return guard;
}

bool guard_is_whole(const struct guard *guard)
{
    char whole[CANARY_BYTES];
    fill_canary(whole);
    for (int side = 0; side < SIDES; side++) {
        if (!guard->canaries[side])
            continue;
        char found[CANARY_BYTES];
        copy_canary(guard, found, guard->canaries[side]);
        if (memcmp(found, whole, CANARY_BYTES) != 0)
            return false;
    }
    return true;
}

void guard_free(const struct guard *guard)
{
    if (!guard->block)
        return;
    if (!guard_is_whole(guard))
        fail_msg("bytes just outside a buffer of %zu were written", guard->bytes);
    if (guard->on_host)
        munmap(guard->block, guard->block_bytes);
    else
        rafter_free(test_queue, guard->block);
}
