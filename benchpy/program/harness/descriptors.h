const_dnnl_memory_desc_t chosen(const_dnnl_primitive_desc_t pd, int argument);
void show_implementation(const_dnnl_primitive_desc_t pd);
void allocate_as(tensor *t, const_dnnl_memory_desc_t md); /* in the layout of a descriptor */
