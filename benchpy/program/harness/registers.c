/* Leaves garbage in the vector and mask registers, as a kernel's caller may. The code copies its
 * argument into each of them. */
void dirty_registers(int run) {
    static const unsigned char code[] = REGISTER_CODE;
    static void *page;
    if (!has_the_isa()) return;
    if (!page) {
        page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED) exit(CANNOT_TELL);
        mprotect(memcpy(page, code, sizeof code), sizeof code, PROT_READ | PROT_EXEC);
    }
    ((void (*)(uint64_t))page)(GARBAGE[run % 2] * 0x0101010101010101u);
}
