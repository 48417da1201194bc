/* The whole of Rafter's C API. */
#ifndef RAFTER_RAFTER_H
#define RAFTER_RAFTER_H

#include "addmm.h"
#include "bandwidth.h"
#include "core.h"
#include "index.h"
#include "nufft.h"
#include "vpq.h"

#endif
