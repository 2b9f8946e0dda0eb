/* Packed sparse weights have three buffers, which follow each other. */

size_t start_of_part(const_dnnl_memory_desc_t md, int part) {
    size_t start = 0;
    while (part--) start += (dnnl_memory_desc_get_size_v2(md, part) + 63) / 64 * 64;
    return start;
}

dnnl_memory_t packed_memory(const_dnnl_memory_desc_t md, void *buffer) {
    void *parts[3];
    for (int part = 0; part < 3; part++) parts[part] = (char *)buffer + start_of_part(md, part);
    dnnl_memory_t memory;
    NEED(dnnl_memory_create_v2(&memory, md, engine, 3, parts));
    return memory;
}

void allocate_packed(tensor *t, const_dnnl_memory_desc_t md) {
    if (t->buffer) return;
    reserve(t, (layout){.size = start_of_part(md, 3)});
    store_by_reorder(t, md, packed_memory(md, t->buffer));
}
