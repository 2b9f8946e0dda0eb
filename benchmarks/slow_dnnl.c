/* Forwards to the real oneDNN 3 library, and slows chosen problems by SLOW_PERCENT.
   SLOW_PROBLEMS lists them by the bytes of their source and destination: "4096:8192,64:128".
   With SLOW_EVERY, only every so manyth call of a problem is slow, and it loses the time of all.
   SLOW_CREATION_MS is added to the creation of every primitive. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

typedef struct { int arg; void *memory; } exec_arg;
enum { SRC = 1, DST = 17, MOST_PROBLEMS = 1024 };

int dnnl_memory_get_memory_desc(void *memory, void **descriptor);
size_t dnnl_memory_desc_get_size(void *descriptor);

static int (*real)(void *, void *, int, const exec_arg *);
static struct { size_t src, dst; long calls; } chosen[MOST_PROBLEMS];
static int chosen_count, every;
static double factor;

__attribute__((constructor)) static void set_up(void) {
    const char *list = getenv("SLOW_PROBLEMS"), *percent = getenv("SLOW_PERCENT");
    real = dlsym(RTLD_NEXT, "dnnl_primitive_execute");
    every = getenv("SLOW_EVERY") ? atoi(getenv("SLOW_EVERY")) : 1;
    factor = 1 + (percent ? every * atof(percent) / 100 : 0);
    for (int length; list && chosen_count < MOST_PROBLEMS; list += length, chosen_count++) {
        size_t *src = &chosen[chosen_count].src, *dst = &chosen[chosen_count].dst;
        if (*list == ',') list++;
        chosen[chosen_count].calls = getpid();  /* or all processes would be slow in the same calls */
        if (sscanf(list, "%zu:%zu%n", src, dst, &length) != 2) break;
    }
}

int dnnl_primitive_create(void **primitive, void *descriptor) {
    const char *ms = getenv("SLOW_CREATION_MS");
    int (*create)(void **, void *) = dlsym(RTLD_NEXT, "dnnl_primitive_create");
    if (ms) usleep(atof(ms) * 1000);
    return create(primitive, descriptor);
}

static size_t size_of(int wanted, int count, const exec_arg *args) {
    void *descriptor;
    for (int i = 0; i < count; i++)
        if (args[i].arg == wanted && !dnnl_memory_get_memory_desc(args[i].memory, &descriptor))
            return dnnl_memory_desc_get_size(descriptor);
    return 0;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int dnnl_primitive_execute(void *primitive, void *stream, int count, const exec_arg *args) {
    size_t src = size_of(SRC, count, args), dst = size_of(DST, count, args);
    for (int i = 0; primitive && i < chosen_count; i++) {
        if (chosen[i].src != src || chosen[i].dst != dst) continue;
        if (++chosen[i].calls % every) break;
        double start = now();
        int status = real(primitive, stream, count, args);
        for (double end = start + (now() - start) * factor; now() < end;) {}
        return status;
    }
    return real(primitive, stream, count, args);
}
