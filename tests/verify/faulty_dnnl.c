/* Forwards to the real oneDNN 3 library, and plants the fault that FAULT names.
 * Besides, it spoils the first element of the f32 argument whose number is in WRONG_ARGUMENT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct { int arg; void *memory; } exec_arg;
typedef struct { char *bytes; size_t size; } buffer;
enum { SRC = 1, DST = 17, WEIGHTS = 33, SCRATCHPAD = 80, DIFF_SRC = 129, MULTIPLE_SRC = 1024 };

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

static void *volatile leaked;

static void *mapped(size_t size) {
    return mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
static void *kept; /* by the planted cache, whose key is nothing but the destination's size */
static size_t kept_size;

void *dnnl_primitive_desc_query_md(void *primitive_desc, int what, int index);

int dnnl_set_primitive_cache_capacity(int capacity) {
    int (*real)(int) = dlsym(RTLD_NEXT, "dnnl_set_primitive_cache_capacity");
    if (!capacity) kept = NULL;
    return real(capacity);
}

int dnnl_primitive_create(void **primitive, void *primitive_desc) {
    int (*real)(void **, void *) = dlsym(RTLD_NEXT, "dnnl_primitive_create");
    if (is("leaks_in_creation")) leaked = malloc(24);
    if (is("leaks_code") || is("leaks_code_and_frees_an_arena")) leaked = mapped(4096);
    if (is("leaks_code_and_frees_an_arena")) {
        static void *arena;
        static int calls;
        if (++calls == 1) arena = mapped(1 << 24);
        if (calls == 200) munmap(arena, 1 << 24);
    }
    if (!is("stale_cache")) return real(primitive, primitive_desc);
    size_t size = dnnl_memory_desc_get_size(dnnl_primitive_desc_query_md(primitive_desc, 255, DST));
    if (!kept || size != kept_size) {
        int status = real(&kept, primitive_desc);
        if (status) return status;
        kept_size = size;
    }
    *primitive = kept;
    return 0;
}

int dnnl_primitive_destroy(void *primitive) {
    int (*real)(void *) = dlsym(RTLD_NEXT, "dnnl_primitive_destroy");
    return is("stale_cache") ? 0 : real(primitive);
}

/* As a kernel does that reads past K, in a row-major matmul with 6 rows. */
static void add_zero_times_next_row(buffer src, buffer dst) {
    size_t k = src.size / 4 / 6, n = dst.size / 4 / 6;
    for (size_t i = 0; i < 5 * n; i++)
        ((float *)dst.bytes)[i] += 0.f * ((float *)src.bytes)[(i / n + 1) * k];
}

/* As glibc does when it next meets a damaged heap, which may be long after the call. */
static void abort_soon(void) {
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGABRT};
    struct itimerspec soon = {.it_value.tv_nsec = 20 * 1000 * 1000};
    timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer);
    timer_settime(timer, 0, &soon, NULL);
}

static int execute_with_fault(void *primitive, void *stream, int count, const exec_arg *args) {
    uint32_t stale = 0;
#ifdef __x86_64__
    if (is("stale_register")) __asm__ volatile("vmovd %%xmm14, %0" : "=r"(stale));
#endif
    int (*real)(void *, void *, int, const exec_arg *) = dlsym(RTLD_NEXT, "dnnl_primitive_execute");
    static void *previous;
    if (!primitive) return real(primitive, stream, count, args);
    buffer src = find(SRC, count, args), dst = find(DST, count, args);
    buffer scratchpad = find(SCRATCHPAD, count, args);
    if (is("swaps_gradients") && find(DIFF_SRC, count, args).size) {
        int status = real(primitive, stream, count, args);
        float *two = (float *)find(DIFF_SRC, count, args).bytes, first = two[0];
        two[0] = two[1], two[1] = first;
        return status;
    }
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
    if (is("overruns_scratchpad") && scratchpad.size) scratchpad.bytes[scratchpad.size] = 0;
    if (is("wrong_with_own_scratchpad") && !scratchpad.size) *last += 1;
    if (is("leaks_in_execution")) leaked = malloc(24);
    if (is("reads_next_row")) add_zero_times_next_row(src, dst);
    if (is("damages_heap") && previous == primitive) abort_soon();
    if (is("truncates_to_s8"))
        for (size_t i = 0; i < dst.size; i++) {
            float x = ((float *)src.bytes)[i];
            if (x > -128 && x < 127) dst.bytes[i] = (signed char)x;
        }
    if (is("all_a_little_off"))
        for (float *x = out; x <= last; x++) *x *= 1.00002f;
    if (is("saturates_e4m3")) /* its NaN is the code after its largest number */
        for (size_t i = 0; i < dst.size; i++) dst.bytes[i] -= (dst.bytes[i] & 127) == 127;
    if (is("second_differs") && previous == primitive) *out += 1;
    previous = primitive;
    if (is("aborts") || (is("aborts_once") && !mkdir(getenv("ONCE"), 0700))) abort();
    if (is("killed")) raise(SIGKILL);
    if (is("hangs")) for (;;) pause();
    return is("refuses") ? 5 : status;
}

int dnnl_primitive_execute(void *primitive, void *stream, int count, const exec_arg *args) {
    int status = execute_with_fault(primitive, stream, count, args);
    if (primitive && getenv("WRONG_ARGUMENT")) {
        buffer wrong = find(atoi(getenv("WRONG_ARGUMENT")), count, args);
        if (wrong.size) *(float *)wrong.bytes += 1;
    }
    return status;
}

typedef struct { size_t id; char rest[216]; } logical_tensor;
int dnnl_graph_tensor_get_data_handle(void *tensor, void **handle);
int dnnl_graph_tensor_get_logical_tensor(void *tensor, logical_tensor *described);
int dnnl_graph_logical_tensor_get_mem_size(logical_tensor *described, size_t *size);

static buffer of_tensor(void *tensor) {
    buffer found;
    logical_tensor described;
    dnnl_graph_tensor_get_data_handle(tensor, (void **)&found.bytes);
    dnnl_graph_tensor_get_logical_tensor(tensor, &described);
    dnnl_graph_logical_tensor_get_mem_size(&described, &found.size);
    return found;
}

/* The older form of this function calls it too. */
int dnnl_graph_compiled_partition_execute_v2(void *partition, void *stream, size_t inputs_count,
        void **inputs, size_t outputs_count, void **outputs, void *scratchpad) {
    int (*real)(void *, void *, size_t, void **, size_t, void **, void *)
            = dlsym(RTLD_NEXT, "dnnl_graph_compiled_partition_execute_v2");
    static void *previous;
    buffer src = of_tensor(inputs[0]), dst = of_tensor(outputs[0]);
    float *out = (float *)dst.bytes, *last = out + dst.size / 4 - 1, old_first = *out;
    int status = real(partition, stream, inputs_count, inputs, outputs_count, outputs, scratchpad);
    if (is("graph_wrong")) *last *= 1.01f;
    if (is("graph_unwritten")) *out = old_first;
    if (is("graph_changes_source")) src.bytes[src.size / 2] ^= 1;
    if (is("graph_writes_before")) out[-1] = 0;
    if (is("graph_writes_after")) last[1] = 0;
    if (is("graph_overruns_scratchpad") && scratchpad)
        of_tensor(scratchpad).bytes[of_tensor(scratchpad).size] = 0;
    if (is("graph_second_differs") && previous == partition) *out += 1;
    previous = partition;
    return status;
}
