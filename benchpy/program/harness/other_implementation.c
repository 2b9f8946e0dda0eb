/* Goes along the library's list, to the n-th implementation of this name. */
void advance_to(dnnl_primitive_desc_t pd, const char *name, int nth) {
    while (strcmp(implementation(pd), name) || --nth) {
        dnnl_status_t status = dnnl_primitive_desc_next_impl(pd);
        if (status == dnnl_last_impl_reached) {
            printf("CANNOT TELL: the library does not offer the implementation %s\n", name);
            exit(CANNOT_TELL);
        }
        check(status, "dnnl_primitive_desc_next_impl");
    }
}
