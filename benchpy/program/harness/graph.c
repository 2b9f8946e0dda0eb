/* Graphs. Their partitions differ between versions, so the program asks for them. */

typedef struct {
    dnnl_graph_partition_t partition;
    dnnl_graph_compiled_partition_t compiled;
    size_t counts[2]; /* of the inputs, and of the outputs */
    edge *ports[2][MOST_PORTS], scratchpad;
} step;

static step steps[OPS];
static int step_count;
static tensor between[EDGES], scratchpads[OPS];

void allocate_between(edge *e, tensor *t, const char *name) {
    size_t size;
    NEED(dnnl_graph_logical_tensor_get_mem_size(&e->logical, &size));
    if (!t->buffer) *t = (tensor){.name = name, .role = SCRATCH};
    allocate(t, (layout){.size = size});
    e->buffer = size || t != scratchpads + step_count ? t : NULL;
}

void find_ports(step *s, edge *edges) {
    dnnl_graph_logical_tensor_t ports[2][MOST_PORTS];
    NEED(dnnl_graph_partition_get_input_ports_num(s->partition, &s->counts[0]));
    NEED(dnnl_graph_partition_get_output_ports_num(s->partition, &s->counts[1]));
    if (!s->counts[1]) return;
    NEED(dnnl_graph_partition_get_input_ports(s->partition, s->counts[0], ports[0]));
    NEED(dnnl_graph_partition_get_output_ports(s->partition, s->counts[1], ports[1]));
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < s->counts[side]; i++)
            for (edge *e = edges; e < edges + EDGES; e++)
                if (e->logical.id == ports[side][i].id) s->ports[side][i] = e;
}

void compile(step *s, edge *edges) {
    uint8_t is_supported;
    NEED(dnnl_graph_partition_is_supported(s->partition, &is_supported));
    check(is_supported ? dnnl_success : dnnl_unimplemented, "dnnl_graph_partition_is_supported");
    const dnnl_graph_logical_tensor_t *logical[2][MOST_PORTS];
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < s->counts[side]; i++) {
            edge *e = s->ports[side][i];
            if (side == 1 && e->has_free_layout)
                e->logical.layout_type = dnnl_graph_layout_type_any;
            logical[side][i] = &e->logical;
        }
    NEED(dnnl_graph_compiled_partition_create(&s->compiled, s->partition));
    CHECK(dnnl_graph_partition_compile(s->partition, s->compiled, s->counts[0], logical[0],
            s->counts[1], logical[1], engine));
    for (size_t i = 0; i < s->counts[1]; i++) {
        edge *e = s->ports[1][i];
        if (e->buffer) continue;
        NEED(dnnl_graph_compiled_partition_query_logical_tensor(s->compiled, e->logical.id,
                &e->logical));
        allocate_between(e, between + (e - edges), "a tensor between partitions");
    }
#if OWN_SCRATCHPAD && DNNL_VERSION_MINOR >= 13
    NEED(dnnl_graph_compiled_partition_get_scratchpad_logical_tensor(s->compiled,
            &s->scratchpad.logical));
    allocate_between(&s->scratchpad, scratchpads + step_count, "scratchpad");
#endif
}

void compile_partitions(dnnl_graph_graph_t graph, edge edges[EDGES]) {
    dnnl_graph_partition_t partitions[OPS];
    size_t found;
    NEED(dnnl_graph_graph_get_partition_num(graph, &found));
    NEED(dnnl_graph_graph_get_partitions(graph, found, partitions));
    for (size_t i = 0; i < found; i++) {
        step *s = steps + step_count;
        *s = (step){.partition = partitions[i]};
        find_ports(s, edges);
        if (s->counts[1]) {
            compile(s, edges);
            step_count++;
        } else { /* it only marks an end */
            NEED(dnnl_graph_partition_destroy(s->partition));
        }
    }
}

void make_handle(edge *e) {
    if (e->handle || !e->buffer) return;
#if HOST_SCALARS
    if (e->logical.property == dnnl_graph_tensor_property_host_scalar) {
        NEED(dnnl_graph_tensor_create_scalar(&e->handle, &e->logical, e->buffer->buffer));
        return;
    }
#endif
    NEED(dnnl_graph_tensor_create(&e->handle, &e->logical, engine, e->buffer->buffer));
}

void drop_handle(edge *e) {
    if (e->handle) NEED(dnnl_graph_tensor_destroy(e->handle));
    e->handle = NULL;
}

void for_each_port(void (*action)(edge *)) {
    for (step *s = steps; s < steps + step_count; s++) {
        for (int side = 0; side < 2; side++)
            for (size_t i = 0; i < s->counts[side]; i++) action(s->ports[side][i]);
        action(&s->scratchpad);
    }
}

void bind_partitions(void) {
    for_each_port(make_handle);
}

void execute_partitions(void) {
    for (step *s = steps; s < steps + step_count; s++) {
        const_dnnl_graph_tensor_t handles[2][MOST_PORTS];
        for (int side = 0; side < 2; side++)
            for (size_t i = 0; i < s->counts[side]; i++)
                handles[side][i] = s->ports[side][i]->handle;
#if OWN_SCRATCHPAD && DNNL_VERSION_MINOR >= 13
        if (s->scratchpad.handle) {
            CHECK(dnnl_graph_compiled_partition_execute_v2(s->compiled, stream, s->counts[0],
                    handles[0], s->counts[1], handles[1], s->scratchpad.handle));
            continue;
        }
#endif
        CHECK(dnnl_graph_compiled_partition_execute(s->compiled, stream, s->counts[0], handles[0],
                s->counts[1], handles[1]));
    }
}

void destroy_partitions(void) {
    for_each_port(drop_handle);
    while (step_count) {
        step *s = steps + --step_count;
        NEED(dnnl_graph_compiled_partition_destroy(s->compiled));
        NEED(dnnl_graph_partition_destroy(s->partition));
    }
}
