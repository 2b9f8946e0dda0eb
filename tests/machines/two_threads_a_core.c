/* Preloaded, it shows libgomp four cores, where CPU n + 4 is the sibling of CPU n.
   Each binding is refused to the kernel, and added to the file BINDINGS as a mask of CPUs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

FILE *fopen(const char *path, const char *mode) {
    int cpu;
    const char *name = strstr(path, "/topology/");
    if (!name || sscanf(path, "/sys/devices/system/cpu/cpu%d", &cpu) != 1) {
        FILE *(*real)(const char *, const char *) = dlsym(RTLD_NEXT, "fopen");
        return real(path, mode);
    }
    FILE *list = tmpfile();
    if (strstr(name, "thread_siblings"))
        fprintf(list, "%d,%d\n", cpu % 4, cpu % 4 + 4);
    else
        fputs("0-7\n", list);
    rewind(list);
    return list;
}

int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *cpus) {
    memset(cpus, 0, size);
    *(unsigned char *)cpus = 0xff;
    return 0;
}

static int note(const cpu_set_t *cpus) {
    FILE *bindings = fopen(getenv("BINDINGS"), "a");
    fprintf(bindings, "%d\n", *(const unsigned char *)cpus);
    return fclose(bindings);
}

int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *cpus) {
    return note(cpus);
}

int pthread_attr_setaffinity_np(pthread_attr_t *attributes, size_t size, const cpu_set_t *cpus) {
    return note(cpus);
}
