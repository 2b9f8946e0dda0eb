/* oneDNN's ukernel API in plain C, for a library that is linked against a build without it.
 *
 * Types narrower than f32 need B packed. Like the real one, it demands its steps in order.
 * FAULT names a fault to plant. With -DMINOR=N it says that it is oneDNN 3.N, and with
 * -DPARAMS_IN_CPP it has only the C++ names of attr_params, as PyTorch's library does.
 */
#define DNNL_EXPERIMENTAL_UKERNEL 1
#if defined(MINOR) && MINOR < 8 /* the header has the later form */
#define dnnl_brgemm_get_B_pack_type later_get_B_pack_type
#include <oneapi/dnnl/dnnl_ukernel.h>
#undef dnnl_brgemm_get_B_pack_type
#else
#include <oneapi/dnnl/dnnl_ukernel.h>
#endif
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { A, B, C, D };
enum { SCRATCHPAD_BYTES = 64 };
enum { CREATED, FINALIZED, GENERATED };

struct dnnl_brgemm {
    dnnl_dim_t m, n, k, batch, ld[4];
    dnnl_data_type_t type[4];
    int adds, scale_mask[4], stage;
    dnnl_post_ops_t post_ops;
};
struct dnnl_transform {
    dnnl_dim_t k, n, k_step, n_step, out_ld;
    dnnl_data_type_t type;
    int stage;
};
struct dnnl_ukernel_attr_params {
    const void **operands;
    const float *scales[4];
};

static const_dnnl_brgemm_t configured;

static int fault(const char *name) {
    const char *planted = getenv("FAULT");
    return planted && !strcmp(planted, name);
}

#ifdef MINOR
const dnnl_version_t *dnnl_version(void) {
    static const dnnl_version_t version = {3, MINOR, 0, "", DNNL_CPU_RUNTIME, 0};
    return &version;
}
#endif

/* 0 for a type that is not implemented. */
static int bytes(dnnl_data_type_t type) {
    if (type == dnnl_f32 || type == dnnl_s32) return 4;
    return type == dnnl_bf16 ? 2 : type == dnnl_s8 || type == dnnl_u8;
}

static float load(const void *base, dnnl_data_type_t type, dnnl_dim_t i) {
    union { uint32_t bits; float value; } x;
    switch (type) {
        case dnnl_f32: return ((const float *)base)[i];
        case dnnl_s32: return ((const int32_t *)base)[i];
        case dnnl_s8: return ((const int8_t *)base)[i];
        case dnnl_u8: return ((const uint8_t *)base)[i];
        default: x.bits = (uint32_t)((const uint16_t *)base)[i] << 16; return x.value;
    }
}

static double whole(double value, double low, double high) {
    return fmin(fmax(rint(value), low), high);
}

static void store(void *base, dnnl_data_type_t type, dnnl_dim_t i, double value) {
    union { float value; uint32_t bits; } x = {value};
    switch (type) {
        case dnnl_f32: ((float *)base)[i] = value; break;
        case dnnl_s32: ((int32_t *)base)[i] = whole(value, INT32_MIN, INT32_MAX); break;
        case dnnl_s8: ((int8_t *)base)[i] = whole(value, -128, 127); break;
        case dnnl_u8: ((uint8_t *)base)[i] = whole(value, 0, 255); break;
        default:
            if (!isnan(value)) x.bits += 0x7fff + (x.bits >> 16 & 1);
            ((uint16_t *)base)[i] = x.bits >> 16;
    }
}

/* In a packed B, the neighbours along K fill 32 bits. */
static dnnl_dim_t packed_place(dnnl_data_type_t type, dnnl_dim_t ld, dnnl_dim_t k, dnnl_dim_t n) {
    int group = 4 / bytes(type);
    return (k / group * ld + n) * group + k % group;
}

static dnnl_dim_t whole_groups(dnnl_data_type_t type, dnnl_dim_t k) {
    int group = 4 / bytes(type);
    return (k + group - 1) / group * group;
}

/* The transform */

dnnl_status_t dnnl_transform_create(dnnl_transform_t *made, dnnl_dim_t k, dnnl_dim_t n,
        dnnl_pack_type_t layout, dnnl_dim_t in_ld, dnnl_dim_t out_ld, dnnl_data_type_t in_type,
        dnnl_data_type_t out_type) {
    int by_rows = layout == dnnl_pack_type_no_trans;
    if (in_type != out_type || out_ld % 16 || out_ld > 64) return dnnl_invalid_arguments;
    if (!by_rows && layout != dnnl_pack_type_trans) return dnnl_invalid_arguments;
    *made = malloc(sizeof **made);
    **made = (struct dnnl_transform) {
            k, n, by_rows ? in_ld : 1, by_rows ? 1 : in_ld, out_ld, in_type, CREATED};
    return dnnl_success;
}

dnnl_status_t dnnl_transform_generate(dnnl_transform_t t) {
    t->stage = GENERATED;
    return dnnl_success;
}

dnnl_status_t dnnl_transform_execute(const_dnnl_transform_t t, const void *in, void *out) {
    if (t->stage != GENERATED) return dnnl_runtime_error;
    dnnl_dim_t rows = fault("padding_unwritten") ? t->k : whole_groups(t->type, t->k);
    if (fault("packs_too_much")) rows += 4;
    for (dnnl_dim_t k = 0; k < rows; k++)
        for (dnnl_dim_t n = 0; n < t->out_ld; n++) {
            int is_inside = k < t->k && n < t->n;
            float value = is_inside ? load(in, t->type, k * t->k_step + n * t->n_step) : 0;
            store(out, t->type, packed_place(t->type, t->out_ld, k, n), value);
        }
    return dnnl_success;
}

dnnl_status_t dnnl_transform_destroy(dnnl_transform_t t) {
    free(t);
    return dnnl_success;
}

/* The addresses of scales and operands */

#ifdef PARAMS_IN_CPP
#define NAMED(length, step, parameters) \
    __asm__("_ZN4dnnl4impl3cpu3x647ukernel" #length "dnnl_ukernel_attr_params_" #step \
            "E" parameters)
#define PARAMS "P24dnnl_ukernel_attr_params"
typedef dnnl_ukernel_attr_params_t params_t;
dnnl_status_t dnnl_ukernel_attr_params_create(params_t *) NAMED(31, create, "P" PARAMS);
dnnl_status_t dnnl_ukernel_attr_params_destroy(params_t) NAMED(32, destroy, PARAMS);
dnnl_status_t dnnl_ukernel_attr_params_set_post_ops_args(params_t, const void **)
        NAMED(42, set_post_ops_args, PARAMS "PPKv");
dnnl_status_t dnnl_ukernel_attr_params_set_B_scales(params_t, const void *)
        NAMED(37, set_B_scales, PARAMS "PKv");
#endif

dnnl_status_t dnnl_ukernel_attr_params_create(dnnl_ukernel_attr_params_t *made) {
    *made = calloc(1, sizeof **made);
    return dnnl_success;
}

dnnl_status_t dnnl_ukernel_attr_params_set_post_ops_args(
        dnnl_ukernel_attr_params_t params, const void **operands) {
    params->operands = operands;
    return dnnl_success;
}

dnnl_status_t dnnl_ukernel_attr_params_destroy(dnnl_ukernel_attr_params_t params) {
    free(params);
    return dnnl_success;
}

#define SCALES_OF(X) \
    dnnl_status_t dnnl_ukernel_attr_params_set_##X##_scales( \
            dnnl_ukernel_attr_params_t params, const void *scales) { \
        params->scales[X] = scales; \
        return dnnl_success; \
    } \
    dnnl_status_t dnnl_brgemm_set_##X##_scales(dnnl_brgemm_t g, int mask) { \
        g->scale_mask[X] = mask; \
        return dnnl_success; \
    }
SCALES_OF(A)
SCALES_OF(B)
SCALES_OF(D)

/* The post-ops. Each gives 0 if it is not implemented. */

static int eltwise(const_dnnl_post_ops_t chain, int i, float *x) {
    dnnl_alg_kind_t alg;
    float alpha, beta;
    dnnl_post_ops_get_params_eltwise(chain, i, &alg, &alpha, &beta);
    if (alg == dnnl_eltwise_linear) *x = alpha * *x + beta;
    if (alg == dnnl_eltwise_relu && *x < 0) *x = alpha ? alpha * *x : 0;
    return alg == dnnl_eltwise_linear || alg == dnnl_eltwise_relu;
}

static int binary(const_dnnl_post_ops_t chain, int i, float *x, const void *operand, dnnl_dim_t m,
        dnnl_dim_t n) {
    dnnl_alg_kind_t alg;
    const_dnnl_memory_desc_t desc;
    const dnnl_dim_t *dims, *strides;
    dnnl_data_type_t type;
    int blocks;
    dnnl_post_ops_get_params_binary(chain, i, &alg, &desc);
    dnnl_memory_desc_query(desc, dnnl_query_dims, &dims);
    dnnl_memory_desc_query(desc, dnnl_query_strides, &strides);
    dnnl_memory_desc_query(desc, dnnl_query_data_type, &type);
    dnnl_memory_desc_query(desc, dnnl_query_inner_nblks_s32, &blocks);
    if (operand) {
        float y = load(operand, type, m % dims[0] * strides[0] + n % dims[1] * strides[1]);
        *x = alg == dnnl_binary_add ? *x + y : *x * y;
    }
    return (alg == dnnl_binary_add || alg == dnnl_binary_mul) && bytes(type) && !blocks;
}

static int sum(const_dnnl_post_ops_t chain, int i, float *x, const void *d, dnnl_data_type_t type,
        dnnl_dim_t place) {
    float scale;
    int32_t zero_point;
    dnnl_data_type_t old_type;
    dnnl_post_ops_get_params_sum(chain, i, &scale, &zero_point, &old_type);
    if (d) *x += scale * (load(d, type, place) - zero_point);
    return old_type == dnnl_data_type_undef;
}

/* Without `d` and `operands`, it only tells whether all are implemented. */
static int post_ops(const_dnnl_brgemm_t g, float *x, const void *d, const void **operands,
        dnnl_dim_t m, dnnl_dim_t n) {
    int known = 1;
    for (int i = 0; g->post_ops && i < dnnl_post_ops_len(g->post_ops); i++) {
        dnnl_primitive_kind_t kind = dnnl_post_ops_get_kind(g->post_ops, i);
        if (kind == dnnl_eltwise)
            known &= eltwise(g->post_ops, i, x);
        else if (kind == dnnl_binary)
            known &= binary(g->post_ops, i, x, operands ? *operands++ : NULL, m, n);
        else
            known &= kind == dnnl_sum && sum(g->post_ops, i, x, d, g->type[D], m * g->ld[D] + n);
    }
    return known;
}

/* The ukernel */

dnnl_status_t dnnl_brgemm_create(dnnl_brgemm_t *made, dnnl_dim_t m, dnnl_dim_t n, dnnl_dim_t k,
        dnnl_dim_t batch, dnnl_dim_t lda, dnnl_dim_t ldb, dnnl_dim_t ldc, dnnl_data_type_t a,
        dnnl_data_type_t b, dnnl_data_type_t c) {
    if (lda < k || ldb < n || ldc < n) return dnnl_invalid_arguments;
    *made = malloc(sizeof **made);
    **made = (struct dnnl_brgemm) {
            m, n, k, batch, {lda, ldb, ldc, ldc}, {a, b, c, c}, 0, {-1, -1, -1, -1}, CREATED};
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_set_add_C(dnnl_brgemm_t g, int adds) {
    g->adds = adds && !fault("overwrites_c");
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_set_post_ops(
        dnnl_brgemm_t g, dnnl_dim_t ldd, dnnl_data_type_t type, const_dnnl_post_ops_t chain) {
    g->ld[D] = fault("ignores_ldd") ? g->n : ldd;
    g->type[D] = type;
    return dnnl_post_ops_clone(&g->post_ops, chain);
}

dnnl_status_t dnnl_brgemm_finalize(dnnl_brgemm_t g) {
    float unused = 0;
    int size = bytes(g->type[A]);
    int is_float = g->type[A] == g->type[B] && (g->type[A] == dnnl_f32 || size == 2);
    if (!is_float && (size != 1 || g->type[B] != dnnl_s8)) return dnnl_unimplemented;
    if (g->type[C] != (is_float ? dnnl_f32 : dnnl_s32)) return dnnl_invalid_arguments;
    if (!bytes(g->type[D]) || !post_ops(g, &unused, NULL, NULL, 0, 0)) return dnnl_unimplemented;
    g->stage = FINALIZED;
    return dnnl_success;
}

#if defined(MINOR) && MINOR < 8
dnnl_status_t dnnl_brgemm_get_B_pack_type(const_dnnl_brgemm_t g, dnnl_pack_type_t *layout) {
    dnnl_data_type_t b = g->type[B];
#else
dnnl_status_t dnnl_brgemm_get_B_pack_type(
        dnnl_pack_type_t *layout, dnnl_data_type_t a, dnnl_data_type_t b) {
#endif
    *layout = b == dnnl_f32 ? dnnl_pack_type_no_trans : dnnl_pack_type_pack32;
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_get_scratchpad_size(const_dnnl_brgemm_t g, size_t *size) {
    *size = fault("scratchpad_too_small") ? SCRATCHPAD_BYTES - 1 : SCRATCHPAD_BYTES;
    return g->stage == CREATED ? dnnl_runtime_error : dnnl_success;
}

dnnl_status_t dnnl_brgemm_generate(dnnl_brgemm_t g) {
    if (g->stage == CREATED) return dnnl_runtime_error;
    g->stage = GENERATED;
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_set_hw_context(const_dnnl_brgemm_t g) {
    configured = g;
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_release_hw_context(void) {
    configured = NULL;
    return dnnl_success;
}

/* Like a dot-product instruction, it multiplies the padding of B's last group too. */
static double accumulated(const_dnnl_brgemm_t g, const char *a, const char *b,
        const dnnl_dim_t *offsets, const void *c, dnnl_dim_t m, dnnl_dim_t n) {
    double total = g->adds ? load(c, g->type[C], m * g->ld[C] + n) : 0;
    dnnl_dim_t batch = g->batch - (g->batch > 1 && fault("loses_last_of_batch"));
    for (dnnl_dim_t i = 0; i < batch; i++)
        for (dnnl_dim_t k = 0; k < whole_groups(g->type[B], g->k); k++) {
            double x = k < g->k ? load(a + offsets[2 * i], g->type[A], m * g->ld[A] + k) : 0;
            dnnl_dim_t place = packed_place(g->type[B], g->ld[B], k, n);
            total += x * load(b + offsets[2 * i + 1], g->type[B], place);
        }
    return total;
}

static int begin(const_dnnl_brgemm_t g, void *scratchpad) {
    memset(scratchpad, 0, SCRATCHPAD_BYTES);
    return g->stage == GENERATED && configured == g;
}

dnnl_status_t dnnl_brgemm_execute(const_dnnl_brgemm_t g, const void *a, const void *b,
        const dnnl_dim_t *offsets, void *c, void *scratchpad) {
    if (!begin(g, scratchpad)) return dnnl_runtime_error;
    /* Real kernels may load whole vectors, up to the end of B's leading dimension. */
    *(char *)scratchpad = ((const char *)b)[g->k * g->ld[B] * bytes(g->type[B]) - 1];
    for (dnnl_dim_t m = 0; m < g->m; m++)
        for (dnnl_dim_t n = 0; n < g->n; n++)
            store(c, g->type[C], m * g->ld[C] + n, accumulated(g, a, b, offsets, c, m, n));
    return dnnl_success;
}

static float scale(const_dnnl_brgemm_t g, const_dnnl_ukernel_attr_params_t params, int matrix,
        dnnl_dim_t n) {
    if (g->scale_mask[matrix] < 0) return 1;
    return params->scales[matrix][g->scale_mask[matrix] && !fault("one_scale_for_all") ? n : 0];
}

dnnl_status_t dnnl_brgemm_execute_postops(const_dnnl_brgemm_t g, const void *a, const void *b,
        const dnnl_dim_t *offsets, const void *c, void *d, void *scratchpad,
        const_dnnl_ukernel_attr_params_t params) {
    if (!begin(g, scratchpad)) return dnnl_runtime_error;
    for (dnnl_dim_t m = 0; m < g->m; m++)
        for (dnnl_dim_t n = 0; n < g->n; n++) {
            float x = accumulated(g, a, b, offsets, c, m, n);
            x = x * scale(g, params, A, n) * scale(g, params, B, n);
            post_ops(g, &x, d, params->operands, m, n);
            store(d, g->type[D], m * g->ld[D] + n, x / scale(g, params, D, n));
        }
    return dnnl_success;
}

dnnl_status_t dnnl_brgemm_destroy(dnnl_brgemm_t g) {
    dnnl_post_ops_destroy(g->post_ops);
    free(g);
    return dnnl_success;
}
