enum { GUARD = 1 << 20, CANARY = 1024, MOST_SHOWN = 8 };
static const unsigned char GARBAGE[2] = {0xFF, 0x4B}; /* a NaN, and a finite number */
static tensor *tensors;
static int faults;

void omp_set_num_threads(int) __attribute__((weak));

/* The second line is for programs: the kind, and the tensor or the status that it concerns. */
void fault(const char *kind, const char *subject, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("FAILED: ");
    vprintf(format, arguments);
    printf("\nFAULT %s %s\n", kind, subject);
    va_end(arguments);
    faults++;
}

int has_the_isa(void) {
    return (dnnl_get_effective_cpu_isa() & ISA_BITS) == ISA_BITS;
}

/* Ends a run in which nothing went wrong. */
int conclude(const char *kind, const char *finding) {
    if (!has_the_isa()) {
        printf("CANNOT TELL: %s, but this CPU lacks %s\n", finding, ISA);
        return CANNOT_TELL;
    }
    if (THREADS > 1 && !omp_set_num_threads) {
        printf("CANNOT TELL: %s, but without OpenMP the threads are not set\n", finding);
        return CANNOT_TELL;
    }
    printf("PASSED: %s\nFAULT %s \n", finding, kind);
    return FIXED;
}

int verdict(void) {
    return faults ? WRONG : conclude("none", "every check holds");
}

void check(dnnl_status_t status, const char *call) {
    alarm(0);
    if (status == dnnl_success) return;
    if (status == dnnl_unimplemented && !faults)
        exit(conclude("declined", "the library declines the problem as unimplemented"));
    const char *answer = dnnl_status2str(status);
    fault("refused", answer, "%.*s answered %s", (int)strcspn(call, "("), call, answer);
    exit(REFUSED);
}

/* For the harness's own calls, whose refusal says nothing about the problem. */
#define NEED(call) (alarm(SECONDS), need(call, #call))

void need(dnnl_status_t status, const char *call) {
    if (status == dnnl_unimplemented) {
        printf("CANNOT TELL: the harness needs %.*s\n", (int)strcspn(call, "("), call);
        exit(CANNOT_TELL);
    }
    check(status, call);
}

void on_signal(int number, siginfo_t *info, void *context) {
    (void)context;
    if (number == SIGALRM) {
        fault("timeout", "", "the library is still busy after %d s", SECONDS);
        _exit(TIMED_OUT);
    }
    const unsigned char *address = info->si_addr;
    for (tensor *t = tensors; t && number == SIGSEGV; t = t->next)
        if (!t->inside && address >= t->data && address < t->data + t->layout.size + GUARD) {
            fault("crash", "", "access past the end of %s, at byte %td of %zu", t->name,
                    address - t->data, t->layout.size);
            _exit(CRASHED);
        }
    fault("crash", "", "%s", strsignal(number));
    _exit(CRASHED);
}

void set_threads(int count) {
    if (omp_set_num_threads) omp_set_num_threads(count);
}

void start(void) {
    setvbuf(stdout, NULL, _IONBF, 0);
    const int signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGALRM};
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
    setenv("ONEDNN_MAX_CPU_ISA", ISA, 1);
    setenv("ONEDNN_CPU_ISA_HINTS", ISA_HINTS, 1);
    setenv("ONEDNN_DEFAULT_FPMATH_MODE", "STRICT", 1);
    set_threads(THREADS);
    const dnnl_version_t *v = dnnl_version();
    printf("oneDNN %d.%d.%d, ISA up to %s\n", v->major, v->minor, v->patch, ISA);
    NEED(dnnl_engine_create(&engine, dnnl_cpu, 0));
    NEED(dnnl_stream_create(&stream, engine, dnnl_stream_in_order));
}

void dirty_heap(int on) {
    mallopt(M_PERTURB, on);
}

void *aligned(size_t size) {
    void *memory = memalign(4096, size + 1);
    if (!memory) exit(CANNOT_TELL);
    return memset(memory, 0, size + 1);
}

/* Numbers, as the data types store them. */

double decode(const type *t, uint64_t code) {
    int magnitude_bits = t->bits - t->is_signed;
    int is_negative = t->is_signed && code >> magnitude_bits;
    if (!t->exponent_bits) return (double)code - (is_negative ? ldexp(1, t->bits) : 0);
    int fraction_bits = magnitude_bits - t->exponent_bits, bias = (1 << (t->exponent_bits - 1)) - 1;
    int exponent = code >> fraction_bits & ((1 << t->exponent_bits) - 1);
    double fraction = ldexp(code & ((1ull << fraction_bits) - 1), -fraction_bits);
    double value = ldexp(1 + fraction, exponent - bias);
    if (!exponent && t->is_signed) value = ldexp(fraction, 1 - bias);
    if (value > t->highest) value = fraction || !t->is_signed ? NAN : INFINITY;
    return is_negative ? -value : value;
}

/* The type holds the value exactly, and its codes rise with their magnitudes. */
uint64_t encode(const type *t, double value) {
    if (!t->exponent_bits) return (uint64_t)(int64_t)value;
    union { float number; uint32_t code; } single = {value};
    if (t->id == dnnl_f32) return single.code;
    uint64_t low = 0, high = (1ull << (t->bits - t->is_signed)) - 1;
    uint64_t sign = t->is_signed && signbit(value) ? high + 1 : 0;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (isnan(value) || decode(t, middle) < fabs(value)) low = middle + 1;
        else high = middle;
    }
    return sign | low;
}

uint64_t get(const unsigned char *data, int bits, dnnl_dim_t cell) {
    uint64_t code = 0;
    if (bits == 4) return data[cell / 2] >> cell % 2 * 4 & 15;
    memcpy(&code, data + cell * (bits / 8), bits / 8);
    return code;
}

void put(unsigned char *data, int bits, dnnl_dim_t cell, uint64_t code) {
    int shift = cell % 2 * 4;
    if (bits == 4) data[cell / 2] = (data[cell / 2] & ~(15 << shift)) | (code & 15) << shift;
    else memcpy(data + cell * (bits / 8), &code, bits / 8);
}

/* Where elements lie. */

dnnl_dim_t product(int rank, const dnnl_dim_t *dims) {
    dnnl_dim_t count = 1;
    for (int axis = 0; axis < rank; axis++) count *= dims[axis];
    return count;
}

/* The cell of the element that comes n-th in row-major order over `dims`. */
dnnl_dim_t cell_of(const tensor *t, const dnnl_dim_t *dims, dnnl_dim_t n) {
    const layout *l = &t->layout;
    dnnl_dim_t index[DNNL_MAX_NDIMS], cell = 0, step = 1;
    for (int axis = t->rank; axis--; n /= dims[axis]) index[axis] = n % dims[axis];
    for (int block = l->blocks; block--; step *= l->block_sizes[block]) {
        cell += index[l->block_axes[block]] % l->block_sizes[block] * step;
        index[l->block_axes[block]] /= l->block_sizes[block];
    }
    for (int axis = 0; axis < t->rank; axis++) cell += index[axis] * l->strides[axis];
    return cell;
}

int is_padding(const tensor *t, dnnl_dim_t n) {
    for (int axis = t->rank; axis--; n /= t->layout.padded[axis])
        if (n % t->layout.padded[axis] >= t->dims[axis]) return 1;
    return 0;
}

/* The bytes that elements, padding and gaps take. Any more are the library's own. */
size_t span(const tensor *t, const layout *l) {
    dnnl_dim_t cells = product(l->blocks, l->block_sizes);
    for (int axis = 0; axis < t->rank; axis++) {
        dnnl_dim_t outer = l->padded[axis];
        for (int block = 0; block < l->blocks; block++)
            if (l->block_axes[block] == axis) outer /= l->block_sizes[block];
        if (outer * l->strides[axis] > cells) cells = outer * l->strides[axis];
    }
    return product(t->rank, t->dims) ? (cells * t->type->bits + 7) / 8 : 0;
}

layout row_major(const tensor *t) {
    layout l = {.size = (product(t->rank, t->dims) * t->type->bits + 7) / 8};
    for (int axis = 0; axis < t->rank; axis++) {
        l.padded[axis] = t->dims[axis];
        l.strides[axis] = product(t->rank - axis - 1, t->dims + axis + 1);
    }
    return l;
}

/* Buffers. */

/* The byte at a place in a canary. Those between it and a sub-memory are a finite number. */
unsigned char canary_byte(size_t place) {
    return place < CANARY ? 0xA5 + 37 * place : 0x45;
}

void reserve(tensor *t, layout l) {
    size_t before = t->type ? l.offset * t->type->bits / 8 : 0;
    if (t->inside) {
        t->buffer = (char *)t->inside->buffer + t->bytes_inside;
    } else {
        size_t usable = (CANARY + before + l.size + 0xFFFF) & ~(size_t)0xFFFF;
        char *pages = mmap(NULL, usable + 2 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        size_t open = GUARD_PAGES ? usable : usable + GUARD;
        if (pages == MAP_FAILED || mprotect(pages + GUARD, open, PROT_READ | PROT_WRITE))
            exit(CANNOT_TELL);
        t->buffer = pages + GUARD + usable - l.size - before;
        for (size_t place = 0; place < CANARY + before; place++) {
            ((unsigned char *)t->buffer - CANARY)[place] = canary_byte(place);
            if (!GUARD_PAGES && place < CANARY) pages[GUARD + usable + place] = canary_byte(place);
        }
    }
    t->layout = l;
    t->data = (unsigned char *)t->buffer + before;
    t->initial = aligned(l.size);
    t->first_result = aligned(l.size);
    tensor **last = &tensors;
    while (*last) last = &(*last)->next;
    *last = t;
}

/* Padding is zero, and the gaps of a strided tensor are garbage. */
void store(tensor *t) {
    const type *stored = t->type_of_values ? t->type_of_values : t->type;
    const tensor *other = t->copy_of;
    dnnl_dim_t cells = product(t->rank, t->layout.padded);
    int has_gaps = t->layout.size > (size_t)(cells * stored->bits + 7) / 8;
    memset(t->data, has_gaps ? GARBAGE[0] : 0, t->layout.size);
    for (dnnl_dim_t n = 0; n < cells; n++)
        put(t->data, stored->bits, cell_of(t, t->layout.padded, n), 0);
    for (dnnl_dim_t n = 0; n < product(t->rank, t->dims); n++) {
        uint64_t code;
        if (other) code = get(other->data, stored->bits, cell_of(other, t->dims, n));
        else code = t->integers ? (uint64_t)t->integers[n] : encode(stored, t->values[n]);
        put(t->data, stored->bits, cell_of(t, t->dims, n), code);
    }
}

void allocate(tensor *t, layout l) {
    if (t->buffer) return;
    reserve(t, l);
    if (t->type && (t->values || t->integers || t->copy_of)) store(t);
    else if (t->copy_of) memcpy(t->data, t->copy_of->data, l.size);
    memcpy(t->initial, t->data, l.size);
}

void allocate_plain(tensor *t) {
    allocate(t, row_major(t));
}

/* The checks. */

int gets_garbage(const tensor *t) {
    return (t->role == OUTPUT && !t->inside) || t->role == SCRATCH;
}

int before_run(int run) {
    if (faults) return 0;
    for (tensor *t = tensors; t; t = t->next) {
        if (gets_garbage(t)) memset(t->data, GARBAGE[run % 2], t->layout.size);
        if (t->role == IN_OUT || t->role == OVERWRITTEN)
            memcpy(t->data, t->initial, t->layout.size);
    }
    return 1;
}

void show_place(const tensor *t, const dnnl_dim_t *dims, dnnl_dim_t n) {
    printf("    %s", t->name);
    for (int axis = 0; axis < t->rank; axis++) {
        long long index = n / product(t->rank - axis - 1, dims + axis + 1) % dims[axis];
        printf("[%lld]", index);
    }
}

void check_surroundings(const tensor *t) {
    const unsigned char *end = t->data + t->layout.size;
    for (const unsigned char *at = t->data; at-- > (unsigned char *)t->buffer - CANARY;)
        if (*at != canary_byte(at + CANARY - (unsigned char *)t->buffer)) {
            fault("write_before_start", t->name, "write before the start of %s, at byte %td",
                    t->name, at - t->data);
            break;
        }
    for (int distance = 0; !GUARD_PAGES && distance < CANARY; distance++)
        if (end[distance] != canary_byte(distance)) {
            fault("write_past_end", t->name, "write past the end of %s, at byte %zu", t->name,
                    t->layout.size + distance);
            break;
        }
}

void check_gaps(const tensor *t, int run) {
    if (!t->layout.size || t->layout.size > span(t, &t->layout)) return;
    unsigned char *is_used = aligned(t->layout.size);
    for (dnnl_dim_t n = 0; n < product(t->rank, t->layout.padded); n++)
        put(is_used, t->type->bits, cell_of(t, t->layout.padded, n), ~0ull);
    for (size_t at = 0; at < t->layout.size; at++)
        if (!is_used[at] && t->data[at] != GARBAGE[gets_garbage(t) ? run % 2 : 0]) {
            fault("write_into_gaps", t->name, "write into the gaps of strided %s, first at byte %zu",
                    t->name, at);
            break;
        }
    free(is_used);
}

/* Tells whether it is clean. */
int check_padding(const tensor *t, const unsigned char *result) {
    const dnnl_dim_t *padded = t->layout.padded;
    long long dirty = 0;
    for (dnnl_dim_t n = 0; t->layout.size && n < product(t->rank, padded); n++) {
        if (!is_padding(t, n)) continue;
        uint64_t code = get(result, t->type->bits, cell_of(t, padded, n));
        double value = decode(t->type, code);
        int is_clean = !code || value == 0 || (PADDING_MAY_BE_NAN && isnan(value));
        if (is_clean || dirty++ >= MOST_SHOWN) continue;
        show_place(t, padded, n);
        printf(" is padding: expected 0, got %.9g\n", value);
    }
    if (dirty) fault("dirty_padding", t->name, "dirty padding in %s: %lld values", t->name, dirty);
    return !dirty;
}

/* From the same inputs, each run must give the same bits, whatever garbage it finds. */
int is_same_as_first_run(const tensor *t) {
    const dnnl_dim_t *padded = t->layout.padded;
    long long changed = 0, unwritten = 0;
    unsigned char garbage[2][8];
    memset(garbage[0], GARBAGE[0], 8);
    memset(garbage[1], GARBAGE[1], 8);
    for (dnnl_dim_t n = 0; t->layout.size && n < product(t->rank, padded); n++) {
        dnnl_dim_t cell = cell_of(t, padded, n);
        int bits = t->type->bits, half = bits == 4 && cell % 2;
        uint64_t first = get(t->first_result, bits, cell), now = get(t->data, bits, cell);
        int is_unwritten = first == get(garbage[0], bits, half)
                && now == get(garbage[1], bits, half);
        if (first == now || (is_unwritten && is_padding(t, n))) continue;
        unwritten += is_unwritten;
        if (changed++ >= MOST_SHOWN) continue;
        show_place(t, padded, n);
        if (is_unwritten) printf(" was never written\n");
        else printf(": first %.9g, then %.9g\n", decode(t->type, first), decode(t->type, now));
    }
    long long count = product(t->rank, t->dims);
    if (unwritten)
        fault("unwritten", t->name, "unwritten in %s: %lld of %lld", t->name, unwritten, count);
    else if (changed)
        fault("not_repeatable", t->name, "%lld elements of %s differ between runs that have the "
              "same inputs, but find other garbage", changed, t->name);
    return !changed;
}

/* A bound that is NaN is open. A NaN is right where the expected value or a bound is one. */
int is_accepted(double got, double expected, double low, double high) {
    if (isnan(got)) return isnan(expected) || isnan(low) || isnan(high);
    return !(got < low || got > high);
}

void check_values(const tensor *t) {
    long long count = product(t->rank, t->dims), wrong = 0;
    for (dnnl_dim_t n = 0; n < count; n++) {
        double got = decode(t->type, get(t->data, t->type->bits, cell_of(t, t->dims, n)));
        double expected = t->expected[n];
        double low = t->low ? t->low[n] : expected, high = t->high ? t->high[n] : expected;
        int is_right = is_accepted(got, expected, low, high);
        if (!t->low && isnan(expected)) is_right = isnan(got); /* then no bound is open */
        if (is_right || wrong++ >= MOST_SHOWN) continue;
        show_place(t, t->dims, n);
        printf(": expected %.9g", expected);
        if (low < high) printf(" (%.9g to %.9g)", low, high);
        printf(", got %.9g\n", got);
    }
    if (wrong)
        fault("wrong_result", t->name, "wrong result in %s: %lld of %lld elements differ", t->name,
                wrong, count);
}

void after_run(int run) {
    NEED(dnnl_stream_wait(stream));
    for (tensor *t = tensors; t; t = t->next) {
        if (!t->inside) check_surroundings(t);
        if (t->role == INPUT && memcmp(t->data, t->initial, t->layout.size))
            fault("changed_input", t->name, "the library wrote to the input %s", t->name);
        if (t->role != OUTPUT && t->role != IN_OUT) continue;
        check_gaps(t, run);
        if (run == 0) {
            memcpy(t->first_result, t->data, t->layout.size);
            continue;
        }
        if (is_same_as_first_run(t) && t->expected) check_values(t);
        if (check_padding(t, t->data)) check_padding(t, t->first_result);
    }
}
