/* The bytes that malloc has given out, and the other address space, where generated code is mapped.
 * What malloc holds is no part of the second, since it takes and returns that in large steps. */
void measure_memory(long *heap, long *mapped) {
    FILE *file = fopen("/proc/self/statm", "r");
    long pages;
    if (!file || fscanf(file, "%ld", &pages) != 1) exit(CANNOT_TELL);
    struct mallinfo2 info = mallinfo2();
    fclose(file);
    *heap = info.uordblks + info.hblkhd;
    *mapped = pages * sysconf(_SC_PAGESIZE) - info.arena - info.hblkhd;
}

/* Is true until a round of steps leaves no more memory in use, or else until all have. */
int watching_for_a_leak(void) {
    static const long rounds[] = LEAK_ROUNDS;
    static size_t round;
    static long steps, tries, least_rate, heap_before, mapped_before;
    if (!steps) measure_memory(&heap_before, &mapped_before);
    if (steps++ < rounds[round]) return 1;

    long heap, mapped;
    measure_memory(&heap, &mapped);
    long rate = fmax(heap - heap_before, mapped - mapped_before) / rounds[round];
    int gave_memory_back = heap < heap_before || mapped < mapped_before;
    heap_before = heap;
    mapped_before = mapped;
    steps = 1;
    if (round > 0) { /* the first only warms up */
        /* What was given back may hide a leak, so such a round is repeated. */
        if (rate < LEAST_LEAK) return gave_memory_back && ++tries < TRIES_OF_A_ROUND;
        if (round == 1 || rate < least_rate) least_rate = rate;
    }
    tries = 0;
    if (++round < sizeof rounds / sizeof *rounds) return 1;
    fault("leak", "", "memory leak: about %ld bytes each time", least_rate);
    return 0;
}
