#include "core/affinity.h"

#include "core/symbol.h"

#include <stdlib.h>

struct openmp {
    int (*place_count)(void);
    int (*place_size)(int place);
    void (*place_processors)(int place, int *processors);
};

/* The program's own OpenMP, if it has one and was told to bind threads. */
static bool find_binding_openmp(struct openmp *openmp)
{
    return (getenv("OMP_PROC_BIND") || getenv("OMP_PLACES") || getenv("GOMP_CPU_AFFINITY") ||
            getenv("KMP_AFFINITY")) &&
           bind_symbol(RTLD_DEFAULT, "omp_get_num_places", (void *)&openmp->place_count) &&
           bind_symbol(RTLD_DEFAULT, "omp_get_place_num_procs", (void *)&openmp->place_size) &&
           bind_symbol(RTLD_DEFAULT, "omp_get_place_proc_ids", (void *)&openmp->place_processors);
}

static void add_place(const struct openmp *openmp, int place, cpu_set_t *mask)
{
    int processors[CPU_SETSIZE];
    const int count = openmp->place_size(place);
    if (count > CPU_SETSIZE)
        return;
    openmp->place_processors(place, processors);
    for (int i = 0; i < count; i++)
        CPU_SET((size_t)processors[i], mask);
}

static bool is_first_place(const struct openmp *openmp, const cpu_set_t *mask)
{
    cpu_set_t first;
    CPU_ZERO(&first);
    add_place(openmp, 0, &first);
    return CPU_EQUAL(&first, mask);
}

/* OpenMP binds the main thread to its first place as it loads, as with `import torch`, and later
 * threads inherit that. The places are what the program may use. */
cpu_set_t affinity_of_caller(void)
{
    cpu_set_t mask;
    struct openmp openmp;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0)
        CPU_ZERO(&mask);
    else if (find_binding_openmp(&openmp) && openmp.place_count() > 1 &&
             is_first_place(&openmp, &mask))
        for (int place = 1; place < openmp.place_count(); place++)
            add_place(&openmp, place, &mask);
    return mask;
}
