dnnl_memory_desc_t with_compensation(const_dnnl_memory_desc_t md, int flags, int s8s8,
        int zero_point);
