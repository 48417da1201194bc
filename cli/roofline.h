/* Draws a benchmark's results under the device's roofline, as SVG. */
#ifndef RAFTER_CLI_ROOFLINE_H
#define RAFTER_CLI_ROOFLINE_H

#include "bench.h"

/* The file appears whole or not at all. */
int write_roofline(const struct bench *bench, const char *path);

#endif
