void allocate_packed(tensor *t, const_dnnl_memory_desc_t md);
dnnl_memory_t packed_memory(const_dnnl_memory_desc_t md, void *buffer);
