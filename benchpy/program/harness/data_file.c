/* The data file holds doubles, in the order in which main() reads them. */
void read_data(const char *path, double *values, size_t count, long first) {
    FILE *file = fopen(path, "rb");
    uint64_t mark = 0;
    if (!file || fread(&mark, sizeof mark, 1, file) != 1 || mark != DATA_MARK
            || fseek(file, first * sizeof *values, SEEK_CUR)
            || fread(values, sizeof *values, count, file) != count) {
        printf("CANNOT TELL: %s is missing, cut off or of another program; give the path of this "
               "one's data as the first argument\n", path);
        exit(CANNOT_TELL);
    }
    fclose(file);
}
