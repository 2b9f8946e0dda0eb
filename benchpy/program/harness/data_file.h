void read_data(const char *path, double *values, size_t count, long first);
