/* The layouts that a primitive chooses. */

const_dnnl_memory_desc_t chosen(const_dnnl_primitive_desc_t pd, int argument) {
    return dnnl_primitive_desc_query_md(pd, dnnl_query_exec_arg_md, argument);
}

const char *implementation(const_dnnl_primitive_desc_t pd) {
    const char *name;
    NEED(dnnl_primitive_desc_query(pd, dnnl_query_impl_info_str, 0, &name));
    return name;
}

void show_implementation(const_dnnl_primitive_desc_t pd) {
    if (!tensors || tensors->role == FORWARD) printf("implementation: %s\n", implementation(pd));
}

int number_of(const_dnnl_memory_desc_t md, dnnl_query_t what) {
    int number;
    NEED(dnnl_memory_desc_query(md, what, &number));
    return number;
}

void list_of(const_dnnl_memory_desc_t md, dnnl_query_t what, int count, dnnl_dim_t *list) {
    const dnnl_dims_t *answer;
    if (!count) return;
    NEED(dnnl_memory_desc_query(md, what, &answer));
    memcpy(list, *answer, count * sizeof *list);
}

/* Has the library put the values into a layout that only it can produce. */
void store_by_reorder(tensor *t, const_dnnl_memory_desc_t md, dnnl_memory_t memory) {
    tensor plain = *t;
    plain.type = t->type_of_values ? t->type_of_values : t->type;
    plain.layout = row_major(&plain);
    plain.data = aligned(plain.layout.size);
    store(&plain);
    dnnl_memory_desc_t plain_md;
    dnnl_memory_t from;
    dnnl_primitive_desc_t pd;
    dnnl_primitive_t reorder;
    NEED(dnnl_memory_desc_create_with_strides(&plain_md, t->rank, t->dims, plain.type->id, NULL));
    NEED(dnnl_memory_create(&from, plain_md, engine, plain.data));
    NEED(dnnl_reorder_primitive_desc_create(&pd, plain_md, engine, md, engine, t->quantization));
    NEED(dnnl_primitive_create(&reorder, pd));
    dnnl_exec_arg_t arguments[] = {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, memory}};
    NEED(dnnl_primitive_execute(reorder, stream, 2, arguments));
    NEED(dnnl_stream_wait(stream));
    memcpy(t->initial, t->data, t->layout.size);
}

void allocate_as(tensor *t, const_dnnl_memory_desc_t md) {
    if (t->buffer) return;
    layout l = {.size = dnnl_memory_desc_get_size(md)};
    if (!t->type) {
        allocate(t, l);
        return;
    }
    dnnl_dims_t dims = {0};
    list_of(md, dnnl_query_dims, number_of(md, dnnl_query_ndims_s32), dims);
    int has_the_type = number_of(md, dnnl_query_data_type) == (int)t->type->id;
    if (!has_the_type || memcmp(dims, t->dims, sizeof dims)) {
        fault("wrong_descriptor", t->name, "the library gives %s another type or shape", t->name);
        exit(WRONG);
    }
    int is_blocked = number_of(md, dnnl_query_format_kind) == dnnl_blocked;
    if (is_blocked) {
        l.blocks = number_of(md, dnnl_query_inner_nblks_s32);
        list_of(md, dnnl_query_padded_dims, t->rank, l.padded);
        list_of(md, dnnl_query_strides, t->rank, l.strides);
        list_of(md, dnnl_query_inner_idxs, l.blocks, l.block_axes);
        list_of(md, dnnl_query_inner_blks, l.blocks, l.block_sizes);
        NEED(dnnl_memory_desc_query(md, dnnl_query_submemory_offset_s64, &l.offset));
        if (l.offset && !l.size) l.size = span(t, &l);
    }
    int is_converted = t->type_of_values && t->role != IN_OUT;
    if (!t->values || (is_blocked && l.size <= span(t, &l) && !is_converted)) {
        allocate(t, l);
        return;
    }
    dnnl_memory_t memory;
    reserve(t, l);
    NEED(dnnl_memory_create(&memory, md, engine, t->buffer));
    store_by_reorder(t, md, memory);
}
