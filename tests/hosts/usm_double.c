// A layer that offers a little of cl_intel_unified_shared_memory, made of the driver's SVM.

#include <CL/cl_layer.h>
#include <string.h>

static struct _cl_icd_dispatch driver, layer;

static void* CL_API_CALL Allocate(cl_context context, cl_device_id device, const void* properties,
                                  size_t size, cl_uint alignment, cl_int* error) {
  (void)device, (void)properties;
  void* memory = driver.clSVMAlloc(context, CL_MEM_READ_WRITE, size, alignment);
  if (error) *error = memory ? CL_SUCCESS : CL_OUT_OF_RESOURCES;
  return memory;
}

static cl_int CL_API_CALL Free(cl_context context, void* memory) {
  driver.clSVMFree(context, memory);
  return CL_SUCCESS;
}

static void* CL_API_CALL Find(cl_platform_id platform, const char* name) {
  if (strcmp(name, "clSharedMemAllocINTEL") == 0) return Allocate;
  if (strcmp(name, "clMemBlockingFreeINTEL") == 0) return Free;
  if (strcmp(name, "clEnqueueMemFillINTEL") == 0) return driver.clEnqueueSVMMemFill;
  if (strcmp(name, "clEnqueueMemcpyINTEL") == 0) return driver.clEnqueueSVMMemcpy;
  return driver.clGetExtensionFunctionAddressForPlatform(platform, name);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void* value, size_t* size) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (what != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size) *size = sizeof version;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch* next, cl_uint* count_out,
                   const struct _cl_icd_dispatch** table) {
  *count_out = sizeof layer / sizeof(void*);
  if (count < *count_out) return CL_INVALID_VALUE;
  layer = driver = *next;
  layer.clGetExtensionFunctionAddressForPlatform = Find;
  *table = &layer;
  return CL_SUCCESS;
}
