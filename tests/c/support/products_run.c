/* Hands a call to the back end under test. */
#include "products.h"

rafter_addmm_args product_args(const struct product_call *call)
{
    const struct product *product = &call->product;
    return (rafter_addmm_args){
        .struct_size = sizeof(rafter_addmm_args),
        .bias = product->bias != NO_BIAS ? &call->bias.view : NULL,
        .x = &call->x.view,
        .w = &call->w.view,
        .out = &call->out.view,
        .preact_out = product->preact ? &call->preact.view : NULL,
        .alpha = product->has_factors ? &product->alpha : NULL,
        .beta = product->has_factors ? &product->beta : NULL,
        .activation_cols = product->has_activation_cols ? &product->activation_cols : NULL,
        .activation = product->activation,
        .allow_tf32 = product->tf32,
        .scratch = call->scratch,
        .scratch_bytes = call->scratch_bytes,
    };
}

void product_upload(const struct product_call *call)
{
    const struct array *arrays[] = {&call->x, &call->w, &call->bias, &call->out, &call->preact};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        if (arrays[i]->host)
            array_upload(arrays[i]);
}

rafter_status product_run(const struct product_call *call)
{
    product_upload(call);
    const rafter_addmm_args args = product_args(call);
    const rafter_status status = rafter_addmm(test_queue, &args);
    return status != RAFTER_OK ? status : rafter_queue_wait(test_queue);
}
