/* Forwards to the real oneDNN 3 library, and plants the fault that FAULT names. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct { int arg; void *memory; } exec_arg;
typedef struct { char *bytes; size_t size; } buffer;
enum { SRC = 1, DST = 17, WEIGHTS = 33, SCRATCHPAD = 80, MULTIPLE_SRC = 1024 };

int dnnl_memory_get_data_handle(void *memory, void **handle);
int dnnl_memory_get_memory_desc(void *memory, void **descriptor);
size_t dnnl_memory_desc_get_size(void *descriptor);

static buffer find(int wanted, int count, const exec_arg *args) {
    for (int i = 0; i < count; i++) {
        void *handle, *descriptor;
        if (args[i].arg != wanted) continue;
        dnnl_memory_get_data_handle(args[i].memory, &handle);
        dnnl_memory_get_memory_desc(args[i].memory, &descriptor);
        return (buffer){handle, dnnl_memory_desc_get_size(descriptor)};
    }
    return (buffer){NULL, 0};
}

static int is(const char *fault) { return !strcmp(getenv("FAULT"), fault); }

static void keep_digits(buffer b, int digits) {
    uint32_t *bits = (uint32_t *)b.bytes, unit = 1u << (24 - digits);
    for (size_t i = 0; i < b.size / 4; i++) bits[i] = (bits[i] + unit / 2) & -unit;
}

int dnnl_primitive_execute(void *primitive, void *stream, int count, const exec_arg *args) {
    uint32_t stale = 0;
#ifdef __x86_64__
    if (is("stale_register")) __asm__ volatile("vmovd %%xmm14, %0" : "=r"(stale));
#endif
    int (*real)(void *, void *, int, const exec_arg *) = dlsym(RTLD_NEXT, "dnnl_primitive_execute");
    static void *previous;
    if (!primitive) return real(primitive, stream, count, args);
    buffer src = find(SRC, count, args), dst = find(DST, count, args);
    buffer scratchpad = find(SCRATCHPAD, count, args);
    if (!src.size) src = find(MULTIPLE_SRC, count, args);
    if (!dst.size || dst.size == (size_t)atol(getenv("SPARED_SIZE") ?: "0"))
        return real(primitive, stream, count, args);

    float *out = (float *)dst.bytes, *last = out + dst.size / 4 - 1, old_first = *out;
    int is_scratchpad_dirty = scratchpad.size && scratchpad.bytes[0] == 0x4B;
    buffer rounded = is("tf32_weights") ? find(WEIGHTS, count, args) : src;
    char *saved = memcpy(malloc(rounded.size), rounded.bytes, rounded.size);
    if (is("bf16_source")) keep_digits(rounded, 8);
    if (is("tf32_source") || is("tf32_weights")) keep_digits(rounded, 11);
    int status = real(primitive, stream, count, args);
    if (rounded.bytes != dst.bytes) memcpy(rounded.bytes, saved, rounded.size);
    free(saved);

    if (is("wrong")) *last += 1;
    if (is("nan")) *out = NAN;
    if (is("bf16_result")) keep_digits(dst, 8);
    if (is("unwritten")) *out = old_first;
    if (is("old_destination")) *out += isnan(old_first) ? 0 : old_first;
    if (is("old_scratchpad")) *out += is_scratchpad_dirty;
    if (is("stale_register")) *out += stale == 0x4B4B4B4B;
    if (is("changes_source")) src.bytes[src.size / 2] ^= 1;
    if (is("writes_before")) out[-1] = 0;
    if (is("writes_after")) last[1] = 0;
    if (is("reads_after")) (void)*(volatile char *)(src.bytes + src.size);
    if (is("reads_wildly")) (void)*(volatile char *)0x4B4B4B4B4B4B4B4B;
    if (is("writes_gap") || is("dirty_padding")) *last = 1;
    if (is("second_differs") && previous == primitive) *out += 1;
    previous = primitive;
    if (is("aborts") || (is("aborts_once") && !mkdir(getenv("ONCE"), 0700))) abort();
    if (is("killed")) raise(SIGKILL);
    if (is("hangs")) for (;;) pause();
    return is("refuses") ? 5 : status;
}
