/* Checking the public calls' arguments, and putting them in the forms that the rest takes. */
#ifndef RAFTER_NUFFT_CHECK_H
#define RAFTER_NUFFT_CHECK_H

#include "nufft/plan.h"

/* own gets the defaults, and modes of 1 where they are not read. */
rafter_status nufft_check_create(const rafter_nufft_create_args *args,
                                 rafter_nufft_create_args *own);

rafter_status nufft_check_queue(const rafter_queue *queue, const rafter_nufft *plan);

/* Either count may come out as 0. */
rafter_status nufft_check_points(const rafter_nufft *plan, const rafter_nufft_set_points_args *args,
                                 struct nufft_coordinates *points,
                                 struct nufft_coordinates *targets);

/* Needs the lock. If the call is only planned, the arrays' addresses are not looked at. Either of
 * the job's arrays may come out empty. */
rafter_status nufft_check_job(const rafter_nufft *plan, const rafter_nufft_execute_args *args,
                              bool planned, struct nufft_job *job);

#endif
