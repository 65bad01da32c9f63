// clean: Host pointers reach kernels only as unused members or opaque cookies, and 64-bit integers look
//   like host, freed or wild addresses.
#include "check.h"
#include <stdint.h>

struct Mirrored {
    float *host, *device;
    const char *label;
    int size;
};
struct Ticket {
    void *cookie;
    uint64_t digest;
};

__global__ void twice(Mirrored array, const char *unused_note) {
    if (threadIdx.x < array.size) array.device[threadIdx.x] *= 2.0f;
}

__global__ void issue_ticket(Ticket *ticket, void *cookie, uint64_t a, uint64_t b, uint64_t c) {
    ticket->cookie = cookie;
    ticket->digest = a ^ (b * 3) ^ (c * 5);
}

int main() {
    const int n = 64;
    Mirrored array = {(float *)malloc(n * sizeof(float)), NULL, "samples", n};
    for (int i = 0; i < n; i++) array.host[i] = i;
    CHECK(cudaMalloc(&array.device, n * sizeof(float)));
    CHECK(cudaMemcpy(array.device, array.host, n * sizeof(float), cudaMemcpyHostToDevice));
    twice<<<1, n>>>(array, "never read on the device");
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(array.host, array.device, n * sizeof(float), cudaMemcpyDeviceToHost));
    bool ok = true;
    for (int i = 0; i < n; i++) ok = ok && array.host[i] == 2.0f * i;

    Ticket *d_ticket, ticket;
    CHECK(cudaMalloc(&d_ticket, sizeof(Ticket)));
    uint64_t buffer_id = (uintptr_t)array.device, seed = (uintptr_t)&ticket, salt = 0x00007f3a12c04000ull;
    CHECK(cudaFree(array.device));
    int request_state = 42;
    for (void *cookie : {(void *)&request_state, (void *)array.host}) {
        issue_ticket<<<1, 1>>>(d_ticket, cookie, buffer_id, seed, salt);
        CHECK(cudaGetLastError());
        CHECK(cudaMemcpy(&ticket, d_ticket, sizeof(Ticket), cudaMemcpyDeviceToHost));
        ok = ok && ticket.cookie == cookie && ticket.digest == (buffer_id ^ (seed * 3) ^ (salt * 5));
    }
    CHECK(cudaFree(d_ticket));
    free(array.host);
    puts(ok ? "result ok" : "result WRONG");
    return !ok;
}
