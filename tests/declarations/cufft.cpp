#include "alike.hpp"

#include <cufft.h>

namespace ours
{
#include "nufft/cufft.h"
}

SAME_VALUE(CUFFT_C2C, CUFFT_C2C);
SAME_VALUE(CUFFT_Z2Z, CUFFT_Z2Z);

/* A transform's sign is passed as its direction. */
static_assert(CUFFT_FORWARD == -1 && CUFFT_INVERSE == 1);

#define SAME_FUNCTION(name, parameters) SAME_CALL(cufft.name, decltype(&name));
CUFFT_FUNCTIONS(SAME_FUNCTION)
