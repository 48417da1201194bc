#include "core/fault.h"

#include "core/error.h"

#include <inttypes.h>

static rafter_status not_finite(const char *operation, const char *argument, int64_t row)
{
    return FAIL(RAFTER_ERROR_VALUE, "%s: row %" PRId64 " of %s holds a NaN or an infinity",
                operation, row, argument);
}

rafter_status fault_report(const struct fault *fault)
{
    switch (fault->kind) {
    case FAULT_SELECT_INDEX:
    case FAULT_ADD_INDEX:
        return FAIL(RAFTER_ERROR_INDEX,
                    "%s: index %" PRId64 " at position %" PRId64 " of group %" PRId64
                    " is out of range: its table has %" PRId64 " rows",
                    fault->kind == FAULT_SELECT_INDEX ? "group_index_select" : "group_index_add",
                    fault->value, fault->position, fault->group, fault->limit);
    case FAULT_TRAIN_VALUE:
        return not_finite("vpq_train", "x", fault->position);
    case FAULT_ENCODE_VALUE:
        return not_finite("vpq_encode", "x", fault->position);
    case FAULT_QUERY_VALUE:
        return not_finite("vpq_search", "queries", fault->position);
    case FAULT_REFINE_VALUE:
        return not_finite("vpq_search", "refine", fault->position);
    case FAULT_DECODE_LABEL:
        return FAIL(RAFTER_ERROR_INDEX,
                    "vpq_decode: label %" PRId64 " in row %" PRId64
                    " of codes is out of range: there are %" PRId64 " centres",
                    fault->value, fault->position, fault->limit);
    default:
        return RAFTER_OK;
    }
}
