/* Ranking a search's candidates by their original vectors, on the host. */
#ifndef RAFTER_VPQ_REFINE_H
#define RAFTER_VPQ_REFINE_H

#include "vpq/object.h"

/* The vectors are search->refine, which is on the host, or else the reader's. The rows are locked
 * for a search, and there are some. */
rafter_status vpq_search_and_refine(const rafter_queue *queue, const rafter_vpq *vpq,
                                    const struct vpq_search *search,
                                    const rafter_row_reader *reader);

#endif
