#include "gpu/driver.h"

#include "core/arith.h"
#include "core/error.h"
#include "core/symbol.h"
#include "gpu/gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

/* The kernels are built by CUDA 13, which came with driver 580. */
enum { NEEDED_CUDA_VERSION = 13000 };

struct driver driver;

static rafter_status open_status;
static char open_message[ERROR_MESSAGE_BYTES];

/* The results that a user can do something about. */
static const struct advice {
    int result;
    rafter_status status;
    const char *text;
} advice[] = {
    {CU_ERROR_OUT_OF_MEMORY, RAFTER_ERROR_MEMORY, GPU_FULL_ADVICE},
    {CU_ERROR_NOT_INITIALIZED, RAFTER_ERROR_UNAVAILABLE,
     "a process cannot use a GPU if it was forked from one that had: spawn it instead"},
    {CU_ERROR_JIT_COMPILER_NOT_FOUND, RAFTER_ERROR_UNAVAILABLE,
     "install the driver's libnvidia-ptxjitcompiler, which compiles the kernels for this card"},
    {CU_ERROR_UNSUPPORTED_PTX_VERSION, RAFTER_ERROR_UNAVAILABLE,
     "install a newer driver, or build Rafter with nvcc 13.0"},
    {CU_ERROR_JIT_COMPILATION_DISABLED, RAFTER_ERROR_UNAVAILABLE,
     "unset CUDA_DISABLE_PTX_JIT, since the driver compiles the kernels for this card"},
    {CU_ERROR_INVALID_HANDLE, RAFTER_ERROR_DEVICE,
     "check that the queue's stream still exists, and is of its GPU's primary context"},
};

rafter_status driver_check(int result, const char *function)
{
    if (result == 0)
        return RAFTER_OK;
    const char *text = NULL;
    if (driver.cuGetErrorString(result, &text) != 0 || !text)
        text = "unknown error";
    error_set("%s failed: %s (CUDA error %d)", function, text, result);
    for (int i = 0; i < COUNT_OF(advice); i++)
        if (advice[i].result == result)
            return FAIL(advice[i].status, "%s: %s", rafter_last_error(), advice[i].text);
    return RAFTER_ERROR_DEVICE;
}

static rafter_status find_function(void *library, const char *symbol, void *pointer)
{
    if (!bind_symbol(library, symbol, pointer))
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "the NVIDIA driver lacks %s: install driver 580 or later", symbol);
    return RAFTER_OK;
}

static rafter_status check_version(void *library)
{
    int (*get_version)(int *) = NULL;
    int version = 0;
    TRY(find_function(library, "cuDriverGetVersion", &get_version));
    const int result = get_version(&version);
    if (result != 0)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "libcuda.so.1 does not give its version (CUDA error %d): install driver 580 or "
                    "later, and keep a toolkit's stubs folder out of LD_LIBRARY_PATH",
                    result);
    if (version < NEEDED_CUDA_VERSION)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "the NVIDIA driver supports CUDA %d.%d, but Rafter needs 13.0: install driver "
                    "580 or later",
                    version / 1000, version % 1000 / 10);
    return RAFTER_OK;
}

static rafter_status load(void)
{
    if (!RAFTER_HAS_KERNELS)
        return FAIL(RAFTER_ERROR_UNAVAILABLE, "this build of Rafter is CPU-only: build it again "
                                              "with nvcc 13 on the PATH to use a GPU");
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "no NVIDIA driver was found (%s): install driver 580 or later to use a GPU",
                    dlerror());
    TRY(check_version(library));
#define FIND(name, suffix, parameters) TRY(find_function(library, #name suffix, &driver.name));
    DRIVER_FUNCTIONS(FIND)
#undef FIND
    const int result = driver.cuInit(0);
    if (result == CU_ERROR_NO_DEVICE)
        return FAIL(RAFTER_ERROR_UNAVAILABLE, NO_GPU_MESSAGE);
    if (driver_check(result, "cuInit") != RAFTER_OK)
        return FAIL(RAFTER_ERROR_UNAVAILABLE,
                    "the NVIDIA driver did not start: %s: check nvidia-smi", rafter_last_error());
    return RAFTER_OK;
}

static void open_once(void)
{
    open_status = load();
    snprintf(open_message, sizeof open_message, "%s", rafter_last_error());
}

rafter_status driver_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_once);
    return open_status == RAFTER_OK ? RAFTER_OK : FAIL(open_status, "%s", open_message);
}
