void advance_to(dnnl_primitive_desc_t pd, const char *name, int nth);
