#include "nufft/cufft.h"

#include "core/arith.h"
#include "core/error.h"
#include "core/symbol.h"
#include "gpu/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct cufft cufft;

/* Those of CUDA 13 and 12, and where pip puts each. */
static const struct version {
    const char *file, *package;
} versions[] = {{"libcufft.so.12", "nvidia/cu13/lib"}, {"libcufft.so.11", "nvidia/cufft/lib"}};

static void *open_in(const char *root, int root_length, const char *folder, const char *file)
{
    char path[PATH_MAX];
    const int length = snprintf(path, sizeof path, "%.*s/%s/%s", root_length, root, folder, file);
    return length < (int)sizeof path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
}

/* Installed by pip, this library is one or two folders below NVIDIA's. */
static void *open_from_pip(const struct version *version)
{
    enum { MOST_FOLDERS = 2 };
    Dl_info self;
    if (!dladdr(&cufft, &self) || !self.dli_fname)
        return NULL;
    void *library = NULL;
    const char *end = strrchr(self.dli_fname, '/');
    for (int up = 0; up < MOST_FOLDERS && end && !library; up++) {
        end = memrchr(self.dli_fname, '/', (size_t)(end - self.dli_fname));
        if (end)
            library = open_in(self.dli_fname, (int)(end - self.dli_fname), version->package,
                              version->file);
    }
    return library;
}

static void *open_version(const struct version *version)
{
    const char *toolkits[] = {secure_getenv("CUDA_HOME"), secure_getenv("CUDA_PATH"),
                              "/usr/local/cuda"};
    void *library = dlopen(version->file, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        library = open_from_pip(version);
    for (int i = 0; i < COUNT_OF(toolkits) && !library; i++)
        if (toolkits[i] && *toolkits[i])
            library = open_in(toolkits[i], PATH_MAX, "lib64", version->file);
    return library;
}

/* One that is loaded already comes first, since each takes hundreds of megabytes. */
static void *open_library(void)
{
    void *library = NULL;
    for (int i = 0; i < COUNT_OF(versions) && !library; i++)
        library = dlopen(versions[i].file, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    for (int i = 0; i < COUNT_OF(versions) && !library; i++)
        library = open_version(&versions[i]);
    return library;
}

static rafter_status find_function(void *library, const char *symbol, void *pointer)
{
    if (!bind_symbol(library, symbol, pointer))
        return FAIL(RAFTER_ERROR_UNAVAILABLE, "cuFFT lacks %s: install that of CUDA 12 or 13",
                    symbol);
    return RAFTER_OK;
}

static rafter_status load(void)
{
    void *library = open_library();
    if (!library)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "nufft needs cuFFT on a GPU, but found neither %s nor %s: pip install "
                    "nvidia-cufft, or set CUDA_HOME to a CUDA toolkit",
                    versions[0].file, versions[1].file);
#define FIND(name, parameters) TRY(find_function(library, #name, (void *)&cufft.name));
    CUFFT_FUNCTIONS(FIND)
#undef FIND
    return RAFTER_OK;
}

rafter_status cufft_open(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool loaded;
    pthread_mutex_lock(&lock);
    const rafter_status status = loaded ? RAFTER_OK : load();
    loaded = status == RAFTER_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

rafter_status cufft_check(int result, const char *function)
{
    if (result == CUFFT_ALLOC_FAILED)
        return FAIL(RAFTER_ERROR_MEMORY, "%s ran out of memory: " GPU_FULL_ADVICE, function);
    if (result == CUFFT_MISSING_DEPENDENCY || result == CUFFT_NVRTC_FAILURE ||
        result == CUFFT_NVJITLINK_FAILURE)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "%s could not compile its kernels (cuFFT error %d): install nvJitLink and "
                    "NVRTC of cuFFT's CUDA, as by pip install nvidia-nvjitlink nvidia-cuda-nvrtc",
                    function, result);
    return result ? FAIL(RAFTER_ERROR_DEVICE, "%s failed with cuFFT error %d", function, result)
                  : RAFTER_OK;
}
