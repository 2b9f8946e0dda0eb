/* The harness, whose functions follow main(). */

enum { FIXED = 0, WRONG = 1, CRASHED = 2, REFUSED = 3, TIMED_OUT = 4, CANNOT_TELL = 125 };

#define CHECK(call) (alarm(SECONDS), check(call, #call))

typedef struct {
    dnnl_data_type_t id;
    int bits, exponent_bits, is_signed; /* an integer has no exponent */
    double highest;
} type;

/* oneDNN's blocked format. An offset counts elements, and a size bytes. */
typedef struct {
    dnnl_dims_t padded, strides;
    int blocks;
    dnnl_dims_t block_axes, block_sizes;
    dnnl_dim_t offset;
    size_t size;
} layout;

typedef enum {
    INPUT,       /* the library must not change it */
    OVERWRITTEN, /* an input that the library may change */
    OUTPUT,      /* filled with garbage before each run */
    IN_OUT,
    SCRATCH, /* the library's own, filled with garbage before each run */
    FORWARD  /* of the forward pass, which is not judged */
} role;

/* Values are listed in row-major order. Without bounds, an output must equal what is expected. */
typedef struct tensor {
    const char *name;
    role role;
    const type *type, *type_of_values;
    int rank;
    dnnl_dims_t dims;
    const double *values, *expected, *low, *high;
    const int64_t *integers;
    const_dnnl_primitive_attr_t quantization; /* of a reorder that stores the values */
    struct tensor *copy_of, *inside;
    size_t bytes_inside;
    /* The harness sets the rest. */
    layout layout;
    void *buffer;
    unsigned char *data, *initial, *first_result;
    struct tensor *next;
} tensor;

dnnl_engine_t engine;
dnnl_stream_t stream;

void start(void);
void set_threads(int count);
void check(dnnl_status_t status, const char *call);
void dirty_heap(int on); /* makes malloc give garbage, and not the zeros of fresh pages */
void allocate(tensor *t, layout l); /* a buffer with the values, that ends at a guard */
void allocate_plain(tensor *t);
void *aligned(size_t size);
void fault(const char *kind, const char *subject, const char *format, ...);
int before_run(int run); /* restores the inputs and scatters garbage; 0 once a run has failed */
void after_run(int run);
int verdict(void);
