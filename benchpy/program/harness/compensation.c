/* No function asks for compensation sums, so this sets the `extra` field in a copy of the
 * descriptor. The last two arguments are masks. */
dnnl_memory_desc_t with_compensation(const_dnnl_memory_desc_t md, int flags, int s8s8,
        int zero_point) {
    const size_t extra_by_size[][2] = EXTRA_OFFSETS;
    uint8_t blob[1024];
    size_t size, at = 0;
    NEED(dnnl_memory_desc_get_blob(NULL, &size, md));
    for (size_t i = 0; i < sizeof extra_by_size / sizeof *extra_by_size; i++)
        if (extra_by_size[i][0] == size) at = extra_by_size[i][1];
    if (!at) {
        printf("CANNOT TELL: this version's descriptor has an unknown form\n");
        exit(CANNOT_TELL);
    }
    NEED(dnnl_memory_desc_get_blob(blob, &size, md));
    struct { uint64_t flags; int s8s8_mask; float scale_adjust; int zero_point_mask; } extra;
    memcpy(&extra, blob + at, sizeof extra);
    extra.flags |= flags;
    extra.s8s8_mask = s8s8;
    extra.zero_point_mask = zero_point;
    memcpy(blob + at, &extra, sizeof extra);
    dnnl_memory_desc_t result;
    NEED(dnnl_memory_desc_create_with_blob(&result, blob));
    return result;
}
