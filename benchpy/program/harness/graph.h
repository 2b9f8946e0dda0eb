/* A tensor of the graph. One without a buffer lies between ops. */
typedef struct {
    dnnl_graph_logical_tensor_t logical;
    tensor *buffer;
    int has_free_layout;
    dnnl_graph_tensor_t handle;
} edge;

void compile_partitions(dnnl_graph_graph_t graph, edge edges[EDGES]);
void bind_partitions(void);
void execute_partitions(void);
void destroy_partitions(void);
