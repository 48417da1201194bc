#include "core/fault.h"

#include "core/error.h"

#include <inttypes.h>

rafter_status fault_report(const struct fault *fault)
{
    if (fault->kind == FAULT_NONE)
        return RAFTER_OK;
    return FAIL(RAFTER_ERROR_INDEX,
                "%s: index %" PRId64 " at position %" PRId64 " of group %" PRId64
                " is out of range: its table has %" PRId64 " rows",
                fault->kind == FAULT_SELECT_INDEX ? "group_index_select" : "group_index_add",
                fault->value, fault->position, fault->group, fault->limit);
}
