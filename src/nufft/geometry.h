/* The grid that a kernel needs, and the mappings of the points onto it. */
#ifndef RAFTER_NUFFT_GEOMETRY_H
#define RAFTER_NUFFT_GEOMETRY_H

#include "nufft/design.h"

/* An interval on each axis. */
struct nufft_box {
    double center[NUFFT_MAX_DIM], radius[NUFFT_MAX_DIM];
};

struct nufft_geometry {
    const rafter_nufft_create_args *args;
    struct nufft_box points, targets; /* Type 3 only. */
};

/* Counts are doubles, since what is asked for may be beyond any integer. */
struct nufft_layout {
    int width;
    double upsampling;
    double modes[NUFFT_MAX_DIM], size[NUFFT_MAX_DIM];
    double cells;
    bool powers_of_two; /* If they were asked for. */
};

struct nufft_box nufft_box_of(const struct nufft_cloud *cloud);

/* The modes on the longest axis, or for type 3 those of one axis with phases as large. */
double nufft_longest_axis(const struct nufft_geometry *geometry);

struct nufft_layout nufft_layout_of(const struct nufft_geometry *geometry, int width,
                                    double upsampling, bool powers_of_two);

/* Fills in a design's grid and mappings, from a layout that fits in memory. */
rafter_status nufft_lay_out(const struct nufft_geometry *geometry,
                            const struct nufft_layout *layout, struct nufft_design *design);

#endif
