// What cudaguard uses of CUDA 13.5 that older headers lack, so that such a build loses nothing.
// A toolkit that does have one of the repeated typedefs or prototypes checks ours against its own.
#pragma once

#if CUDA_VERSION < 13000
typedef struct CUkern_st *cudaKernel_t;
typedef struct CUgreenCtx_st *CUgreenCtx;
typedef struct CUgraphEdgeData_st CUgraphEdgeData;
typedef struct CUmemcpyAttributes_st CUmemcpyAttributes;

// Macros, since enumerators cannot be repeated.
#define CU_CTX_SYNC_MEMOPS 0x80
#define CU_DEVICE_ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute)133)
#define CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT ((CUlaunchAttributeID)12)
#define CU_MEM_LOCATION_TYPE_HOST_NUMA ((CUmemLocationType)3)
#define CU_COREDUMP_GENERATION_FLAGS ((CUcoredumpSettings)7)
#define CU_COREDUMP_SKIP_ABORT 0x10
#define CU_COREDUMP_LIGHTWEIGHT_FLAGS 0x2f
#define CU_COREDUMP_SKIP_CONSTBANK_MEMORY 0x20
#define CUDA_ERROR_CONTAINED ((CUresult)226)
#endif

#if CUDA_VERSION < 12010
typedef enum { CU_COREDUMP_ENABLE_ON_EXCEPTION = 1, CU_COREDUMP_FILE = 5 } CUcoredumpSettings;
#endif

#if CUDA_VERSION < 12020
// Only its beginning: we read the program's, and never make one.
typedef struct {
    CUgraphNodeType type;
    char gap[12];
    union {
        CUDA_KERNEL_NODE_PARAMS kernel;
        CUDA_MEMSET_NODE_PARAMS memset;
        struct {
            char gap[16];
            CUDA_MEMCPY3D copyParams;
        } memcpy;
    };
} CUgraphNodeParams;
#endif

#if CUDA_VERSION < 12030
struct CUgraphEdgeData_st {
    unsigned char unread[8];
};
#endif

#if CUDA_VERSION < 12080
enum { CU_MEMCPY_SRC_ACCESS_ORDER_STREAM = 1 };
struct CUmemcpyAttributes_st {
    unsigned srcAccessOrder, unread[5];
};
enum { CU_MEMCPY_OPERAND_TYPE_POINTER = 1, CU_MEMCPY_OPERAND_TYPE_ARRAY };
typedef struct {
    size_t width, height, depth;
} CUextent3D;
typedef struct {
    unsigned type;
    union {
        struct {
            CUdeviceptr ptr;
            size_t rowLength, layerHeight, unread;
        } ptr;
    } op;
} CUmemcpy3DOperand;
typedef struct {
    CUmemcpy3DOperand src, dst;
    CUextent3D extent;
    unsigned srcAccessOrder, unread;
} CUDA_MEMCPY3D_BATCH_OP;
#endif

#if CUDA_VERSION < 12090
typedef enum { CU_LOG_LEVEL_ERROR } CUlogLevel;
typedef void *CUlogsCallbackHandle;
typedef void (*CUlogsCallback)(void *, CUlogLevel, char *, size_t);
#endif

#if CUDA_VERSION < 12080
typedef struct CUmemDecompressParams_st CUmemDecompressParams;
#endif

#if CUDA_VERSION < 13020
typedef struct CUstreamCigCaptureParams_st CUstreamCigCaptureParams;
#endif

#if CUDA_VERSION < 13030
typedef void *CUgraphRecaptureCallback;
#endif

#if CUDA_VERSION < 13050
typedef struct CUDA_FABRIC_COPY_BATCH_OP_st CUDA_FABRIC_COPY_BATCH_OP;
#endif

// NOLINTBEGIN(readability-redundant-declaration, readability-named-parameter)
CUresult cuCoredumpGetAttributeGlobal(CUcoredumpSettings, void *, size_t *);
CUresult cuCoredumpSetAttribute(CUcoredumpSettings, void *, size_t *);
CUresult cuCoredumpSetAttributeGlobal(CUcoredumpSettings, void *, size_t *);
CUresult cuCtxRecordEvent(CUcontext, CUevent);
CUresult cuCtxSetFlags(unsigned);
CUresult cuCtxSynchronize_v2(CUcontext);
CUresult cuCtxWaitEvent(CUcontext, CUevent);
CUresult cuEventElapsedTime_v2(float *, CUevent, CUevent);
CUresult cuFabricCpyBatchAsync(size_t, CUDA_FABRIC_COPY_BATCH_OP *, unsigned long long, CUstream);
CUresult cuFuncGetName(const char **, CUfunction);
CUresult cuFuncGetParamInfo(CUfunction, size_t, size_t *, size_t *);
CUresult cuGraphAddNode(CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraphNodeParams *);
CUresult cuGraphAddNode_v2(CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t,
                           CUgraphNodeParams *);
CUresult cuGraphAddNode_v3(CUgraphNode *, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t,
                           CUgraphNodeParams *);
CUresult cuGraphExecNodeSetParams(CUgraphExec, CUgraphNode, CUgraphNodeParams *);
CUresult cuGraphGetEdges_v2(CUgraph, CUgraphNode *, CUgraphNode *, CUgraphEdgeData *, size_t *);
CUresult cuGraphNodeSetParams(CUgraphNode, CUgraphNodeParams *);
CUresult cuGraphNodeSetParams_v2(CUgraphNode, CUgraphNodeParams *);
CUresult cuGreenCtxDestroy(CUgreenCtx);
CUresult cuGreenCtxRecordEvent(CUgreenCtx, CUevent);
CUresult cuGreenCtxWaitEvent(CUgreenCtx, CUevent);
CUresult cuKernelGetLibrary(CUlibrary *, CUkernel);
CUresult cuKernelGetName(const char **, CUkernel);
CUresult cuKernelGetParamInfo(CUkernel, size_t, size_t *, size_t *);
CUresult cuLaunchHostFunc_v2(CUstream, CUhostFn, void *, unsigned);
CUresult cuLogsRegisterCallback(CUlogsCallback, void *, CUlogsCallbackHandle *);
CUresult cuMemBatchDecompressAsync(CUmemDecompressParams *, size_t, unsigned, size_t *, CUstream);
CUresult cuMemcpy3DBatchAsync(size_t, CUDA_MEMCPY3D_BATCH_OP *, size_t *, unsigned long long, CUstream);
CUresult cuMemcpy3DBatchAsync_v2(size_t, CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
CUresult cuMemcpyBatchAsync(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *,
                            size_t, size_t *, CUstream);
CUresult cuMemcpyBatchAsync_v2(CUdeviceptr *, CUdeviceptr *, size_t *, size_t, CUmemcpyAttributes *, size_t *,
                               size_t, CUstream);
CUresult cuMemcpyWithAttributesAsync(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream);
CUresult cuStreamBeginCaptureToCig(CUstream, CUstreamCigCaptureParams *);
CUresult cuStreamBeginCaptureToGraph(CUstream, CUgraph, const CUgraphNode *, const CUgraphEdgeData *, size_t,
                                     CUstreamCaptureMode);
CUresult cuStreamBeginRecaptureToGraph(CUstream, CUstreamCaptureMode, CUgraph, CUgraphRecaptureCallback,
                                       void *);
CUresult cuStreamGetCaptureInfo_v3(CUstream, CUstreamCaptureStatus *, cuuint64_t *, CUgraph *,
                                   const CUgraphNode **, const CUgraphEdgeData **, size_t *);
CUresult cuStreamGetGreenCtx(CUstream, CUgreenCtx *);
// NOLINTEND(readability-redundant-declaration, readability-named-parameter)
