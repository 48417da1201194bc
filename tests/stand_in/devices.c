/* The cards, and their primary contexts. A context's handle is its card. */
#include "inside.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CONTEXT_BYTES = 256 << 20, MOST_PUSHES = 8 };

#define CARD(name_, capability_, multiprocessors_, shared, l2, memory)                             \
    [name_] = {#name_, capability_, multiprocessors_, shared, l2, .memory_gib = (memory)}

static struct card cards[CARDS] = {
    CARD(H100, 90, 132, 227, 50, 80),    CARD(A100, 80, 108, 163, 40, 40),
    CARD(A10, 86, 72, 99, 6, 24),        CARD(L4, 89, 58, 99, 48, 24),
    CARD(T4, 75, 40, 64, 4, 16),         CARD(V100, 70, 80, 96, 6, 16),
    CARD(RTX5090, 120, 170, 99, 96, 32), [SLICE] = {"SLICE", 90, 4, 227, 6, 10, .is_virtual = true},
};

static struct card *present[CARDS];
static int present_count;

static _Thread_local struct card *pushed[MOST_PUSHES];
static _Thread_local int pushes, capture_mode;

struct card *card_at(int ordinal)
{
    return ordinal >= 0 && ordinal < present_count ? present[ordinal] : NULL;
}

struct card *current_card(void)
{
    return pushes > 0 ? pushed[pushes - 1] : NULL;
}

bool has_room(const struct card *card, size_t bytes)
{
    const int64_t room =
        ((int64_t)card->memory_gib << 30) - card->used_bytes - stand_in_controls.taken_bytes;
    return room >= 0 && bytes <= (size_t)room;
}

bool thread_is_clean(void)
{
    return pushes == 0 && capture_mode == 0;
}

int cuDriverGetVersion(int *version)
{
    PASS_ON(planned_result(__func__));
    const char *given = getenv("STAND_IN_VERSION");
    *version = given ? (int)strtol(given, NULL, 10) : 13000;
    return 0;
}

int cuInit(unsigned flags)
{
    EXPECT(flags == 0, INVALID_VALUE);
    PASS_ON(planned_result(__func__));
    const char *names = getenv("STAND_IN_CARDS");
    present_count = 0;
    for (int i = 0; i < CARDS && !names; i++)
        present[present_count++] = &cards[i];
    for (size_t length = 0; names && *names; names += length + (names[length] == ' ')) {
        length = strcspn(names, " ");
        for (int i = 0; i < CARDS && present_count < CARDS; i++)
            if (strlen(cards[i].name) == length && strncmp(names, cards[i].name, length) == 0)
                present[present_count++] = &cards[i];
    }
    return present_count > 0 ? 0 : CU_ERROR_NO_DEVICE;
}

int cuGetErrorString(int error, const char **text)
{
    *text = error == CU_ERROR_OUT_OF_MEMORY ? "out of memory" : "an error of the stand-in";
    return 0;
}

int cuDeviceGetCount(int *count)
{
    *count = CARDS + 1;
    EXPECT(present_count > 0, NOT_INITIALIZED);
    PASS_ON(planned_result(__func__));
    *count = present_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal)
{
    EXPECT(card_at(ordinal), INVALID_DEVICE);
    PASS_ON(planned_result(__func__));
    *device = ordinal;
    return 0;
}

int cuDeviceGetName(char *name, int size, int device)
{
    const struct card *card = card_at(device);
    EXPECT(card, INVALID_DEVICE);
    PASS_ON(planned_result(__func__));
    snprintf(name, (size_t)size, "Stand-in %s", card->name);
    return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    const struct card *card = card_at(device);
    EXPECT(card, INVALID_DEVICE);
    PASS_ON(planned_result(__func__));
    const int values[] = {[CU_DEVICE_MULTIPROCESSOR_COUNT] = card->multiprocessors,
                          [CU_DEVICE_MEMORY_CLOCK_KHZ] = 1000000,
                          [CU_DEVICE_MEMORY_BUS_BITS] = 1024,
                          [CU_DEVICE_L2_CACHE_BYTES] = card->l2_mib << 20,
                          [CU_DEVICE_CAPABILITY_MAJOR] = card->capability / 10,
                          [CU_DEVICE_CAPABILITY_MINOR] = card->capability % 10,
                          [CU_DEVICE_HAS_MEMORY_POOLS] = !card->is_virtual};
    EXPECT(attribute >= 0 && attribute < COUNT_OF(values), INVALID_VALUE);
    EXPECT(values[attribute] > 0 || attribute == CU_DEVICE_CAPABILITY_MINOR ||
               attribute == CU_DEVICE_HAS_MEMORY_POOLS,
           NOT_SUPPORTED);
    *value = values[attribute];
    return 0;
}

int cuDeviceTotalMem(size_t *bytes, int device)
{
    const struct card *card = card_at(device);
    EXPECT(card, INVALID_DEVICE);
    PASS_ON(planned_result(__func__));
    *bytes = (size_t)card->memory_gib << 30;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = GARBAGE;
    struct card *card = card_at(device);
    EXPECT(card, INVALID_DEVICE);
    PASS_ON(planned_result(__func__));
    if (!card->has_context && !has_room(card, CONTEXT_BYTES))
        return CU_ERROR_OUT_OF_MEMORY;
    card->has_context = true;
    *context = card;
    return 0;
}

int cuCtxPushCurrent(void *context)
{
    struct card *card = context;
    EXPECT((uintptr_t)card - (uintptr_t)cards < sizeof cards && card->has_context, INVALID_CONTEXT);
    EXPECT(pushes < MOST_PUSHES, INVALID_VALUE);
    PASS_ON(planned_result(__func__));
    pushed[pushes++] = card;
    return 0;
}

/* The stand-in cannot see host memory being freed, so it wants a copy waited for by now. */
int cuCtxPopCurrent(void **context)
{
    EXPECT(current_card(), INVALID_CONTEXT);
    *context = pushed[--pushes];
    const bool waited_for_copies = !copy_is_pending;
    copy_is_pending = false;
    EXPECT(waited_for_copies, INVALID_VALUE);
    return planned_result(__func__);
}

int cuCtxSynchronize(void)
{
    BEGIN();
    return 0;
}

/* To leave the relaxed mode is to give something back. */
int cuThreadExchangeStreamCaptureMode(int *mode)
{
    EXPECT(*mode >= 0 && *mode <= CU_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    const int result = planned_result(__func__);
    if (result == 0 || *mode != CU_CAPTURE_MODE_RELAXED) {
        const int before = capture_mode;
        capture_mode = *mode;
        *mode = before;
    }
    return result;
}
