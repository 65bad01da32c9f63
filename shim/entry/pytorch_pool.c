// The allocator tells PyTorch's profiler of each tensor, through a function in another library that we
// therefore can replace. That gives the address and the rounded size. Our entry in the allocator's table of
// virtual functions gives the size that was asked for.
#include "entry/pytorch_pool.h"

#include "base/host_memory.h"
#include "common/options.h"
#include "hooks/hooks.h"
#include "real/loader.h"
#include "real/objects.h"

#include <sys/mman.h>

#define ALLOCATOR "_ZN3c104cuda20CUDACachingAllocator9allocatorE"
#define REPORT_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"

enum { ALLOCATE_SLOT = 2 }; // After the two forms of the destructor.
enum { DEVICE_CUDA = 1 };

struct torch_device {
    int8_t type, index;
};

// c10::DataPtr
struct data_pointer {
    uintptr_t data;
    void (*release)(uintptr_t context);
    uintptr_t context;
};

// c10::Allocator::allocate(), whose result is passed by address.
typedef struct data_pointer *allocate_function(struct data_pointer *result, void *allocator, size_t size);
static allocate_function *real_allocate;
static void (*_Atomic give_back_to_pool)(uintptr_t address);
static PER_THREAD size_t size_asked_for;

static void release_guarded(uintptr_t address) {
    uintptr_t place_in_pool = hooks_free_guarded_tensor(address, RETURN_SLOT());
    if (place_in_pool) give_back_to_pool(place_in_pool);
}

static struct data_pointer *allocate(struct data_pointer *result, void *allocator, size_t size) {
    size_asked_for = size;
    real_allocate(result, allocator, size);
    bool is_in_pool = size && !size_asked_for; // Other backends tell the profiler nothing.
    size_asked_for = 0;
    hooks_watch_operators();
    uintptr_t guarded = options.tensors && is_in_pool && result->data == result->context
                            ? hooks_guard_tensor(result->data, size, RETURN_SLOT())
                            : 0;
    if (!guarded) return result;
    give_back_to_pool = result->release;
    *result = (struct data_pointer){guarded, release_guarded, guarded};
    return result;
}

void pytorch_pool_hook(void) {
    const char *path = loaded_library_named("libc10_cuda.so");
    void *library = path ? find_loaded(path) : NULL;
    allocate_function ****allocator = library ? find_symbol(library, ALLOCATOR) : NULL;
    if (real_allocate || !allocator || !*allocator) return;
    allocate_function **slot = &(**allocator)[ALLOCATE_SLOT];
    if (mprotect((void *)round_down((uintptr_t)slot, HOST_PAGE), HOST_PAGE, PROT_READ | PROT_WRITE) != 0)
        return;
    real_allocate = *slot;
    *slot = allocate;
    framework_note_pytorch_hooked();
}

EXPORTED void report_usage(void *tensor, int64_t change, size_t in_use, size_t reserved,
                           struct torch_device device) __asm__(REPORT_USAGE);

// It is called under the allocator's lock, so no other thread can be given the address meanwhile.
void report_usage(void *tensor, int64_t change, size_t in_use, size_t reserved, struct torch_device device) {
    static __typeof__(report_usage) *_Atomic next;
    if (!next) next = (__typeof__(report_usage) *)find_for_caller(0, REPORT_USAGE, "libc10.so");
    if (device.type == DEVICE_CUDA && change > 0) {
        // A workspace comes by another way, with only its rounded size.
        size_t size = size_asked_for && size_asked_for < (size_t)change ? size_asked_for : (size_t)change;
        size_asked_for = 0;
        hooks_tensor_made(FRAMEWORK_PYTORCH, (struct range){(uintptr_t)tensor, size}, (size_t)change - size,
                          RETURN_SLOT());
    } else if (device.type == DEVICE_CUDA) {
        hooks_tensor_freed((uintptr_t)tensor, RETURN_SLOT());
    }
    if (next) next(tensor, change, in_use, reserved, device);
}
