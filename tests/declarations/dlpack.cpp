#include "alike.hpp"

#include <dlpack.h>

namespace ours
{
#include "extension/dlpack.h"
}

SAME_VALUE(DL_MAJOR_VERSION, DLPACK_MAJOR_VERSION);
SAME_VALUE(DL_CPU, kDLCPU);
SAME_VALUE(DL_CUDA, kDLCUDA);
SAME_VALUE(DL_CUDA_HOST, kDLCUDAHost);
SAME_VALUE(DL_CUDA_MANAGED, kDLCUDAManaged);
SAME_VALUE(DL_INT, kDLInt);
SAME_VALUE(DL_UINT, kDLUInt);
SAME_VALUE(DL_FLOAT, kDLFloat);
SAME_VALUE(DL_BFLOAT, kDLBfloat);
SAME_VALUE(DL_COMPLEX, kDLComplex);
SAME_VALUE(DL_BOOL, kDLBool);

static_assert(offsetof(DLManagedTensor, dl_tensor) == 0);
SAME_SIZE(dl_tensor, DLTensor);
SAME_PLACE(dl_tensor, data, DLTensor, data);
SAME_PLACE(dl_tensor, device_type, DLTensor, device.device_type);
SAME_PLACE(dl_tensor, device_id, DLTensor, device.device_id);
SAME_PLACE(dl_tensor, rank, DLTensor, ndim);
SAME_PLACE(dl_tensor, code, DLTensor, dtype.code);
SAME_PLACE(dl_tensor, bits, DLTensor, dtype.bits);
SAME_PLACE(dl_tensor, lanes, DLTensor, dtype.lanes);
SAME_PLACE(dl_tensor, shape, DLTensor, shape);
SAME_PLACE(dl_tensor, strides, DLTensor, strides);
SAME_PLACE(dl_tensor, byte_offset, DLTensor, byte_offset);

SAME_PLACE(dl_exchange_api, major, DLPackExchangeAPI, header.version.major);
SAME_PLACE(dl_exchange_api, view_object, DLPackExchangeAPI, dltensor_from_py_object_no_sync);
SAME_PLACE(dl_exchange_api, current_stream, DLPackExchangeAPI, current_work_stream);
SAME_CALL(dl_exchange_api::view_object, DLPackDLTensorFromPyObjectNoSync);
SAME_CALL(dl_exchange_api::current_stream, DLPackCurrentWorkStream);
