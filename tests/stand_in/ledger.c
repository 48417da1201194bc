/* The account of what was handed out, and of what was misused. */
#include "inside.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { ALIGNMENT = 256 };

/* Linux maps nothing near here unless it is asked to. */
#define FIRST_ADDRESS ((uintptr_t)0x2000 << 32)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct holding *newest;
static uintptr_t next_address = FIRST_ADDRESS;

int planned_result(const char *call)
{
    return stand_in_controls.result_of ? stand_in_controls.result_of(call) : 0;
}

int misuse(int error, const char *call, const char *rule)
{
    fprintf(stderr, "The stand-in driver's %s expects %s\n", call, rule);
    stand_in_controls.misuses++;
    return error;
}

struct holding *hold(enum kind kind, struct card *card, size_t bytes)
{
    struct holding *made = malloc(sizeof *made);
    char *block = calloc(bytes + ALIGNMENT, 1);
    if (!made || !block) {
        free(made);
        free(block);
        return NULL;
    }
    char *contents = block + -(uintptr_t)block % ALIGNMENT;
    pthread_mutex_lock(&lock);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    char *address = kind == PINNED_MEMORY ? contents : (char *)next_address;
    next_address += (bytes / ALIGNMENT + 2) * ALIGNMENT;
    *made = (struct holding){kind, card, address, bytes, contents, .block = block, .next = newest};
    newest = made;
    pthread_mutex_unlock(&lock);
    return made;
}

void let_go(struct holding *holding)
{
    pthread_mutex_lock(&lock);
    struct holding **link = &newest;
    while (*link != holding)
        link = &(*link)->next;
    *link = holding->next;
    pthread_mutex_unlock(&lock);
    free(holding->block);
    free(holding);
}

static bool surrounds(const struct holding *holding, const void *address, size_t bytes)
{
    const uintptr_t offset = (uintptr_t)address - (uintptr_t)holding->address;
    return offset < holding->bytes && bytes <= holding->bytes - offset;
}

struct holding *holding_around(int kinds, const void *address, size_t bytes)
{
    pthread_mutex_lock(&lock);
    struct holding *found = newest;
    while (found && !((int)found->kind & kinds && surrounds(found, address, bytes)))
        found = found->next;
    pthread_mutex_unlock(&lock);
    return found;
}

struct holding *own(int kinds, const void *handle)
{
    struct holding *found = holding_around(kinds, handle, 0);
    return found && found->address == handle && found->card == current_card() ? found : NULL;
}

int hand_out(enum kind kind, size_t state_bytes, void **handle)
{
    const struct holding *made =
        has_room(current_card(), 1) ? hold(kind, current_card(), state_bytes) : NULL;
    if (!made)
        return CU_ERROR_OUT_OF_MEMORY;
    *handle = made->address;
    return 0;
}

static int64_t count_held(void)
{
    int64_t count = 0;
    pthread_mutex_lock(&lock);
    for (const struct holding *holding = newest; holding; holding = holding->next)
        count += holding->kind == POOL ? ((struct pool *)holding->contents)->kept_bytes > 0
                                       : holding->kind < POOL;
    pthread_mutex_unlock(&lock);
    return count;
}

static void *contents_at(const void *address)
{
    const struct holding *found = holding_around(ANY_MEMORY, address, 0);
    return found ? (char *)found->contents + ((const char *)address - found->address) : NULL;
}

bool is_device_address(const void *address)
{
    pthread_mutex_lock(&lock);
    const bool inside = (uintptr_t)address >= FIRST_ADDRESS && (uintptr_t)address < next_address;
    pthread_mutex_unlock(&lock);
    return inside;
}

struct stand_in stand_in_controls = {
    .count_held = count_held, .thread_is_clean = thread_is_clean, .contents = contents_at};
