/* Is true until a round of steps leaves no more memory in use, or else until all have. */
int watching_for_a_leak(void) {
    enum { STEPS = 64, ROUNDS = 6, LEAST_LEAK = 16 };
    static long steps, heap_before, mapped_before;
    if (steps++ % STEPS) return 1;
    struct mallinfo2 info = mallinfo2();
    long heap = info.uordblks + info.hblkhd, mapped = 0, round = steps / STEPS;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%ld", &mapped) != 1) exit(CANNOT_TELL);
    fclose(file);
    mapped *= sysconf(_SC_PAGESIZE);
    long each_time = fmax(heap - heap_before, mapped - mapped_before) / STEPS;
    heap_before = heap;
    mapped_before = mapped;
    if (round > 1 && each_time < LEAST_LEAK) return 0; /* the first round only warms up */
    if (round == ROUNDS) fault("memory leak: about %ld bytes each time", each_time);
    return round < ROUNDS;
}
